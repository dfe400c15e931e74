//! An agent's MCP requests, each taken to what answers it.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::{Error, Name, Result};
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::finish::failure;
use super::lists::Lists;
use super::names::AgentNames;
use super::route::{self, Route};
use super::run::Calls;
use super::search;
use super::seen::SeenLists;
use super::sign_in::ToolCall;
use super::tasks::asks_for_task;
use crate::domain::search::tools::{FIND, USE};
use crate::domain::{List, Method, Notice, Object, Params, Payload, Reply, TaskMethod, json};
use crate::mcp::{Agent, Relay, Relays};
use crate::service::admin::{Freshness, Refreshed};
use crate::service::sessions::{Hold, Sessions};

/// One connection's side of the MCP server. Its session lasts at least as long.
pub struct SessionRelay {
    calls: Arc<Calls>,
    seen: Arc<SeenLists>,
    session: Hold,
}

impl SessionRelay {
    pub fn new(
        calls: Arc<Calls>,
        lists: Arc<Lists>,
        session: Hold,
        names: Arc<AgentNames>,
    ) -> Arc<Self> {
        let seen = SeenLists::new(lists, Arc::clone(&session), names);
        Arc::new(Self { calls, seen, session })
    }

    async fn answer(&self, method: Method, params: Result<Params>, agent: &Agent) -> Result<Reply> {
        let (calls, session) = (&*self.calls, &*self.session);
        let _in_flight = session.reserve_request()?;
        session.note_client_name(agent.name.as_deref());
        session.note_apps(agent.shows_apps);
        session.note_heard();
        let refreshed = calls.admin.refresh(Freshness::ForSession(session)).await;
        // All but tool calls are boxed, or each of those would need a future with room for any other.
        match method {
            Method::List(list) => return self.seen.list(list, agent).boxed().await,
            Method::Subscribe => return self.subscribe(refreshed, params?, false).boxed().await,
            Method::Unsubscribe => {
                self.unsubscribe(&params?.read::<String>("uri").unwrap_or_default())
            }
            Method::SetLevel => session.state.lock().log_level = params?.read("level"),
            Method::Task(method) => {
                return calls.tasks.answer(method, &*params?, session, agent).boxed().await;
            }
            Method::Listen | Method::Ping => {
                return Err(Error::internal("that method is not relayed"));
            }
            Method::CallTool | Method::GetPrompt | Method::ReadResource | Method::Complete => {
                let params = params?;
                let name = params.read::<&str>("name").filter(|_| method == Method::CallTool);
                let is_of_search =
                    |name: &&str| [FIND, USE].contains(name) && self.seen.lists.searches(session);
                let route = match name.filter(is_of_search) {
                    Some(FIND) => {
                        let found = search::find(&self.seen, agent, &params).boxed().await;
                        return Ok(found.unwrap_or_else(|error| search::for_model(&error)));
                    }
                    Some(_) => match search::route_use(&self.seen, agent, &params).boxed().await {
                        Ok(route) => route,
                        Err(error) => return Ok(search::for_model(&error)),
                    },
                    None => route::find(&self.seen, method, params).await?,
                };
                let (target, is_stand_in) = match route {
                    Route::Nowhere(reply) => return Ok(reply),
                    Route::Server(read) if read.tool.is_none() => {
                        return calls.run(refreshed, session, agent, read).boxed().await;
                    }
                    Route::Server(target) => (target, false),
                    Route::SignIn(target) => (target, true),
                };
                return ToolCall { calls, refreshed, session, agent, target, is_stand_in }
                    .run()
                    .await;
            }
        }
        Ok(Reply::Result(Object::default()))
    }

    /// `is_counted` is for a 2026 agent, which may watch one resource on several streams.
    async fn subscribe(
        &self,
        refreshed: Refreshed<'_>,
        params: Params,
        is_counted: bool,
    ) -> Result<Reply> {
        match route::find(&self.seen, Method::Subscribe, params).await? {
            Route::Server(target) | Route::SignIn(target) => {
                let span = target.span(&self.session);
                let subscribing =
                    self.calls.subscribe(refreshed, &self.session, target, is_counted);
                subscribing.instrument(span).await
            }
            Route::Nowhere(reply) => Ok(reply),
        }
    }

    fn unsubscribe(&self, uri: &str) {
        let servers = self.calls.servers.of_session(&self.session);
        servers.iter().for_each(|instance| instance.unsubscribe(&self.session.id, uri));
    }

    async fn watch_resources(&self, uris: Vec<String>, begun: oneshot::Sender<()>) {
        let refreshed = self.calls.admin.refresh(Freshness::ForSession(&self.session)).await;
        self.seen.watch_from_now().await;
        let unsubscribe = |uris: Vec<String>| uris.iter().for_each(|uri| self.unsubscribe(uri));
        let mut watching = scopeguard::guard(Vec::new(), unsubscribe);
        for uri in uris {
            let params = Params::own(Object::default().with("uri", json::raw(&uri)));
            watching.push(uri);
            // One resource that cannot be watched does not fail the stream of the others.
            if !matches!(self.subscribe(refreshed, params, true).await, Ok(Reply::Result(_))) {
                watching.pop();
            }
        }
        let _ = begun.send(());
        self.session.ended.cancelled().await;
    }
}

impl Relay for SessionRelay {
    fn handle<'a>(
        &'a self,
        method: Method,
        params: Result<Params>,
        agent: &'a Agent,
    ) -> BoxFuture<'a, Reply> {
        // An agent that waits for a task could not read a tool's result in its place.
        let is_task = params.as_ref().is_ok_and(|params| asks_for_task(agent, params));
        let told_as = if is_task { Method::Task(TaskMethod::Get) } else { method };
        let reply = self.answer(method, params, agent);
        reply.map(move |reply| reply.unwrap_or_else(|error| failure(told_as, &error))).boxed()
    }

    fn is_ended_by_owner(&self) -> bool {
        self.session.is_ended_by_owner.load(Relaxed)
    }

    fn meet(&self, agent: &Agent) {
        self.session.note_apps(agent.shows_apps);
    }

    fn instructions(&self) -> BoxFuture<'_, Option<String>> {
        self.calls
            .admin
            .refresh(Freshness::ForSession(&self.session))
            .then(|_| self.seen.instructions())
            .boxed()
    }

    fn greeted(&self, agent: Agent) {
        self.session.note_client_name(agent.name.as_deref());
        self.session.state.lock().agent = Some(agent);
    }

    fn notices(&self) -> mpsc::Receiver<Notice> {
        self.session.listen()
    }

    fn watch(&self, uris: Vec<String>, begun: oneshot::Sender<()>) -> BoxFuture<'_, ()> {
        self.watch_resources(uris, begun).boxed()
    }

    fn roots_changed(&self) -> BoxFuture<'_, ()> {
        let tell_servers = |()| {
            let own = self.calls.servers.own_instances(&self.session.id);
            own.iter().filter_map(|own| own.connection()).for_each(|it| it.roots_changed());
        };
        self.session.note_roots_changed().map(tell_servers).boxed()
    }

    fn tool(&self, name: &str) -> Option<Payload> {
        let view = self.calls.servers.peek(&self.session);
        Some(view.get(List::Tools, name)?.item.definition.clone())
    }
}

/// Sessions for the callers of one profile's HTTP endpoint.
pub struct ProfileRelays {
    pub calls: Arc<Calls>,
    pub lists: Arc<Lists>,
    pub sessions: Arc<Sessions>,
    pub profile: Name,
}

impl Relays for ProfileRelays {
    fn open(&self) -> Result<Arc<dyn Relay>> {
        let session = self.sessions.of_endpoint(&self.profile)?;
        Ok(SessionRelay::new(self.calls.clone(), self.lists.clone(), session, Arc::default()))
    }

    fn stateless(&self, shows_apps: bool) -> Result<Arc<dyn Relay>> {
        let session = self.sessions.stateless(&self.profile, shows_apps)?;
        let names = self.lists.names.of_stateless(&session);
        Ok(SessionRelay::new(self.calls.clone(), self.lists.clone(), session, names))
    }
}
