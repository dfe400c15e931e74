//! The approvals that wait, and the answers that are not yet used up.
//!
//! An approval outlives a caller that ran out of patience, so that the same call can come back
//! for it. A yes lets exactly one call through and never runs anything by itself.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    mem,
    sync::Arc,
};

use gatepost_proto::{Approval, ApprovalOutcome, Error, ErrorCode, Result};
use indexmap::IndexMap;
use jiff::Timestamp;

use super::{
    Digest,
    call::{Call, SessionId},
};

const MAX_PER_PROFILE: usize = 256;
const MAX_BYTES_PER_PROFILE: usize = 256 * 1024 * 1024;
const MAX_CONTINUATIONS_PER_SESSION: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Yes,
    No(Option<String>),
    Expired,
    Withdrawn,
    /// Things have changed: decide the call afresh.
    Again,
}

#[derive(Debug, Clone)]
pub enum Answer {
    Once,
    Session,
    Deny(Option<String>),
}

pub enum Effect<W> {
    Tell(W, Verdict),
    Opened {
        id: String,
        deadline: Timestamp,
    },
    Closed {
        id: String,
        session: SessionId,
        outcome: ApprovalOutcome,
    },
    /// Nothing is left of the approval.
    Gone {
        id: String,
    },
}

pub type Effects<W> = Vec<Effect<W>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticket(u64);

/// `W` stands for a caller that waits.
pub struct Inbox<W> {
    entries: IndexMap<String, Entry<W>>,
    session_answers: HashMap<SessionId, HashSet<Digest>>,
    continuations: HashMap<SessionId, VecDeque<(Digest, Timestamp)>>,
    tickets: u64,
}

struct Entry<W> {
    call: Arc<Call>,
    sameness: Digest,
    approval: Approval,
    waiters: VecDeque<(Ticket, W)>,
    /// An answer that came while nobody waited.
    unused: Option<Verdict>,
}

impl<W> Default for Inbox<W> {
    fn default() -> Self {
        Self {
            entries: IndexMap::new(),
            session_answers: HashMap::new(),
            continuations: HashMap::new(),
            tickets: 0,
        }
    }
}

impl<W> Inbox<W> {
    pub fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.entries.values().filter(|entry| entry.unused.is_none()).map(|entry| &entry.approval)
    }

    pub fn has(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    /// Lets one further round of a call that was cleared through.
    pub fn grant_continuation(&mut self, session: &SessionId, round: Digest, until: Timestamp) {
        let granted = self.continuations.entry(session.clone()).or_default();
        if granted.len() == MAX_CONTINUATIONS_PER_SESSION {
            granted.pop_front();
        }
        granted.push_back((round, until));
    }

    /// Whether an earlier yes covers the call. A continuation is used up by this.
    pub fn covers(&mut self, call: &Call, now: Timestamp) -> bool {
        let session = &call.caller.session;
        let continued = self.continuations.get_mut(session).and_then(|granted| {
            let round = call.round()?;
            granted
                .remove(granted.iter().position(|&(given, until)| given == round && now < until)?)
        });
        continued.is_some()
            || self.session_answers.get(session).is_some_and(|pins| pins.contains(&call.pin()))
    }

    /// Joins the approval of an identical call, or opens one under `id`.
    pub fn ask(
        &mut self,
        call: &Arc<Call>,
        waiter: W,
        id: String,
        deadline: Timestamp,
    ) -> Result<(Ticket, Effects<W>)> {
        self.tickets += 1;
        let (ticket, sameness) = (Ticket(self.tickets), call.sameness());
        if let Some((id, entry)) =
            self.entries.iter_mut().find(|(_, entry)| entry.sameness == sameness)
        {
            entry.waiters.push_back((ticket, waiter));
            let (id, unused) = (id.clone(), entry.unused.clone());
            return Ok((ticket, unused.map_or(Vec::new(), |verdict| self.remove(&id, &verdict))));
        }
        self.check_room(call)?;
        let approval = call.approval(id.clone(), deadline);
        let waiters = VecDeque::from([(ticket, waiter)]);
        self.entries.insert(
            id.clone(),
            Entry { call: call.clone(), sameness, approval, waiters, unused: None },
        );
        Ok((ticket, vec![Effect::Opened { id, deadline }]))
    }

    pub fn answer(&mut self, id: &str, answer: Answer) -> Result<Effects<W>> {
        let entry =
            self.entries.get_mut(id).filter(|entry| entry.unused.is_none()).ok_or_else(|| {
                let message =
                    "no such approval is waiting: it was answered, withdrawn or has expired";
                Error::new(ErrorCode::NotFound, message, "gatepost pending lists those that are")
            })?;
        let call = entry.call.clone();
        let verdict = match answer {
            Answer::Once => Verdict::Yes,
            Answer::Deny(reason) => Verdict::No(reason),
            Answer::Session if call.caller.stateless => {
                return Err(Error::invalid(
                    "this caller has no session of its own",
                    "approve it once, or make a rule",
                ));
            }
            Answer::Session => {
                let (session, pin) = (&call.caller.session, call.pin());
                self.session_answers.entry(session.clone()).or_default().insert(pin);
                return Ok(self.settle(|other| {
                    (other.caller.session == *session && other.pin() == pin)
                        .then_some(Verdict::Again)
                }));
            }
        };
        if entry.waiters.is_empty() {
            entry.unused = Some(verdict.clone());
            return Ok(vec![closed(id, &call, &verdict)]);
        }
        Ok(self.remove(id, &verdict))
    }

    /// A caller stops waiting. If it cancelled and was the last, the approval goes with it.
    pub fn leave(&mut self, ticket: Ticket, cancelled: bool) -> Effects<W> {
        let holds = |entry: &Entry<W>| entry.waiters.iter().any(|(held, _)| *held == ticket);
        let Some((id, entry)) = self.entries.iter_mut().find(|(_, entry)| holds(entry)) else {
            return Vec::new();
        };
        entry.waiters.retain(|(held, _)| *held != ticket);
        let id = id.clone();
        if cancelled && entry.waiters.is_empty() {
            self.remove(&id, &Verdict::Withdrawn)
        } else {
            Vec::new()
        }
    }

    pub fn expire(&mut self, id: &str) -> Effects<W> {
        self.remove(id, &Verdict::Expired)
    }

    pub fn end_session(&mut self, session: &SessionId) -> Effects<W> {
        self.session_answers.remove(session);
        self.continuations.remove(session);
        self.settle(|call| (call.caller.session == *session).then_some(Verdict::Withdrawn))
    }

    /// Ends every approval that `verdict` has one for.
    pub fn settle(&mut self, verdict: impl Fn(&Call) -> Option<Verdict>) -> Effects<W> {
        let settled: Vec<(String, Verdict)> = self
            .entries
            .iter()
            .filter_map(|(id, entry)| Some((id.clone(), verdict(&entry.call)?)))
            .collect();
        settled.iter().flat_map(|(id, verdict)| self.remove(id, verdict)).collect()
    }

    fn remove(&mut self, id: &str, verdict: &Verdict) -> Effects<W> {
        let Some(entry) = self.entries.shift_remove(id) else { return Vec::new() };
        let mut effects =
            Vec::from_iter(entry.unused.is_none().then(|| closed(id, &entry.call, verdict)));
        let mut next = verdict.clone();
        let rest = if next == Verdict::Yes { Verdict::Again } else { next.clone() };
        let tell = |(_, waiter)| Effect::Tell(waiter, mem::replace(&mut next, rest.clone()));
        effects.extend(entry.waiters.into_iter().map(tell));
        effects.push(Effect::Gone { id: id.to_owned() });
        effects
    }

    fn check_room(&self, call: &Call) -> Result<()> {
        let profile = &call.caller.profile;
        let held = self.entries.values().filter(|entry| entry.call.caller.profile == *profile);
        let (count, bytes) = held.fold((0, call.params.get().len()), |(count, bytes), entry| {
            (count + 1, bytes + entry.call.params.get().len())
        });
        let limit = if count >= MAX_PER_PROFILE {
            format!("{MAX_PER_PROFILE} approvals")
        } else if bytes > MAX_BYTES_PER_PROFILE {
            format!("{} MiB of arguments", MAX_BYTES_PER_PROFILE >> 20)
        } else {
            return Ok(());
        };
        Err(Error::new(
            ErrorCode::LimitReached,
            format!("profile {profile} has reached its limit of {limit} waiting for an answer"),
            "ask the user to answer some in gatepost watch, then repeat the call",
        )
        .retryable())
    }
}

fn closed<W>(id: &str, call: &Call, verdict: &Verdict) -> Effect<W> {
    let outcome = match verdict {
        Verdict::Yes | Verdict::Again => ApprovalOutcome::Approved,
        Verdict::No(_) => ApprovalOutcome::Denied,
        Verdict::Expired => ApprovalOutcome::Expired,
        Verdict::Withdrawn => ApprovalOutcome::Withdrawn,
    };
    Effect::Closed { id: id.to_owned(), session: call.caller.session.clone(), outcome }
}
