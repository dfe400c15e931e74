//! Talking to the Gatepost daemon: a typed, blocking client for each of its two kinds of socket,
//! and the `gatepost` command line that is built on them.
//!
//! ```no_run
//! use gatepost_client::{Agent, proto::{Name, TokenRequest}};
//!
//! let request = TokenRequest::default().with_label("crm".parse::<Name>()?);
//! let token = Agent::from_env()?.token(&request)?;
//! # Ok::<(), gatepost_client::proto::Error>(())
//! ```
//!
//! Each request has a connection of its own, so a client can be shared between threads.

#![warn(missing_docs)]

mod account;
mod adopt;
mod agents;
mod api;
mod bridge;
mod cli;
mod documents;
mod environment;
mod failure;
mod files;
mod hook;
mod keys;
mod portable;
mod programs;
mod run;
mod service;

pub use api::{Agent, Body, Consents, Control, Events, Fetch};
#[doc(hidden)]
pub use cli::main;
pub use gatepost_proto as proto;
pub use http;
