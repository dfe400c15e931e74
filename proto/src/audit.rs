use std::{fmt, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Class, Name};

/// One line of the audit log. Which fields it has depends on its kind.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Rises with time.
    pub id: i64,
    pub time: Timestamp,
    pub kind: AuditKind,
    pub profile: Option<Name>,
    pub session: Option<String>,
    /// What the client calls itself.
    pub client: Option<String>,
    pub workspace: Option<PathBuf>,
    /// The label of the server or API.
    pub server: Option<Name>,
    pub tool: Option<String>,
    pub class: Option<Class>,
    pub decision: Option<Decision>,
    pub by: Option<Decider>,
    /// The rule or session answer that decided.
    pub rule: Option<String>,
    /// For a missed call, what to give `gatepost allow`.
    pub would_allow: Option<String>,
    /// `ok`, `tool_error`, `input_required`, `cancelled` or an error code. A call that was let
    /// through and has none is still running, or the daemon was killed under it.
    pub outcome: Option<String>,
    /// From when the call was let through.
    pub duration_ms: Option<u64>,
    pub arguments_digest: Option<String>,
    /// Only if the owner opted in.
    pub arguments: Option<Arc<RawValue>>,
    /// What happened, for an entry that is not a call.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditKind {
    Call,
    SignIn,
    Token,
    Policy,
    /// Entries that a follower was too slow for, or a kind of a newer daemon.
    #[default]
    #[serde(other)]
    Gap,
}

/// What became of a call at the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Let through with nobody asked.
    Allowed,
    Approved,
    Denied,
    Blocked,
    Hidden,
    /// It would have asked, and its profile is unattended.
    Missed,
    /// Its caller ran out of patience, and may come back for the answer.
    Waiting,
    Expired,
    Withdrawn,
    /// For a limit, or because the rules or the log could not be used.
    Refused,
}

/// Who or what decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    Mode,
    Profile,
    Administrator,
    Rule,
    Owner,
    /// The person, through the agent's own host.
    Forwarded,
    SessionAnswer,
    /// An earlier round of the same call was let through.
    Continuation,
}

macro_rules! display_as_written {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_written!(crate::ApprovalOutcome, AuditKind, Class, Decider, Decision, crate::ErrorCode);

/// The query of `GET /v1/audit`. An entry must match all that is set.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AuditFilter {
    pub kind: Option<AuditKind>,
    pub profile: Option<Name>,
    pub server: Option<Name>,
    /// A glob.
    pub tool: Option<String>,
    pub decision: Option<Decision>,
    pub since: Option<Timestamp>,
    /// Only entries with a lower id, for reading further back.
    pub before: Option<i64>,
    /// How many of the latest: 100 if absent, and at most [`AuditFilter::MAX_LIMIT`].
    pub limit: Option<usize>,
}

impl AuditFilter {
    pub const MAX_LIMIT: usize = 10_000;
}

/// Oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntries {
    pub entries: Vec<AuditEntry>,
}
