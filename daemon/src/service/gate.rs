//! The one place where a call is let through.

use std::{collections::HashMap, future, sync::Arc, time::Duration};

use gatepost_proto::{Approval, Error, ErrorCode, Result, text};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Configuration,
    changes::{Change, Changes},
    rules::Rules,
};
use crate::domain::{
    call::{Call, SessionId},
    inbox::{Answer, Effect, Effects, Inbox, Ticket, Verdict},
    policy::{self, Decision},
};

type Waiter = oneshot::Sender<Verdict>;

/// Proof that policy or a person allowed exactly this call. Only the gate can make one.
pub struct Cleared(Arc<Call>);

impl Cleared {
    pub fn call(&self) -> &Call {
        &self.0
    }
}

pub struct Gate {
    config: Arc<Configuration>,
    rules: Arc<Rules>,
    changes: Changes,
    inbox: Mutex<Inbox<Waiter>>,
    deadlines: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
}

impl Gate {
    pub fn new(config: Arc<Configuration>, rules: Arc<Rules>, changes: Changes) -> Self {
        Self { config, rules, changes, inbox: Mutex::default(), deadlines: Mutex::default() }
    }

    /// Waits for a person if the call must ask. Dropping the future, or `hung_up`, withdraws the
    /// question. When `patience` runs out it stays open for the same call to come back to.
    pub async fn clear(
        self: &Arc<Self>,
        call: Arc<Call>,
        patience: Option<Duration>,
        hung_up: &CancellationToken,
    ) -> Result<Cleared> {
        let give_up = patience.map(|patience| Instant::now() + patience);
        self.rules.load_if_possible().await;
        loop {
            match self.decide(&call) {
                Decision::Hidden => return Err(hidden(&call)),
                Decision::Run => return Ok(Cleared(call)),
                Decision::Ask if self.inbox.lock().covers(&call, Timestamp::now()) => {
                    return Ok(Cleared(call));
                }
                Decision::Ask if hung_up.is_cancelled() => return Err(withdrawn(&call)),
                Decision::Ask => {}
            }
            let (waiter, verdict) = oneshot::channel();
            let mut waiting =
                Waiting { gate: self, ticket: self.ask(&call, waiter)?, cancelled: true };
            let out_of_patience = async {
                match give_up {
                    Some(at) => tokio::time::sleep_until(at).await,
                    None => future::pending().await,
                }
            };
            let verdict = tokio::select! {
                biased;
                () = hung_up.cancelled() => Verdict::Withdrawn,
                verdict = verdict => verdict.unwrap_or(Verdict::Withdrawn),
                () = out_of_patience => {
                    waiting.cancelled = false;
                    return Err(still_waiting(&call));
                }
            };
            match verdict {
                Verdict::Yes => return Ok(Cleared(call)),
                Verdict::No(reason) => return Err(denied(&call, reason.as_deref())),
                Verdict::Expired => return Err(expired(&call)),
                Verdict::Withdrawn => return Err(withdrawn(&call)),
                Verdict::Again => {}
            }
        }
    }

    /// Lets the round that answers this `requestState` through without asking again.
    pub fn grant_continuation(&self, cleared: &Cleared, state: Option<&RawValue>) {
        let call = cleared.call();
        if let Ok(until) = self.deadline(call) {
            self.inbox.lock().grant_continuation(
                &call.caller.session,
                call.continuation(state),
                until,
            );
        }
    }

    pub fn pending(&self, wanted: impl Fn(&Approval) -> bool) -> Vec<Approval> {
        self.inbox.lock().pending().filter(|approval| wanted(approval)).cloned().collect()
    }

    pub fn answer(self: &Arc<Self>, id: &str, answer: Answer) -> Result<()> {
        let effects = self.inbox.lock().answer(id, answer)?;
        self.apply(effects);
        Ok(())
    }

    /// Brings what waits into line with a changed config or a new rule.
    pub fn reconsider(self: &Arc<Self>) {
        self.update(|inbox| {
            inbox.settle(|call| match self.decide(call) {
                Decision::Hidden => Some(Verdict::Withdrawn),
                Decision::Run => Some(Verdict::Again),
                Decision::Ask => None,
            })
        });
    }

    pub fn end_session(self: &Arc<Self>, session: &SessionId) {
        self.update(|inbox| inbox.end_session(session));
    }

    pub fn withdraw_all(self: &Arc<Self>) {
        self.update(|inbox| inbox.settle(|_| Some(Verdict::Withdrawn)));
    }

    fn decide(&self, call: &Call) -> Decision {
        let config = self.config.get();
        let unchanged = config
            .labels
            .get(&call.label)
            .is_some_and(|definition| definition.identity == call.identity);
        match config.profiles.get(&call.caller.profile).filter(|_| unchanged) {
            Some(profile) => {
                policy::decide(profile.mode, &self.rules.current(), call, Timestamp::now())
            }
            None => Decision::Hidden,
        }
    }

    fn ask(self: &Arc<Self>, call: &Arc<Call>, waiter: Waiter) -> Result<Ticket> {
        let deadline = self.deadline(call)?;
        let mut inbox = self.inbox.lock();
        let id = std::iter::repeat_with(short_id).find(|id| !inbox.has(id)).unwrap_or_default();
        let (ticket, effects) = inbox.ask(call, waiter, id, deadline)?;
        drop(inbox);
        self.apply(effects);
        Ok(ticket)
    }

    fn deadline(&self, call: &Call) -> Result<Timestamp> {
        let lasts = self.config.get().profile(&call.caller.profile)?.approval_timeout;
        Timestamp::now().checked_add(lasts.get()).map_err(Error::internal)
    }

    fn update(self: &Arc<Self>, change: impl FnOnce(&mut Inbox<Waiter>) -> Effects<Waiter>) {
        let effects = change(&mut self.inbox.lock());
        self.apply(effects);
    }

    fn apply(self: &Arc<Self>, effects: Effects<Waiter>) {
        for effect in effects {
            match effect {
                Effect::Tell(waiter, verdict) => drop(waiter.send(verdict)),
                Effect::Gone { id } => drop(self.deadlines.lock().remove(&id)),
                Effect::Closed { id, session, outcome } => {
                    self.changes.publish(Change::ApprovalClosed { id, session, outcome })
                }
                Effect::Opened { id, deadline } => {
                    let (gate, expiring) = (self.clone(), id.clone());
                    let timer = tokio::spawn(async move {
                        tokio::time::sleep(
                            deadline
                                .duration_since(Timestamp::now())
                                .try_into()
                                .unwrap_or_default(),
                        )
                        .await;
                        gate.update(|inbox| inbox.expire(&expiring));
                    });
                    self.deadlines.lock().insert(id.clone(), AbortOnDropHandle::new(timer));
                    self.changes.publish(Change::ApprovalOpened(id));
                }
            }
        }
    }
}

struct Waiting<'a> {
    gate: &'a Arc<Gate>,
    ticket: Ticket,
    cancelled: bool,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.gate.update(|inbox| inbox.leave(self.ticket, self.cancelled));
    }
}

/// Short enough to type, with no characters that look alike.
pub fn short_id() -> String {
    const ALPHABET: &[u8; 32] = b"23456789abcdefghijkmnpqrstuvwxyz";
    uuid::Uuid::new_v4().as_bytes()[..6]
        .iter()
        .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
        .collect()
}

// A model reads the errors below. They say what to do next, and name no command that gives a yes.

fn named(call: &Call) -> String {
    format!("{}/{}", call.label, text::excerpt(&call.tool, 128))
}

fn hidden(call: &Call) -> Error {
    let message = format!("{} is not available to this session", named(call));
    Error::new(
        ErrorCode::Forbidden,
        message,
        "do not repeat the call; tell the user if the task needs it",
    )
}

fn denied(call: &Call, reason: Option<&str>) -> Error {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let hint = "it did not run; do not repeat it unless the user asks you to";
    Error::new(
        ErrorCode::Denied,
        format!("the user denied the call to {}{reason}", named(call)),
        hint,
    )
}

fn still_waiting(call: &Call) -> Error {
    let message = format!(
        "the call to {} is still waiting for the user's approval, and has not run",
        named(call)
    );
    let hint = "ask the user to answer it in gatepost watch, then repeat the call with exactly the same arguments";
    Error::new(ErrorCode::ApprovalPending, message, hint).retryable()
}

fn expired(call: &Call) -> Error {
    let message =
        format!("the approval for {} expired with no answer, so the call did not run", named(call));
    Error::new(
        ErrorCode::ApprovalExpired,
        message,
        "ask the user to open gatepost watch before you try again",
    )
}

fn withdrawn(call: &Call) -> Error {
    let message =
        format!("the approval for {} was withdrawn, so the call did not run", named(call));
    Error::new(
        ErrorCode::Cancelled,
        message,
        "its session ended or Gatepost's settings changed; list the tools and try again",
    )
}
