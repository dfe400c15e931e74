//! The administrator's policy. Each document is judged alone, and all must allow.

use gatepost_proto::{Error, Mode, Name, Result};
use serde::Deserialize;

use super::definition::{Definition, Target};
use super::{fault::Fault, package::Package};
use crate::domain::base::{Digest, Pattern, Root, json};

#[derive(Debug, Clone, Default)]
pub struct Admin {
    /// The account that the daemon runs as.
    pub user: String,
    pub sources: Vec<AdminSource>,
}

#[derive(Debug, Clone)]
pub struct AdminSource {
    /// The file or URL.
    pub place: String,
    /// Or why there is none.
    pub document: Result<AdminDocument, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdminDocument {
    local_servers: Switch,
    phone: Switch,
    require_pins: bool,
    require_sandbox: bool,
    developer_users: Vec<String>,
    max_mode: Option<Mode>,
    allowed_programs: Option<Vec<Program>>,
    allowed_urls: Option<Vec<Root>>,
    pub policy_url: Option<Root>,
    pub report_url: Option<Root>,
    #[serde(skip)]
    digest: Option<Digest>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Switch {
    #[default]
    Allow,
    Disable,
}

/// A glob for the command, or globs for the command and its first arguments.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a glob, or a list of globs")]
enum Program {
    Command(Box<Pattern>),
    Line(Vec<Pattern>),
}

impl AdminDocument {
    pub fn parse(source: &str) -> Result<Self, Fault> {
        let document: Self = toml_edit::de::from_str(source)
            .map_err(|error| Fault::at(source, error.span(), error.message()))?;
        Ok(Self { digest: Some(Digest::of([source])), ..document })
    }

    /// What it has against a label. Developer mode lifts all of that.
    fn objection(&self, user: &str, definition: &Definition) -> Option<&'static str> {
        if self.is_developer(user) {
            return None;
        }
        if self.local_servers == Switch::Disable && !definition.is_api() {
            return Some("disables local servers");
        }
        let settings = &definition.settings;
        if self.require_pins && settings.pin.is_none() && Package::is_fetched_by(settings) {
            return Some("requires that it is pinned");
        }
        if self.require_sandbox && settings.sandbox.is_none() && settings.command.is_some() {
            return Some("requires that it runs in a sandbox");
        }
        let arguments = settings.args.iter().map(|argument| argument.expose().to_owned());
        let line: Vec<String> = match &definition.target {
            Target::Http(root) | Target::Api(root) => {
                let allowed = self.allowed_urls.as_ref()?;
                let is_allowed = |it: &Root| allowed.iter().any(|allowed| allowed.covers(it.url()));
                let document = settings.openapi.as_deref().and_then(|it| Root::parse(it).ok());
                return match document {
                    _ if !is_allowed(root) => Some("does not allow its URL"),
                    Some(url) if !is_allowed(&url) => {
                        Some("does not allow the URL of its OpenAPI document")
                    }
                    _ => None,
                };
            }
            _ => [definition.shown_target()].into_iter().chain(arguments).collect(),
        };
        (!self.admits_program(&line)).then_some("does not allow its program")
    }

    fn is_developer(&self, user: &str) -> bool {
        self.developer_users.iter().any(|developer| developer == user)
    }

    fn admits_program(&self, line: &[String]) -> bool {
        self.allowed_programs
            .as_ref()
            .is_none_or(|all| all.iter().any(|program| program.admits(line)))
    }
}

impl Program {
    fn admits(&self, line: &[String]) -> bool {
        let patterns = match self {
            Self::Command(command) => std::slice::from_ref(&**command),
            Self::Line(patterns) => patterns,
        };
        // A `*` must not cover a way out of its directory, or a value that is filled in later.
        let is_plain =
            |word: &str| !word.contains("${") && word.split(['/', '\\']).all(|part| part != "..");
        (1..=line.len()).contains(&patterns.len())
            && patterns
                .iter()
                .zip(line)
                .all(|(pattern, word)| pattern.matches(word) && is_plain(word))
    }
}

impl Admin {
    pub fn documents(&self) -> impl Iterator<Item = &AdminDocument> {
        self.sources.iter().filter_map(|source| source.document.as_ref().ok())
    }

    pub fn max_mode(&self) -> Mode {
        self.documents().filter_map(|document| document.max_mode).min().unwrap_or(Mode::Auto)
    }

    /// A policy that cannot be read may forbid anything.
    pub fn check_readable(&self) -> Result<()> {
        let fault = |source: &AdminSource| {
            let fault = source.document.as_ref().err()?;
            Some(forbidden(format!(
                "the administrator's policy {} cannot be used: {fault}",
                source.place
            )))
        };
        self.sources.iter().find_map(fault).map_or(Ok(()), Err)
    }

    /// A phone's server sees the calls, so developer mode does not lift this.
    pub fn check_phone(&self) -> Result<()> {
        self.check_readable()?;
        let forbids = |source: &&AdminSource| {
            source.document.as_ref().is_ok_and(|it| it.phone == Switch::Disable)
        };
        match self.sources.iter().find(forbids) {
            Some(source) => Err(forbidden(format!(
                "the administrator's policy {} forbids the phone",
                source.place
            ))),
            None => Ok(()),
        }
    }

    /// Whether the server may be attached, or the API used.
    pub fn check(&self, definition: &Definition) -> Result<()> {
        self.check_readable()?;
        let objection = |source: &AdminSource| {
            let objection = source.document.as_ref().ok()?.objection(&self.user, definition)?;
            let label = &definition.label;
            let place = &source.place;
            Some(forbidden(format!(
                "{label} is forbidden: the administrator's policy {place} {objection}"
            )))
        };
        self.sources.iter().find_map(objection).map_or(Ok(()), Err)
    }

    /// Whether a secret may be taken from this program.
    pub fn check_secret_command(&self, name: &Name, line: &[String]) -> Result<()> {
        self.check_readable()?;
        let forbids = |it: &AdminDocument| !it.is_developer(&self.user) && !it.admits_program(line);
        match self.sources.iter().find(|source| source.document.as_ref().is_ok_and(forbids)) {
            Some(AdminSource { place, .. }) => Err(forbidden(format!(
                "the command of the secret {name} is forbidden: the administrator's policy {place} does not allow its program"
            ))),
            None => Ok(()),
        }
    }

    pub fn fingerprint(&self) -> Digest {
        let state = |source: &AdminSource| {
            json::raw(&(&source.place, source.document.as_ref().map(|document| document.digest)))
        };
        Digest::of(self.sources.iter().map(|source| state(source).get().to_owned()))
    }
}

fn forbidden(message: String) -> Error {
    error!(Forbidden, message, "ask whoever manages this machine")
}
