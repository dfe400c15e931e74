use serde::{Deserialize, Serialize};

use crate::{Approval, ApprovalOutcome, Consent, Error, Name, ServerStatus, SlotStatus};

/// One event of `GET /v1/events`. On the wire the variant is the SSE event name and its content
/// is the data. An event may repeat what the snapshot before it already said.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Replaces all that the reader knew. It comes first, and again after the reader fell behind.
    Snapshot(Snapshot),
    /// A call has begun to wait.
    ApprovalOpened(Approval),
    /// A call no longer waits.
    ApprovalClosed {
        /// The approval's.
        id: String,
        /// How it ended.
        outcome: ApprovalOutcome,
        /// Why it was withdrawn, in words for a person, such as "its session ended".
        #[serde(default)]
        cause: Option<String>,
    },
    /// A sign-in has begun to wait.
    ConsentOpened(Consent),
    /// A sign-in no longer waits.
    ConsentClosed {
        /// The consent's.
        id: String,
        /// What it was for.
        label: Name,
        /// Absent if it succeeded.
        error: Option<Error>,
    },
    /// A server's state or tools are different now.
    ServerChanged(ServerStatus),
    /// A sign-in's state is different now.
    SlotChanged(SlotStatus),
}

/// The state that the other events change.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Snapshot {
    /// The calls that wait.
    pub approvals: Vec<Approval>,
    /// The sign-ins that wait.
    pub consents: Vec<Consent>,
    /// The servers, in the config's order.
    pub servers: Vec<ServerStatus>,
    /// The sign-ins.
    pub slots: Vec<SlotStatus>,
}
