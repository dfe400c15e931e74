use serde::{Deserialize, Serialize};

use crate::{Approval, ApprovalOutcome, Consent, Error, Name, ServerStatus, SlotStatus};

/// One event of `GET /v1/events`. On the wire the variant is the SSE event name and its content
/// is the data. An event may repeat what the snapshot before it already said.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Replaces all that the reader knew. It comes first, and again after the reader fell behind.
    Snapshot(Snapshot),
    ApprovalOpened(Approval),
    ApprovalClosed {
        id: String,
        outcome: ApprovalOutcome,
    },
    ConsentOpened(Consent),
    /// `error` is absent when the sign-in succeeded.
    ConsentClosed {
        id: String,
        label: Name,
        error: Option<Error>,
    },
    ServerChanged(ServerStatus),
    SlotChanged(SlotStatus),
}

/// The state that the other events change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub approvals: Vec<Approval>,
    pub consents: Vec<Consent>,
    pub servers: Vec<ServerStatus>,
    pub slots: Vec<SlotStatus>,
}
