//! The terminal, as a plan that is being applied uses it.

use gatepost_proto::{Name, Result};

use super::{
    output,
    store::{self, WithoutKeyring},
};
use crate::{Control, adopt::Console};

/// The last lines of a server's log most often say why it failed.
const LOG_LINES: usize = 3;

pub struct Printing<'a> {
    pub control: &'a Control,
    pub without_keyring: WithoutKeyring,
}

impl Console for Printing<'_> {
    fn warn(&self, text: &str) {
        output::warn(text);
    }

    fn with_store_key(&self, work: &dyn Fn() -> Result<Vec<Name>>) -> Result<Vec<Name>> {
        store::with_key_or(self.without_keyring, self.control, work)
    }

    fn show_log(&self, label: &Name) {
        // The failure has been named, and the log only adds to that.
        let lines = self.control.logs(label).map(|logs| logs.lines).unwrap_or_default();
        for line in &lines[lines.len().saturating_sub(LOG_LINES)..] {
            output::note(format!("  {label} says: {}", gatepost_proto::text::visible(line)));
        }
    }
}
