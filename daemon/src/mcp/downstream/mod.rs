//! The daemon as one MCP server to its agents, on a socket or over HTTP.

mod agent;
mod handler;
mod http;
pub(super) mod inbound;
mod notices;
mod relay;
mod respond;
pub(super) mod seal;
mod socket;
mod subscription;

pub use agent::Agent;
pub use http::HttpEndpoint;
pub use relay::{Relay, Relays};
pub use socket::serve_stream;
