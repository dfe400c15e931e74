use serde::{Deserialize, Serialize};

use crate::{Name, Secret};

/// The body of `POST /v1/endpoint`, which turns the loopback MCP endpoint on.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenEndpoint {
    pub profile: Option<Name>,
    /// The port in use, or else a free one, if absent.
    pub port: Option<u16>,
    /// Replace the profile's secret.
    pub rotate: bool,
}

/// How a host that takes only a URL reaches a profile.
#[derive(Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub profile: Name,
    pub url: String,
    /// Sent as a bearer token, or appended to the URL as one more path segment.
    pub secret: Secret,
}
