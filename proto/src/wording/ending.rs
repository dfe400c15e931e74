//! What became of a call, in one line.

use crate::AuditEntry;

impl AuditEntry {
    /// Who decided, why, and how it ended. For an entry that is not a call, it is what happened.
    pub fn ending_in_words(&self) -> String {
        let decision = self.decision.map(|it| it.to_string());
        let parts = [decision, self.outcome.clone(), self.reason.clone(), self.detail.clone()];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}
