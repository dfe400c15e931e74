//! What the MCP server needs of the rest of the daemon.

use std::sync::Arc;

use futures::future::BoxFuture;
use gatepost_proto::Result;
use tokio::sync::{mpsc, oneshot};

use super::agent::Agent;
use crate::domain::{Method, Notice, Params, Payload, Reply};

/// One session's side of the relay.
pub trait Relay: Send + Sync {
    /// Dropping the future cancels the request.
    fn handle<'a>(
        &'a self,
        method: Method,
        params: Result<Params>,
        agent: &'a Agent,
    ) -> BoxFuture<'a, Reply>;

    /// Whether the person has ended this session, which an agent must not take for a fault.
    fn is_ended_by_owner(&self) -> bool;

    /// Notes what an agent can show, before its lists are looked up for it.
    fn meet(&self, agent: &Agent);

    fn instructions(&self) -> BoxFuture<'_, Option<String>>;

    /// A 2025 agent, which can be asked things outside a call, has arrived.
    fn greeted(&self, agent: Agent);

    fn notices(&self) -> mpsc::Receiver<Notice>;

    /// Watches the lists and these resources until the future is dropped, and says when it has begun.
    fn watch(&self, uris: Vec<String>, begun: oneshot::Sender<()>) -> BoxFuture<'_, ()>;

    fn roots_changed(&self) -> BoxFuture<'_, ()>;

    /// A tool's definition, if it is known without asking its server.
    fn tool(&self, name: &str) -> Option<Payload>;
}

/// Where the callers of the HTTP endpoint get their sessions.
pub trait Relays: Send + Sync {
    fn open(&self) -> Result<Arc<dyn Relay>>;

    /// All stateless callers that show apps share one session, and all others another.
    fn stateless(&self, shows_apps: bool) -> Result<Arc<dyn Relay>>;
}
