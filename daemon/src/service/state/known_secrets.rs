//! The secrets that this daemon has held, so that none of them gets into the audit log.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::domain::{ProgramKeys, ProgramMask};

/// Tokens come and go, so past this many spellings the oldest are forgotten.
const MAX_TEXTS: usize = 512;

#[derive(Default)]
pub struct KnownSecrets(Mutex<State>);

#[derive(Default)]
struct State {
    keys: ProgramKeys,
    /// It is made when a call first needs it, so that handing out a token does not wait for that.
    mask: Option<Arc<ProgramMask>>,
}

impl KnownSecrets {
    /// `name` is the secret's own. A value that is plainly a setting, such as a path, is not taken.
    pub fn add(&self, name: &str, value: &str) {
        let mut state = self.0.lock();
        if state.keys.texts().any(|known| known == value) {
            return;
        }
        let before = state.keys.texts().count();
        state.keys.add_referenced(name, value);
        if state.keys.texts().count() > before {
            state.keys.keep_latest(MAX_TEXTS);
            state.mask = None;
        }
    }

    pub fn mask(&self) -> Option<Arc<ProgramMask>> {
        let mut state = self.0.lock();
        if state.mask.is_none() {
            state.mask = ProgramMask::of(&state.keys).ok().flatten().map(Arc::new);
        }
        state.mask.clone()
    }

    pub fn hidden_in(&self, text: &str) -> String {
        self.mask().and_then(|mask| mask.apply_to_text(text)).unwrap_or_else(|| text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_from_when_it_is_known_and_a_path_is_not() {
        let known = KnownSecrets::default();
        known.add("notes", "/srv/my-notes");
        assert_eq!(known.hidden_in("hunter-01 /srv/my-notes"), "hunter-01 /srv/my-notes");
        known.add("crm", "hunter-01");
        assert_eq!(known.hidden_in("hunter-01 /srv/my-notes"), "********* /srv/my-notes");
    }
}
