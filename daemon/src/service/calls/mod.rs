//! The way of a call, from an agent to a server and back.
//!
//! [`relay`] takes a request that has been parsed and checked, and [`run`] leads it through four steps:
//!
//! 1. [`route`] finds its server.
//! 2. [`clear`] puts it to the gate.
//! 3. [`send`] writes it, and passes on what the server asks meanwhile.
//! 4. [`finish`] ends its audit entry.
//!
//! A server may answer with a task instead, which [`tasks`] then follows to its end.
//!
//! A call to a tool of an API leaves that way after the first step, for [`api_tools`].
//!
//! [`fetch`], [`hosts`] and [`tokens`] are the other things that an agent can ask for.

mod api_tools;
mod clear;
mod consents;
mod fetch;
mod finish;
mod hosts;
mod lists;
mod name_files;
mod names;
mod parked;
mod recheck;
mod relay;
mod route;
mod run;
mod search;
mod seen;
mod send;
mod sign_in;
mod tasks;
mod tokens;

pub use api_tools::ApiTools;
pub use consents::SignIns;
pub use fetch::{Fetch, Fetched, Fetches, Program};
pub use hosts::{Hosts, host_call};
pub use lists::Lists;
pub use names::Names;
pub use relay::{ProfileRelays, SessionRelay};
pub use route::Target;
pub use run::{Calls, tool_params};
pub use tasks::Tasks;
pub use tokens::Tokens;
