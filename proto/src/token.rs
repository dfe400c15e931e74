use std::path::PathBuf;

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Name, Secret};

/// The body of `POST /v1/token`. It names a label, a URL, or both where several labels cover the URL.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct TokenRequest {
    /// Whose token.
    pub label: Option<Name>,
    /// What the token is for. The label with the longest root above it is taken.
    pub url: Option<String>,
    /// A token that the service has just refused.
    pub rejected: Option<Secret>,
    /// Where the caller works, for a label that is offered only in some projects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
}

/// The body of `POST /v1/acquire`: what a service answered to the caller's own request.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Acquire {
    /// Whose token.
    pub label: Option<Name>,
    /// Where the request went. The label with the longest root above it is taken.
    pub url: Option<String>,
    /// 401 if absent.
    pub status: Option<u16>,
    /// The raw `WWW-Authenticate` values.
    pub challenges: Vec<String>,
    /// The token that the request carried, if any.
    pub rejected: Option<Secret>,
    /// Whether a person may be asked.
    pub interactive: bool,
    /// Where the caller works, for a label that is offered only in some projects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
}

/// An access token. No route ever gives a refresh token.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Token {
    /// Whose token it is.
    pub label: Name,
    /// The token.
    pub access_token: Secret,
    /// The scheme of the `Authorization` header.
    pub token_type: String,
    /// Absent if the provider did not say.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub expires_at: Option<Timestamp>,
    /// Those that were granted.
    pub scopes: Vec<String>,
}

/// What a logout did.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct LoggedOut {
    /// Whether the provider confirmed the revocation.
    pub revoked: bool,
    /// Why a token that was forgotten here may still be valid at the provider.
    pub warning: Option<String>,
}
