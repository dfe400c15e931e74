//! The JSON API. Asking and approving are different sockets with different routers: a route that
//! is not in [`agent`] cannot be reached by an agent at all.

mod admission;
mod agent;
mod budget;
mod control;
mod endpoint;
mod fetch;
mod listeners;
mod loopback;
#[cfg(test)]
mod openapi;
mod page;
mod page_access;
mod page_clearing;
mod page_port;
mod replies;
mod routes;
mod run_port;
mod run_proxy;
mod shared;
mod unread;
mod wire;

use std::sync::Arc;

use gatepost_proto::Result;
pub use listeners::Listeners;

use crate::{platform::manager::Manager, service::Services};

/// Opens every socket and port that the config asks for.
pub async fn open(services: Arc<Services>, manager: Manager) -> Result<Arc<Listeners>> {
    let routers = listeners::OwnerRouters { control: control::router, page: page::router };
    Listeners::open(services, manager, routers).await
}
