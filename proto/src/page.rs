use derive_setters::Setters;
use serde::{Deserialize, Serialize};

use crate::Secret;

/// The body of `POST /v1/pages`, which opens the owner's page on a loopback port.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct OpenPage {
    /// If absent, the one that the page had last, or else a free one. 0 is a free one.
    pub port: Option<u16>,
    /// Whether to give a `clearing_url` if one is needed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub clearing: bool,
}

/// A link to the owner's page.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Page {
    /// Its fragment is a secret that works once.
    pub url: Secret,
    /// On 127.0.0.1.
    pub port: u16,
    /// The port that the page had before, if it had to move because another program took that one.
    pub taken_port: Option<u16>,
    /// The same link by way of a new port, where the browser first drops what it keeps for the page's
    /// address. It is there if another user could have held the page's port since a browser was last cleared.
    pub clearing_url: Option<Secret>,
}
