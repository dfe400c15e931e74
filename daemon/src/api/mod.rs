//! The JSON API. Asking and approving are different sockets with different routers: a route that
//! is not in [`agent`] cannot be reached by an agent at all.

mod admission;
mod agent;
mod control;
mod endpoint;
mod fetch;
mod listeners;
mod loopback;
#[cfg(test)]
mod openapi;
mod page;
mod policy;
mod replies;
mod routes;
mod shared;
mod unread;
mod wire;

pub use listeners::Listeners;
