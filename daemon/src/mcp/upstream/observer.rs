//! Where a server's messages go when they belong to no call.

use futures::future::BoxFuture;

use crate::domain::{Object, Reply, SessionId};

/// Hears what a server says that belongs to no one call.
pub trait Observer: Send + Sync {
    fn lists_changed(&self);
    fn resource_updated(&self, params: Object);
    /// A log message, and the only session that has ever called, if there is just one.
    fn log(&self, params: Object, sole_caller: Option<SessionId>);
    fn elicitation_completed(&self, session: &SessionId, params: Object);
    /// Output that is not MCP.
    fn noise(&self, line: &str);
    /// Answers a request on behalf of whoever has the server to themselves, if anyone has.
    fn ask_owner<'a>(&'a self, method: &'a str, params: &'a Object)
    -> BoxFuture<'a, Option<Reply>>;
}
