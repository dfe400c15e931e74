//! Deciding when the lists of a running server are read again.

use std::time::Duration;

use super::{Instance, Phase, State};

/// How long the lists of a running server are trusted if it does not announce their changes.
const SILENT_LISTS_AGE: Duration = Duration::from_secs(5);

impl Instance {
    pub(super) fn lists_changed(&self) {
        self.state.lock().announced += 1;
        self.wake.notify_one();
    }

    /// Waits until the running server has listed its tools anew, or no longer runs.
    pub async fn reread_lists(&self) {
        self.lists_changed();
        let wanted = self.state.lock().announced;
        let is_due = || {
            let state = self.state.lock();
            matches!(state.phase, Phase::Running(_)) && state.reflected < wanted
        };
        loop {
            let changed = self.shared.changed.notified();
            if !is_due() {
                return;
            }
            changed.await;
        }
    }

    /// The lists are refreshed only on a request, to avoid retrying a broken server forever.
    pub(super) fn catch_up(&self) {
        if std::mem::take(&mut self.state.lock().may_have_missed) {
            self.lists_changed();
        }
    }

    /// Has the lists read again if the server would not say that they changed. One that is in a
    /// call may be unable to answer, and nobody should wait for that.
    pub fn refresh_stale_lists(&self) {
        self.catch_up();
        let mut state = self.state.lock();
        let is_free = matches!(&state.phase, Phase::Running(connection) if !connection.is_busy());
        let may_be_old =
            state.called_at > state.listed_at || state.listed_at.elapsed() > SILENT_LISTS_AGE;
        if is_free && may_be_old && state.is_silent() {
            state.announced = state.reflected + 1;
            self.wake.notify_one();
        }
    }
}

impl State {
    /// Whether the server has a list whose changes it does not announce.
    fn is_silent(&self) -> bool {
        let lists = ["tools", "prompts", "resources"];
        let Some((catalog, _)) = &self.catalog else { return false };
        lists.iter().any(|it| catalog.offers(it, None) && !catalog.offers(it, Some("listChanged")))
    }
}
