use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AuditEntry, AuditKind, Decider, Decision, Name, outcome};

/// What became of a call, in one of a few words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallResult {
    /// It was let through, and ended well or is still running.
    Ran,
    /// It was let through, and ended in an error or was cancelled.
    Failed,
    /// It was denied, blocked, hidden, missed, or past a limit.
    Refused,
    /// It asked, and got no answer.
    Unanswered,
    /// It had a yes, and was never sent.
    Unused,
    /// It was left to the agent, which has not said whether it ran.
    Unreported,
    /// One of a newer daemon.
    #[serde(skip_deserializing)]
    Unknown,
}

impl AuditEntry {
    /// What its call came to. Nothing for an entry that is not a call.
    pub fn result(&self) -> Option<CallResult> {
        use Decision::{Allowed, Approved, Expired, Waiting, Withdrawn};
        let decision = self.decision.filter(|_| self.kind == AuditKind::Call)?;
        Some(match decision {
            Allowed | Approved => match self.outcome.as_deref() {
                None | Some(outcome::OK | outcome::RAN | outcome::INPUT_REQUIRED) => {
                    CallResult::Ran
                }
                Some(outcome::UNUSED | outcome::NOT_SENT | outcome::TOOL_CHANGED) => {
                    CallResult::Unused
                }
                Some(outcome::LEFT_TO_HOST) => CallResult::Unreported,
                Some(outcome::REFUSED_BY_HOST) => CallResult::Refused,
                Some(_) => CallResult::Failed,
            },
            Withdrawn if self.by == Some(Decider::Host) => CallResult::Unreported,
            Expired | Waiting | Withdrawn => CallResult::Unanswered,
            _ => CallResult::Refused,
        })
    }
}

/// The query of `GET /v1/activity`. An entry must match all that is set.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ActivityFilter {
    /// Only entries from this time on.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub since: Option<Timestamp>,
    /// Only entries of this kind.
    pub kind: Option<AuditKind>,
    /// Only this profile's.
    pub profile: Option<Name>,
    /// Only those of a client that calls itself so.
    pub client: Option<String>,
    /// Only those of callers that work in this directory.
    pub workspace: Option<PathBuf>,
    /// Only this label's.
    pub server: Option<Name>,
    /// A part of `LABEL/TOOL`, in any case.
    pub tool: Option<String>,
    /// Only entries that have each of these words, in any case.
    pub search: Option<String>,
    /// Only calls that came to this.
    pub result: Option<CallResult>,
    /// Only those that name the rule with this id.
    pub rule: Option<String>,
    /// List only entries with a lower id. The counts are not affected.
    pub before: Option<i64>,
    /// Whose midnight the bars start from, such as `Europe/Oslo`. UTC if absent.
    pub time_zone: Option<String>,
    /// How many minutes that zone is ahead of UTC, for a daemon that does not know its name.
    pub utc_offset: Option<i16>,
}

/// The counts of all entries that match, and one page of them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Activity {
    /// How many entries match, calls or not.
    pub total: u64,
    /// The calls among them.
    pub calls: CallCounts,
    /// The same over time, oldest first.
    pub bars: Vec<ActivityBar>,
    /// By server, the busiest first. This and the next two have at most 100.
    pub servers: Vec<ActivityShare>,
    /// By profile and client.
    pub agents: Vec<ActivityShare>,
    /// By workspace.
    pub workspaces: Vec<ActivityShare>,
    /// Up to 100 entries, newest first.
    pub rows: Vec<ActivityRow>,
    /// What to give as `before` for the next page, if there is one.
    pub next: Option<i64>,
}

/// How many calls came to each result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct CallCounts {
    /// See [`CallResult::Ran`].
    pub ran: u64,
    /// See [`CallResult::Failed`].
    pub failed: u64,
    /// See [`CallResult::Refused`].
    pub refused: u64,
    /// See [`CallResult::Unanswered`].
    pub unanswered: u64,
    /// See [`CallResult::Unused`].
    pub unused: u64,
    /// See [`CallResult::Unreported`].
    pub unreported: u64,
    /// How long they took together.
    pub duration_ms: u64,
}

/// The calls from one moment to the next bar's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ActivityBar {
    /// That moment.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub start: Timestamp,
    /// The calls.
    pub calls: CallCounts,
}

/// The calls that have something in common. Only that is set.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ActivityShare {
    /// Their server or API.
    pub server: Option<Name>,
    /// Their profile.
    pub profile: Option<Name>,
    /// What their client calls itself.
    pub client: Option<String>,
    /// Where their caller works.
    pub workspace: Option<PathBuf>,
    /// The calls.
    pub calls: CallCounts,
}

/// An entry, with what its call came to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ActivityRow {
    /// Absent if it is not a call.
    #[serde(deserialize_with = "crate::newer::optional")]
    pub result: Option<CallResult>,
    /// What it is about, in one line.
    pub action: String,
    /// Who decided, why, and how it ended. For an entry that is not a call, it is what happened.
    pub ending: String,
    /// The entry.
    pub entry: AuditEntry,
}

impl From<AuditEntry> for ActivityRow {
    fn from(entry: AuditEntry) -> Self {
        let (action, ending) = (entry.action_in_words(), entry.ending_in_words());
        Self { result: entry.result(), action, ending, entry }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_counts_as_a_run_only_if_the_call_was_sent_and_ended_well() {
        let result = |decision, outcome: Option<&str>| {
            let (kind, decision, outcome) =
                (AuditKind::Call, Some(decision), outcome.map(Into::into));
            AuditEntry { kind, decision, outcome, ..AuditEntry::default() }.result().unwrap()
        };
        assert_eq!(result(Decision::Approved, Some("ok")), CallResult::Ran);
        assert_eq!(result(Decision::Approved, Some("unused")), CallResult::Unused);
        assert_eq!(result(Decision::Allowed, Some("server_unavailable")), CallResult::Failed);
        assert_eq!(result(Decision::Allowed, Some("left_to_host")), CallResult::Unreported);
        assert_eq!(result(Decision::Approved, Some("refused_by_host")), CallResult::Refused);
        assert_eq!(result(Decision::Missed, None), CallResult::Refused);
    }
}
