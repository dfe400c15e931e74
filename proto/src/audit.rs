use std::{fmt, path::PathBuf, sync::Arc};

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{CallSummary, Class, Name};

/// One line of the audit log. Which fields it has depends on its kind.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AuditEntry {
    /// Rises with time.
    pub id: i64,
    /// When it began.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub time: Timestamp,
    /// What it is about.
    pub kind: AuditKind,
    /// The caller's profile.
    pub profile: Option<Name>,
    /// The caller's session.
    pub session: Option<String>,
    /// Whether that session is a conversation that its agent named.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_conversation: bool,
    /// The id of the `gatepost run` that the caller is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Name>,
    /// That run's program and subcommand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_command: Option<String>,
    /// What the client calls itself.
    pub client: Option<String>,
    /// The directory that the caller works in.
    pub workspace: Option<PathBuf>,
    /// The label of the server or API.
    pub server: Option<Name>,
    /// The tool, the MCP method of a read, or `METHOD:PATH` for an API.
    pub tool: Option<String>,
    /// What the call does. It is absent in entries of earlier releases, and with `summaries = false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<CallSummary>,
    /// The call's class at the time.
    #[serde(default, deserialize_with = "crate::newer::optional")]
    pub class: Option<Class>,
    /// What became of the call.
    #[serde(default, deserialize_with = "crate::newer::optional")]
    pub decision: Option<Decision>,
    /// Who or what decided.
    #[serde(default, deserialize_with = "crate::newer::optional")]
    pub by: Option<Decider>,
    /// The rule or session answer that decided.
    pub rule: Option<String>,
    /// The ids of the further allows that it needed, for other parts of a command or a batch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_rules: Vec<String>,
    /// That rule's conditions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    /// Why it did not run: the person's reason for a no, or that of the rule or setting that stopped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a call that did not run for want of a yes, what to give `gatepost allow`.
    pub would_allow: Option<String>,
    /// The conditions to give with that, if there is something to hold fixed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub would_allow_where: Vec<String>,
    /// What to give as `--only` with those conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_allow_only: Option<String>,
    /// For such a call with no `would_allow`, a sentence that says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_no_allow: Option<String>,
    /// `ok`, `tool_error`, `input_required`, `cancelled`, another word of the module `outcome`, or an error
    /// code. A call that was let through and has none is still running, or the daemon was killed under it.
    pub outcome: Option<String>,
    /// From when the call was let through. For an agent's own tool it is the time that the agent gave, if any.
    pub duration_ms: Option<u64>,
    /// The SHA-256 of the arguments as they were sent.
    pub arguments_digest: Option<String>,
    /// Only if the owner opted in.
    pub arguments: Option<Arc<RawValue>>,
    /// What happened, for an entry that is not a call.
    pub detail: Option<String>,
}

impl AuditEntry {
    /// `run:ID` stands for all sessions inside that run.
    pub fn is_of_session(&self, id: &str) -> bool {
        self.session.as_deref() == Some(id)
            || self.run.is_some() && self.run.as_deref() == id.strip_prefix("run:")
    }

    /// Whether its call asked, did not run, and was not denied.
    pub fn is_missed(&self) -> bool {
        let has_asked = self.would_allow.is_some() || self.why_no_allow.is_some();
        has_asked && self.decision != Some(Decision::Denied)
    }
}

/// What an entry of the audit log is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditKind {
    /// A call that reached the gate.
    Call,
    /// A sign-in or a sign-out.
    SignIn,
    /// A token that an agent was given or refused.
    Token,
    /// A change of what is allowed.
    Policy,
    /// Entries that a follower was too slow for, or a kind of a newer daemon.
    #[default]
    #[serde(other)]
    Gap,
}

/// What became of a call at the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Let through with nobody asked.
    Allowed,
    /// A person said yes.
    Approved,
    /// A person said no.
    Denied,
    /// A rule refused it.
    Blocked,
    /// Its caller may not see the tool.
    Hidden,
    /// It would have asked, and its profile is unattended.
    Missed,
    /// Its caller stopped waiting, and may come back for the answer.
    Waiting,
    /// Nobody answered in time.
    Expired,
    /// Its caller gave up or left.
    Withdrawn,
    /// For a limit, or because the rules or the log could not be used.
    Refused,
    /// One of a newer daemon.
    #[serde(skip_deserializing)]
    Unknown,
}

/// Who or what decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decider {
    /// The table of the mode in force.
    Mode,
    /// A setting of the profile or the session.
    Profile,
    /// The administrator's policy.
    Administrator,
    /// A standing decision of the owner's.
    Rule,
    /// The person, through the control socket.
    Owner,
    /// The person, through the agent's own host.
    Forwarded,
    /// An earlier yes for the rest of the session.
    SessionAnswer,
    /// An earlier round of the same call was let through.
    Continuation,
    /// The agent's own permissions or dialog, for one of its own tools.
    Host,
    /// The person, from their phone.
    Phone,
    /// A grant of a sandbox, for one of its connections.
    Grant,
    /// A shell command is only a `gatepost fetch`, whose request is judged and has an entry of its own.
    Fetch,
    /// One of a newer daemon.
    #[serde(skip_deserializing)]
    Unknown,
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
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[setters(into, prefix = "with_")]
pub struct AuditFilter {
    /// Only entries of this kind.
    pub kind: Option<AuditKind>,
    /// Only this profile's.
    pub profile: Option<Name>,
    /// Only this label's.
    pub server: Option<Name>,
    /// A glob.
    pub tool: Option<String>,
    /// Only calls that ended so.
    pub decision: Option<Decision>,
    /// Only this session's, or with `run:ID` all from inside that run.
    pub session: Option<String>,
    /// Only entries that have each of these words, in any case.
    pub search: Option<String>,
    /// Only calls that asked, did not run, and were not denied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub missed: bool,
    /// Only entries from this time on.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub since: Option<Timestamp>,
    /// Only entries with a lower id, for reading further back.
    pub before: Option<i64>,
    /// How many of the latest: 100 if absent, and at most [`AuditFilter::MAX_LIMIT`].
    pub limit: Option<usize>,
}

impl AuditFilter {
    /// The most entries in one answer.
    pub const MAX_LIMIT: usize = 10_000;
}

/// Oldest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct AuditEntries {
    /// The entries that match.
    pub entries: Vec<AuditEntry>,
}
