//! Taking over the servers in agents' own files, and giving them back.
//!
//! A [`Survey`] finds the entries, and a [`Plan`] says what each becomes. A [`Link`] is the entry
//! that takes one's place, and a [`Stance`] what its agent says about its tools. Every [`Edit`] goes
//! through the [`Ledger`], which can undo it. A [`Repair`] brings earlier edits up to date.
//! Nothing here asks or prints.

mod additions;
pub mod ask_rules;
mod change;
mod document;
mod edit;
mod entry;
mod file;
pub mod gated;
pub mod guards;
pub mod hooks;
mod hookup;
mod host;
mod imported;
pub mod kilo;
mod ledger;
mod link;
mod names;
mod permissions;
mod place;
mod plan;
mod removal;
mod repair;
mod server;
mod settings;
pub mod shell;
mod survey;
mod switches;
mod wildcard;

pub use additions::Additions;
pub use document::read_text;
pub use edit::{Edit, Edits, Purpose};
pub use entry::{Context, Source, holds_state};
pub use hookup::Hookup;
pub use host::{Folders, Host};
pub use imported::unless_gone;
pub use ledger::{Connected, Ledger, Prompt};
pub use link::Link;
pub use names::claim;
pub use permissions::{Stance, can_stop_asking};
pub use plan::Plan;
pub use removal::take_out;
pub use repair::{Inspection, Repair};
pub use server::Server;
pub use settings::Settings;
pub use survey::Survey;
