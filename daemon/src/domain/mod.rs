//! Decisions, as pure functions and state machines. Nothing here does I/O or reads a clock.
//!
//! From the bottom up: `base`, `mcp`, `auth`, `config`, `effects`, `arguments`, `call`, `policy`, `inbox`. The layers above
//! the domain take their names from here.

pub mod activity;
pub mod api_tools;
pub mod arguments;
mod auth;
mod bars;
mod base;
mod call;
pub mod changes;
mod config;
pub mod description;
pub mod effects;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod host_report;
pub mod inbox;
mod mcp;
pub mod notice;
pub mod phone;
mod policy;
pub mod report;
mod request;
mod restart;

pub use self::{auth::*, base::*, call::*, config::*, mcp::*, policy::*, request::*, restart::*};
