//! An open connection to a server.

mod exchange;
mod lost_session;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicI64, Ordering::Relaxed},
};

pub use exchange::Exchange;
use futures::FutureExt;
use gatepost_proto::{Name, Result};
use lost_session::Probe;
use parking_lot::Mutex;
use rmcp::model::RequestId;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::in_flight::{OpenRequest, TaskLink};
use super::switchboard::Switchboard;
use super::wire::{Post, SendCheck, Wire, closed_input};
use crate::domain::{
    ByteBudget, Era, List, LogLevel, Method, Object, Payload, Reply, SessionId, TaskMethod, apps,
    json, offers, task, with_extension,
};
use crate::mcp::{
    envelope,
    meta::{self, CAPABILITIES, LOG_LEVEL, PROGRESS_TOKEN},
};

/// What may wait for the daemon's own requests.
const OWN_EVENT_BYTES: usize = 1024 * 1024;

/// A server that has been greeted. Every session that shares the server sends on this one connection.
pub struct Connection {
    pub label: Name,
    pub era: Era,
    pub capabilities: Payload,
    pub instructions: Option<String>,
    /// Whether it is of 2026, and has said that it speaks an earlier revision too.
    pub has_both_eras: bool,
    pub offers_tasks: bool,
    /// Whether it has been told that its agents show apps.
    pub has_apps: bool,
    pub(super) wire: Wire,
    pub(super) board: Arc<Switchboard>,
    /// What a 2026 server is told with each request, unless the request says otherwise.
    pub(super) own_meta: Object,
    pub(super) has_roots: bool,
    pub(super) state: State,
}

#[derive(Default)]
pub(super) struct State {
    /// A list that the server has given on this connection.
    pub working_list: OnceLock<List>,
    last_probe: tokio::sync::Mutex<Probe>,
    forgotten: CancellationToken,
    lowest_log_level: Mutex<Option<LogLevel>>,
    requests: AtomicI64,
}

pub struct Request {
    pub method: Method,
    pub params: Object,
    /// `None` for the daemon's own requests.
    pub owner: Option<SessionId>,
    /// What the server's messages about the request count against while they wait.
    pub budget: ByteBudget,
    pub capabilities: Option<Payload>,
    pub log_level: Option<LogLevel>,
    pub wants_progress: bool,
    /// Whether the server has been told that it may answer with a task.
    pub invites_task: bool,
    pub check: Option<SendCheck>,
}

impl Request {
    pub fn own(method: Method, params: &Value) -> Self {
        Self {
            method,
            params: json::raw(params).object(),
            owner: None,
            budget: ByteBudget::new(OWN_EVENT_BYTES),
            capabilities: None,
            log_level: None,
            wants_progress: false,
            invites_task: false,
            check: None,
        }
    }
}

impl Connection {
    pub async fn send(self: &Arc<Self>, mut request: Request) -> Result<Exchange> {
        if let Some(level) = request.log_level.filter(|_| self.era == Era::Legacy) {
            self.lower_log_level(level).await?;
        }
        let (id, post) = match &self.wire {
            // The handshake had the ids below 2.
            Wire::Lines(_) => {
                (RequestId::Number(2 + self.state.requests.fetch_add(1, Relaxed)), None)
            }
            Wire::Http(peer) => {
                let headers = Some(&request.params).filter(|_| self.era == Era::Modern);
                let post = Post::start(peer, request.method, headers, request.check.take());
                let post = Box::pin(post).await.ok_or_else(closed_input)?;
                (post.handle.id.clone(), Some(post))
            }
        };
        let mut open = OpenRequest::new(request.owner.take(), request.budget.clone());
        open.wants_progress = request.wants_progress;
        open.task = match request.method {
            Method::Task(_) => {
                TaskLink::AsksAbout(request.params.read("taskId").unwrap_or_default())
            }
            _ if request.invites_task => TaskLink::Invited,
            _ => TaskLink::None,
        };
        open.shows_tools = post.is_some()
            && self.era == Era::Modern
            && request.method == Method::List(List::Tools);
        self.board.register(id.clone(), open);
        let hop = self.hop(&id, &request);
        let text =
            envelope::request(&id, request.method.name(), &meta::with_hop(request.params, &hop));
        let (board, own_id) = (self.board.clone(), id.clone());
        match post {
            Some(post) => {
                let ended = post.finish(text);
                tokio::spawn(ended.map(move |ended| board.end(&own_id, ended)));
            }
            None => self.wire.write(text, move |error| board.end(&own_id, Some(Err(error)))),
        }
        Ok(Exchange { connection: self.clone(), id, awaits_task: request.invites_task })
    }

    fn hop(&self, id: &RequestId, request: &Request) -> Object {
        let mut hop = self.own_meta.clone();
        if self.era == Era::Modern {
            if let Some(mut capabilities) = request.capabilities.clone() {
                if self.has_apps {
                    capabilities =
                        with_extension(&capabilities, apps::EXTENSION, apps::capability());
                }
                if request.invites_task || matches!(request.method, Method::Task(_)) {
                    capabilities =
                        with_extension(&capabilities, task::EXTENSION, Payload::empty_object());
                }
                hop.set(CAPABILITIES, capabilities);
            }
            if let Some(level) = &request.log_level {
                hop.set(LOG_LEVEL, json::raw(level));
            }
        }
        if request.wants_progress { hop.with(PROGRESS_TOKEN, json::raw(id)) } else { hop }
    }

    /// A 2025 server has one level for everyone, so it gets the lowest and each session filters.
    async fn lower_log_level(self: &Arc<Self>, level: LogLevel) -> Result<()> {
        let lowest = *self.state.lowest_log_level.lock();
        if lowest.is_none_or(|lowest| level < lowest) && offers(&self.capabilities, "logging", None)
        {
            *self.state.lowest_log_level.lock() = Some(level);
            let request = Request::own(Method::SetLevel, &json!({ "level": level }));
            // Whatever is wrong shows again in the call that follows, which knows what to do about it.
            Box::pin(self.send(request)).await?.refusal().await;
        }
        Ok(())
    }

    /// Whether the server may ask for roots outside a call.
    pub fn is_told_of_roots(&self) -> bool {
        self.has_roots && self.era == Era::Legacy
    }

    /// Any answer will do, since it shows that the server has read all that came before.
    pub async fn ping(self: &Arc<Self>) -> Result<Reply> {
        self.send(Request::own(Method::Ping, &json!({}))).await?.answer().await
    }

    /// Asks about a task by the server's own id. `more` has the other parameters.
    pub async fn about_task(
        self: Arc<Self>,
        method: TaskMethod,
        id: String,
        more: Object,
        capabilities: Payload,
    ) -> Result<Reply> {
        let request = Request {
            params: more.with("taskId", json::raw(&id)),
            capabilities: Some(capabilities),
            ..Request::own(Method::Task(method), &json!({}))
        };
        self.send(request).await?.answer().await
    }

    pub fn roots_changed(&self) {
        // A server that has gone will ask for the roots when it is back.
        let notification =
            json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" });
        self.wire.write(notification.to_string().into(), drop);
    }

    /// Whether a session's call is in flight.
    pub fn is_busy(&self) -> bool {
        self.board.has_call(|_| true)
    }

    pub fn is_busy_for(&self, session: &SessionId) -> bool {
        self.board.has_call(|owner| owner == session)
    }

    pub fn is_closed(&self) -> bool {
        self.wire.is_closed() || self.state.forgotten.is_cancelled()
    }

    /// Whether the server is known to have forgotten this connection's session.
    pub fn is_forgotten(&self) -> bool {
        self.state.forgotten.is_cancelled()
    }

    /// Waits until the server is known to have forgotten this connection's session.
    pub async fn forgotten(&self) {
        self.state.forgotten.cancelled().await;
    }
}
