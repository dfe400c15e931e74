//! The Gatepost daemon: token slots, shared MCP servers, and the gate before them.
//!
//! Modules depend downwards only:
//! `app -> api -> service -> {oauth, mcp, store, platform} -> proxy -> net -> runtime -> domain`.
//!
//! A program embeds it with a [`Builder`].

#![warn(missing_docs)]

#[macro_use]
mod errors;

mod api;
mod app;
mod domain;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod mcp;
mod net;
mod oauth;
mod platform;
mod proxy;
mod runtime;
mod service;
mod store;

#[doc(hidden)]
pub use app::main;
pub use app::{Builder, Daemon};
pub use gatepost_proto as proto;
pub use rmcp;
