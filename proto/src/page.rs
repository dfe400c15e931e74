use serde::{Deserialize, Serialize};

use crate::Secret;

/// The body of `POST /v1/pages`, which opens the owner's page on a loopback port.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenPage {
    /// One that is open already, or else a free one, if absent.
    pub port: Option<u16>,
}

/// A link to the owner's page.
#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    /// Its fragment is a secret that works once.
    pub url: Secret,
    pub port: u16,
}
