use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Name, Period};

/// The body of `POST /v1/rules`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    pub label: Name,
    /// A glob over tool names, or `METHOD:PATH` for an API.
    pub pattern: String,
    /// Every profile if absent.
    pub profile: Option<Name>,
    /// Until revoked if absent.
    pub lasts: Option<Period>,
    /// Where the tools of a server that is not shared by all are looked up.
    pub workspace: Option<PathBuf>,
}

/// A standing yes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub label: Name,
    pub pattern: String,
    pub profile: Option<Name>,
    pub expires_at: Option<Timestamp>,
    /// The tools that it covers, as they were defined when it was made.
    pub tools: Vec<String>,
}

/// The rules in force.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rules {
    pub rules: Vec<Rule>,
}
