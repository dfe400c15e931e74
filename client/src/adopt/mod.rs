//! Taking over the servers in agents' own files, and giving them back.
//!
//! A [`Survey`] finds the entries, and a [`Plan`] says what each becomes. A [`Link`] is the entry
//! that takes one's place. Every [`Edit`] goes through the [`Ledger`], which can undo it.
//! Nothing here asks or prints.

mod change;
mod document;
mod edit;
mod entry;
pub mod guards;
mod hookup;
mod host;
mod imported;
mod ledger;
mod link;
mod names;
pub mod permissions;
mod plan;
mod server;
mod survey;

pub use edit::{Edit, Edits};
pub use entry::Source;
pub use hookup::Hookup;
pub use host::{Folders, Host};
pub use imported::unless_gone;
pub use ledger::Ledger;
pub use link::Link;
pub use plan::Plan;
pub use server::Server;
pub use survey::Survey;
