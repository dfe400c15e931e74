//! Giving a server another install, secret or setting while calls run. They finish on the old processes.

use std::sync::Arc;

use gatepost_proto::Name;
use tokio_util::sync::CancellationToken;

use super::{Servers, deps::Shared};
use crate::domain::Definition;

/// No program of a label starts until this is dropped. Calls that need one wait.
pub struct PausedStarts {
    shared: Arc<Shared>,
    label: Name,
}

impl Drop for PausedStarts {
    fn drop(&mut self) {
        self.shared.paused.lock().remove(&self.label).inspect(CancellationToken::cancel);
    }
}

impl Servers {
    /// A label may have only one of these at a time.
    pub fn pause_starts(&self, label: &Name) -> PausedStarts {
        self.shared.paused.lock().insert(label.clone(), CancellationToken::new());
        PausedStarts { shared: self.shared.clone(), label: label.clone() }
    }

    /// Waits until the label's processes that are now finishing their calls have ended.
    pub fn drained(&self, label: &Name) -> impl Future<Output = ()> + use<> {
        let ends = self.instances_of(label).into_iter().flat_map(|it| it.draining_ends());
        let all = futures::future::join_all(ends.map(CancellationToken::cancelled_owned));
        async move { drop(all.await) }
    }

    /// For a server whose secret has a new value.
    pub fn renew(&self, definition: &Arc<Definition>) {
        self.forget_failure(&definition.label);
        self.instances_of(&definition.label).iter().for_each(|it| it.renew(definition.clone()));
    }

    /// Starts work that the daemon finishes before it stops.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.shared.tasks.spawn(work);
    }
}

/// Whether an edit takes nothing away from a call that is running, so that it may finish.
pub fn lets_calls_finish(old: &Definition, new: &Definition) -> bool {
    let (old, mut new) = (&old.settings, new.settings.clone());
    new.pin.clone_from(&old.pin);
    new.path.clone_from(&old.path);
    new.inherited_env.clone_from(&old.inherited_env);
    new.export = old.export;
    new.placeholders.clone_from(&old.placeholders);
    new.connect_timeout = old.connect_timeout;
    new.call_timeout = old.call_timeout;
    new.idle_timeout = old.idle_timeout;
    let is_offered_as_before = new.projects.is_empty()
        || !old.projects.is_empty() && old.projects.iter().all(|it| new.projects.contains(it));
    if is_offered_as_before {
        new.projects.clone_from(&old.projects);
    }
    new == *old
}
