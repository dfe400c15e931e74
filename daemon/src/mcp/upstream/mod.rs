//! The daemon as a client of one server.

mod connection;
mod handshake;
mod http;
mod in_flight;
mod lists;
mod observer;
mod pipe;
mod refusal;
mod sender;
mod sse;
mod stubs;
mod switchboard;
mod wire;

pub use connection::{Connection, Exchange, Request};
pub use handshake::{Dial, Failed, Running};
pub use in_flight::{CallEvent, Question};
pub use observer::Observer;
pub use pipe::Pipe;
pub use sender::HttpSender;
pub use wire::SendCheck;
