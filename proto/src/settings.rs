//! A label's settings. The keys are the same in `config.toml` and in `POST /v1/labels`.

use std::{fmt, path::PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Name, Period, Secret};

/// The body of `POST /v1/labels`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddLabel {
    pub label: Name,
    /// A plain HTTP service instead of an MCP server.
    #[serde(default)]
    pub api: bool,
    pub settings: LabelSettings,
    /// Where a server that is not shared by all is tried out.
    pub workspace: Option<PathBuf>,
    /// Do not try it out.
    #[serde(default)]
    pub unattached: bool,
}

/// The answer to `POST /v1/matches`, whose body is the settings of a server with their values in clear.
#[derive(Debug, Serialize, Deserialize)]
pub struct Match {
    /// The server that runs the same program or reaches the same URL, with the same credentials.
    pub label: Option<Name>,
    /// That server's.
    pub projects: Vec<PathBuf>,
    /// Whether the URL is the daemon's own endpoint.
    pub is_gatepost: bool,
}

/// The body of `PUT /v1/labels/{label}/projects`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Projects {
    pub projects: Vec<PathBuf>,
}

/// How to reach a server or an API. Exactly one of `command`, `url` and `socket` is set.
///
/// Values of type [`Secret`] may hold `${secret:NAME}`, `${file:PATH}` and `${env:NAME}`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LabelSettings {
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Secret>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: IndexMap<String, Secret>,
    pub cwd: Option<PathBuf>,
    /// The `PATH` that the program gets, where the daemon's own would not do.
    pub path: Option<String>,
    /// Secret because a query or user info may hold a key.
    pub url: Option<Secret>,
    pub socket: Option<PathBuf>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, Secret>,
    /// A static bearer token.
    pub bearer: Option<Secret>,
    /// A static `USER:PASSWORD`.
    pub basic: Option<Secret>,
    /// Whether agents may have the access token. By default they may for an API, not for a server.
    pub export: Option<bool>,
    pub share: Option<Share>,
    /// It is offered only to sessions that work under one of these directories. To all if empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<PathBuf>,
    pub connect_timeout: Option<Period>,
    pub call_timeout: Option<Period>,
    pub idle_timeout: Option<Period>,
    /// A PEM file of further authorities to trust for this label.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with a client certificate and its key.
    pub client_certificate_file: Option<PathBuf>,
    /// A proxy URL, or `none` to ignore the environment's.
    pub proxy: Option<Secret>,
    #[serde(skip_serializing_if = "OAuthSettings::is_empty")]
    pub oauth: OAuthSettings,
}

/// What discovery and registration cannot work out by themselves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OAuthSettings {
    pub grant: Option<Grant>,
    /// The scopes to ask for, and the most that any challenge can get.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    pub issuer: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub client_metadata_url: Option<String>,
    /// A PEM key that signs client assertions (`private_key_jwt`).
    pub private_key: Option<Secret>,
    pub key_id: Option<String>,
    pub signing_algorithm: Option<String>,
    /// The workload's JWT, for the JWT bearer grant.
    pub assertion: Option<Secret>,
    /// The person's ID token, for enterprise-managed authorization.
    pub id_token: Option<Secret>,
    pub idp_issuer: Option<String>,
    pub idp_client_id: Option<String>,
    pub idp_client_secret: Option<Secret>,
    pub redirect_uri: Option<String>,
    /// Further parameters of the authorization request, such as `audience` or `prompt`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub authorize_params: IndexMap<String, String>,
    /// `send`, `omit`, or the resource indicator to use instead of the discovered one.
    pub resource: Option<String>,
    /// By default, on where the provider and the service both offer it and the token is not exported.
    pub dpop: Option<bool>,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub device_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
}

impl OAuthSettings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How a slot obtains its tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Grant {
    Code,
    Device,
    ClientCredentials,
    JwtBearer,
    /// Enterprise-managed authorization: an ID token, then an assertion, then an access token.
    IdentityAssertion,
}

impl Grant {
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
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Share {
    #[default]
    User,
    Workspace,
    Session,
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
