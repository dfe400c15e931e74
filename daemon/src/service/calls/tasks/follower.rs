//! Following one task at its server, to its end, whether or not its owner asks about it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use gatepost_proto::{Error, ErrorCode, Result, text};
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Invitation, task::Task};
use crate::domain::task::{self, Ending, Input, RELATED, Wish};
use crate::domain::{
    Definition, Era, INVALID_PARAMS, LIST_ROOTS, LogLevel, METHOD_NOT_FOUND, Method, Object,
    Payload, Reply, RootList, TaskMethod, can_answer, describe_error, outcome_unknown,
    without_meta,
};
use crate::mcp::{Agent, CallEvent, Connection, Exchange, Question};
use crate::runtime::until;
use crate::service::calls::{
    finish::{failure, finish},
    send::{Sending, cannot_answer},
};
use crate::service::{gate::Cleared, state::Session};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// A task whose server has not been reached for this long is given up.
const LONGEST_SILENCE: Duration = Duration::from_secs(5 * 60);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A 2026 server may list a question for a while after its answer. After this, it wants another.
const ANSWER_GRACE: Duration = Duration::from_secs(10);
const MAX_INPUTS: usize = 64;

/// A task that a server has just made, and all that is needed to follow it.
pub struct Made {
    /// Its call's request, on which the server's questions and progress keep coming.
    exchange: Exchange,
    created: Object,
    connection: Arc<Connection>,
    server: Arc<Definition>,
    capabilities: Payload,
    roots: Option<RootList>,
    log_level: Option<LogLevel>,
    invitation: Option<Invitation>,
}

impl Made {
    pub fn by(
        sending: &Sending<'_>,
        exchange: Exchange,
        created: Object,
        invitation: Option<Invitation>,
    ) -> Self {
        let (connection, server) =
            (sending.live.connection.clone(), sending.live.definition.clone());
        let capabilities = sending.capabilities();
        let roots = sending.roots();
        let log_level = sending.log_level();
        Self { exchange, created, connection, server, capabilities, roots, log_level, invitation }
    }

    pub(super) fn is_handed_over(&self) -> bool {
        self.invitation.as_ref().is_some_and(|it| it.wish == Wish::Handle)
    }

    /// What the server said beside its task, for an agent of the same era.
    pub(super) fn meta_for(&self, agent: Era) -> Option<Payload> {
        without_meta(self.created.clone(), RELATED)
            .get("_meta")
            .filter(|_| agent == self.connection.era)
            .cloned()
    }
}

/// It owns the call's clearance, so the audit entry lasts as long as the task.
pub struct Follower {
    made: Made,
    task: Arc<Task>,
    cleared: Cleared,
    /// The server's own id, which goes nowhere else.
    id: String,
    /// Whether both sides are of 2026, so that the server itself decides what an answer or a cancellation comes to.
    is_passed_through: bool,
    requests: FuturesUnordered<BoxFuture<'static, (TaskMethod, Result<Reply>)>>,
    /// Nothing while a poll is under way.
    next_poll: Option<Instant>,
    heard_at: Instant,
    awaits_result: bool,
    has_cancelled: bool,
    /// The open questions of a 2025 server.
    questions: HashMap<String, oneshot::Sender<Reply>>,
    questions_asked: u64,
    /// When each question of a 2026 server was answered.
    answered: HashMap<String, Instant>,
}

/// Nothing while the task goes on.
type Outcome = Option<Result<Ending>>;

impl Follower {
    pub(super) fn new(made: Made, task: Arc<Task>, mut cleared: Cleared, agent: &Agent) -> Self {
        let seed = task::created_in(&made.created).unwrap_or_default();
        task.update(|state| state.view.take_report(&seed, Timestamp::now()));
        cleared.note("it ran as a task");
        let pause = if seed.read("status") == Some("working") {
            task.state().view.poll_interval
        } else {
            Duration::ZERO
        };
        Self {
            id: seed.read("taskId").unwrap_or_default(),
            is_passed_through: made.is_handed_over()
                && (made.connection.era, agent.era) == (Era::Modern, Era::Modern),
            next_poll: Some(Instant::now() + pause),
            heard_at: Instant::now(),
            made,
            task,
            cleared,
            requests: Default::default(),
            awaits_result: false,
            has_cancelled: false,
            questions: Default::default(),
            questions_asked: 0,
            answered: Default::default(),
        }
    }

    pub(super) async fn run(mut self, session: Arc<Session>) {
        // A session that only waits for its task is not idle.
        session.holds.send_modify(|holds| *holds += 1);
        let ending = loop {
            if let Some(ending) = self.step().await {
                break ending;
            }
        };
        session.holds.send_modify(|holds| *holds -= 1);
        let is_given_up =
            !self.has_cancelled && (ending.is_err() || self.task.forgotten.is_cancelled());
        let cancel = is_given_up.then(|| self.request(TaskMethod::Cancel, Object::default()));
        let Self { made, task, cleared, .. } = self;
        let ending = match ending {
            Ok(Ending::Cancelled) => {
                cleared.finish("cancelled");
                Ending::Cancelled
            }
            Ok(Ending::Answered(reply)) => {
                finish(cleared, Ok(reply)).map_or(Ending::Cancelled, Ending::Answered)
            }
            Err(error) => {
                cleared.finish(error.code);
                let method = if made.is_handed_over() {
                    Method::Task(TaskMethod::Result)
                } else {
                    Method::CallTool
                };
                Ending::Answered(failure(method, &error))
            }
        };
        drop(made);
        task.end(ending, &session);
        OptionFuture::from(cancel).await;
    }

    async fn step(&mut self) -> Outcome {
        let task = self.task.clone();
        let deadline = match self.made.is_handed_over() {
            true => task.expires_at(),
            false => task.created_at() + self.made.server.call_timeout().get(),
        };
        tokio::select! {
            biased;
            () = task.forgotten.cancelled() => Some(Ok(Ending::Cancelled)),
            () = sleep_until(deadline) => Some(Err(self.overdue())),
            Some((method, reply)) = self.requests.next() => self.take_reply(method, reply),
            () = task.wake.notified() => self.serve_owner(),
            () = until(self.next_poll) => self.poll(),
            event = self.made.exchange.next() => self.take_event(event).await,
        }
    }

    fn overdue(&self) -> Error {
        match self.made.is_handed_over() {
            true => outcome_unknown(&format!(
                "the task of {} expired before it ended",
                self.made.server.label
            )),
            false => self.made.server.timed_out(),
        }
    }

    fn request(
        &self,
        method: TaskMethod,
        more: Object,
    ) -> BoxFuture<'static, (TaskMethod, Result<Reply>)> {
        let Made { connection, capabilities, server, .. } = &self.made;
        let asked =
            connection.clone().about_task(method, self.id.clone(), more, capabilities.clone());
        let limit = match method {
            TaskMethod::Result => task::LONGEST_LIFE,
            TaskMethod::Cancel => CANCEL_TIMEOUT,
            _ => POLL_TIMEOUT,
        };
        let late = outcome_unknown(&format!("{} did not answer about its task", server.label));
        async move { (method, timeout(limit, asked).await.unwrap_or(Err(late))) }.boxed()
    }

    fn poll(&mut self) -> Outcome {
        self.task
            .update(|state| (state.polls_begun, state.wants_poll) = (state.polls_begun + 1, false));
        self.next_poll = None;
        self.requests.push(self.request(TaskMethod::Get, Object::default()));
        None
    }

    fn poll_soon(&mut self) {
        self.next_poll = self.next_poll.map(|_| Instant::now());
        self.task.update(|state| state.wants_poll = true);
    }

    fn serve_owner(&mut self) -> Outcome {
        // A 2026 server need not take some answers without the others.
        let may_be_partial = self.is_passed_through || self.made.connection.era == Era::Legacy;
        let (answers, wants_poll, wants_cancel) = self.task.update(|state| {
            let is_ready = may_be_partial || state.view.inputs.is_empty();
            (
                if is_ready { std::mem::take(&mut state.answers) } else { Vec::new() },
                state.wants_poll,
                state.wants_cancel,
            )
        });
        let mut responses = Object::default();
        for (key, reply) in answers {
            match (self.questions.remove(&key), reply) {
                (Some(question), Reply::Result(result)) => {
                    drop(question.send(Reply::Result(task::with_related(result, &self.id))))
                }
                (Some(question), error) => drop(question.send(error)),
                (None, _) if self.made.connection.era == Era::Legacy => {}
                (None, Reply::Result(result)) => {
                    responses.set(&key, without_meta(result, RELATED).to_payload());
                    self.answered.insert(key, Instant::now());
                }
                (None, Reply::Error(error)) => {
                    return Some(Err(self.no_input(&describe_error(&error).1)));
                }
            }
        }
        if !responses.is_empty() {
            self.requests.push(self.request(
                TaskMethod::Update,
                Object::default().with("inputResponses", responses.to_payload()),
            ));
        }
        if wants_cancel && !std::mem::replace(&mut self.has_cancelled, true) {
            self.requests.push(self.request(TaskMethod::Cancel, Object::default()));
        }
        wants_poll.then(|| self.poll_soon());
        None
    }

    async fn take_event(&mut self, event: CallEvent) -> Outcome {
        let listener = self.task.state().listener.clone();
        match (event, listener) {
            (CallEvent::Done(end), _) => {
                return Some(Err(end
                    .err()
                    .unwrap_or_else(|| outcome_unknown("the server answered twice"))));
            }
            (CallEvent::TaskChanged, _) => self.poll_soon(),
            (CallEvent::Ask(Question { method, params, answer }), _) => {
                self.questions_asked += 1;
                let key = format!("input-{}", self.questions_asked);
                self.questions.insert(key.clone(), answer);
                self.offer(key, Input { method, params });
            }
            (CallEvent::Progress(params), Some(agent)) => {
                self.task.update(|state| state.has_own_progress = true);
                agent.progress(params).await;
            }
            (CallEvent::Log(params), Some(agent))
                if agent.era == Era::Legacy && LogLevel::admits(self.made.log_level, &params) =>
            {
                agent.notify("notifications/message", params).await;
            }
            _ => {}
        }
        None
    }

    /// Puts a question before the owner, unless it is one that the owner would not be asked.
    fn offer(&self, key: String, input: Input) {
        let answer = match &self.made.roots {
            Some(roots) if input.method == LIST_ROOTS => Some(Reply::result(roots)),
            _ if !self.is_passed_through
                && !can_answer(&self.made.capabilities, &input.method, &input.params) =>
            {
                Some(cannot_answer(&input.method))
            }
            _ if self.task.state().view.inputs.len() >= MAX_INPUTS => {
                Some(Reply::error(INVALID_PARAMS, "the task has too many open questions"))
            }
            _ => None,
        };
        self.task.update_and_wake(|state| match answer {
            Some(reply) => state.answers.push((key, reply)),
            None => {
                state.view.inputs.insert(key, input);
                state.view.note_change(Timestamp::now());
            }
        });
    }

    fn take_reply(&mut self, method: TaskMethod, reply: Result<Reply>) -> Outcome {
        let code = reply.as_ref().ok().and_then(|it| {
            if let Reply::Error(error) = it { Some(describe_error(error).0) } else { None }
        });
        match (method, reply) {
            (TaskMethod::Get, Ok(Reply::Result(report))) => self.take_report(&report),
            (TaskMethod::Get, Ok(unknown))
                if matches!(code, Some(INVALID_PARAMS | METHOD_NOT_FOUND)) =>
            {
                Some(Ok(Ending::of(unknown)))
            }
            (TaskMethod::Get, failed)
                if self.made.connection.is_closed()
                    || self.heard_at.elapsed() > LONGEST_SILENCE =>
            {
                let cause = failed.err().map(|error| format!(": {error}")).unwrap_or_default();
                Some(Err(outcome_unknown(&format!(
                    "{} no longer answers about its task{cause}",
                    self.made.server.label
                ))))
            }
            (TaskMethod::Get, _) => {
                self.end_poll(PAUSE_AFTER_FAILURE);
                None
            }
            (TaskMethod::Result, Ok(reply)) => Some(Ok(Ending::of(reply))),
            (TaskMethod::Result, Err(error)) if error.code == ErrorCode::TooLarge => {
                Some(Err(error))
            }
            // Asking for a result changes nothing, so the next poll can have it asked for again.
            (TaskMethod::Result, Err(_)) => {
                self.awaits_result = false;
                None
            }
            // That code says that the task had ended already.
            (TaskMethod::Cancel, _) if !self.is_passed_through && code != Some(INVALID_PARAMS) => {
                Some(Ok(Ending::Cancelled))
            }
            _ => {
                self.poll_soon();
                None
            }
        }
    }

    fn take_report(&mut self, report: &Object) -> Outcome {
        self.heard_at = Instant::now();
        self.task.update(|state| state.view.take_report(report, Timestamp::now()));
        if let Some(ending) = Ending::in_report(report) {
            return Some(Ok(ending));
        }
        let status = report.read::<&str>("status").unwrap_or_default();
        let has_ended = matches!(status, "completed" | "failed");
        match self.made.connection.era {
            Era::Modern if has_ended => {
                return Some(Err(outcome_unknown(
                    "the server ended its task with neither a result nor an error",
                )));
            }
            Era::Modern => self.take_inputs(&report.inner("inputRequests")),
            Era::Legacy => {
                self.questions.retain(|_, question| !question.is_closed());
                self.task.update(|state| {
                    state.view.inputs.retain(|key, _| self.questions.contains_key(key))
                });
                // A 2025 server gives both its result and its questions only to this request.
                if status != "working" && !std::mem::replace(&mut self.awaits_result, true) {
                    self.requests.push(self.request(TaskMethod::Result, Object::default()));
                }
            }
        }
        match has_ended {
            // Whoever waits for this poll is to hear of the result, which is on its way.
            true => self.next_poll = Some(Instant::now() + PAUSE_AFTER_FAILURE),
            false => self.end_poll(Duration::ZERO),
        }
        None
    }

    fn take_inputs(&mut self, requests: &Object) {
        self.answered.retain(|key, at| requests.get(key).is_some() && at.elapsed() < ANSWER_GRACE);
        self.task.update(|state| state.view.inputs.retain(|key, _| requests.get(key).is_some()));
        for (key, request) in requests.iter().take(MAX_INPUTS) {
            let is_known = {
                let state = self.task.state();
                state.view.inputs.contains_key(&*key)
                    || state.answers.iter().any(|(answered, _)| *answered == key)
            };
            if !is_known && !self.answered.contains_key(&*key) {
                let request = request.object();
                self.offer(
                    key.into_owned(),
                    Input {
                        method: request.read("method").unwrap_or_default(),
                        params: request.inner("params"),
                    },
                );
            }
        }
        // A question that was withdrawn may have been the last that others' answers waited for.
        self.task.wake.notify_one();
    }

    fn end_poll(&mut self, least_pause: Duration) {
        let pause = self.task.update(|state| {
            state.polls_ended = state.polls_begun;
            if state.wants_poll { Duration::ZERO } else { state.view.poll_interval }
        });
        self.next_poll = Some(Instant::now() + pause.max(least_pause));
    }

    fn no_input(&self, cause: &str) -> Error {
        let message = format!(
            "{} needs input to finish its task, and got none: {}",
            self.made.server.label,
            text::excerpt(cause, 200)
        );
        error!(ServerError, message, "make the call from an agent that can give it")
    }
}
