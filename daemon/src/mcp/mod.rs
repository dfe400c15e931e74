//! MCP on both sides. rmcp runs the protocol, but it sees only stubs: each payload travels beside
//! its stub as the text that it came as. No rmcp type leaves this module.

pub mod downstream;
mod frame;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod lines;
mod outbox;
mod seam;
pub mod upstream;
