//! Taking over the servers in agents' own files, and giving them back.
//!
//! A [`Survey`] finds the entries, and an [`Import`] says which label each becomes. A [`Plan`] adds
//! the entries that take their places, the agents' permissions, guards and hooks, and the repairs of
//! earlier edits. Every edit goes through the [`Ledger`], which can undo it. Nothing here names an
//! agent, asks or prints.

mod additions;
pub mod api_tools;
mod change;
mod console;
mod entry;
pub mod hooks;
mod hookup;
mod import;
mod imported;
mod ledger;
mod link;
mod names;
mod plan;
mod privacy;
mod removal;
mod repair;
mod restriction;
mod server;
pub mod shell;
pub mod shell_rules;
mod survey;

pub use additions::Additions;
pub use console::{Console, Target};
pub use entry::{Context, Source, holds_state};
pub use hookup::Hookup;
pub use import::{Import, Storing};
pub use imported::unless_gone;
pub use ledger::{Ledger, Prompt};
pub use link::Link;
pub use names::claim;
pub use plan::{
    AgentPlan, Applied, Choices, OUT_OF_REACH_FIX, Plan, Planner, Remark, Topic, Trial, Tried,
    UNCHECKED, UNCHECKED_FIX,
};
pub use removal::take_out;
pub use repair::Inspection;
pub use restriction::Restriction;
pub use server::Server;
pub use survey::Survey;
