//! The one place where a call is let through.

mod cleared;
mod forward;
mod places;
mod record;
mod refusals;
mod waiting;

use std::{collections::HashMap, sync::Arc};

pub use cleared::{Claim, Cleared};
pub use forward::HostAnswer;
use gatepost_proto::{
    self as proto, Approval, AuditKind, Class, Decider, Decision, Error, Name, Result,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use places::looked_up;
use record::Record;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use waiting::{Stop, Wait};

use super::state::{Audit, Configuration, DaemonEvent, Events, Rules};
use crate::{
    domain::{
        Call, Caller, Digest, Payload, Policy, Refusal, Reply, Rule, Ruling, SessionId, Subject,
        inbox::{Answer, Effect, Effects, Inbox, Verdict},
    },
    mcp::Agent,
    platform::links,
    runtime::offload,
};

type Waiter = oneshot::Sender<Verdict>;

/// What came of putting a call to the gate, if it was not refused.
pub enum GateOutcome {
    Cleared(Cleared),
    /// The question is put to a 2026 agent's host as this result, and its next round brings the answer.
    Forwarded(Reply),
}

/// Why a call may run: the decision, who made it, and the rule or answer if there is one.
type Grounds = (Decision, Decider, Basis);

enum Basis {
    None,
    Answer(String),
    Rule(Arc<Rule>),
}

/// Judges every call, and owns the approvals that wait. Nothing is sent without its [`Cleared`].
pub struct Gate {
    config: Arc<Configuration>,
    rules: Arc<Rules>,
    audit: Arc<Audit>,
    events: Events,
    inbox: Mutex<Inbox<Waiter>>,
    deadlines: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    revision: watch::Sender<u64>,
}

impl Gate {
    pub fn new(
        config: Arc<Configuration>,
        rules: Arc<Rules>,
        audit: Arc<Audit>,
        events: Events,
    ) -> Self {
        let (inbox, deadlines, revision) = Default::default();
        Self { config, rules, audit, events, inbox, deadlines, revision }
    }

    pub fn policy(&self) -> Policy {
        Policy {
            config: self.config.get(),
            rules: self.rules.current(),
            now: Timestamp::now(),
            home: links::home(),
        }
    }

    /// Rises whenever the rules or the config have changed.
    pub fn revision(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// Refuses what could not run whatever its class, before anything is started for it.
    pub async fn screen(&self, call: &Call) -> Result<()> {
        let loaded = self.rules.load().await;
        let harmless =
            Subject { class: Class::Read, definition: None, arguments: None, ..call.subject() };
        match (loaded, self.policy().judge(&call.caller, &harmless).1) {
            (Err(error), _) => Err(self.record(call).refuse(Decision::Refused, None, error)),
            (_, Ruling::Refuse(refusal)) => Err(self.record(call).overrule(refusal)),
            _ => Ok(()),
        }
    }

    /// For a call whose only effect is to put a question to the person, which needs no yes first.
    pub async fn clear_unless_refused(&self, call: Call) -> Result<Cleared> {
        let record = self.ready_record(&call).await?;
        match self.policy().judge_call(&call.caller, &call).1 {
            Ruling::Refuse(refusal) => Err(record.overrule(refusal)),
            _ => Ok(let_through(
                call.into(),
                record,
                (Decision::Allowed, Decider::Mode, Basis::None),
            )),
        }
    }

    /// Clears a call that may run unasked. Any other is left as it was, for [`Self::clear`].
    pub fn clear_at_once(&self, call: &Arc<Call>) -> Option<Cleared> {
        if !self.rules.is_loaded() || self.audit.check_backlog().is_err() {
            return None;
        }
        let (class, Ok(Some(grounds))) = self.judge(&self.policy(), call) else { return None };
        let mut record = self.record(call);
        record.entry.class = Some(class);
        Some(let_through(call.clone(), record, grounds))
    }

    /// For a caller of the JSON API, which is never asked in a result.
    pub async fn clear_plain(self: &Arc<Self>, call: Call) -> Result<Cleared> {
        match self.clear(Arc::new(call), &Agent::plain(), None).await? {
            GateOutcome::Cleared(cleared) => Ok(cleared),
            GateOutcome::Forwarded(_) => Err(Error::internal("a question for no host")),
        }
    }

    /// Waits for a person if the call must ask. Dropping the future, or the agent's hanging up,
    /// withdraws the question. When the agent's patience runs out it stays open for the same call
    /// to come back to.
    pub async fn clear(
        self: &Arc<Self>,
        mut call: Arc<Call>,
        agent: &Agent,
        mut from_host: Option<HostAnswer>,
    ) -> Result<GateOutcome> {
        let (mut record, mut shown) = (self.ready_record(&call).await?, None);
        let grounds = loop {
            let policy = self.policy();
            let (class, judged) = self.judge(&policy, &call);
            record.entry.class = Some(class);
            match judged {
                Err(refusal) => return Err(record.overrule(refusal)),
                Ok(Some(grounds)) => break grounds,
                Ok(None) if !call.arguments.are_looked_up() => {
                    call = Box::pin(looked_up(call, &policy)).await;
                    continue;
                }
                Ok(None) => record.note_asking(&call),
            }
            let Some(approval) = shown.clone() else {
                // Large arguments take a while to copy, after which the call is judged again.
                let call = call.clone();
                shown = Some(offload(call.params.bytes(), move || call.approval()).await);
                continue;
            };
            let wait = Wait { gate: self, call: &call, agent, policy: &policy };
            let verdict =
                Box::pin(wait.for_verdict(Approval { class, ..approval }, from_host.take())).await;
            if matches!(verdict, Ok(Verdict::Again | Verdict::Yes(_))) {
                // A link may have changed while the person thought.
                call = Box::pin(looked_up(call, &self.policy())).await;
            }
            match verdict {
                Ok(Verdict::Again) => {}
                Ok(Verdict::Yes(by)) => match self.policy().judge_call(&call.caller, &call).1 {
                    Ruling::Refuse(refusal @ Refusal::Blocked { .. }) => {
                        return Err(record.overrule(refusal));
                    }
                    _ => break (Decision::Approved, by, Basis::None),
                },
                Ok(no) => return Err(record.turn_away(&call, no)),
                Err(Stop::Forwarded(question)) => {
                    record.entry.decision = Some(Decision::Waiting);
                    return Ok(GateOutcome::Forwarded(question));
                }
                Err(Stop::Refused(decision, error)) => {
                    return Err(record.refuse(decision, None, error));
                }
            }
        };
        let is_approved = grounds.0 == Decision::Approved;
        let cleared = let_through(call, record, grounds);
        if is_approved {
            // A person's yes is on the disk before it takes effect. If that fails, it is retried.
            let _ = Box::pin(self.audit.flush()).await;
        }
        Ok(GateOutcome::Cleared(cleared))
    }

    /// What [`Self::clear`] would make of a call in a new session, with the call as it was judged.
    pub async fn preview(&self, call: Call) -> Result<(Arc<Call>, Class, Ruling)> {
        self.rules.load().await?;
        let policy = self.policy();
        let call = looked_up(call.into(), &policy).await;
        let (class, ruling) = policy.judge_call(&call.caller, &call);
        Ok((call, class, ruling))
    }

    /// The one decision. A call that is neither refused nor has grounds must ask.
    fn judge(&self, policy: &Policy, call: &Call) -> (Class, Result<Option<Grounds>, Refusal>) {
        if policy.wants_places_first(call) {
            return (call.class, Ok(None));
        }
        let ((class, ruling), mut inbox) =
            (policy.judge_call(&call.caller, call), self.inbox.lock());
        let allowed = match ruling {
            Ruling::Refuse(refusal) => return (class, Err(refusal)),
            _ if inbox.holds_denial(call) => None,
            Ruling::Run(None) if call.hosted.is_early => Some((Decider::Host, Basis::None)),
            Ruling::Run(None) if call.is_connection() => Some((Decider::Grant, Basis::None)),
            Ruling::Run(None) => Some((Decider::Mode, Basis::None)),
            Ruling::Run(Some(rule)) => Some((Decider::Rule, Basis::Rule(rule))),
            Ruling::Doubt(_) | Ruling::AskEachTime(_) if !call.arguments.are_looked_up() => None,
            _ if call.hosted.is_approved || inbox.takes_continuation(call, policy.now) => {
                Some((Decider::Continuation, Basis::None))
            }
            Ruling::Doubt(_) | Ruling::AskEachTime(_) => None,
            Ruling::Ask => inbox
                .session_answer(call)
                .map(|id| (Decider::SessionAnswer, Basis::Answer(id.to_owned()))),
        };
        (class, Ok(allowed.map(|(by, rule)| (Decision::Allowed, by, rule))))
    }

    /// Whether a call that has waited since it was cleared may still be sent. If not, it must ask.
    pub fn confirm(&self, claim: &Claim, caller: &Caller) -> Result<bool> {
        match self.policy().judge_call(caller, &claim.call).1 {
            Ruling::Refuse(refusal) => Err(refusals::overruled(refusal)),
            Ruling::Run(_) => Ok(true),
            Ruling::Ask => {
                Ok(claim.is_answered || self.inbox.lock().session_answer(&claim.call).is_some())
            }
            Ruling::Doubt(_) | Ruling::AskEachTime(_) => Ok(claim.is_answered),
        }
    }

    /// Lets the round that answers this `requestState` through without asking again.
    pub fn grant_continuation(&self, cleared: &Cleared, state: Option<&Payload>) {
        let call = cleared.call();
        if let Ok(until) = self.deadline(call) {
            let round = call.continuation(state);
            self.inbox.lock().grant_continuation(&call.caller.session, round, until);
        }
    }

    pub fn pending(self: &Arc<Self>, wanted: impl Fn(&Approval) -> bool) -> Vec<Approval> {
        self.expire_overdue();
        self.inbox.lock().pending().filter(|approval| wanted(approval)).cloned().collect()
    }

    pub fn waiting_calls(&self) -> Vec<Arc<Call>> {
        self.inbox.lock().waiting_calls().cloned().collect()
    }

    /// Whether a caller would hear an answer to this approval now.
    pub fn is_awaited(&self, id: &str) -> bool {
        self.inbox.lock().is_awaited(id)
    }

    pub fn pending_ids(&self) -> Vec<String> {
        self.inbox.lock().pending().map(|approval| approval.id.clone()).collect()
    }

    pub fn waiting(self: &Arc<Self>, id: &str) -> Result<(Approval, Arc<Call>)> {
        self.expire_overdue();
        self.inbox.lock().waiting(id).map(|(approval, call)| (approval.clone(), call.clone()))
    }

    pub fn answer(self: &Arc<Self>, id: &str, answer: Answer, by: Decider) -> Result<()> {
        self.expire_overdue();
        let lasting = matches!(answer, Answer::Session).then(|| self.waiting(id)).transpose()?;
        let effects = self.inbox.lock().answer(id, answer, by)?;
        if let Some((approval, call)) = lasting {
            let mut entry = self.audit.entry(AuditKind::Policy);
            entry.detail = Some(format!(
                "allowed {}{} for one session",
                if call.hosted.is_command() { "one command of " } else { "" },
                call.subject().name()
            ));
            (entry.server, entry.profile) = (Some(approval.server), call.profile().cloned());
            (entry.session, entry.rule, entry.by) =
                (Some(approval.session), Some(approval.id), Some(by));
            self.audit.finish(entry);
        }
        self.apply(effects);
        Ok(())
    }

    pub fn session_answers(&self) -> Vec<proto::Rule> {
        self.inbox.lock().session_answers()
    }

    pub fn revoke_session_answer(&self, id: &str) {
        self.inbox.lock().revoke_session_answer(id);
    }

    /// Brings what waits into line with a changed policy.
    pub fn policy_changed(self: &Arc<Self>) {
        self.revision.send_modify(|revision| *revision += 1);
        self.reconsider(|_| true);
    }

    pub fn tighten(self: &Arc<Self>, caller: &Caller) {
        self.inbox.lock().tighten(&caller.session, &caller.limits);
        self.reconsider(|call| call.caller.session == caller.session);
    }

    fn reconsider(self: &Arc<Self>, is_affected: impl Fn(&Call) -> bool) {
        let policy = self.policy();
        let is_unattended =
            |name: &Name| policy.config.profiles.get(name).is_some_and(|it| it.unattended);
        self.update(|inbox| {
            inbox.settle(|call| {
                match is_affected(call).then(|| policy.judge_call(&call.caller, call))?.1 {
                    Ruling::Refuse(refusal) => Some(Verdict::Overruled(refusal)),
                    Ruling::Run(_) => Some(Verdict::Again),
                    Ruling::Ask | Ruling::Doubt(_) | Ruling::AskEachTime(_) => {
                        is_unattended(&call.caller.profile).then_some(Verdict::Missed)
                    }
                }
            })
        });
    }

    pub fn end_session(self: &Arc<Self>, session: &SessionId) {
        self.update(|inbox| inbox.end_session(session));
    }

    /// Ends the question that the person has answered in the host's own dialog. That is never a yes here.
    pub fn leave_to_host(self: &Arc<Self>, session: &SessionId, key: Digest) {
        let is_it = |call: &Call| {
            call.caller.session == *session && call.hosted.key == Some(key) && !call.hosted.is_early
        };
        self.update(|inbox| inbox.settle(|call| is_it(call).then_some(Verdict::LeftToHost)));
    }

    pub fn withdraw_all(self: &Arc<Self>) {
        self.update(|inbox| inbox.settle(|_| Some(Verdict::Withdrawn)));
    }

    fn record(&self, call: &Call) -> Record {
        Record::new(self.audit.clone(), call, self.config.get().audit.arguments)
    }

    /// No call is judged before the rules are read, or while it could not be recorded.
    async fn ready_record(&self, call: &Call) -> Result<Record> {
        let record = self.record(call);
        match self.rules.load().await.and_then(|_| self.audit.check_backlog()) {
            Ok(()) => Ok(record),
            Err(error) => Err(record.refuse(Decision::Refused, None, error)),
        }
    }

    fn deadline(&self, call: &Call) -> Result<Timestamp> {
        let lasts = self.config.get().profile(&call.caller.profile)?.approval_timeout;
        Timestamp::now().checked_add(lasts.get()).map_err(Error::internal)
    }

    /// The timers stand still while the machine sleeps, and the deadlines do not.
    fn expire_overdue(self: &Arc<Self>) {
        self.update(|inbox| inbox.expire_overdue(Timestamp::now()));
    }

    fn update(self: &Arc<Self>, change: impl FnOnce(&mut Inbox<Waiter>) -> Effects<Waiter>) {
        let effects = change(&mut self.inbox.lock());
        self.apply(effects);
    }

    fn apply(self: &Arc<Self>, effects: Effects<Waiter>) {
        for effect in effects {
            match effect {
                Effect::Tell(waiter, verdict) => drop(waiter.send(verdict)),
                Effect::Unheard(call, verdict) => self.record(&call).unheard(&call, verdict),
                Effect::Gone(id) => drop(self.deadlines.lock().remove(&id)),
                Effect::Closed { id, session, outcome } => {
                    self.events.publish(DaemonEvent::ApprovalClosed { id, session, outcome })
                }
                Effect::Opened(id, deadline) => {
                    let (gate, expiring) = (self.clone(), id.clone());
                    let timer = tokio::spawn(async move {
                        let lasts = deadline.duration_since(Timestamp::now());
                        tokio::time::sleep(lasts.try_into().unwrap_or_default()).await;
                        gate.update(|inbox| inbox.expire(&expiring));
                    });
                    self.deadlines.lock().insert(id.clone(), AbortOnDropHandle::new(timer));
                    self.events.publish(DaemonEvent::ApprovalOpened(id));
                }
            }
        }
    }
}

fn let_through(call: Arc<Call>, mut record: Record, (decision, by, rule): Grounds) -> Cleared {
    match rule {
        Basis::Rule(rule) => record.note_rule(&rule),
        Basis::Answer(id) => record.entry.rule = Some(id),
        Basis::None => {}
    }
    record.let_through(decision, by);
    Cleared { call, record: record.into() }
}

/// Short enough to type, with no characters that look alike.
pub fn short_id() -> String {
    const ALPHABET: &[u8; 32] = b"23456789abcdefghijkmnpqrstuvwxyz";
    let random = uuid::Uuid::new_v4().into_bytes();
    random[9..].iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_call_that_must_ask_is_not_cleared_at_once_and_leaves_no_trace_of_the_try() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        rig.rules.load().await.unwrap();
        assert!(rig.gate.clear_at_once(&rig.call_of(&session, "erase").into()).is_none());
        assert!(
            rig.gate.pending(|_| true).is_empty() && rig.audited(AuditKind::Call).await.is_empty()
        );
    }

    #[tokio::test]
    async fn nothing_is_cleared_at_once_before_the_rules_are_read() {
        let rig = Rig::new("");
        let call = Arc::new(Call {
            class: Class::Read,
            ..rig.call_of(&rig.plain_session().await, "echo")
        });
        assert!(rig.gate.clear_at_once(&call).is_none());
        rig.rules.load().await.unwrap();
        assert!(rig.gate.clear_at_once(&call).is_some());
    }

    #[tokio::test]
    async fn a_yes_for_the_session_covers_that_session_alone() {
        let rig = Rig::new("");
        let (own, other) = (rig.plain_session().await, rig.plain_session().await);
        let answer =
            async { rig.gate.answer(&rig.approval().await, Answer::Session, Decider::Owner) };
        tokio::try_join!(rig.gate.clear_plain(rig.call_of(&own, "erase")), answer).unwrap();
        assert!(rig.gate.clear_at_once(&rig.call_of(&own, "erase").into()).is_some());
        assert!(rig.gate.clear_at_once(&rig.call_of(&other, "erase").into()).is_none());
    }
}
