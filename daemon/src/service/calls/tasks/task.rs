//! What a task's follower and its owner share.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream::FuturesUnordered};
use gatepost_proto::{Error, Name};
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::domain::task::{Ending, Input, TaskView, with_related};
use crate::domain::{Method, Reply, Reserved, SessionId, TaskMethod};
use crate::mcp::Agent;
use crate::service::{
    calls::{finish::failure, send::with_elicitation_id},
    gate::{Claim, Cleared},
    state::Session,
};

/// Room for what an answer adds to a result, so that a result which was kept can also be sent.
const ENVELOPE_BYTES: usize = 4096;

/// One task of one session. Once it has an ending, that never changes.
pub struct Task {
    pub id: String,
    pub profile: Name,
    session: SessionId,
    /// The grounds on which its call was cleared.
    pub claim: Claim,
    created_at: Instant,
    state: watch::Sender<State>,
    /// Tells the follower that the owner wants something.
    pub wake: Notify,
    /// Cancelled when nobody will ask about it again.
    pub forgotten: CancellationToken,
}

pub struct State {
    pub view: TaskView,
    /// Who is told of its progress.
    pub listener: Option<Agent>,
    pub has_own_progress: bool,
    /// How many times the follower has begun to ask the server.
    pub polls_begun: u64,
    /// How many of those polls have ended.
    pub polls_ended: u64,
    pub wants_poll: bool,
    pub wants_cancel: bool,
    /// The owner's answers that the follower has yet to pass on.
    pub answers: Vec<(String, Reply)>,
    /// The questions that are before a 2025 agent now.
    being_asked: HashSet<String>,
    /// Empty once the owner has been given the ending.
    reserved: Vec<Reserved>,
    /// What it still holds after that, in case the owner asks again.
    pub delivered_bytes: Option<usize>,
}

impl Task {
    pub fn new(session: &Session, cleared: &Cleared, listener: Option<&Agent>) -> Arc<Self> {
        let id = Uuid::new_v4().to_string();
        // The call's own bytes were counted only for as long as its request.
        let reserved = session.caller().budget.reserve_one(cleared.call().params.bytes());
        let state = State {
            view: TaskView::new(id.clone(), Timestamp::now()),
            listener: listener.cloned(),
            reserved: Vec::from_iter(reserved),
            delivered_bytes: None,
            has_own_progress: false,
            polls_begun: 0,
            polls_ended: 0,
            wants_poll: false,
            wants_cancel: false,
            answers: Vec::new(),
            being_asked: HashSet::new(),
        };
        Arc::new(Self {
            id,
            profile: session.peer.profile.clone(),
            session: session.id.clone(),
            claim: cleared.claim(),
            created_at: Instant::now(),
            state: watch::Sender::new(state),
            wake: Notify::new(),
            forgotten: session.ended.child_token(),
        })
    }

    pub fn belongs_to(&self, session: &Session) -> bool {
        self.session == session.id
            && !self.forgotten.is_cancelled()
            && Instant::now() < self.expires_at()
    }

    pub fn created_at(&self) -> Instant {
        self.created_at
    }

    pub fn expires_at(&self) -> Instant {
        self.created_at + self.state().view.life
    }

    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn changes(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    pub fn update<T: Default>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = T::default();
        self.state.send_modify(|state| outcome = change(state));
        outcome
    }

    /// A change that the follower is to act on.
    pub fn update_and_wake(&self, change: impl FnOnce(&mut State)) {
        self.update(change);
        self.wake.notify_one();
    }

    pub async fn until(&self, holds: impl FnMut(&State) -> bool) {
        let _ = self.changes().wait_for(holds).await.map(drop);
    }

    /// An answer to a question that is not open is ignored, as the protocol says.
    pub fn answer(&self, answers: impl IntoIterator<Item = (String, Reply)>) {
        self.update_and_wake(|state| {
            let open = answers
                .into_iter()
                .filter(|(key, _)| state.view.inputs.shift_remove(key).is_some());
            state.answers.extend(open);
        });
    }

    /// Frees the ending's room in the profile's budget, where the answer that carries it takes its place.
    pub fn note_delivery(&self) {
        self.update(|state| {
            if state.view.ending.is_some() && state.delivered_bytes.is_none() {
                state.delivered_bytes = Some(state.reserved.drain(..).map(|it| it.bytes()).sum());
            }
        });
    }

    /// The result counts against the profile until it is delivered.
    pub fn end(&self, ending: Ending, session: &Session) {
        let bytes = match &ending {
            Ending::Answered(Reply::Result(body) | Reply::Error(body)) => {
                body.bytes() + ENVELOPE_BYTES
            }
            Ending::Cancelled => 0,
        };
        self.update(|state| {
            let kept = session.caller().budget.reserve_one(bytes).map(|it| state.reserved.push(it));
            let lost = |mut full: Error| {
                full.message = format!("the task has ended, but its result was not kept: {full}");
                Ending::Answered(failure(Method::Task(TaskMethod::Result), &full))
            };
            state.view.ending = Some(kept.map_or_else(lost, |()| ending));
            state.view.inputs = Default::default();
            state.listener = None;
            state.view.note_change(Timestamp::now());
        });
    }

    /// Puts each question to a 2025 agent, until the future is dropped. `is_named` says whether the
    /// agent knows that there is a task.
    pub async fn put_questions(&self, agent: &Agent, is_named: bool) {
        let mut changes = self.changes();
        let mut asking = FuturesUnordered::new();
        loop {
            self.state.send_if_modified(|State { view, being_asked, .. }| {
                let new = view.inputs.iter().filter(|(key, _)| being_asked.insert((*key).clone()));
                asking.extend(
                    new.map(|(key, input)| self.put(key.clone(), input.clone(), agent, is_named)),
                );
                false
            });
            tokio::select! {
                _ = changes.changed() => {}
                Some(()) = asking.next() => {}
            }
        }
    }

    fn put<'a>(
        &'a self,
        key: String,
        input: Input,
        agent: &'a Agent,
        is_named: bool,
    ) -> impl Future<Output = ()> + 'a {
        // If this request ends first, the owner's next one asks again.
        let key =
            scopeguard::guard(key, |key| _ = self.update(|state| state.being_asked.remove(&key)));
        async move {
            let params = with_elicitation_id(input.params);
            let params = if is_named { with_related(params, &self.id) } else { params };
            tokio::select! {
                reply = agent.ask(&input.method, params) => self.answer([(String::clone(&key), reply)]),
                () = self.until(|state| !state.view.inputs.contains_key(&*key)) => {}
            }
        }
    }
}
