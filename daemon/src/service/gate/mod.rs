//! The one place where a call is let through.

mod approvals;
mod cleared;
mod forward;
mod judgement;
mod places;
mod record;
mod refusals;
mod repeats;
mod span;
mod waiting;

use std::{collections::HashMap, sync::Arc};

pub use cleared::{Claim, Cleared};
pub use forward::HostAnswer;
use gatepost_proto::{Approval, Class, Decider, Decision, Error, Result};
use jiff::Timestamp;
use judgement::{Answers, Basis, Grounds, Judgement, interpret};
use parking_lot::Mutex;
use places::looked_up;
use record::Record;
use repeats::Repeats;
pub use span::call_span;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use waiting::{Stop, Wait};

use super::{
    credentials::Secrets,
    state::{Audit, Configuration, Events, Rules},
};
use crate::{
    domain::{
        Call, Caller, Payload, Policy, Reply, Ruling, Subject,
        inbox::{Inbox, Resolution},
    },
    mcp::Agent,
    platform::links,
    runtime::offload,
};

type Waiter = oneshot::Sender<Resolution>;

/// What came of putting a call to the gate, if it was not refused.
#[must_use]
pub enum GateOutcome {
    Cleared(Cleared),
    /// The question is put to a 2026 agent's host as this result, and its next round brings the answer.
    Forwarded(Reply),
}

/// Judges every call, and owns the approvals that wait. Nothing is sent without a [`Cleared`] from it.
///
/// Every entry takes a ruling from the policy as it is now, and leaves its meaning to [`interpret`].
///
/// | Entry | When it is used | What it gives |
/// |---|---|---|
/// | [`screen`](Self::screen) | Before a server is started for a call | Only a refusal, and no clearance |
/// | [`clear_at_once`](Self::clear_at_once) | First, where nothing else must be waited for | A clearance, or nothing and no trace |
/// | [`clear`](Self::clear) | For any other call of an MCP agent | A clearance, after a wait for the person if need be |
/// | [`clear_plain`](Self::clear_plain) | For a caller whose host cannot be asked | The same |
/// | [`clear_unless_refused`](Self::clear_unless_refused) | For a call that only starts a sign-in | A clearance without a question |
/// | [`confirm`](Self::confirm) | After any wait between a clearance and the sending | Whether the clearance still holds |
/// | [`still_runs`](Self::still_runs) | When a host that asks first is about to run a call that was cleared | Whether that clearance still holds |
/// | [`preview`](Self::preview) | For `explain` | The ruling, and no trace |
pub struct Gate {
    config: Arc<Configuration>,
    rules: Arc<Rules>,
    audit: Arc<Audit>,
    secrets: Secrets,
    events: Events,
    inbox: Mutex<Inbox<Waiter>>,
    repeats: Mutex<Repeats>,
    deadlines: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    revision: watch::Sender<u64>,
    /// Locked from a yes until the rules that go with it are in force.
    making_rules: tokio::sync::Mutex<()>,
}

impl Gate {
    pub fn new(
        config: Arc<Configuration>,
        rules: Arc<Rules>,
        audit: Arc<Audit>,
        secrets: Secrets,
        events: Events,
    ) -> Self {
        Self {
            config,
            rules,
            audit,
            secrets,
            events,
            inbox: Default::default(),
            repeats: Default::default(),
            deadlines: Default::default(),
            revision: Default::default(),
            making_rules: Default::default(),
        }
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
        if let Err(error) = self.rules.load().await {
            return Err(self.record(call).refuse(Decision::Refused, None, error));
        }
        let harmless =
            Subject { class: Class::Read, definition: None, arguments: None, ..call.subject() };
        let (_, ruling) = self.policy().judge(&call.caller, &harmless);
        match interpret(ruling, call, Answers::None) {
            Judgement::Refused(refusal) => {
                let call = self.ready_for_summary(call.clone().into()).await;
                Err(self.record(&call).overrule(refusal))
            }
            Judgement::Runs(_) | Judgement::Asks => Ok(()),
        }
    }

    /// For a call whose only effect is to put a question to the person, which needs no yes first.
    pub async fn clear_unless_refused(&self, call: Call) -> Result<Cleared> {
        let record = self.ready_record(&call).await?;
        match judge(&self.policy(), &call, Answers::None) {
            Judgement::Refused(refusal) => Err(record.overrule(refusal)),
            Judgement::Runs(_) | Judgement::Asks => {
                Ok(let_through(call.into(), record, Grounds::unasked(Decider::Mode, Basis::None)))
            }
        }
    }

    /// Clears a call that may run unasked. Any other is left as it was, for [`Self::clear`].
    pub fn clear_at_once(&self, call: &Arc<Call>) -> Option<Cleared> {
        if !self.rules.is_loaded() || self.audit.check_backlog().is_err() {
            return None;
        }
        let policy = self.policy();
        if policy.summary_needs_lookup(call) {
            return None;
        }
        let (class, Judgement::Runs(grounds)) = self.judge_arrival(&policy, call) else {
            return None;
        };
        let mut record = self.record(call);
        record.entry.class = Some(class);
        record.entry.other_rules = self.other_allows(call, &grounds);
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
        call = self.ready_for_summary(call).await;
        let mut record = self.ready_record(&call).await?;
        let mut shown = None;
        let grounds = loop {
            let policy = self.policy();
            let (class, judgement) = self.judge_arrival(&policy, &call);
            record.entry.class = Some(class);
            match judgement {
                Judgement::Refused(refusal) => return Err(record.overrule(refusal)),
                Judgement::Runs(grounds) => break grounds,
                Judgement::Asks if !call.arguments.are_looked_up() => {
                    call = Box::pin(looked_up(call, &policy)).await;
                    continue;
                }
                Judgement::Asks => record.note_asking(&call, &policy),
            }
            let Some(approval) = shown.clone() else {
                // Large arguments take a while to copy, after which the call is judged again.
                let call = call.clone();
                let describe =
                    move |call: &Call| Approval { why: policy.why(call), ..call.approval() };
                shown = Some(offload(call.params.bytes(), move || describe(&call)).await);
                continue;
            };
            let wait = Wait { gate: self, call: &call, agent, policy: &policy };
            let resolution =
                Box::pin(wait.for_resolution(Approval { class, ..approval }, from_host.take()))
                    .await;
            if matches!(resolution, Ok(Resolution::Again | Resolution::Yes(_))) {
                // The agent's next call must find the rules that came with this answer.
                drop(self.making_rules.lock().await);
                // A link may have changed while the person thought.
                call = Box::pin(looked_up(call, &self.policy())).await;
            }
            match resolution {
                Ok(Resolution::Again) => {}
                Ok(Resolution::Yes(by)) => match judge(&self.policy(), &call, Answers::Yes(by)) {
                    Judgement::Refused(refusal) => return Err(record.overrule(refusal)),
                    Judgement::Runs(grounds) => break grounds,
                    Judgement::Asks => {}
                },
                Ok(no) => {
                    return Err(refusals::with_cause(
                        record.turn_away(&call, no),
                        &self.policy(),
                        &call,
                    ));
                }
                Err(Stop::Forwarded(question)) => {
                    record.entry.decision = Some(Decision::Waiting);
                    self.repeats.lock().expect(&call, record.ids(), None);
                    return Ok(GateOutcome::Forwarded(question));
                }
                Err(Stop::Refused(decision, error)) => {
                    if decision == Decision::Waiting {
                        self.repeats.lock().expect(&call, record.ids(), None);
                    }
                    let error = record.refuse(decision, None, error);
                    return Err(refusals::with_cause(error, &policy, &call));
                }
            }
        };
        let is_approved = grounds.decision == Decision::Approved;
        record.entry.other_rules = self.other_allows(&call, &grounds);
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

    /// Whether a host's call, which was cleared when the host asked, still needs no refusal or question.
    pub async fn still_runs(&self, call: Call, approved_by: Option<Decider>) -> Result<bool> {
        let (call, _, ruling) = self.preview(call).await?;
        let answers = approved_by.map_or(Answers::None, Answers::Yes);
        Ok(matches!(interpret(ruling, &call, answers), Judgement::Runs(_)))
    }

    /// Judges a call that has no clearance yet, with all the answers that the inbox holds.
    fn judge_arrival(&self, policy: &Policy, call: &Call) -> (Class, Judgement) {
        if policy.wants_places_first(call) {
            return (call.class, Judgement::Asks);
        }
        let (class, ruling) = policy.judge_call(&call.caller, call);
        (class, interpret(ruling, call, Answers::All(&mut self.inbox.lock(), policy.now)))
    }

    /// Whether a call that has waited since it was cleared may still be sent. If not, it must ask.
    pub fn confirm(&self, claim: &Claim, caller: &Caller) -> Result<bool> {
        let (_, ruling) = self.policy().judge_call(caller, &claim.call);
        let inbox = self.inbox.lock();
        let answers = claim.answered_by.map_or(Answers::ForSession(&inbox), Answers::Yes);
        match interpret(ruling, &claim.call, answers) {
            Judgement::Refused(refusal) => Err(refusals::overruled(refusal)),
            Judgement::Runs(_) => Ok(true),
            Judgement::Asks => Ok(false),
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

    /// A call that was told to come back goes on in the entry that it has.
    fn record(&self, call: &Call) -> Record {
        let policy = self.policy();
        let mut record = Record::new(self.audit.clone(), call, &policy);
        if call.hosted.entry.is_none()
            && let Some(earlier) = self.repeats.lock().take(call, policy.now)
        {
            record.replace(earlier);
        }
        record
    }

    /// The call with all that its entry is to say of it.
    async fn ready_for_summary(&self, call: Arc<Call>) -> Arc<Call> {
        // The rules say what else a look must find, and a failure to read them is reported later.
        let _ = self.rules.load().await;
        self.secrets.learn_stored().await;
        let policy = self.policy();
        match policy.summary_needs_lookup(&call) {
            true => Box::pin(looked_up(call, &policy)).await,
            false => call,
        }
    }

    /// The log names them too, so that a rule which only ever covers a later part counts as used.
    fn other_allows(&self, call: &Call, grounds: &Grounds) -> Vec<String> {
        match &grounds.basis {
            Basis::Rule(rule) => self.policy().allows_needed_beside(rule, call),
            _ => Vec::new(),
        }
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
}

fn judge(policy: &Policy, call: &Call, answers: Answers<'_>) -> Judgement {
    let (_, ruling) = policy.judge_call(&call.caller, call);
    interpret(ruling, call, answers)
}

fn note_basis(record: &mut Record, grounds: &Grounds) {
    match &grounds.basis {
        Basis::Rule(rule) => record.note_rule(rule),
        Basis::Answer(id) => record.entry.rule = Some(id.clone()),
        // A yes keeps the rule that asked for it.
        Basis::None if grounds.decision == Decision::Approved => {}
        Basis::None => (record.entry.rule, record.entry.conditions) = (None, Vec::new()),
    }
}

fn let_through(call: Arc<Call>, mut record: Record, grounds: Grounds) -> Cleared {
    note_basis(&mut record, &grounds);
    record.let_through(grounds.decision, grounds.by);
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
    use gatepost_proto::AuditKind;

    use super::*;
    use crate::{domain::inbox::Answer, service::testing::*};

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
        drop(tokio::try_join!(rig.gate.clear_plain(rig.call_of(&own, "erase")), answer).unwrap());
        assert!(rig.gate.clear_at_once(&rig.call_of(&own, "erase").into()).is_some());
        assert!(rig.gate.clear_at_once(&rig.call_of(&other, "erase").into()).is_none());
    }
}
