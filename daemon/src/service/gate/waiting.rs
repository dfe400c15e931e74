//! One call's wait for a person.

use std::{future, sync::Arc, time::Duration};

use gatepost_proto::{Approval, Decider, Decision, Error};
use tokio::sync::oneshot;

use super::forward::HostAnswer;
use super::{Gate, forward, refusals, short_id};
use crate::domain::{
    Call, Era, Policy, Reply, Stage, changes,
    inbox::{Resolution, Ticket},
};
use crate::mcp::Agent;

const PROGRESS_PAUSE: Duration = Duration::from_secs(5);

pub struct Wait<'a> {
    pub gate: &'a Arc<Gate>,
    pub call: &'a Arc<Call>,
    pub agent: &'a Agent,
    pub policy: &'a Policy,
}

/// How a wait ends without a resolution.
pub enum Stop {
    Refused(Decision, Error),
    Forwarded(Reply),
}

/// Keeps a call among an approval's waiters. Unless it is kept, the approval ends with the last of them.
struct WaiterGuard<'a> {
    gate: &'a Arc<Gate>,
    ticket: Ticket,
    is_kept: bool,
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.gate.update(|inbox| inbox.leave(self.ticket, !self.is_kept));
    }
}

impl Wait<'_> {
    pub async fn for_resolution(
        &self,
        approval: Approval,
        from_host: Option<HostAnswer>,
    ) -> Result<Resolution, Stop> {
        let refused = |error: Error| Stop::Refused(Decision::Refused, error);
        let profile = self.call.caller.peer().rights(&self.policy.config).map_err(refused)?;
        if profile.unattended {
            return Ok(Resolution::Missed);
        }
        if self.agent.hung_up().is_cancelled() {
            return Ok(Resolution::Withdrawn);
        }
        let (waiter, resolution) = oneshot::channel();
        let (ticket, open) = self.ask(approval, waiter).map_err(refused)?;
        let mut guard = WaiterGuard { gate: self.gate, ticket, is_kept: false };

        let is_open = open.is_some();
        let forwarded = open.filter(|_| profile.forward);
        let answered =
            from_host.filter(|answer| forwarded.as_ref().is_some_and(|open| open.id == answer.id));
        let question = forwarded.as_ref().filter(|_| answered.is_none());
        let question = question.and_then(|open| forward::question(self.agent, self.call, open));
        if let (Some(question), Some(open), Era::Modern) = (&question, &forwarded, self.agent.era) {
            guard.is_kept = true;
            return Err(Stop::Forwarded(forward::as_result(question, &open.id)));
        }
        let through_host = async {
            let answer = match question {
                Some(question) => forward::ask(self.agent, question).await,
                None => answered.and_then(|answered| answered.answer),
            };
            // The right may have been taken away meanwhile, and an answer from elsewhere may have won.
            let config = self.gate.config.get();
            let may_forward = self.call.caller.peer().rights(&config).is_ok_and(|it| it.forward);
            if let Some((answer, open)) = answer.zip(forwarded.as_ref()).filter(|_| may_forward) {
                let _ = self.gate.answer(&open.id, answer, Decider::Forwarded);
            }
            future::pending().await
        };
        let give_up = self.agent.asked_at + self.call.caller.patience(&profile);
        let resolution = tokio::select! {
            biased;
            () = self.agent.hung_up().cancelled() => Resolution::Withdrawn,
            resolution = resolution => resolution.unwrap_or(Resolution::Withdrawn),
            never = through_host => never,
            () = tokio::time::sleep_until(give_up), if self.agent.is_mcp() || self.call.hosted.stage == Stage::Before => {
                guard.is_kept = true;
                return Err(Stop::Refused(Decision::Waiting, refusals::still_waiting(self.call)));
            }
            never = self.report_waiting(), if self.agent.wants_progress() => never,
        };
        if is_open && matches!(resolution, Resolution::Yes(_) | Resolution::Again) {
            // A host whose timeout starts again with progress now gives the tool all of its time.
            self.agent.own_progress("Approved in Gatepost").await;
        }
        Ok(resolution)
    }

    async fn report_waiting(&self) -> Resolution {
        loop {
            self.agent.own_progress("Waiting for your approval in gatepost watch").await;
            tokio::time::sleep(PROGRESS_PAUSE).await;
        }
    }

    /// Also gives the approval, unless an answer was there already.
    fn ask(
        &self,
        approval: Approval,
        waiter: oneshot::Sender<Resolution>,
    ) -> Result<(Ticket, Option<Approval>), Error> {
        let (call, deadline) = (self.call, self.gate.deadline(self.call)?);
        self.gate.expire_overdue();
        let mut inbox = self.gate.inbox.lock();
        let subject = call.subject();
        let decided =
            inbox.last_answered(call).or_else(|| self.policy.rules.last_decided(&subject));
        let changes = decided.map(|decided| changes::since(decided, &subject)).unwrap_or_default();
        let id = std::iter::repeat_with(short_id).find(|id| !inbox.has(id)).unwrap_or_default();
        let (ticket, actions) =
            inbox.ask(call, waiter, || Approval { id, deadline, changes, ..approval })?;
        let open = inbox.awaited_by(ticket).cloned();
        drop(inbox);
        self.gate.apply(actions);
        Ok((ticket, open))
    }
}
