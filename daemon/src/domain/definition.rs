//! A label's settings, once they are known to make sense together.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use gatepost_proto::{
    Error, Grant, LabelSettings, Name, OAuthSettings, Period, Result, Secret, Share,
};
use http::{HeaderName, HeaderValue};
use url::Url;

use super::{
    Digest, Root, json,
    root::{is_loopback, parse_secure_url},
    template::{self, Piece},
};

const CONNECT_TIMEOUT: Period = Period::seconds(30);
const IDLE_TIMEOUT: Period = Period::seconds(10 * 60);
const CALL_TIMEOUT: Period = Period::seconds(30 * 60);

/// Parameters that carry the security of the code grant.
const RESERVED_PARAMS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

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
            return Err(Error::invalid(
                "the label host stands for the agents' own tools",
                "choose another",
            ));
        }
        let target = target(api, &settings)?;
        check_fit(&target, &settings)?;
        check_values(&settings)?;
        check_oauth(&settings.oauth)?;
        let LabelSettings { command, args, env, cwd, url, socket, headers, .. } = &settings;
        let what_runs = json::raw(&(command, args, env, cwd, url, socket, headers));
        let OAuthSettings { issuer, token_endpoint, client_id, client_metadata_url, .. } =
            &settings.oauth;
        let unattended = configured_grant(&settings.oauth).filter(|grant| !grant.needs_person());
        let whose =
            json::raw(&(url, issuer, token_endpoint, client_id, client_metadata_url, unattended));
        Ok(Self {
            label,
            target,
            identity: json::fingerprint(&what_runs),
            account: json::fingerprint(&whose),
            settings,
        })
    }

    pub fn embedded(label: Name) -> Self {
        let identity = Digest::of(["embedded", &label]);
        Self {
            label,
            target: Target::Embedded,
            settings: LabelSettings::default(),
            identity,
            account: identity,
        }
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

    /// An agent that held a server's token could go round the approvals.
    pub fn exports_token(&self) -> bool {
        self.settings.export.unwrap_or(self.is_api())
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

    pub fn idle_timeout(&self) -> Duration {
        self.settings.idle_timeout.unwrap_or(IDLE_TIMEOUT).get()
    }

    /// The settings that may name a secret.
    pub fn templates(&self) -> impl Iterator<Item = &str> {
        templates(&self.settings)
    }

    pub fn uses_secret(&self, name: &Name) -> bool {
        let pieces =
            templates(&self.settings).flat_map(|value| template::pieces(value).unwrap_or_default());
        pieces.into_iter().any(|piece| matches!(piece, Piece::Secret(used) if used == *name))
    }
}

fn configured_grant(oauth: &OAuthSettings) -> Option<Grant> {
    let by_id_token = oauth.id_token.as_ref().map(|_| Grant::IdentityAssertion);
    oauth.grant.or(by_id_token).or(oauth.assertion.as_ref().map(|_| Grant::JwtBearer))
}

fn target(api: bool, settings: &LabelSettings) -> Result<Target> {
    match (&settings.command, &settings.url, &settings.socket) {
        (None, Some(url), None) if api => Root::parse(url.expose()).map(Target::Api),
        (None, Some(url), None) => Root::parse(url.expose()).map(Target::Http),
        _ if api => {
            Err(Error::invalid("an API has a url, and no command or socket", "give it a URL"))
        }
        (Some(command), None, None) if !command.trim().is_empty() && !command.contains('\0') => {
            Ok(Target::Program(command.clone()))
        }
        (None, None, Some(path)) if path.is_absolute() => Ok(Target::Socket(path.clone())),
        _ => Err(Error::invalid(
            "a server has exactly one of a command, a url and an absolute socket path",
            "give it one of them",
        )),
    }
}

/// A setting that would do nothing is a mistake that the owner wants to hear of.
fn check_fit(target: &Target, settings: &LabelSettings) -> Result<()> {
    let program = matches!(target, Target::Program(_));
    let web = matches!(target, Target::Http(_) | Target::Api(_));
    let server = !matches!(target, Target::Api(_));
    let fixed = settings.bearer.is_some() || settings.basic.is_some();
    let misfit = [
        ("args", !settings.args.is_empty(), program, "a program"),
        ("env", !settings.env.is_empty(), program, "a program"),
        ("cwd", settings.cwd.is_some(), program, "a program"),
        ("path", settings.path.is_some(), program, "a program"),
        ("headers", !settings.headers.is_empty(), web, "a URL"),
        ("bearer", settings.bearer.is_some(), web, "a URL"),
        (
            "basic",
            settings.basic.is_some(),
            web && settings.bearer.is_none(),
            "a URL with no bearer",
        ),
        ("ca_file", settings.ca_file.is_some(), web, "a URL"),
        ("client_certificate_file", settings.client_certificate_file.is_some(), web, "a URL"),
        ("proxy", settings.proxy.is_some(), web, "a URL"),
        ("export", settings.export.is_some(), web, "a URL"),
        ("oauth", !settings.oauth.is_empty(), web && !fixed, "a URL with no static credential"),
        ("projects", !settings.projects.is_empty(), server, "a server"),
        ("share", settings.share.is_some(), server, "a server"),
    ]
    .into_iter()
    .find(|&(_, is_set, fits, _)| is_set && !fits);
    match misfit {
        Some((key, _, _, kind)) => {
            Err(Error::invalid(format!("{key} applies only to {kind}"), format!("leave {key} out")))
        }
        None => Ok(()),
    }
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

fn check_values(settings: &LabelSettings) -> Result<()> {
    for value in templates(settings) {
        template::pieces(value)?;
    }
    if settings.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(Error::invalid("a name in env is empty or holds =", "write it as NAME=VALUE"));
    }
    let paths = [
        ("cwd", settings.cwd.as_ref()),
        ("ca_file", settings.ca_file.as_ref()),
        ("client_certificate_file", settings.client_certificate_file.as_ref()),
    ];
    for (key, path) in
        paths.into_iter().chain(settings.projects.iter().map(|path| ("a project", Some(path))))
    {
        if path.is_some_and(|path| !path.is_absolute()) {
            return Err(Error::invalid(
                format!("{key} is not an absolute path"),
                "give the whole path, without ~",
            ));
        }
    }
    let is_proxy =
        |proxy: &str| proxy == "none" || Url::parse(proxy).is_ok_and(|url| url.has_host());
    if settings.proxy.as_ref().is_some_and(|proxy| !is_proxy(proxy.expose())) {
        return Err(Error::invalid(
            "proxy is not understood",
            "set it to none, or a URL like http://proxy:3128",
        ));
    }
    let malformed = |(name, value): (&String, &Secret)| {
        name.parse::<HeaderName>().is_err() || value.expose().parse::<HeaderValue>().is_err()
    };
    if settings.headers.iter().any(malformed) {
        return Err(Error::invalid(
            "a header has a space in its name or a line break in its value",
            "write it as Name: value, on one line",
        ));
    }
    Ok(())
}

fn check_oauth(oauth: &OAuthSettings) -> Result<()> {
    let resource = oauth.resource.as_deref().filter(|value| !matches!(*value, "send" | "omit"));
    if resource.is_some_and(|value| !value.contains(':')) {
        return Err(Error::invalid("resource is not understood", "set it to send, omit or a URI"));
    }
    for (key, url) in [
        ("issuer", &oauth.issuer),
        ("client_metadata_url", &oauth.client_metadata_url),
        ("idp_issuer", &oauth.idp_issuer),
        ("authorization_endpoint", &oauth.authorization_endpoint),
        ("token_endpoint", &oauth.token_endpoint),
        ("device_endpoint", &oauth.device_endpoint),
        ("revocation_endpoint", &oauth.revocation_endpoint),
    ] {
        if let Some(Err(error)) = url.as_deref().map(parse_secure_url) {
            return Err(Error::invalid(format!("{key}: {error}"), error.hint));
        }
    }
    let can_listen = |uri: &str| {
        parse_secure_url(uri).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url))
    };
    if oauth.redirect_uri.as_deref().is_some_and(|uri| !can_listen(uri)) {
        return Err(Error::invalid(
            "redirect_uri is not an address that the daemon can listen on",
            "use one like http://localhost:41900/callback",
        ));
    }
    if let Some(name) =
        RESERVED_PARAMS.iter().find(|name| oauth.authorize_params.contains_key(**name))
    {
        return Err(Error::invalid(format!("authorize_params cannot set {name}"), "leave it out"));
    }
    check_requirements(oauth)
}

fn check_requirements(oauth: &OAuthSettings) -> Result<()> {
    let has_client = oauth.client_id.is_some() || oauth.client_metadata_url.is_some();
    let has_proof = oauth.client_secret.is_some() || oauth.private_key.is_some();
    let grant = |grant: Grant| oauth.grant == Some(grant);
    let other_endpoint = oauth.authorization_endpoint.is_some() || oauth.device_endpoint.is_some();
    let unmet = [
        (has_proof && !has_client, "a client secret or key", "client-id"),
        (
            grant(Grant::ClientCredentials) && !has_proof,
            "the client-credentials grant",
            "client-secret-file",
        ),
        (
            grant(Grant::JwtBearer) && oauth.assertion.is_none(),
            "the jwt-bearer grant",
            "assertion-file",
        ),
        (
            grant(Grant::IdentityAssertion) && oauth.id_token.is_none(),
            "an identity assertion",
            "id-token-file",
        ),
        (oauth.id_token.is_some() && oauth.idp_issuer.is_none(), "an ID token", "idp-issuer"),
        (
            other_endpoint && oauth.token_endpoint.is_none(),
            "an endpoint set by hand",
            "token-endpoint",
        ),
    ]
    .into_iter()
    .find(|(unmet, ..)| *unmet);
    match unmet {
        Some((_, what, flag)) => Err(Error::invalid(
            format!("{what} also needs {}", flag.trim_end_matches("-file").replace('-', "_")),
            format!("add --{flag}"),
        )),
        None => Ok(()),
    }
}
