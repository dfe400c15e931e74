//! The terminal, as a plan that is being applied uses it.

use gatepost_proto::{Name, Result};

use super::{logs, output, store};
use crate::{Control, adopt::Console};

pub struct Printing<'a>(pub &'a Control);

impl Console for Printing<'_> {
    fn note(&self, text: &str) {
        output::note(text);
    }

    fn warn(&self, text: &str) {
        output::warn(text);
    }

    fn with_store_key(&self, work: &dyn Fn() -> Result<Vec<Name>>) -> Result<Vec<Name>> {
        store::with_key(self.0, work)
    }

    fn show_log(&self, label: &Name) {
        // The failure has been named, and the log only adds to that.
        let _ = logs::show_last(self.0, label, &[]);
    }
}
