use std::sync::Arc;

use gatepost_proto::{AuditEntry, Decider, Decision, Error, outcome};

use super::record::Record;
use crate::domain::Call;

/// Proof that policy or a person allowed exactly this call. Only the gate can make one. The call's
/// entry in the audit log is finished when this is dropped.
#[must_use]
pub struct Cleared {
    pub(super) call: Arc<Call>,
    pub(super) record: Box<Record>,
}

impl Cleared {
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// What is needed to ask the gate later whether this still holds.
    pub fn claim(&self) -> Claim {
        let entry = &self.record.entry;
        let is_answered =
            entry.decision == Some(Decision::Approved) || entry.by == Some(Decider::Continuation);
        Claim { call: self.call.clone(), answered_by: entry.by.filter(|_| is_answered) }
    }

    pub fn entry(&self) -> &AuditEntry {
        &self.record.entry
    }

    /// Adds to the call's entry in the audit log.
    pub fn note(&mut self, what: &str) {
        let earlier = self.record.entry.detail.take();
        self.record.entry.detail =
            Some(earlier.map_or_else(|| what.to_owned(), |it| format!("{it}; {what}")));
    }

    /// For a call that turned out to be one that must not run after all.
    pub fn refuse(mut self, error: Error) -> Error {
        self.record.entry.outcome = Some(error.code.to_string());
        self.record.refuse(Decision::Refused, None, error)
    }

    /// For a call that its host runs, and whose end and duration only that host can tell.
    pub fn leave_to_host(mut self) {
        self.record.stop_timing();
        self.finish(outcome::LEFT_TO_HOST);
    }

    pub fn finish(mut self, outcome: impl ToString) {
        self.record.entry.outcome = Some(outcome.to_string());
    }
}

/// The grounds on which a call was cleared.
pub struct Claim {
    pub(super) call: Arc<Call>,
    /// It is set if a person said yes to this very call. Any other ground can be taken away again.
    pub(super) answered_by: Option<Decider>,
}

impl Claim {
    /// Whether another call is to the same tool with the same arguments.
    pub fn is_for(&self, other: &Call) -> bool {
        let arguments = |call: &Call| {
            call.params.fingerprint_without(&["_meta", "inputResponses", "requestState"])
        };
        (&self.call.label, &self.call.tool) == (&other.label, &other.tool)
            && arguments(&self.call) == arguments(other)
    }
}
