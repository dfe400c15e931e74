//! Answering an owner's requests about its tasks, in its own era.

use std::{sync::Arc, time::Duration};

use gatepost_proto::{Error, Result};
use tokio::time::timeout;

use super::{Tasks, task::Task};
use crate::domain::task::{Ending, with_related};
use crate::domain::{Era, INTERNAL_ERROR, METHOD_NOT_FOUND, Object, Reply, TaskMethod, json};
use crate::mcp::Agent;
use crate::service::{calls::finish::for_legacy_agent, state::Session};

/// After this, an owner is told what was last known of its task.
const FRESH_WAIT: Duration = Duration::from_secs(2);
const FIRST_NOTICE_DELAY: Duration = Duration::from_millis(20);
const CANCEL_WAIT: Duration = Duration::from_secs(10);

impl Tasks {
    pub async fn answer(
        &self,
        method: TaskMethod,
        params: &Object,
        session: &Session,
        agent: &Agent,
    ) -> Result<Reply> {
        let era = agent.era;
        let find = || self.find(&params.read::<String>("taskId").unwrap_or_default(), session);
        let usable = || find().and_then(|task| self.check(&task, session).map(|()| task));
        let result = match (method, era) {
            (TaskMethod::Get, _) => self.get(&*usable()?, session, era).await?,
            // Ending a task is never refused.
            (TaskMethod::Cancel, _) => cancel(&*find()?, era).await?,
            (TaskMethod::Result, Era::Legacy) => {
                return self.result(&*usable()?, session, agent).await;
            }
            (TaskMethod::List, Era::Legacy) => self.list(params, session)?,
            (TaskMethod::Update, Era::Modern) => {
                usable()?.answer(responses_in(params));
                Object::default()
            }
            _ => return Ok(Reply::error(METHOD_NOT_FOUND, "Method not found")),
        };
        Ok(Reply::Result(result))
    }

    /// The server is asked anew, so that the owner learns no less than it would directly.
    async fn get(&self, task: &Task, session: &Session, era: Era) -> Result<Object> {
        let begun = task.state().polls_begun;
        task.update_and_wake(|state| state.wants_poll = true);
        let _ = timeout(
            FRESH_WAIT,
            task.until(|state| state.polls_ended > begun || state.view.ending.is_some()),
        )
        .await;
        self.check(task, session)?;
        // Only in 2026 does this answer carry the result.
        if era == Era::Modern {
            self.note_delivery(task);
        }
        Ok(task.state().view.detailed(era))
    }

    async fn result(&self, task: &Task, session: &Session, agent: &Agent) -> Result<Reply> {
        task.update_and_wake(|state| state.wants_poll = true);
        tokio::select! {
            biased;
            refusal = self.refusal(task, session) => return Err(refusal),
            () = task.until(|state| state.view.ending.is_some()) => {}
            () = task.put_questions(agent, true) => {}
        }
        self.note_delivery(task);
        let Some(Ending::Answered(reply)) = task.state().view.ending.clone() else {
            return Ok(Reply::error(INTERNAL_ERROR, "The task was cancelled."));
        };
        Ok(match for_legacy_agent(reply) {
            Reply::Result(result) => Reply::Result(with_related(result, &task.id)),
            error => error,
        })
    }

    /// All of them fit on one page, so there is no cursor that could be valid.
    fn list(&self, params: &Object, session: &Session) -> Result<Object> {
        if params.read::<String>("cursor").is_some() {
            bail!(InvalidRequest, "there is no such cursor", "list the tasks without one");
        }
        let own =
            Vec::from_iter(self.all.lock().values().filter(|it| it.belongs_to(session)).cloned());
        let usable = own.iter().filter(|task| self.check(task, session).is_ok());
        let tasks =
            Vec::from_iter(usable.map(|task| task.state().view.detailed(Era::Legacy).to_payload()));
        Ok(Object::default().with("tasks", json::raw(&tasks)))
    }

    /// Waits until the task's call could no longer be made.
    pub(super) async fn refusal(&self, task: &Task, session: &Session) -> Error {
        let mut rules = self.gate.revision();
        let mut limits = session.watch_limits();
        loop {
            if let Err(refusal) = self.check(task, session) {
                return refusal;
            }
            tokio::select! {
                _ = rules.changed() => {}
                _ = limits.changed() => {}
            }
        }
    }

    /// A 2025 agent on a socket gets its task's questions and changes without asking for them.
    pub(super) async fn tell_owner(
        self: Arc<Self>,
        task: Arc<Task>,
        session: Arc<Session>,
        agent: Agent,
    ) {
        let tell_changes = async {
            let mut told = "working";
            while task.state().view.ending.is_none()
                || told != task.state().view.status(Era::Legacy)
            {
                task.until(|state| state.view.status(Era::Legacy) != told).await;
                let summary = task.state().view.detailed(Era::Legacy);
                told = task.state().view.status(Era::Legacy);
                agent.notify("notifications/tasks/status", summary).await;
            }
        };
        // The answer that names the task has to be written first.
        tokio::time::sleep(FIRST_NOTICE_DELAY).await;
        tokio::select! {
            biased;
            () = task.forgotten.cancelled() => {}
            _ = self.refusal(&task, &session) => task.update(|state| state.listener = None),
            () = tell_changes => {}
            () = task.put_questions(&agent, true) => {}
        }
    }
}

/// In 2026 a cancellation is a wish. In 2025 it has taken effect when it is answered.
async fn cancel(task: &Task, era: Era) -> Result<Object> {
    let had_ended = task.state().view.ending.is_some();
    task.update_and_wake(|state| state.wants_cancel = true);
    if era == Era::Modern {
        return Ok(Object::default());
    }
    let _ = timeout(CANCEL_WAIT, task.until(|state| state.view.ending.is_some())).await;
    let view = &task.state().view;
    match view.ending {
        Some(Ending::Cancelled) if !had_ended => Ok(view.detailed(era)),
        _ => Err(error!(InvalidRequest, "the task has ended already", "ask for its result")),
    }
}

pub fn responses_in(params: &Object) -> Vec<(String, Reply)> {
    let responses = params.inner("inputResponses");
    responses
        .iter()
        .filter_map(|(key, value)| Some((key.into_owned(), Reply::Result(Object::parse(value)?))))
        .collect()
}
