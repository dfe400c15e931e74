//! The agent behind one request: what it can do, and the way back to it.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use gatepost_proto::Error;
use parking_lot::Mutex;
use rmcp::model::{
    ClientResult, CustomNotification, CustomRequest, ProgressNotification,
    ProgressNotificationParam, ProgressToken, RequestId, ServerNotification, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::seal::{open, seal, sealed_params};
use crate::domain::{
    ByteBudget, Era, Full, INTERNAL_ERROR, LogLevel, Object, Payload, Pieces, Reader, Reply,
    Reserved, apps, can_answer, json, profile_full, task,
};
use crate::mcp::{
    envelope,
    meta::{LOG_LEVEL, PROGRESS_TOKEN},
    outbox::{Outbox, Unsent},
};
use crate::runtime::spawn_if_running;

/// The daemon's own progress counts in steps this small, so that a server's still rises from there.
const OWN_STEP: f64 = 1e-6;

/// Whoever sent one request. A caller of the JSON API is one too, with no way back.
#[derive(Clone)]
pub struct Agent {
    pub era: Era,
    pub name: Option<Arc<str>>,
    /// Without what is about tasks and apps, which each hop says for itself.
    pub capabilities: Payload,
    pub knows_tasks: bool,
    pub shows_apps: bool,
    /// The level that a 2026 agent set for this request.
    pub log_level: Option<LogLevel>,
    /// The agent's patience runs from here, whatever the request waits for.
    pub asked_at: Instant,
    pub(super) channel: Arc<Channel>,
    peer: Option<Arc<Peer<RoleServer>>>,
    request: Arc<RequestState>,
}

/// What a request came on: a socket, or one HTTP exchange.
#[derive(Default)]
pub struct Channel {
    /// Cancelled when the agent can no longer be waiting for an answer.
    pub hung_up: CancellationToken,
    /// A socket's lines are written here, without a detour through rmcp.
    pub outbox: Option<Weak<Outbox>>,
    /// A reply that is too large to be copied through rmcp's HTTP server.
    pub large_reply: Mutex<Option<Object>>,
    /// What that reply counts against until it is written out.
    pub budget: ByteBudget,
    pub reserved: Mutex<Option<Reserved>>,
}

impl Channel {
    /// If the profile's other messages leave no room for the answer, only this request fails.
    pub fn answer(&self, id: &RequestId, reply: &Reply) {
        let Some(outbox) = self.outbox.as_ref().and_then(Weak::upgrade) else { return };
        match outbox.push(envelope::response(id, reply)) {
            Ok(()) => {}
            Err(Unsent::Full(Full::Shared)) => {
                self.write(envelope::response(id, &dropped_answer()))
            }
            Err(cause) => self.hang_up(&cause),
        }
    }

    /// Ends the session of an agent that has stopped reading.
    pub fn write(&self, line: Pieces) {
        let outbox = self.outbox.as_ref().and_then(Weak::upgrade);
        if let Some(Err(cause)) = outbox.map(|outbox| outbox.push(line)) {
            self.hang_up(&cause);
        }
    }

    fn hang_up(&self, cause: &Unsent) {
        tracing::debug!(?cause, "ending the session of an agent that is not reading");
        self.hung_up.cancel();
    }
}

/// What stands in for an answer that does not fit into its profile's budget.
pub fn dropped_answer() -> Reply {
    let Error { message, hint, .. } = profile_full();
    let text = format!(
        "Gatepost: the request was carried out, but its answer was dropped, since {message}.\nWhat to do: {hint}."
    );
    Reply::error(INTERNAL_ERROR, &text)
}

#[derive(Default)]
struct RequestState {
    progress_token: Option<ProgressToken>,
    /// The protocol wants progress to rise with each message.
    own_steps: AtomicU32,
    is_sent: AtomicBool,
}

impl Agent {
    /// A caller of the JSON API, which can be asked and told nothing during a call.
    pub fn plain() -> Self {
        Self {
            era: Era::Legacy,
            name: None,
            capabilities: Payload::empty_object(),
            knows_tasks: false,
            shows_apps: false,
            log_level: None,
            asked_at: Instant::now(),
            channel: Arc::default(),
            peer: None,
            request: Arc::default(),
        }
    }

    pub(super) fn of(context: &RequestContext<RoleServer>, channel: Arc<Channel>) -> Self {
        let mut capabilities = json!(context.client_capabilities().unwrap_or_default());
        let own_tasks = capabilities.as_object_mut().and_then(|all| all.remove("tasks"));
        let mut take =
            |name: &str| capabilities.get_mut("extensions")?.as_object_mut()?.remove(name);
        let (task_extension, apps) = (take(task::EXTENSION), take(apps::EXTENSION));
        let is_legacy = context.protocol_version().is_none_or(|version| version.has_initialize());
        let agent = Self {
            era: if is_legacy { Era::Legacy } else { Era::Modern },
            name: context.client_info().map(|client| client.name.into()),
            capabilities: json::raw(&capabilities),
            knows_tasks: if is_legacy { own_tasks } else { task_extension }.is_some(),
            shows_apps: apps::are_shown_by(&json::raw(&apps).object()),
            log_level: json::raw(&context.meta.get(LOG_LEVEL)).read(),
            channel,
            peer: Some(context.peer.clone().into()),
            ..Self::plain()
        };
        agent.with_request(context.meta.get_progress_token())
    }

    /// The same agent behind a new request.
    pub(super) fn with_request(&self, progress_token: Option<ProgressToken>) -> Self {
        let request = RequestState { progress_token, ..RequestState::default() }.into();
        Self { asked_at: Instant::now(), request, ..self.clone() }
    }

    /// Whether the agent speaks MCP, and so may give up on a call after a minute.
    pub fn is_mcp(&self) -> bool {
        self.peer.is_some()
    }

    /// Whether it can be asked and told things after its request has been answered.
    pub fn stays_connected(&self) -> bool {
        self.era == Era::Legacy && self.channel.outbox.is_some()
    }

    pub fn reader(&self) -> Reader {
        match self.era {
            Era::Modern => Reader::Modern,
            Era::Legacy if self.knows_tasks => Reader::LegacyWithTasks,
            Era::Legacy => Reader::Legacy,
        }
    }

    /// Cancelled when the agent can no longer be waiting for an answer.
    pub fn hung_up(&self) -> &CancellationToken {
        &self.channel.hung_up
    }

    /// Notes whether a server may be running the request, for the answer if the daemon stops.
    pub fn note_sent(&self, is_sent: bool) {
        self.request.is_sent.store(is_sent, Relaxed);
    }

    pub(super) fn is_sent(&self) -> bool {
        self.request.is_sent.load(Relaxed)
    }

    pub fn wants_progress(&self) -> bool {
        self.request.progress_token.is_some()
    }

    pub fn can_answer(&self, method: &str, params: &Object) -> bool {
        can_answer(&self.capabilities, method, params)
    }

    /// Passes a server's progress on.
    pub async fn progress(&self, mut params: Object) {
        let Some(token) = &self.request.progress_token else { return };
        let own = f64::from(self.request.own_steps.load(Relaxed)) * OWN_STEP;
        if params.read("progress").is_some_and(|value: f64| own > 0.0 && value < own) {
            params.set("progress", json::raw(&self.next_own_step()));
        }
        self.send_progress(token, params).await;
    }

    /// Says what the call waits for. Some hosts show it, and some start their timeout again.
    pub async fn own_progress(&self, message: &str) {
        let Some(token) = &self.request.progress_token else { return };
        let params = json!({ "progress": self.next_own_step(), "message": message });
        self.send_progress(token, json::raw(&params).object()).await;
    }

    pub async fn notify(&self, method: &str, params: Object) {
        if self.channel.outbox.is_some() {
            return self.channel.write(envelope::notification(method, &params));
        }
        self.send(CustomNotification::new(method, Some(sealed_params(&params))).into()).await;
    }

    /// Puts a server's request to a 2025 agent. Dropping the future withdraws it.
    pub async fn ask(&self, method: &str, params: Object) -> Reply {
        let answer = async {
            let request = CustomRequest::new(method, Some(sealed_params(&params)));
            let request = ServerRequest::CustomRequest(request);
            let options = PeerRequestOptions::no_options();
            let sent = self.peer.as_ref()?.send_cancellable_request(request, options).await;
            let mut open_question =
                scopeguard::guard(sent.ok()?, |it| spawn_if_running(it.cancel(None)));
            let answer = (&mut open_question.rx).await;
            scopeguard::ScopeGuard::into_inner(open_question);
            let Ok(Ok(ClientResult::CustomResult(result))) = answer else { return None };
            open(result.0)
        };
        answer.await.unwrap_or_else(|| Reply::error(INTERNAL_ERROR, "The agent did not answer."))
    }

    pub(super) async fn send(&self, notification: ServerNotification) {
        if let Some(peer) = &self.peer {
            // An agent that has left needs no news.
            let _ = peer.send_notification(notification).await;
        }
    }

    fn next_own_step(&self) -> f64 {
        f64::from(self.request.own_steps.fetch_add(1, Relaxed)) * OWN_STEP
    }

    async fn send_progress(&self, token: &ProgressToken, params: Object) {
        let params = params.with(PROGRESS_TOKEN, json::raw(token));
        if self.channel.outbox.is_some() {
            return self.notify("notifications/progress", params).await;
        }
        // It is typed, so that rmcp sends it on its request's stream.
        let mut stub = ProgressNotificationParam::new(token.clone(), 0.0);
        stub.meta = Some(seal(Some(&params)).into());
        self.send(ProgressNotification::new(stub).into()).await;
    }
}
