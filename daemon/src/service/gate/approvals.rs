//! The approvals that wait at the gate: listing and answering them, and carrying out what the inbox decides.

use std::sync::Arc;

use gatepost_proto::{self as proto, Approval, AuditKind, Decider, Decision, Name, Result};
use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;

use super::judgement::{Answers, Judgement};
use super::record::Record;
use super::{Gate, Waiter, judge, note_basis};
use crate::domain::inbox::{Answer, Inbox, InboxAction, InboxActions, Resolution};
use crate::domain::{Call, Caller, Digest, SessionId, Stage};
use crate::service::state::DaemonEvent;

impl Gate {
    pub fn pending(self: &Arc<Self>, wanted: impl Fn(&Approval) -> bool) -> Vec<Approval> {
        self.expire_overdue();
        self.inbox.lock().pending().filter(|approval| wanted(approval)).cloned().collect()
    }

    pub fn waiting_calls(&self) -> Vec<Arc<Call>> {
        self.inbox.lock().waiting_calls().cloned().collect()
    }

    pub fn waiting_with_ids(&self) -> Vec<(String, Arc<Call>)> {
        self.inbox.lock().waiting_with_ids().collect()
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
        let actions = self.inbox.lock().answer(id, answer, by)?;
        if let Some((approval, call)) = lasting {
            let mut entry = self.audit.entry(AuditKind::Policy);
            entry.detail = Some(format!(
                "allowed {}{} for one session{}",
                if call.hosted.is_command() { "one command of " } else { "" },
                call.subject().name(),
                call.push().map(|_| call.limit_of_answer()).unwrap_or_default()
            ));
            (entry.server, entry.profile) = (Some(approval.server), call.profile().cloned());
            (entry.session, entry.rule, entry.by) =
                (Some(approval.session), Some(approval.id), Some(by));
            self.audit.finish(entry);
        }
        self.apply(actions);
        Ok(())
    }

    /// Says yes once, and lets the call go on when `make_rules` has ended. That is not started if
    /// another answer came first.
    pub async fn answer_with_rules(
        self: &Arc<Self>,
        id: &str,
        make_rules: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        let _making_rules = self.making_rules.lock().await;
        self.answer(id, Answer::Once, Decider::Owner)?;
        make_rules().await.map_err(|mut error| {
            error.message = format!("the call was approved, but no rule was made: {error}");
            error
        })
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
                match is_affected(call).then(|| judge(&policy, call, Answers::None))? {
                    Judgement::Refused(refusal) => Some(Resolution::Overruled(refusal)),
                    Judgement::Runs(_) => Some(Resolution::Again),
                    Judgement::Asks => {
                        is_unattended(&call.caller.profile).then_some(Resolution::Missed)
                    }
                }
            })
        });
    }

    pub fn end_session(self: &Arc<Self>, session: &SessionId) {
        self.update(|inbox| inbox.end_session(session));
        self.repeats.lock().end_session(session);
    }

    /// Ends the question that the person has answered in the host's own dialog. That is never a yes here.
    pub fn leave_to_host(self: &Arc<Self>, session: &SessionId, key: Digest) {
        let is_it = |call: &Call| {
            call.caller.session == *session
                && call.hosted.key == Some(key)
                && call.hosted.stage != Stage::Before
        };
        self.update(|inbox| inbox.settle(|call| is_it(call).then_some(Resolution::LeftToHost)));
    }

    pub fn withdraw_all(self: &Arc<Self>) {
        self.update(|inbox| inbox.withdraw(|_| true, "Gatepost is stopping"));
    }

    /// Writes what an approval has come to into the entry of each call that has not come back for it.
    fn record_unheard(
        &self,
        call: &Call,
        mut resolution: Resolution,
        holds_until: Option<Timestamp>,
    ) {
        let policy = self.policy();
        loop {
            let Some(ids) = self.repeats.lock().take_unanswered(call, policy.now) else { return };
            let mut record = Record::new(self.audit.clone(), call, &policy);
            record.replace(ids.clone());
            record.entry.class = Some(policy.judge_call(&call.caller, call).0);
            record.note_asking(call, &policy);
            if holds_until.is_some() {
                self.repeats.lock().expect(call, ids, holds_until);
            }
            let judgement = match resolution {
                Resolution::Yes(by) => {
                    // A yes is for one call.
                    resolution = Resolution::Again;
                    record.leave_unused(Decision::Approved, by);
                    continue;
                }
                Resolution::Again => judge(&policy, call, Answers::ForSession(&self.inbox.lock())),
                _ => Judgement::Asks,
            };
            match judgement {
                Judgement::Runs(grounds) => {
                    note_basis(&mut record, &grounds);
                    record.leave_unused(grounds.decision, grounds.by);
                }
                _ => drop(record.turn_away(call, resolution.clone())),
            }
        }
    }

    /// The timers stand still while the machine sleeps, and the deadlines do not.
    pub(super) fn expire_overdue(self: &Arc<Self>) {
        self.update(|inbox| inbox.expire_overdue(Timestamp::now()));
    }

    pub(super) fn update(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Inbox<Waiter>) -> InboxActions<Waiter>,
    ) {
        let actions = change(&mut self.inbox.lock());
        self.apply(actions);
    }

    pub(super) fn apply(self: &Arc<Self>, actions: InboxActions<Waiter>) {
        for action in actions {
            match action {
                InboxAction::Tell(waiter, resolution) => drop(waiter.send(resolution)),
                InboxAction::Unheard { call, resolution, holds_until } => {
                    self.record_unheard(&call, resolution, holds_until)
                }
                InboxAction::Gone(id) => drop(self.deadlines.lock().remove(&id)),
                InboxAction::Closed { id, session, outcome, cause } => {
                    self.events.publish(DaemonEvent::ApprovalClosed { id, session, outcome, cause })
                }
                InboxAction::Opened(id, deadline) => {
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
