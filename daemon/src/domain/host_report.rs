//! What a host's report on its own tool changes in the call's entry.
//!
//! A report can only say what became of a call that the gate let through or left open. It never
//! changes a refusal, or an end that is already on record.

use gatepost_proto::{AuditEntry, Decider, Decision, HostReport, outcome};

/// What a host has said of one call.
#[derive(Debug, Clone, Copy)]
pub struct Reported {
    /// Absent if it has only said that its own dialog was answered.
    pub report: Option<HostReport>,
    pub duration_ms: Option<u32>,
    /// Whether the host had put the call as a question, which its own dialog can answer too.
    pub was_question: bool,
}

impl Reported {
    /// Says whether the entry was still open to a report.
    pub fn amend(self, entry: &mut AuditEntry) -> bool {
        use Decision::{Allowed, Approved, Denied, Expired, Refused, Withdrawn};
        let is_left = matches!(entry.decision, Some(Allowed | Approved))
            && entry.outcome.as_deref() == Some(outcome::LEFT_TO_HOST);
        let is_unanswered =
            self.was_question && matches!(entry.decision, Some(Expired | Withdrawn));
        if !is_left && !is_unanswered {
            return false;
        }
        let host_decides = is_unanswered || entry.by == Some(Decider::Host);
        let had_yes = self.was_question || self.report == Some(HostReport::Accepted);
        let passage = (host_decides && had_yes).then_some(Approved);
        let (decision, outcome) = match self.report {
            Some(HostReport::Declined) if host_decides => (Some(Denied), None),
            Some(HostReport::Refused) if host_decides => (Some(Refused), None),
            Some(HostReport::Declined | HostReport::Refused) => {
                (None, Some(outcome::REFUSED_BY_HOST))
            }
            Some(HostReport::Accepted) => (passage, Some(outcome::LEFT_TO_HOST)),
            Some(HostReport::Succeeded) => (passage, Some(outcome::OK)),
            Some(HostReport::Failed) => (passage, Some(outcome::TOOL_ERROR)),
            Some(HostReport::Interrupted) => (passage, Some(outcome::CANCELLED)),
            Some(HostReport::Ran) => (passage, Some(outcome::RAN)),
            _ if is_unanswered => (Some(Withdrawn), None),
            _ => return false,
        };
        if decision.is_some() {
            entry.decision = decision;
            entry.by = Some(Decider::Host);
        }
        if decision != Some(Denied) {
            entry.would_allow = None;
            entry.would_allow_where.clear();
            entry.would_allow_only = None;
            entry.why_no_allow = None;
        }
        entry.outcome = outcome.map(str::to_owned);
        let has_run =
            matches!(outcome, Some(outcome::OK | outcome::TOOL_ERROR | outcome::CANCELLED));
        entry.duration_ms = self.duration_ms.filter(|_| has_run).map(u64::from);
        true
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{AuditKind, CallResult};

    use super::*;

    fn entry(decision: Decision, by: Option<Decider>, outcome: Option<&str>) -> AuditEntry {
        let outcome = outcome.map(str::to_owned);
        AuditEntry {
            kind: AuditKind::Call,
            decision: Some(decision),
            by,
            outcome,
            ..Default::default()
        }
    }

    fn amended(
        mut entry: AuditEntry,
        report: HostReport,
        was_question: bool,
    ) -> Option<AuditEntry> {
        let reported = Reported { report: Some(report), duration_ms: Some(7), was_question };
        reported.amend(&mut entry).then_some(entry)
    }

    #[test]
    fn no_report_changes_a_refusal_or_an_end() {
        use Decision::*;
        for decision in [Denied, Blocked, Hidden, Missed, Waiting, Refused] {
            assert!(amended(entry(decision, None, None), HostReport::Succeeded, true).is_none());
        }
        // Before the host's own permissions, a question that expires refuses the call.
        assert!(amended(entry(Expired, None, None), HostReport::Succeeded, false).is_none());
        let ended = entry(Allowed, Some(Decider::Host), Some(outcome::OK));
        assert!(amended(ended, HostReport::Declined, true).is_none());
    }

    #[test]
    fn a_question_that_nobody_answered_gets_the_answer_of_the_hosts_dialog() {
        let after = |report| {
            let entry = amended(entry(Decision::Expired, None, None), report, true).unwrap();
            assert_eq!(entry.by, Some(Decider::Host));
            (entry.decision.unwrap(), entry.result().unwrap(), entry.duration_ms)
        };
        assert_eq!(after(HostReport::Failed), (Decision::Approved, CallResult::Failed, Some(7)));
        assert_eq!(after(HostReport::Accepted), (Decision::Approved, CallResult::Unreported, None));
        assert_eq!(after(HostReport::Declined), (Decision::Denied, CallResult::Refused, None));
    }

    #[test]
    fn the_persons_yes_stays_on_record_when_the_host_refuses_the_call() {
        let approved = entry(Decision::Approved, Some(Decider::Owner), Some(outcome::LEFT_TO_HOST));
        let entry = amended(approved, HostReport::Refused, true).unwrap();
        assert_eq!((entry.by, entry.result()), (Some(Decider::Owner), Some(CallResult::Refused)));
    }
}
