//! A label's settings, once they are known to make sense together.

mod checks;
mod placeholders;

use std::path::{Path, PathBuf};
use std::time::Duration;

use checks::checked_target;
use gatepost_proto::{
    Error, Grant, LabelSettings, Name, OAuthSettings, Period, Result, Roots, Secret, Share,
};

use crate::domain::{
    base::{
        Digest, Root, json,
        template::{self, Piece},
    },
    mcp::{Era, outcome_unknown},
};

const CONNECT_TIMEOUT: Period = Period::seconds(30);
const IDLE_TIMEOUT: Period = Period::seconds(10 * 60);
const CALL_TIMEOUT: Period = Period::seconds(30 * 60);

/// The newest comes first, and is the only one of its era.
const REVISIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub label: Name,
    pub target: Target,
    pub settings: LabelSettings,
    /// What decisions about this label are pinned to.
    pub identity: Digest,
    /// What its tokens are bound to. When this changes they are void.
    pub account: Digest,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Program(String),
    Socket(PathBuf),
    Http(Root),
    Api(Root),
    /// A transport supplied by the program that embeds the daemon.
    Embedded,
}

impl Definition {
    pub fn new(label: Name, api: bool, settings: LabelSettings) -> Result<Self> {
        if label == Name::host() {
            let message = "the label host stands for the agents' own tools";
            bail!(InvalidRequest, message, "choose another");
        }
        let target = checked_target(api, &settings)?;
        let LabelSettings { command, args, env, cwd, url, socket, headers, .. } = &settings;
        let what_runs = json::raw(&(command, args, env, cwd, url, socket, headers));
        let OAuthSettings { issuer, token_endpoint, client_id, client_metadata_url, .. } =
            &settings.oauth;
        let unattended = configured_grant(&settings.oauth).filter(|grant| !grant.needs_person());
        let whose =
            json::raw(&(url, issuer, token_endpoint, client_id, client_metadata_url, unattended));
        let identity = json::fingerprint(&what_runs);
        let account = json::fingerprint(&whose);
        Ok(Self { label, target, settings, identity, account })
    }

    /// The error is for the owner, since it names the command that lifts it.
    pub fn check_enabled(&self) -> Result<()> {
        let label = &self.label;
        if self.settings.disabled {
            bail!(Forbidden, "{label} is disabled", "gatepost enable {label}");
        }
        Ok(())
    }

    pub fn check_as_new(&self) -> Result<()> {
        checks::check_grant_uses_all(&self.settings.oauth, self.configured_grant())
    }

    pub fn embedded(label: Name) -> Self {
        let identity = Digest::of(["embedded", &label]);
        let settings = LabelSettings::default();
        Self { label, target: Target::Embedded, settings, identity, account: identity }
    }

    pub fn root(&self) -> Option<&Root> {
        match &self.target {
            Target::Http(root) | Target::Api(root) => Some(root),
            Target::Program(_) | Target::Socket(_) | Target::Embedded => None,
        }
    }

    pub fn is_api(&self) -> bool {
        matches!(self.target, Target::Api(_))
    }

    /// Whether it is an API that agents reach through tools.
    pub fn has_tools(&self) -> bool {
        self.is_api() && self.settings.tools == Some(true)
    }

    /// An agent that held a server's token could go round the approvals, and a static credential
    /// would last it for good.
    pub fn exports_token(&self) -> bool {
        self.settings.export.unwrap_or(self.is_api() && !self.has_static_credential())
    }

    /// Whether the `Authorization` header is fixed, so that OAuth has no part.
    pub fn has_static_credential(&self) -> bool {
        let settings = &self.settings;
        settings.bearer.is_some()
            || settings.basic.is_some()
            || settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
            || self.root().is_some_and(|root| !root.url().username().is_empty())
    }

    /// Whether a header of its own seems to be all that it needs. It can be signed in to as well,
    /// since some gateways want both.
    pub fn has_key_header(&self) -> bool {
        let is_key = |(name, value): (&String, &Secret)| {
            value.expose().contains("${") || Self::is_key_header(name)
        };
        self.settings.oauth.is_empty() && self.settings.headers.iter().any(is_key)
    }

    pub fn is_key_header(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        ["auth", "key", "secret", "token"].iter().any(|word| name.contains(word))
    }

    /// The grant, if the settings decide it.
    pub fn configured_grant(&self) -> Option<Grant> {
        configured_grant(&self.settings.oauth)
    }

    /// The grant, if the settings choose one that needs no person.
    pub fn unattended_grant(&self) -> Option<Grant> {
        self.configured_grant().filter(|grant| !grant.needs_person())
    }

    /// The program or URL, without anything that may be secret.
    pub fn shown_target(&self) -> String {
        match &self.target {
            Target::Program(command) => command.clone(),
            Target::Socket(path) => format!("unix:{}", path.display()),
            Target::Http(root) | Target::Api(root) => root.to_string(),
            Target::Embedded => "embedded".to_owned(),
        }
    }

    pub fn share(&self) -> Share {
        self.settings.share.unwrap_or_default()
    }

    pub fn fixed_era(&self) -> Option<Era> {
        let revision = self.settings.revision.as_deref()?;
        Some(if revision == REVISIONS[0] { Era::Modern } else { Era::Legacy })
    }

    pub fn takes_agents_roots(&self) -> bool {
        self.settings.roots == Some(Roots::Agent)
    }

    /// Whether the workspace is its root, for an agent that does not answer for itself.
    pub fn takes_workspace_as_root(&self) -> bool {
        self.settings.roots.is_none() && self.share() != Share::User
    }

    /// Of its projects, the closest one that holds the workspace.
    pub fn project_of(&self, workspace: &Path) -> Option<&Path> {
        let holding =
            self.settings.projects.iter().filter(|project| workspace.starts_with(project));
        holding.max_by_key(|project| project.as_os_str().len()).map(PathBuf::as_path)
    }

    pub fn is_offered_in(&self, workspace: Option<&Path>) -> bool {
        self.settings.projects.is_empty()
            || workspace.and_then(|path| self.project_of(path)).is_some()
    }

    /// Where it works for a session: a project's server is at home in the project's top directory.
    pub fn place_for<'a>(&'a self, workspace: Option<&'a Path>) -> Option<&'a Path> {
        let first = self.settings.projects.first().map(PathBuf::as_path);
        workspace.and_then(|path| self.project_of(path)).or(first).or(workspace)
    }

    pub fn connect_timeout(&self) -> Period {
        self.settings.connect_timeout.unwrap_or(CONNECT_TIMEOUT)
    }

    pub fn call_timeout(&self) -> Period {
        self.settings.call_timeout.unwrap_or(CALL_TIMEOUT)
    }

    /// The error of a call that has had all of its time.
    pub fn timed_out(&self) -> Error {
        let label = &self.label;
        let limit = self.call_timeout();
        outcome_unknown(&format!("{label} did not answer within its call_timeout of {limit}"))
    }

    pub fn idle_timeout(&self) -> Duration {
        self.settings.idle_timeout.unwrap_or(IDLE_TIMEOUT).get()
    }

    /// What the rules about its connections are pinned to. No rule about a tool has the same.
    pub fn network_identity(&self) -> Digest {
        Digest::of([self.identity.as_ref(), b"network"])
    }

    /// Changes whenever its lists may have, without a start to show it.
    pub fn catalog_identity(&self) -> Digest {
        let LabelSettings { pin, sandbox, .. } = &self.settings;
        let install = pin.as_ref().map(|pin| &pin.install);
        let confinement =
            (pin.is_some() || sandbox.is_some()).then(|| json::raw(&(install, sandbox)));
        let share = [self.share() as u8];
        let confinement = confinement.as_ref().map(|it| it.get().as_bytes());
        Digest::of([self.identity.as_ref(), &share].into_iter().chain(confinement))
    }

    /// The settings that may name a secret.
    pub fn templates(&self) -> impl Iterator<Item = &str> {
        templates(&self.settings)
    }

    pub fn uses_secret(&self, name: &Name) -> bool {
        let mut pieces =
            self.templates().flat_map(|value| template::pieces(value).unwrap_or_default());
        pieces.any(|piece| matches!(piece, Piece::Secret(used) if used == *name))
    }
}

fn configured_grant(oauth: &OAuthSettings) -> Option<Grant> {
    let by_id_token = oauth.id_token.as_ref().map(|_| Grant::IdentityAssertion);
    oauth.grant.or(by_id_token).or(oauth.assertion.as_ref().map(|_| Grant::JwtBearer))
}

fn templates(settings: &LabelSettings) -> impl Iterator<Item = &str> {
    let oauth = &settings.oauth;
    let single = [
        &settings.bearer,
        &settings.basic,
        &oauth.client_secret,
        &oauth.private_key,
        &oauth.assertion,
        &oauth.id_token,
        &oauth.idp_client_secret,
    ];
    let listed = settings.args.iter().chain(settings.env.values()).chain(settings.headers.values());
    listed.chain(single.into_iter().flatten()).map(Secret::expose)
}

/// The table of the config that holds a label.
pub(super) fn section(api: bool) -> &'static str {
    if api { "apis" } else { "servers" }
}
