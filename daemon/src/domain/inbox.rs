//! The approvals that wait, and the answers that are not yet used up.
//!
//! An approval outlives a caller that ran out of patience, so that the same call can come back
//! for it. A yes lets exactly one call through and never runs anything by itself.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use gatepost_proto::{Approval, ApprovalOutcome, Decider, Effect, Error, Result, Rule};
use indexmap::IndexMap;
use jiff::Timestamp;

use super::base::{Digest, Object, Pattern, Reserved, SessionId};
use super::call::{Call, Limits};
use super::mcp::{Item, Params};
use super::policy::Refusal;

const MAX_PER_PROFILE: usize = 256;
const MAX_CONNECTIONS_PER_SANDBOX: usize = 16;
const MAX_BYTES_PER_PROFILE: usize = 256 * 1024 * 1024;
const MAX_CONTINUATIONS_PER_SESSION: usize = 256;

/// How a wait for a person ends.
#[derive(Debug, Clone)]
pub enum Resolution {
    Yes(Decider),
    No(Option<String>, Decider),
    /// Policy has come to refuse it.
    Overruled(Refusal),
    /// It must ask, and its profile is unattended.
    Missed,
    Expired,
    Withdrawn,
    /// The person answered the host's own dialog instead.
    LeftToHost,
    /// Things have changed: decide the call afresh.
    Again,
}

/// What a person says to an approval.
#[derive(Debug, Clone)]
pub enum Answer {
    Once,
    Session,
    Deny(Option<String>),
}

/// What the gate must do after a change of the inbox.
pub enum InboxAction<W> {
    Tell(W, Resolution),
    /// What an approval has come to for the callers that were told to come back, if there are any.
    Unheard {
        call: Arc<Call>,
        resolution: Resolution,
        /// Until when a repeat of the call would still meet this answer.
        holds_until: Option<Timestamp>,
    },
    Opened(String, Timestamp),
    Closed {
        id: String,
        session: SessionId,
        outcome: ApprovalOutcome,
        /// Why it was withdrawn, if it was.
        cause: Option<&'static str>,
    },
    /// Nothing is left of the approval.
    Gone(String),
}

pub type InboxActions<W> = Vec<InboxAction<W>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticket(u64);

/// Every approval that waits, and every answer that still holds. `W` stands for a caller that waits.
pub struct Inbox<W> {
    entries: IndexMap<String, Entry<W>>,
    session_answers: HashMap<SessionId, IndexMap<Digest, SessionAnswer>>,
    continuations: HashMap<SessionId, VecDeque<(Digest, Timestamp)>>,
    tickets: u64,
}

struct SessionAnswer {
    /// That of the approval that it answered.
    id: String,
    /// Without its arguments.
    call: Call,
}

struct Entry<W> {
    call: Arc<Call>,
    sameness: Digest,
    approval: Approval,
    waiters: VecDeque<(Ticket, W)>,
    /// An answer that came while nobody waited.
    unused: Option<Resolution>,
    /// The approval has a copy of the arguments.
    _reserved: Reserved,
}

impl<W> Entry<W> {
    fn holds_denial(&self) -> bool {
        matches!(self.unused, Some(Resolution::No(..)))
    }

    fn is_awaited_by(&self, ticket: Ticket) -> bool {
        self.waiters.iter().any(|(held, _)| *held == ticket)
    }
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

    pub fn waiting(&self, id: &str) -> Result<(&Approval, &Arc<Call>)> {
        let entry = self.entries.get(id).filter(|entry| entry.unused.is_none());
        entry.map(|entry| (&entry.approval, &entry.call)).ok_or_else(not_waiting)
    }

    pub fn waiting_calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.entries.values().filter(|entry| entry.unused.is_none()).map(|entry| &entry.call)
    }

    /// The same, each with the id of its approval.
    pub fn waiting_with_ids(&self) -> impl Iterator<Item = (String, Arc<Call>)> {
        let waiting = self.entries.iter().filter(|(_, entry)| entry.unused.is_none());
        waiting.map(|(id, entry)| (id.clone(), entry.call.clone()))
    }

    pub fn is_awaited(&self, id: &str) -> bool {
        self.entries.get(id).is_some_and(|entry| !entry.waiters.is_empty())
    }

    pub fn has(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    /// Whether the person denied this very call while its caller was away. No later yes to other
    /// calls overturns that.
    pub fn holds_denial(&self, call: &Call) -> bool {
        let mut denied = self.entries.values().filter(|entry| entry.holds_denial());
        denied.any(|entry| {
            entry.call.caller.session == call.caller.session && entry.sameness == call.sameness()
        })
    }

    /// Lets one further round of a call that was cleared through.
    pub fn grant_continuation(&mut self, session: &SessionId, round: Digest, until: Timestamp) {
        let granted = self.continuations.entry(session.clone()).or_default();
        if granted.len() == MAX_CONTINUATIONS_PER_SESSION {
            granted.pop_front();
        }
        granted.push_back((round, until));
    }

    /// Whether the call is a further round that was granted, which this uses up.
    pub fn takes_continuation(&mut self, call: &Call, now: Timestamp) -> bool {
        let take = |granted: &mut VecDeque<(Digest, Timestamp)>| {
            let round = call.round()?;
            granted
                .remove(granted.iter().position(|&(given, until)| given == round && now < until)?)
        };
        self.continuations.get_mut(&call.caller.session).and_then(take).is_some()
    }

    /// The id of the answer for the session that covers the call.
    pub fn session_answer(&self, call: &Call) -> Option<&str> {
        Some(&self.session_answers.get(&call.caller.session)?.get(&call.pin())?.id)
    }

    /// The server's identity and the tool's definition as they were last answered for this session.
    pub fn last_answered(&self, call: &Call) -> Option<(Digest, &Item)> {
        let mut answered =
            self.session_answers.get(&call.caller.session)?.values().map(|answer| &answer.call);
        let last = answered.rfind(|then| (&then.label, &then.tool) == (&call.label, &call.tool))?;
        Some((last.identity, last.definition.as_ref()?))
    }

    pub fn session_answers(&self) -> Vec<Rule> {
        let shown = |SessionAnswer { id, call }: &SessionAnswer| Rule {
            id: id.clone(),
            effect: Effect::Allow,
            class: None,
            label: call.label.clone(),
            pattern: Pattern::literal(&call.tool) + &call.limit_of_answer(),
            glob: Pattern::literal(&call.tool),
            conditions: Vec::new(),
            reason: None,
            name: None,
            writes_only: false,
            servers_only: false,
            profile: call.profile().cloned(),
            session: Some(call.caller.session.to_string()),
            expires_at: None,
            tools: vec![call.tool.clone()],
            changed_tools: Vec::new(),
            is_void: false,
            usage: None,
            is_unused: false,
        };
        self.session_answers.values().flat_map(IndexMap::values).map(shown).collect()
    }

    pub fn revoke_session_answer(&mut self, id: &str) {
        self.session_answers.values_mut().for_each(|all| all.retain(|_, it| it.id != id));
    }

    pub fn awaited_by(&self, ticket: Ticket) -> Option<&Approval> {
        self.entries.values().find(|entry| entry.is_awaited_by(ticket)).map(|entry| &entry.approval)
    }

    pub fn tighten(&mut self, session: &SessionId, limits: &Arc<Limits>) {
        for entry in self.entries.values_mut().filter(|entry| entry.call.caller.session == *session)
        {
            Arc::make_mut(&mut Arc::make_mut(&mut entry.call).caller).limits = limits.clone();
        }
    }

    /// Joins the approval of an identical call, or opens a new one.
    pub fn ask(
        &mut self,
        call: &Arc<Call>,
        waiter: W,
        new: impl FnOnce() -> Approval,
    ) -> Result<(Ticket, InboxActions<W>)> {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        let sameness = call.sameness();
        if let Some((id, entry)) =
            self.entries.iter_mut().find(|(_, entry)| entry.sameness == sameness)
        {
            entry.waiters.push_back((ticket, waiter));
            let id = id.clone();
            let unused = entry.unused.clone();
            return Ok((
                ticket,
                unused.map_or(Vec::new(), |resolution| self.remove(&id, &resolution)),
            ));
        }
        self.check_limits(call)?;
        let _reserved = call.caller.budget.reserve_one(call.params.bytes())?;
        let approval = new();
        let id = approval.id.clone();
        let deadline = approval.deadline;
        let waiters = VecDeque::from([(ticket, waiter)]);
        let entry =
            Entry { call: call.clone(), sameness, approval, waiters, unused: None, _reserved };
        self.entries.insert(id.clone(), entry);
        Ok((ticket, vec![InboxAction::Opened(id, deadline)]))
    }

    pub fn answer(&mut self, id: &str, answer: Answer, by: Decider) -> Result<InboxActions<W>> {
        let entry = self.entries.get_mut(id).filter(|entry| entry.unused.is_none());
        let entry = entry.ok_or_else(not_waiting)?;
        let call = entry.call.clone();
        let resolution = match answer {
            Answer::Once => Resolution::Yes(by),
            Answer::Deny(reason) => Resolution::No(reason, by),
            Answer::Session if call.caller.stateless => {
                let message = "this caller has no session of its own";
                bail!(InvalidRequest, message, "approve it once, or make a rule");
            }
            Answer::Session => {
                let session = &call.caller.session;
                let pin = call.pin();
                let params = Params::own(Object::default());
                let arguments = Default::default();
                let answered =
                    Call { params, arguments, descriptions: Vec::new(), ..(*call).clone() };
                let answer = SessionAnswer { id: id.to_owned(), call: answered };
                self.session_answers.entry(session.clone()).or_default().insert(pin, answer);
                let mut actions = self.remove(id, &Resolution::Yes(by));
                actions.extend(self.settle(|other| {
                    (other.caller.session == *session && other.pin() == pin)
                        .then_some(Resolution::Again)
                }));
                return Ok(actions);
            }
        };
        if entry.waiters.is_empty() {
            entry.unused = Some(resolution.clone());
            let closed = closed(id, &call, &resolution);
            let holds_until = Some(entry.approval.deadline);
            return Ok(vec![closed, InboxAction::Unheard { call, resolution, holds_until }]);
        }
        Ok(self.remove(id, &resolution))
    }

    /// A caller stops waiting. If it cancelled and was the last, the approval goes with it.
    pub fn leave(&mut self, ticket: Ticket, cancelled: bool) -> InboxActions<W> {
        let Some((id, entry)) =
            self.entries.iter_mut().find(|(_, entry)| entry.is_awaited_by(ticket))
        else {
            return Vec::new();
        };
        if cancelled && entry.waiters.len() == 1 {
            let id = id.clone();
            return self.remove(&id, &Resolution::Withdrawn);
        }
        entry.waiters.retain(|(held, _)| *held != ticket);
        Vec::new()
    }

    pub fn expire(&mut self, id: &str) -> InboxActions<W> {
        self.remove(id, &Resolution::Expired)
    }

    pub fn expire_overdue(&mut self, now: Timestamp) -> InboxActions<W> {
        let overdue = self.entries.iter().filter(|(_, entry)| entry.approval.deadline <= now);
        let overdue: Vec<String> = overdue.map(|(id, _)| id.clone()).collect();
        overdue.iter().flat_map(|id| self.expire(id)).collect()
    }

    pub fn end_session(&mut self, session: &SessionId) -> InboxActions<W> {
        self.session_answers.remove(session);
        self.continuations.remove(session);
        self.withdraw(|call| call.caller.session == *session, "its session ended")
    }

    /// Ends the approvals of these calls, for a cause other than their callers' giving up.
    pub fn withdraw(&mut self, ends: impl Fn(&Call) -> bool, why: &'static str) -> InboxActions<W> {
        let mut actions = self.settle(|call| ends(call).then_some(Resolution::Withdrawn));
        for action in &mut actions {
            if let InboxAction::Closed { cause, .. } = action {
                *cause = Some(why);
            }
        }
        actions
    }

    /// Ends every approval that `resolution` has one for.
    pub fn settle(&mut self, resolution: impl Fn(&Call) -> Option<Resolution>) -> InboxActions<W> {
        let settled = Vec::from_iter(self.entries.iter().filter_map(|(id, entry)| {
            let spares = |it: &Resolution| matches!(it, Resolution::Again) && entry.holds_denial();
            Some((id.clone(), resolution(&entry.call).filter(|resolution| !spares(resolution))?))
        }));
        settled.iter().flat_map(|(id, resolution)| self.remove(id, resolution)).collect()
    }

    fn remove(&mut self, id: &str, resolution: &Resolution) -> InboxActions<W> {
        let Some(entry) = self.entries.shift_remove(id) else { return Vec::new() };
        let mut actions =
            Vec::from_iter(entry.unused.is_none().then(|| closed(id, &entry.call, resolution)));
        let mut next = resolution.clone();
        if entry.unused.is_none() {
            let resolution = match resolution {
                // A caller that waits takes the yes.
                Resolution::Yes(_) if !entry.waiters.is_empty() => Resolution::Again,
                other => other.clone(),
            };
            let holds = matches!(resolution, Resolution::Yes(_) | Resolution::Again);
            let holds_until = holds.then_some(entry.approval.deadline);
            actions.push(InboxAction::Unheard { call: entry.call, resolution, holds_until });
        }
        let rest =
            if matches!(next, Resolution::Yes(_)) { Resolution::Again } else { next.clone() };
        let tell = |(_, waiter)| InboxAction::Tell(waiter, mem::replace(&mut next, rest.clone()));
        actions.extend(entry.waiters.into_iter().map(tell));
        actions.push(InboxAction::Gone(id.to_owned()));
        actions
    }

    fn check_limits(&self, call: &Call) -> Result<()> {
        if call.is_connection() {
            self.check_connections(call)?;
        }
        let Some(profile) = call.profile() else { return Ok(()) };
        let held = self.entries.values().filter(|entry| entry.call.profile() == Some(profile));
        let (count, bytes) = held.fold((0, call.params.bytes()), |(count, bytes), entry| {
            (count + 1, bytes + entry.call.params.bytes())
        });
        let limit = if count >= MAX_PER_PROFILE {
            format!("{MAX_PER_PROFILE} approvals")
        } else if bytes > MAX_BYTES_PER_PROFILE {
            format!("{} MiB of arguments", MAX_BYTES_PER_PROFILE >> 20)
        } else {
            return Ok(());
        };
        let message =
            format!("profile {profile} has reached its limit of {limit} waiting for an answer");
        let hint = "ask the user to answer some in gatepost watch, then repeat the call";
        Err(error!(LimitReached, message, hint).retryable())
    }

    /// A sandbox must not be able to bury the agents' questions under its own.
    fn check_connections(&self, call: &Call) -> Result<()> {
        let is_its = |entry: &&Entry<W>| {
            entry.call.is_connection()
                && entry.call.label == call.label
                && entry.call.caller.run == call.caller.run
        };
        if self.entries.values().filter(is_its).count() < MAX_CONNECTIONS_PER_SANDBOX {
            return Ok(());
        }
        let message = format!(
            "{} already asks about {MAX_CONNECTIONS_PER_SANDBOX} hosts, which is the limit",
            call.caller.run.as_ref().map_or(&*call.label, |_| "this run")
        );
        Err(error!(LimitReached, message, "ask the user to answer some in gatepost watch")
            .retryable())
    }
}

fn not_waiting() -> Error {
    let message = "no such approval is waiting: it was answered, withdrawn or has expired";
    error!(NotFound, message, "gatepost pending lists those that are")
}

fn closed<W>(id: &str, call: &Call, resolution: &Resolution) -> InboxAction<W> {
    let withdrawn = |cause| (ApprovalOutcome::Withdrawn, Some(cause));
    let (outcome, cause) = match resolution {
        Resolution::Yes(_) | Resolution::Again => (ApprovalOutcome::Approved, None),
        Resolution::No(..) => (ApprovalOutcome::Denied, None),
        Resolution::Expired => (ApprovalOutcome::Expired, None),
        Resolution::Withdrawn => withdrawn("the agent gave up on the call"),
        Resolution::LeftToHost => withdrawn("it was answered in the agent's own dialog"),
        Resolution::Overruled(Refusal::Blocked { .. }) => withdrawn("a new rule refuses it"),
        Resolution::Overruled(Refusal::Hidden(..)) => withdrawn("a changed setting refuses it"),
        Resolution::Missed => withdrawn("its profile is now unattended"),
    };
    InboxAction::Closed { id: id.to_owned(), session: call.caller.session.clone(), outcome, cause }
}
