use std::{fmt, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Class, Name, Period};

/// What a rule does to the calls that it covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    #[default]
    Allow,
    Block,
    /// Gives them a class, by which the mode decides.
    Classify,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The body of `POST /v1/rules`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRule {
    #[serde(default)]
    pub effect: Effect,
    /// With [`Effect::Classify`], and only then.
    pub class: Option<Class>,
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

/// A standing decision of the owner's, or an answer that lasts for a session.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub effect: Effect,
    pub class: Option<Class>,
    pub label: Name,
    pub pattern: String,
    pub profile: Option<Name>,
    /// The session that it ends with, for a session answer.
    pub session: Option<String>,
    pub expires_at: Option<Timestamp>,
    /// The tools that it is pinned to, as they were defined when it was made.
    pub tools: Vec<String>,
}

/// The rules in force.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rules {
    pub rules: Vec<Rule>,
}

/// A server's tools, for the owner to classify.
#[derive(Debug, Serialize, Deserialize)]
pub struct Review {
    pub tools: Vec<ReviewedTool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewedTool {
    pub tool: String,
    pub description: Option<String>,
    pub class: Class,
    /// What the server's own hints amount to. Nothing but the owner's yes makes it count.
    pub suggested: Class,
    /// Names this very definition.
    pub fingerprint: String,
}

/// The body of `POST /v1/labels/{label}/classes`. If a tool has changed since it was reviewed,
/// nothing is classified.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Classes {
    pub tools: Vec<ToolClass>,
    pub workspace: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolClass {
    pub tool: String,
    pub fingerprint: String,
    pub class: Class,
}
