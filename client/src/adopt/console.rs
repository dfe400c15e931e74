//! What applying a plan needs from the command that runs it.

use gatepost_proto::{Name, Result};

use super::ledger::Ledger;
use crate::{Control, agents::Folders};

/// What a plan is applied to.
pub struct Target<'a> {
    pub control: &'a Control,
    pub ledger: &'a mut Ledger,
    pub folders: &'a Folders,
    pub console: &'a dyn Console,
}

/// The person's side. Nothing that it answers can add to a plan.
pub trait Console {
    fn warn(&self, text: &str);

    /// Runs work that stores secrets, after seeing to it that the store has a key.
    fn with_store_key(&self, work: &dyn Fn() -> Result<Vec<Name>>) -> Result<Vec<Name>>;

    /// Shows what a server that failed has last written.
    fn show_log(&self, label: &Name);
}
