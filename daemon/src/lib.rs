//! The Gatepost daemon: token slots, shared MCP servers, and the gate before them.
//!
//! Modules depend downwards only:
//! `app -> api -> service -> {oauth, mcp, store, platform} -> domain`.

mod api;
mod app;
mod domain;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod mcp;
mod oauth;
mod platform;
mod service;
mod store;

pub use app::{Builder, Daemon, main};
