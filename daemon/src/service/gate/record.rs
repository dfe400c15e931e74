//! A call's entry in the audit log, written however the call ends.

use std::{mem, sync::Arc, time::Instant};

use gatepost_proto::{AuditEntry, AuditKind, Class, Decider, Decision, Effect, Error, outcome};
use jiff::Timestamp;
use tracing::Span;

use super::refusals;
use crate::{
    domain::{Call, Conditions, Pattern, Policy, Push, Refusal, Remedy, Rule, inbox::Resolution},
    service::state::{Audit, RunningMark},
};

/// Larger arguments are kept as their digest even if the owner opted in.
const MAX_KEPT_BYTES: usize = 16 * 1024;
const MAX_NAME_CHARS: usize = 512;
const MAX_REASON_CHARS: usize = 500;

/// A call's audit entry while the call lasts. Dropping it finishes the entry.
pub struct Record {
    audit: Arc<Audit>,
    pub entry: AuditEntry,
    running_since: Option<Instant>,
    running: Option<RunningMark>,
    parts: Vec<Part>,
    /// The call's span, since a task or a cancellation may finish the entry outside it.
    span: Span,
}

/// A part of a batch, which gets an entry of its own.
struct Part {
    id: i64,
    tool: String,
    class: Class,
}

/// Where a call and the parts of its batch stand in the log.
#[derive(Clone)]
pub struct EntryIds {
    id: i64,
    time: Timestamp,
    parts: Vec<i64>,
}

impl Record {
    pub fn new(audit: Arc<Audit>, call: &Call, policy: &Policy) -> Self {
        let (mut entry, caller) = (audit.entry(AuditKind::Call), &call.caller);

        entry.id = call.hosted.entry.unwrap_or(entry.id);
        entry.profile = call.profile().cloned();
        entry.session = Some(caller.session.to_string());
        entry.is_conversation = caller.is_conversation;
        entry.run = caller.run.as_ref().map(|run| run.id.clone());
        entry.run_command = caller.run.as_ref().and_then(|run| run.command.clone());
        entry.client = caller.client.clone();
        entry.workspace = caller.workspace.clone();
        entry.server = Some(call.label.clone());
        entry.tool = Some(call.tool.chars().take(MAX_NAME_CHARS).collect());
        entry.class = Some(call.class);
        // The refs say where a push goes, as the path does for any other request.
        entry.detail = call.push().map(Push::summary);
        entry.decision = Some(Decision::Withdrawn);
        entry.arguments_digest = Some(call.params.arguments_digest.to_string());
        let secrets = audit.known_secrets.mask();
        entry.summary = policy.summary(call, secrets.as_deref());
        let arguments = policy.config.audit.arguments.then(|| call.params.arguments());
        entry.arguments = arguments.filter(|it| it.len() <= MAX_KEPT_BYTES).and_then(|it| {
            let Some(secrets) = &secrets else { return Some(it.to_raw_value()) };
            serde_json::from_slice(&secrets.apply(it.get().into())).ok()
        });
        let parts = Vec::from_iter(call.parts().map(|part| Part {
            id: audit.entry(AuditKind::Call).id,
            tool: part.tool.chars().take(MAX_NAME_CHARS).collect(),
            class: part.class,
        }));
        Self { audit, entry, running_since: None, running: None, parts, span: Span::current() }
    }

    pub fn ids(&self) -> EntryIds {
        let parts = self.parts.iter().map(|part| part.id).collect();
        EntryIds { id: self.entry.id, time: self.entry.time, parts }
    }

    /// Takes the place of what an earlier try of the same call has written.
    pub fn replace(&mut self, earlier: EntryIds) {
        self.entry.id = earlier.id;
        self.entry.time = earlier.time;
        self.parts.iter_mut().zip(earlier.parts).for_each(|(part, id)| part.id = id);
    }

    /// From here on, a call that ends with neither a no nor a run counts as missed.
    pub fn note_asking(&mut self, call: &Call, policy: &Policy) {
        let secrets = self.audit.known_secrets.mask();
        self.forget_remedy();
        match policy.remedy(call, self.entry.summary.as_ref(), secrets.as_deref()) {
            Remedy::Allow { name, conditions, only } => {
                self.entry.would_allow_only = only;
                (self.entry.would_allow, self.entry.would_allow_where) = (Some(name), conditions)
            }
            Remedy::AskedBy(rule) => {
                self.note_rule(&rule);
                self.entry.why_no_allow =
                    Some(format!("Rule {} asked, so no allow would have helped.", rule.id));
            }
            Remedy::None(why) => self.entry.why_no_allow = Some(why),
        }
    }

    fn forget_remedy(&mut self) {
        (self.entry.would_allow, self.entry.why_no_allow) = (None, None);
        self.entry.would_allow_where.clear();
        self.entry.would_allow_only = None;
    }

    pub fn note_rule(&mut self, rule: &Rule) {
        self.entry.rule = Some(rule.id.clone());
        self.entry.conditions = rule.conditions.as_ref().map(Conditions::texts).unwrap_or_default();
    }

    pub fn let_through(&mut self, decision: Decision, by: Decider) {
        (self.entry.decision, self.entry.by) = (Some(decision), Some(by));
        self.forget_remedy();
        self.running_since = Some(Instant::now());
        self.running = self.running.take().or_else(|| self.audit.running.begin(&self.entry));
        self.audit.draft(&self.entry);
        self.entries_of_parts(false).iter().for_each(|part| self.audit.draft(part));
    }

    /// For a call whose duration the gate cannot know.
    pub fn stop_timing(&mut self) {
        self.running_since = None;
    }

    /// Secrets are hidden first, since the half of one that is cut would not be recognised.
    fn note_reason(&mut self, reason: &str) {
        let hidden = self.audit.known_secrets.hidden_in(reason.trim());
        let mut kept = String::from_iter(hidden.chars().take(MAX_REASON_CHARS));
        if kept.len() < hidden.len() {
            kept.push('…');
        }
        self.entry.reason = Some(kept).filter(|it| !it.is_empty());
    }

    /// `is_missed` says that the batch asked, and got neither a no nor a run.
    fn entries_of_parts(&self, is_missed: bool) -> Vec<AuditEntry> {
        let count = self.parts.len();
        let entry_of = |(Part { id, tool, class }, number): (&Part, usize)| {
            let mut entry = self.entry.clone();
            let label = entry.server.as_ref().filter(|_| is_missed && *class != Class::Read);
            entry.would_allow = label.map(|label| format!("{label}/{}", Pattern::literal(tool)));
            entry.detail = Some(format!("part {number} of {count} of a batch"));
            entry.id = *id;
            entry.tool = Some(tool.clone());
            entry.class = Some(*class);
            (entry.arguments, entry.summary, entry.why_no_allow) = (None, None, None);
            entry
        };
        self.parts.iter().zip(1..).map(entry_of).collect()
    }

    pub fn refuse(mut self, decision: Decision, by: Option<Decider>, error: Error) -> Error {
        (self.entry.decision, self.entry.by) = (Some(decision), by);
        if matches!(decision, Decision::Hidden | Decision::Refused) {
            self.note_reason(&error.message);
        }
        error
    }

    pub fn overrule(mut self, refusal: Refusal) -> Error {
        let (decision, by) = match &refusal {
            Refusal::Hidden(by, _) => (Decision::Hidden, *by),
            Refusal::Blocked { rule, .. } => {
                self.note_rule(rule);
                let protection =
                    (rule.effect == Effect::Protect).then_some("it reaches a protected file");
                let reasons = protection.into_iter().chain(rule.reason.as_deref());
                self.note_reason(&Vec::from_iter(reasons).join("; "));
                (Decision::Blocked, Decider::Rule)
            }
        };
        self.refuse(decision, Some(by), refusals::overruled(refusal))
    }

    pub fn turn_away(mut self, call: &Call, resolution: Resolution) -> Error {
        match resolution {
            Resolution::Overruled(refusal) => self.overrule(refusal),
            Resolution::No(reason, by) => {
                self.note_reason(reason.as_deref().unwrap_or_default());
                self.refuse(Decision::Denied, Some(by), refusals::denied(call, reason.as_deref()))
            }
            Resolution::Expired => self.refuse(Decision::Expired, None, refusals::expired(call)),
            Resolution::Missed => {
                self.note_reason(&format!("profile {} is unattended", call.caller.profile));
                self.refuse(Decision::Missed, Some(Decider::Profile), refusals::missed(call))
            }
            Resolution::LeftToHost => {
                self.refuse(Decision::Withdrawn, Some(Decider::Host), refusals::withdrawn(call))
            }
            Resolution::Withdrawn | Resolution::Yes(_) | Resolution::Again => {
                refusals::withdrawn(call)
            }
        }
    }

    /// For a call that may run, and whose caller has not come back for that.
    pub fn leave_unused(mut self, decision: Decision, by: Decider) {
        self.entry.decision = Some(decision);
        self.entry.by = Some(by);
        self.entry.outcome = Some(outcome::UNUSED.to_owned());
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some(since) = self.running_since {
            self.entry.duration_ms = since.elapsed().as_millis().try_into().ok();
            self.entry.outcome.get_or_insert_with(|| outcome::CANCELLED.to_owned());
        }
        // A call that is told to come back is counted when its approval ends.
        use Decision::{Approved, Denied, Expired, Missed, Withdrawn};
        if !matches!(self.entry.decision, Some(Approved | Denied | Expired | Missed | Withdrawn)) {
            self.forget_remedy();
        }
        // A rule allows the parts of a batch, and never the batch itself.
        let is_missed = self.entry.would_allow.take_if(|_| !self.parts.is_empty()).is_some();
        let parts = self.entries_of_parts(is_missed);
        tracing::debug!(
            parent: &self.span,
            entry = self.entry.id,
            decision = self.entry.decision.map(display),
            by = self.entry.by.map(display),
            outcome = self.entry.outcome,
            duration_ms = self.entry.duration_ms,
            "ended"
        );
        self.audit.finish(mem::take(&mut self.entry));
        parts.into_iter().for_each(|part| self.audit.finish(part));
    }
}
