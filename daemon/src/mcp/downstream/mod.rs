//! The daemon as one MCP server to its agents. One handler stands behind the socket and HTTP.

mod agent;
mod handler;
mod http;
pub(super) mod inbound;
mod socket;

use std::sync::Arc;

pub use agent::Agent;
use futures::future::BoxFuture;
use gatepost_proto::Result;
pub use http::HttpEndpoint;
pub use socket::serve_stream;
use tokio::sync::mpsc;

use crate::domain::message::{Method, Notice, Payload, Reply};

/// One session's side of the relay.
pub trait Relay: Send + Sync {
    /// Dropping the future cancels the request.
    fn handle<'a>(
        &'a self,
        method: Method,
        params: Payload,
        agent: &'a Agent,
    ) -> BoxFuture<'a, Reply>;

    fn instructions(&self) -> BoxFuture<'_, Option<String>>;

    /// A 2025 agent, which can be asked things outside a call, has arrived.
    fn greeted(&self, agent: Agent);

    fn notices(&self) -> mpsc::Receiver<Notice>;

    /// Watches the lists and these resources until the future is dropped.
    fn watch(&self, uris: Vec<String>) -> BoxFuture<'_, ()>;

    fn roots_changed(&self) -> BoxFuture<'_, ()>;

    /// A tool's definition, if it is known without asking its server.
    fn tool(&self, name: &str) -> Option<Payload>;
}

/// Where the callers of the HTTP endpoint get their sessions.
pub trait Relays: Send + Sync {
    fn open(&self) -> Result<Arc<dyn Relay>>;

    /// The one session that all stateless callers share.
    fn stateless(&self) -> Result<Arc<dyn Relay>>;
}
