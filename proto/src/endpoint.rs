use derive_setters::Setters;
use serde::{Deserialize, Serialize};

use crate::{Name, Secret};

/// The body of `POST /v1/endpoint`, which turns the loopback MCP endpoint on.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct OpenEndpoint {
    /// `default` if absent.
    pub profile: Option<Name>,
    /// The port in use, or else a free one, if absent.
    pub port: Option<u16>,
    /// Replace the profile's secret.
    pub rotate: bool,
}

/// How a host that takes only a URL reaches a profile.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Endpoint {
    /// Whom its callers count as.
    pub profile: Name,
    /// On 127.0.0.1, without the secret.
    pub url: String,
    /// Sent as a bearer token, or appended to the URL as one more path segment.
    pub secret: Secret,
}
