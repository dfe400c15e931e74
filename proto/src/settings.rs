//! A label's settings. The keys are the same in `config.toml` and in `POST /v1/labels`.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use derive_setters::Setters;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Name, Period, Pin, ProfileSettings, Sandbox, Secret, home::HomeMove};

/// The labels and profiles as `config.toml` has them now, in its order and with no default filled in.
/// A reference such as `${secret:NAME}` stays a reference.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Settings {
    /// The MCP servers.
    pub servers: IndexMap<Name, LabelSettings>,
    /// The plain HTTP services.
    pub apis: IndexMap<Name, LabelSettings>,
    /// The default profile is here only if the file has a table for it.
    pub profiles: IndexMap<Name, ProfileSettings>,
}

/// The body of `POST /v1/labels`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct AddLabel {
    /// A name that no server or API has.
    #[setters(skip)]
    pub label: Name,
    /// A plain HTTP service instead of an MCP server.
    #[serde(default)]
    pub api: bool,
    /// How to reach it.
    #[setters(skip)]
    pub settings: LabelSettings,
    /// Where a server that is not shared by all is tried out.
    pub workspace: Option<PathBuf>,
    /// Do not try it out.
    #[serde(default)]
    pub unattached: bool,
}

impl AddLabel {
    /// A value with only its required members set.
    pub fn new(label: Name, settings: LabelSettings) -> Self {
        Self { label, api: false, settings, workspace: None, unattached: false }
    }
}

/// The answer to `POST /v1/matches`, whose body is the settings of a server with their values in clear.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Match {
    /// The server that runs the same program or reaches the same URL, with the same credentials.
    pub label: Option<Name>,
    /// That server's.
    pub projects: Vec<PathBuf>,
    /// Whether the URL is the daemon's own endpoint.
    pub is_gatepost: bool,
}

/// The body of `PUT /v1/labels/{label}/projects`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Projects {
    /// The directories under which it is offered. Everywhere if empty.
    pub projects: Vec<PathBuf>,
}

impl Projects {
    /// A value with only its required members set.
    pub fn new(projects: Vec<PathBuf>) -> Self {
        Self { projects }
    }
}

/// The body of `PUT /v1/labels/{label}/sharing`. What is absent goes back to its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Sharing {
    /// Who shares one process or connection.
    pub share: Option<Share>,
    /// Whose roots the server is given.
    pub roots: Option<Roots>,
}

/// The body of `PUT /v1/labels/{label}/tools`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct ApiTools {
    /// Whether the API gives agents its tools. If this is absent it gives none, and `setup` offers them.
    pub tools: Option<bool>,
}

/// How to reach a server or an API. Exactly one of `command`, `url` and `socket` is set.
///
/// Values of type [`Secret`] may hold `${secret:NAME}`, `${file:PATH}` and `${env:NAME}`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LabelSettings {
    /// Keeps it from all use, while its rules and sign-in stay.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// The program to run.
    pub command: Option<String>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Secret>,
    /// Its variables, beside a minimal environment.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, Secret>,
    /// Its working directory.
    pub cwd: Option<PathBuf>,
    /// The `PATH` that the program gets, where the daemon's own would not do.
    pub path: Option<String>,
    /// Where the program's desktop, engines and toolchains are, as the shell that added it had them.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub inherited_env: IndexMap<String, String>,
    /// The install that an `npx` or `uvx` server starts from, in the place of its command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
    /// If this is there, the program runs in a sandbox with these grants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// Secret because a query or user info may hold a key.
    pub url: Option<Secret>,
    /// The Unix socket or named pipe of a server that runs already.
    pub socket: Option<PathBuf>,
    /// Sent with every request.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, Secret>,
    /// A static bearer token.
    pub bearer: Option<Secret>,
    /// A static `USER:PASSWORD`.
    pub basic: Option<Secret>,
    /// Whether agents may have the credential. By default they get only an API's OAuth token, and only
    /// if no block on that API binds them.
    pub export: Option<bool>,
    /// The variables that hold a worthless value inside a run whose profile sees this API.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placeholders: Vec<String>,
    /// Whether an API gives agents its three tools. Adding an API makes this true if it is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<bool>,
    /// The URL or the file of an API's OpenAPI document. Without one, its `$metadata` describes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub openapi: Option<String>,
    /// Who shares one process or connection.
    #[serde(deserialize_with = "crate::spelling::optional")]
    pub share: Option<Share>,
    /// Whose roots the server is given. If absent, that follows from `share`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::spelling::optional")]
    pub roots: Option<Roots>,
    /// The MCP revision to speak to it, such as `2025-11-25`. Found out if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// It is offered only to sessions that work under one of these directories. To all if empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<PathBuf>,
    /// How long it may take to start and list its tools.
    pub connect_timeout: Option<Period>,
    /// How long a call may take once it is sent.
    pub call_timeout: Option<Period>,
    /// How long it runs on with no session that has called it.
    pub idle_timeout: Option<Period>,
    /// A PEM file of further authorities to trust for this label.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with a client certificate and its key.
    pub client_certificate_file: Option<PathBuf>,
    /// A proxy URL, or `none` to ignore the environment's.
    pub proxy: Option<Secret>,
    /// How to sign in.
    #[serde(skip_serializing_if = "OAuthSettings::is_empty")]
    pub oauth: OAuthSettings,
}

impl LabelSettings {
    /// Takes the paths and words as a person means them: `~` is `home`, and `None` is `none`.
    #[doc(hidden)]
    pub fn read_as_typed(&mut self, home: &Path) {
        HomeMove::expanding(home).label(self);
        let lower = |value: &str, words: &[&str]| {
            words.iter().find(|word| value.eq_ignore_ascii_case(word)).unwrap_or(&value).to_string()
        };
        self.proxy = self.proxy.take().map(|it| Secret::new(lower(it.expose(), &["none"])));
        let oauth = &mut self.oauth;
        oauth.resource = oauth.resource.take().map(|it| lower(&it, &["send", "omit"]));
        oauth.redirect_issuer = oauth.redirect_issuer.take().map(|it| lower(&it, &["none"]));
        oauth.signing_algorithm = oauth.signing_algorithm.take().map(|it| {
            if it.eq_ignore_ascii_case("EdDSA") { "EdDSA".to_owned() } else { it.to_uppercase() }
        });
    }
}

/// What discovery and registration cannot work out by themselves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OAuthSettings {
    /// Chosen by the daemon if absent.
    #[serde(deserialize_with = "crate::spelling::optional")]
    pub grant: Option<Grant>,
    /// The scopes to ask for, and the most that any challenge can get.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The only authorization server to accept.
    pub issuer: Option<String>,
    /// Of a client that was registered by hand.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// A client-id metadata document to use as the client id.
    pub client_metadata_url: Option<String>,
    /// A PEM key that signs client assertions (`private_key_jwt`).
    pub private_key: Option<Secret>,
    /// The `kid` of that key.
    pub key_id: Option<String>,
    /// Its `alg`, where the key's usual one will not do.
    pub signing_algorithm: Option<String>,
    /// The workload's JWT, for the JWT bearer grant.
    pub assertion: Option<Secret>,
    /// The person's ID token, for enterprise-managed authorization.
    pub id_token: Option<Secret>,
    /// The identity provider that exchanges the ID token.
    pub idp_issuer: Option<String>,
    /// The client there.
    pub idp_client_id: Option<String>,
    /// That client's secret.
    pub idp_client_secret: Option<Secret>,
    /// A loopback URL, for a provider that accepts only that one.
    pub redirect_uri: Option<String>,
    /// `none` for a provider that promises `iss` in its redirect and sends none. Or else the other
    /// name that it sends there, which must be on the origin of its token endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect_issuer: Option<String>,
    /// Further parameters of the request that starts a grant, such as `audience` or `prompt`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub authorize_params: IndexMap<String, String>,
    /// `send`, `omit`, or the resource indicator to use instead of the discovered one.
    pub resource: Option<String>,
    /// By default, on where the provider and the service both offer it and the token is not exported.
    pub dpop: Option<bool>,
    /// For a provider that does not publish it.
    pub authorization_endpoint: Option<String>,
    /// For a provider that does not publish it.
    pub token_endpoint: Option<String>,
    /// For a provider that does not publish it.
    pub device_endpoint: Option<String>,
    /// For a provider that does not publish it.
    pub revocation_endpoint: Option<String>,
}

impl OAuthSettings {
    /// Whether nothing is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How a slot obtains its tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Grant {
    /// An authorization code with PKCE, through a browser.
    Code,
    /// A code that the person types on any device.
    Device,
    /// The client's own secret or key.
    ClientCredentials,
    /// A workload's JWT.
    JwtBearer,
    /// Enterprise-managed authorization: an ID token, then an assertion, then an access token.
    IdentityAssertion,
    /// One of a newer daemon.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Grant {
    /// Whether it involves a consent.
    pub fn needs_person(self) -> bool {
        matches!(self, Self::Code | Self::Device)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Who shares one process or connection of a server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Share {
    /// Every session.
    #[default]
    User,
    /// The sessions that work in one directory.
    Workspace,
    /// Nobody: each session has its own.
    Session,
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a server is told when it asks which directories it may work in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Roots {
    /// The calling agent's own. Agents whose roots differ do not share a server that asks for them.
    Agent,
    /// Nothing, so it goes by its own arguments.
    None,
}

impl fmt::Display for Roots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
