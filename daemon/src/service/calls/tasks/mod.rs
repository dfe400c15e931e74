//! Tasks: calls that their servers go on with after the first answer.
//!
//! The daemon follows each task itself ([`follower`]), in its server's era, and keeps what it learns
//! in a [`Task`]. The owner is answered from that, in its own era ([`requests`]), or is kept waiting
//! as for a plain call ([`plain`]). So no agent ever names a task to a server.

mod follower;
mod plain;
mod requests;
mod task;

use std::sync::Arc;

use follower::Follower;
pub use follower::Made;
use gatepost_proto::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;
pub use plain::continued_by;
use task::Task;
use tokio::sync::OwnedSemaphorePermit;

use super::finish::finish;
use crate::domain::task::{Ending, Support, Wish, is_invited};
use crate::domain::{Call, Era, Object, Payload, Reply};
use crate::mcp::Agent;
use crate::service::{
    gate::{Cleared, Gate},
    servers::Live,
    state::Session,
};

/// Of one profile, running or ended. Past it, the oldest that was delivered is forgotten early, or else
/// the oldest that has ended.
const MAX_KEPT: usize = 1024;
/// Of one profile's results that were delivered and may be asked for again. Past it, the oldest go.
const MAX_DELIVERED_BYTES: usize = 32 * 1024 * 1024;

/// Every task that its owner can still ask about, by Gatepost's own id, the oldest first.
pub struct Tasks {
    pub gate: Arc<Gate>,
    pub all: Mutex<IndexMap<String, Arc<Task>>>,
}

/// Lets a server answer one call with a task, and counts that task against its profile's limit.
pub struct Invitation {
    wish: Wish,
    /// Whether the agent has been promised a task, which a 2026 server need not make.
    pub must_be_task: bool,
    _place: OwnedSemaphorePermit,
}

/// Nothing if the call is to be a plain one. It fails if the profile has no room for another task.
pub fn invite(
    session: &Session,
    agent: &Agent,
    call: &Call,
    live: &Live,
) -> Result<Option<Invitation>> {
    let Some(tool) = call.definition.as_ref().filter(|_| live.connection.offers_tasks) else {
        return Ok(None);
    };
    let wish = match agent.era {
        Era::Legacy if asks_for_task(agent, &call.params) => Wish::Handle,
        Era::Modern if agent.knows_tasks => Wish::Handle,
        // The conformance suite has a server refuse such a caller, and it comes this way.
        Era::Modern if session.stateless => Wish::NoTask,
        _ => Wish::Plain,
    };
    let server = live.connection.era;
    let must_be_task = (server, agent.era, wish) == (Era::Modern, Era::Legacy, Wish::Handle);
    let invitation = || Ok(Invitation { wish, must_be_task, _place: session.reserve_task()? });
    is_invited(server, Support::of(tool), wish).then(invitation).transpose()
}

/// Whether a 2025 agent wants a task as the answer to this call.
pub fn asks_for_task(agent: &Agent, params: &Object) -> bool {
    agent.era == Era::Legacy && params.get("task").is_some_and(Payload::is_object)
}

impl Tasks {
    /// Gives the task to an agent that takes one, and otherwise what the task ends with.
    pub async fn begin(
        self: &Arc<Self>,
        made: Made,
        cleared: Cleared,
        session: &Arc<Session>,
        agent: &Agent,
    ) -> Result<Reply> {
        let task = Task::new(session, &cleared, Some(agent));
        let is_handed_over = made.is_handed_over();
        let meta = made.meta_for(agent.era);
        let follower = Follower::new(made, task.clone(), cleared, agent);
        self.keep(task.clone(), session, follower.run(session.clone()));
        if !is_handed_over {
            return self.wait(&task, session, agent).await;
        }
        if agent.stays_connected() {
            tokio::spawn(self.clone().tell_owner(task.clone(), session.clone(), agent.clone()));
        }
        let created = task.state().view.created(agent.era);
        Ok(Reply::Result(match meta {
            Some(meta) => created.with("_meta", meta),
            None => created,
        }))
    }

    /// For a 2025 agent that asked for a task, where the server has simply answered.
    pub fn ended_at_once(
        self: &Arc<Self>,
        reply: Reply,
        cleared: Cleared,
        session: &Arc<Session>,
    ) -> Result<Reply> {
        let task = Task::new(session, &cleared, None);
        task.end(Ending::of(finish(cleared, Ok(reply))?), session);
        self.keep(task.clone(), session, async {});
        Ok(Reply::Result(task.state().view.created(Era::Legacy)))
    }

    /// Keeps a task while `following` runs, and then until it expires or its session ends.
    fn keep(
        self: &Arc<Self>,
        task: Arc<Task>,
        session: &Arc<Session>,
        following: impl Future<Output = ()> + Send + 'static,
    ) {
        let mut all = self.all.lock();
        let own = || all.values().filter(|it| it.profile == session.peer.profile);
        if own().count() >= MAX_KEPT {
            let delivered = own().find(|it| it.state().delivered_bytes.is_some());
            let oldest = delivered.or_else(|| own().find(|it| it.state().view.ending.is_some()));
            let oldest = oldest.map(|it| it.id.clone());
            oldest.and_then(|id| all.shift_remove(&id)).inspect(|it| it.forgotten.cancel());
        }
        all.insert(task.id.clone(), task.clone());
        let tasks = self.clone();
        tokio::spawn(async move {
            following.await;
            let _ = tokio::time::timeout_at(task.expires_at(), task.forgotten.cancelled()).await;
            task.forgotten.cancel();
            tasks.all.lock().shift_remove(&task.id);
        });
    }

    /// Call this when the owner is given the task's ending, if it has one.
    fn note_delivery(&self, task: &Task) {
        if task.state().view.ending.is_none() {
            return;
        }
        task.note_delivery();
        let mut room = MAX_DELIVERED_BYTES;
        for own in self.all.lock().values().rev().filter(|it| it.profile == task.profile) {
            match room.checked_sub(own.state().delivered_bytes.unwrap_or(0)) {
                Some(left) => room = left,
                None => own.forgotten.cancel(),
            }
        }
    }

    /// Another session's task is as unknown as one that never was.
    fn find(&self, id: &str, session: &Session) -> Result<Arc<Task>> {
        let found = self.all.lock().get(id).filter(|it| it.belongs_to(session)).cloned();
        found.ok_or_else(|| {
            error!(
                NotFound,
                "there is no such task, or it has expired", "do not ask about it again"
            )
        })
    }

    /// A task has had its yes, so this never asks. It refuses what the call could no longer do.
    fn check(&self, task: &Task, session: &Session) -> Result<()> {
        self.gate.confirm(&task.claim, &session.caller()).map(drop)
    }
}
