use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Consent, Name};

/// A call that waits for a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub profile: Name,
    pub session: String,
    /// Unrelated callers share its session, so it cannot be approved for the session.
    #[serde(default)]
    pub stateless: bool,
    /// What the client calls itself. For display only.
    pub client: Option<String>,
    pub workspace: Option<PathBuf>,
    pub server: Name,
    pub tool: String,
    pub description: Option<String>,
    pub class: Class,
    /// Exactly the text that the server will get.
    pub arguments: Arc<RawValue>,
    /// Members of the call other than its name, arguments and `_meta`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Arc<RawValue>>,
    /// How the tool differs from when it was last allowed, classified or answered for the session.
    #[serde(default)]
    pub changes: Vec<ToolChange>,
    pub deadline: Timestamp,
}

/// One part of a tool's definition, before and after, as JSON text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolChange {
    pub part: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// How much harm a call can do, as the owner sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Class {
    Read,
    Write,
    Destructive,
    Unknown,
}

/// How an approval stopped waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalOutcome {
    Approved,
    Denied,
    Expired,
    #[serde(other)]
    Withdrawn,
}

/// Everything that waits for a person.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pending {
    pub approvals: Vec<Approval>,
    pub consents: Vec<Consent>,
}

/// The body of `POST /v1/approvals/{id}/approve`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approve {
    /// Also allow this tool for the rest of the session.
    pub session: bool,
    /// Also make a rule that allows this tool, as it is defined now, for the caller's profile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub always: bool,
}

impl Approve {
    pub const ONCE: Self = Self { session: false, always: false };
    pub const SESSION: Self = Self { session: true, always: false };
    pub const ALWAYS: Self = Self { session: false, always: true };
}

/// The body of `POST /v1/approvals/{id}/deny`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deny {
    /// Passed to the model.
    pub reason: Option<String>,
}
