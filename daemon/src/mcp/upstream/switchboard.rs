//! Deciding whose call each of a server's messages belongs to, in the order of their arrival.
//! rmcp is given only what it needs for the handshake and for HTTP.

use std::{collections::HashMap, sync::Arc};

use futures::TryFutureExt;
use gatepost_proto::{Error, Name, Result};
use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, RequestId, ServerJsonRpcMessage,
};
use serde_json::json;
use tokio::sync::{SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::in_flight::{CallEvent, InFlight, OpenRequest, Question, TaskLink};
use super::observer::Observer;
use super::stubs::{greeting_stub, tool_stubs, typed};
use super::wire::Wire;
use crate::domain::{
    CANCELLED, ELICIT, INTERNAL_ERROR, INVALID_REQUEST, LIST_ROOTS, METHOD_NOT_FOUND, Object,
    Pieces, Reply, SessionId, outcome_unknown, task, without_meta,
};
use crate::mcp::{
    envelope,
    frame::{Fault, Frame, Kind, Parsed, Unusable},
    meta::{self, PROGRESS_TOKEN, SUBSCRIPTION_ID},
};

const UNPLACED: &str = "Gatepost shares this server and cannot tell which agent this request is \
    for. Set share = \"session\" for it in Gatepost's config to give each agent its own.";

/// The incoming side of one connection.
pub struct Switchboard {
    pub label: Name,
    pub observer: Arc<dyn Observer>,
    /// Over HTTP it is known only once the handshake is over.
    pub wire: SetOnce<Wire>,
    /// Cancelled when the connection is closed.
    pub stop: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each says whether it is an `initialize`, and not a `server/discover`.
    greetings: HashMap<RequestId, bool>,
    requests: InFlight,
    /// The server's own requests that are being answered.
    questions: HashMap<RequestId, CancellationToken>,
    hello: Object,
    failure: Option<Error>,
}

impl Switchboard {
    pub fn new(label: &Name, observer: &Arc<dyn Observer>) -> Arc<Self> {
        Arc::new(Self {
            label: label.clone(),
            observer: observer.clone(),
            wire: SetOnce::new(),
            stop: CancellationToken::new(),
            state: Mutex::default(),
        })
    }

    /// The result of `initialize` or `server/discover`, as it came.
    pub fn hello(&self) -> Object {
        self.state.lock().hello.clone()
    }

    /// Keeps the cause of a failure that rmcp would report as a closed channel.
    pub fn note_failure(&self, error: &Error) {
        self.state.lock().failure = Some(error.clone());
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.state.lock().failure.take()
    }

    pub fn has_call(&self, of: impl Fn(&SessionId) -> bool) -> bool {
        self.state.lock().requests.owners().any(of)
    }

    pub(super) fn register(&self, id: RequestId, request: OpenRequest) {
        self.state.lock().requests.register(id, request);
    }

    pub(super) fn with<T>(
        &self,
        id: &RequestId,
        act: impl FnOnce(&mut OpenRequest) -> T,
    ) -> Option<T> {
        self.state.lock().requests.get(id).map(act)
    }

    /// Says whether the server has yet to answer the request.
    pub fn remove(&self, id: &RequestId) -> bool {
        self.state.lock().requests.remove(id)
    }

    /// Ends a request, unless its answer has come already. Without a reply, the connection was lost.
    pub fn end(&self, id: &RequestId, reply: Option<Result<Reply>>) {
        let reply = reply.unwrap_or_else(|| Err(self.lost()));
        self.with(id, |request| {
            if !request.has_task() {
                request.push(CallEvent::Done(reply));
            }
        });
    }

    pub fn end_all(&self) {
        self.state.lock().requests.all().for_each(|it| it.push(CallEvent::Done(Err(self.lost()))));
    }

    /// The text of a message of rmcp's own. Its only requests are greetings.
    pub fn encode(&self, message: &ClientJsonRpcMessage) -> Pieces {
        if let ClientJsonRpcMessage::Request(request) = message {
            let is_initialize = matches!(request.request, ClientRequest::InitializeRequest(_));
            self.state.lock().greetings.insert(request.id.clone(), is_initialize);
        }
        json!(message).to_string().into()
    }

    /// Gives what rmcp is to see of a line. `stream` is the request on whose HTTP response it came.
    pub fn receive(
        self: &Arc<Self>,
        parsed: Parsed,
        stream: Option<&RequestId>,
    ) -> Vec<ServerJsonRpcMessage> {
        match parsed {
            Ok(frames) => frames.into_iter().filter_map(|frame| self.take(frame, stream)).collect(),
            Err(unusable) => Vec::from_iter(self.fail(*unusable, stream)),
        }
    }

    fn take(
        self: &Arc<Self>,
        frame: Frame,
        stream: Option<&RequestId>,
    ) -> Option<ServerJsonRpcMessage> {
        // A line of a JSON log may have an id, a result or an error of its own.
        let is_message = stream.is_some() || frame.is_json_rpc();
        match frame.kind {
            Kind::Response { id, reply } if is_message => {
                return self.response(id.or(stream.cloned()), reply);
            }
            Kind::Request { id, method, .. } if is_message && method == "ping" => {
                return typed(json!({ "id": id, "method": method }));
            }
            Kind::Request { id, method, params } if is_message => {
                self.request(id, method, params, stream)
            }
            Kind::Notification { method, params } if is_message => {
                self.notification(&method, params, stream)?
            }
            _ => self.observer.noise(frame.envelope.to_payload().get()),
        }
        None
    }

    /// Fails the one request that an unusable line belongs to.
    fn fail(
        self: &Arc<Self>,
        unusable: Unusable,
        stream: Option<&RequestId>,
    ) -> Option<ServerJsonRpcMessage> {
        let Unusable { fault, outline, prose } = unusable;
        if let Some(prose) = prose {
            self.observer.noise(&prose);
            return None;
        }
        self.observer.noise(&format!("skipped a line that {}", fault.describe()));
        let answered = match outline.filter(Frame::is_json_rpc).map(|frame| frame.kind) {
            Some(Kind::Response { id, .. }) => id,
            Some(Kind::Request { id, .. }) => {
                let refusal =
                    Reply::error(INVALID_REQUEST, &format!("The message {}.", fault.describe()));
                self.answer(id, std::future::ready(refusal));
                return None;
            }
            _ => None,
        };
        self.response(Some(answered.or(stream.cloned())?), Err(fault))
    }

    pub fn response(
        &self,
        id: Option<RequestId>,
        reply: Result<Reply, Fault>,
    ) -> Option<ServerJsonRpcMessage> {
        let mut state = self.state.lock();
        // An error without an id can only be placed while the greeting is all that was sent.
        let id = id.or_else(|| state.greetings.keys().next().cloned()).map(as_sent)?;
        state.requests.note_answer(&id);
        if let Some(is_initialize) = state.greetings.remove(&id) {
            let reply =
                reply.unwrap_or_else(|fault| Reply::error(INTERNAL_ERROR, &fault.describe()));
            if let Reply::Result(hello) = &reply {
                state.hello = hello.clone();
            }
            return greeting_stub(&id, is_initialize, &reply);
        }
        if let Ok(Reply::Error(error)) = &reply {
            for asked in error.inner("data").items("elicitations") {
                state.requests.expect_completion(Some(&id), &asked.object());
            }
        }
        let request = state.requests.get(&id)?;
        let stub = match reply {
            Ok(Reply::Result(listed)) if request.shows_tools => tool_stubs(&listed),
            // The task is noted here, since the very next line may be a question that names it.
            Ok(Reply::Result(result))
                if request.task == TaskLink::Invited
                    && let Some(made) = task::created_in(&result) =>
            {
                request.task = TaskLink::Made(made.read("taskId").unwrap_or_default());
                request.push(CallEvent::Task(result));
                CustomResult(json!("")).into()
            }
            reply => {
                request.push(CallEvent::Done(reply.map_err(|fault| self.dropped(fault))));
                CustomResult(json!("")).into()
            }
        };
        matches!(self.wire.get(), Some(Wire::Http(_)))
            .then(|| ServerJsonRpcMessage::response(stub, id))
    }

    /// Takes a server's request to the call that caused it, or else to whoever owns the server.
    fn request(
        self: &Arc<Self>,
        id: RequestId,
        method: String,
        mut params: Object,
        stream: Option<&RequestId>,
    ) {
        if ![LIST_ROOTS, "sampling/createMessage", ELICIT].contains(&&*method) {
            return self.answer(id, async { Reply::error(METHOD_NOT_FOUND, "Method not found") });
        }
        let task = take_related_task(&mut params);
        let mut state = self.state.lock();
        let cause = state.requests.cause(stream, task.as_deref());
        state.requests.expect_completion(cause.as_ref(), &params);
        if let Some(call) =
            cause.filter(|_| method != LIST_ROOTS).and_then(|it| state.requests.get(&it))
        {
            let (answer, answered) = oneshot::channel();
            call.push(CallEvent::Ask(Question { method, params, answer }));
            drop(state);
            let ended = |_| {
                Reply::error(INVALID_REQUEST, "The call that this request belongs to has ended.")
            };
            return self.answer(id, answered.unwrap_or_else(ended));
        }
        drop(state);
        let observer = self.observer.clone();
        self.answer(id, async move {
            observer.ask_owner(&method, &params).await.unwrap_or_else(|| {
                observer.noise(&format!("refused {method}: {UNPLACED}"));
                Reply::error(INVALID_REQUEST, UNPLACED)
            })
        });
    }

    /// Sends the reply when it is ready, unless the server has cancelled its request by then.
    fn answer(
        self: &Arc<Self>,
        id: RequestId,
        reply: impl Future<Output = Reply> + Send + 'static,
    ) {
        let board = self.clone();
        let cancelled = self.stop.child_token();
        self.state.lock().questions.insert(id.clone(), cancelled.clone());
        tokio::spawn(cancelled.run_until_cancelled_owned(async move {
            let text = envelope::response(&id, &reply.await);
            board.state.lock().questions.remove(&id);
            board.wire.wait().await.write(text, drop);
        }));
    }

    /// It always gives `None`. The `Option` only lets `?` drop a notification that fits no call.
    fn notification(
        &self,
        method: &str,
        mut params: Object,
        stream: Option<&RequestId>,
    ) -> Option<()> {
        let mut state = self.state.lock();
        match method {
            "notifications/tasks/status" | "notifications/tasks" => {
                let maker = state.requests.maker_of(&params.read::<String>("taskId")?)?;
                state.requests.get(&maker)?.push(CallEvent::TaskChanged);
            }
            "notifications/progress" => {
                params = without_meta(params, task::RELATED);
                let call = state.requests.get(&as_sent(params.read(PROGRESS_TOKEN)?));
                call.filter(|call| call.wants_progress)?.push(CallEvent::Progress(params));
            }
            "notifications/message" => {
                match state.requests.cause(stream, take_related_task(&mut params).as_deref()) {
                    Some(id) => state.requests.get(&id)?.push(CallEvent::Log(params)),
                    None => {
                        let sole_caller = state.requests.sole_caller();
                        drop(state);
                        self.observer.log(params, sole_caller);
                    }
                }
            }
            "notifications/subscriptions/acknowledged" => {
                let id = as_sent(params.inner("_meta").read(SUBSCRIPTION_ID)?);
                state.requests.get(&id)?.push(CallEvent::Acknowledged);
            }
            CANCELLED => state.questions.remove(&params.read::<RequestId>("requestId")?)?.cancel(),
            "notifications/elicitation/complete" => {
                let session =
                    state.requests.take_completion(&params.read::<String>("elicitationId")?)?;
                drop(state);
                self.observer.elicitation_completed(&session, params);
            }
            "notifications/resources/updated" => {
                drop(state);
                meta::take_hop(&mut params);
                self.observer.resource_updated(params);
            }
            _ if method.ends_with("/list_changed") => {
                drop(state);
                self.observer.lists_changed();
            }
            _ => {}
        }
        None
    }

    fn lost(&self) -> Error {
        let label = &self.label;
        outcome_unknown(&format!("{label} stopped or closed the connection before it answered"))
    }

    fn dropped(&self, fault: Fault) -> Error {
        let label = &self.label;
        let cause = fault.describe();
        let message =
            format!("the answer of {label} {cause}, and was dropped; the call itself did run");
        match fault {
            Fault::NotJson => {
                error!(ServerError, message, "report it to the server's author")
            }
            _ => error!(TooLarge, message, "ask for less at a time"),
        }
    }
}

/// Takes this hop's `_meta` out of a server's message, and gives the task that it names.
fn take_related_task(params: &mut Object) -> Option<String> {
    meta::take_hop(params).inner(task::RELATED).read("taskId")
}

/// Our ids are numbers, which some servers hand back as strings.
fn as_sent(id: RequestId) -> RequestId {
    match &id {
        RequestId::String(text) => text.parse().map_or(id, RequestId::Number),
        RequestId::Number(_) => id,
    }
}
