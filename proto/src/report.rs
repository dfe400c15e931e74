//! What the agents did in a period, session by session. All its text comes from agents, so it must
//! be shown as text.

use std::path::PathBuf;

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ActivityRow, Name};

/// The query of `GET /v1/report`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct ReportFilter {
    /// The start of the period, which is 12 hours ago if absent.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub since: Option<Timestamp>,
    /// Only this profile's sessions.
    pub profile: Option<Name>,
    /// Only the session that has this id in a report of the same period.
    pub session: Option<String>,
    /// The most rows in each list, if fewer are wanted than a report can hold.
    pub rows: Option<usize>,
}

/// The sessions of a period.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Report {
    /// The start of the period.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub since: Timestamp,
    /// In the order in which they began.
    pub sessions: Vec<SessionReport>,
    /// How many calls are in none of them, since the period has more than a report can hold. They
    /// are those of the sessions that were silent for longest.
    pub calls_left_out: u64,
}

/// One agent's work in one project: a run, or a conversation with the agent's calls to servers and
/// APIs, or those calls alone. A sandboxed server's own connections are a session too.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct SessionReport {
    /// That of its conversation, `run:ID` for a run, or else that of its first call's session.
    pub id: String,
    /// Whether it has entries that the audit log's filter `session` does not find by that id.
    pub is_joined: bool,
    /// Who worked, such as `claude-code` or `the server files`.
    pub agent: String,
    /// Absent for a server's own connections.
    pub profile: Option<Name>,
    /// The project.
    pub workspace: Option<PathBuf>,
    /// The id of its `gatepost run`.
    pub run: Option<Name>,
    /// When its first call of the period began.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub began: Timestamp,
    /// When its last call began.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub last_call: Timestamp,
    /// All its calls.
    pub calls: ReportCounts,
    /// The calls that only read, and the reading programs of its other commands.
    pub reads: ReportCounts,
    /// How many of its calls have no summary, so that only their tools are known.
    pub without_summary: u64,
    /// How many of the calls that were let through did more than their summaries say.
    pub partly_known: u64,
    /// The files that it made, changed or moved. Those outside the project come first.
    pub written: ReportList,
    /// The files that it deleted, in the same order.
    pub deleted: ReportList,
    /// Its risky commands, each with why it is risky. The first of each program comes first.
    pub risky: ReportList,
    /// Its other commands that do more than read, by program. The most frequent comes first.
    pub commands: ReportList,
    /// Its pushes and other writes to services, with their targets.
    pub service_writes: ReportList,
    /// The agent's own tools whose calls are in no other list.
    pub other_tools: ReportList,
    /// The hosts that it reached.
    pub hosts: ReportList,
    /// What was refused or missed, each with its reason.
    pub refused: ReportList,
    /// What Gatepost itself noted of a run, such as a change that it set aside.
    pub notes: ReportList,
}

/// How many calls came to each end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReportCounts {
    /// They ran, and no failure is known.
    pub ran: u64,
    /// They failed or were stopped, perhaps after a part of their work.
    pub failed: u64,
    /// They are still running, or Gatepost was not told whether they took effect.
    pub unknown: u64,
    /// They did not run.
    pub refused: u64,
}

impl ReportCounts {
    /// All of them.
    pub fn total(self) -> u64 {
        self.ran + self.failed + self.unknown + self.refused
    }
}

/// Rows, the most telling first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReportList {
    /// Those that fit.
    pub rows: Vec<ReportRow>,
    /// How many more there are.
    pub more: u64,
}

/// The calls that did the same.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReportRow {
    /// A file as it reads from the project, a command, a program, a call or a host.
    pub text: String,
    /// Why it is risky, why it did not run, or that it may only have read.
    pub reason: Option<String>,
    /// What became of the calls.
    pub calls: ReportCounts,
    /// The ids of their latest entries in the audit log, oldest first.
    pub entries: Vec<i64>,
    /// For a call that did not run, what would change that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<ReportRemedy>,
    /// Whether it is a connection from a sandbox that was refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_connection: bool,
}

impl ReportRow {
    /// The most ids in `entries`.
    pub const MAX_ENTRIES: usize = 20;
}

/// What would let a call run. Only one of `allow`, `revoke` and `words` is set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReportRemedy {
    /// The narrow rule that would allow it, for the session's profile.
    pub allow: Option<NarrowRule>,
    /// The block, ask rule or protection that stands in the way.
    pub revoke: Option<RuleInTheWay>,
    /// A sentence that says why no rule is named, or that the rules have changed since.
    pub words: Option<String>,
}

/// An allow that an entry of the audit log names. It is also the body of `POST /v1/audit/{id}/rule`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct NarrowRule {
    /// As `LABEL/GLOB`.
    pub calls: String,
    /// Each as `--where` takes it.
    pub conditions: Vec<String>,
    /// As `--only` takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
}

/// A rule that is still in force.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RuleInTheWay {
    /// What it is revoked by.
    pub id: String,
    /// Its effect and what it covers.
    pub words: String,
}

/// The answer to `GET /v1/report/entries`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReportEntries {
    /// Those that the audit log still has.
    pub entries: Vec<ActivityRow>,
}
