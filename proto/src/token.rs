use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Name, Secret};

/// The body of `POST /v1/token`. It names a label, a URL, or both where several labels cover the URL.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenRequest {
    pub label: Option<Name>,
    pub url: Option<String>,
    /// A token that the service has just refused.
    pub rejected: Option<Secret>,
}

/// The body of `POST /v1/acquire`: what a service answered to the caller's own request.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Acquire {
    pub label: Option<Name>,
    pub url: Option<String>,
    /// 401 if absent.
    pub status: Option<u16>,
    /// The raw `WWW-Authenticate` values.
    pub challenges: Vec<String>,
    /// The token that the request carried, if any.
    pub rejected: Option<Secret>,
    /// Whether a person may be asked.
    pub interactive: bool,
}

/// An access token. No route ever gives a refresh token.
#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    pub label: Name,
    pub access_token: Secret,
    /// The scheme of the `Authorization` header.
    pub token_type: String,
    pub expires_at: Option<Timestamp>,
    pub scopes: Vec<String>,
}

/// What a logout did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LoggedOut {
    /// Whether the provider confirmed the revocation.
    pub revoked: bool,
    /// Why a token that was forgotten here may still be valid at the provider.
    pub warning: Option<String>,
}
