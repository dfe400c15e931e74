//! What an instance tells those who list or show it.

use gatepost_proto::{Error, ServerState, ServerStatus};
use tokio::time::Instant;

use super::{Instance, Phase};
use crate::domain::{Definition, Listing};

impl Instance {
    pub fn status(&self) -> ServerStatus {
        let state = self.state.lock();
        let shown = match (&state.failure, &state.catalog, &state.phase) {
            (Some(_), _, _) => ServerState::Skipped,
            (None, Some(_), _) => ServerState::Attached,
            (None, None, Phase::Restoring | Phase::Starting) => ServerState::Starting,
            (None, None, _) => ServerState::Idle,
        };
        let mut status = status_of(&state.definition, shown, state.failure.clone());
        status.running = matches!(state.phase, Phase::Running(_)).into();
        status.tools.extend(state.catalog.iter().flat_map(|(catalog, _)| catalog.tool_names()));
        status
    }

    pub fn listing(&self) -> Option<Listing> {
        let state = self.state.lock();
        let listed =
            state.catalog.clone().map(|(catalog, digest)| Listing::Catalog(catalog, digest));
        listed.or(state.failure.iter().any(Error::needs_sign_in).then_some(Listing::SignIn))
    }

    /// Whether waiting would tell more about its lists.
    pub fn is_undecided(&self, mind_stale_lists: bool) -> bool {
        let state = self.state.lock();
        match state.phase {
            Phase::Restoring | Phase::Starting => state.catalog.is_none(),
            Phase::Running(_) => mind_stale_lists && state.announced > state.reflected,
            _ => false,
        }
    }

    pub fn is_in_use(&self) -> bool {
        let state = self.state.lock();
        !state.run.ended.is_cancelled() || !state.users.is_empty()
    }

    pub fn changed_at(&self) -> Instant {
        self.state.lock().changed_at
    }
}

/// The status of a server that is not running, without what only the owner is told.
pub fn status_of(
    definition: &Definition,
    state: ServerState,
    error: Option<Error>,
) -> ServerStatus {
    ServerStatus {
        label: definition.label.clone(),
        api: definition.is_api(),
        target: definition.shown_target(),
        projects: definition.settings.projects.clone(),
        state,
        running: 0,
        tools: Vec::new(),
        reason: error.as_ref().map(|error| error.message.clone()),
        error,
        warning: None,
        log: Vec::new(),
        left_out: Vec::new(),
        confinement: None,
    }
}
