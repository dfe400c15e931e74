//! Making a task look like a plain call, for a caller that knows no tasks.

use gatepost_proto::Result;
use serde_json::json;

use super::{Tasks, requests::responses_in, task::Task};
use crate::domain::task::Ending;
use crate::domain::{Call, Era, Object, Reply, json};
use crate::mcp::Agent;
use crate::service::{calls::finish::for_legacy_agent, state::Session};

/// Starts the `requestState` of a round that only answers a task's questions. The task's id follows.
const STATE_PREFIX: &str = "gatepost-task:";

/// The id of the task that a 2026 agent's call goes on with.
pub fn continued_by(params: &Object, agent: &Agent) -> Option<String> {
    let state = params.get("requestState").filter(|_| agent.era == Era::Modern)?;
    state.read::<String>()?.strip_prefix(STATE_PREFIX).map(str::to_owned)
}

impl Tasks {
    /// Nothing of this call is sent but its answers, so it needs no yes of its own.
    pub async fn resume(
        &self,
        id: &str,
        session: &Session,
        agent: &Agent,
        call: &Call,
    ) -> Result<Reply> {
        let task = self.find(id, session)?;
        if !task.claim.is_for(call) {
            bail!(
                InvalidRequest,
                "this requestState belongs to another call",
                "make the call afresh, without it"
            );
        }
        self.check(&task, session).inspect_err(|_| task.forgotten.cancel())?;
        agent.note_sent(true);
        task.update(|state| state.listener = Some(agent.clone()));
        task.answer(responses_in(&call.params));
        self.wait(&task, session, agent).await
    }

    /// Dropping the future cancels the task. For a 2026 agent, a question ends the round.
    pub(super) async fn wait(
        &self,
        task: &Task,
        session: &Session,
        agent: &Agent,
    ) -> Result<Reply> {
        let forget = task.forgotten.clone().drop_guard();
        let is_modern = agent.era == Era::Modern;
        tokio::select! {
            biased;
            refusal = self.refusal(task, session) => return Err(refusal),
            () = task.until(|state| state.view.ending.is_some() || is_modern && !state.view.inputs.is_empty()) => {}
            () = task.put_questions(agent, false), if !is_modern => {}
            () = report_progress(task, agent), if agent.wants_progress() => {}
        }
        task.update(|state| state.listener = None);
        task.note_delivery();
        let view = &task.state().view;
        match view.ending.clone() {
            Some(Ending::Answered(reply)) => {
                Ok(if is_modern { reply } else { for_legacy_agent(reply) })
            }
            Some(Ending::Cancelled) => Err(error!(
                Cancelled,
                "the server cancelled the call before it ended",
                "check what it had done before you repeat it"
            )),
            None => {
                forget.disarm();
                let round = json!({ "resultType": "input_required", "requestState": format!("{STATE_PREFIX}{}", task.id) });
                Ok(Reply::Result(
                    json::raw(&round).object().with("inputRequests", view.input_requests()),
                ))
            }
        }
    }
}

/// Each poll is a step, unless the server reports progress by itself.
async fn report_progress(task: &Task, agent: &Agent) {
    loop {
        let (polls, message) = {
            let state = task.state();
            (state.polls_ended, (!state.has_own_progress).then(|| state.view.message.clone()))
        };
        if let Some(message) = message {
            agent.own_progress(message.as_deref().unwrap_or("The server is working on it")).await;
        }
        task.until(|state| state.polls_ended > polls).await;
    }
}
