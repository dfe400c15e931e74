//! The last failure of each label, which lasts until it works again, through restarts too.

use std::collections::{HashMap, HashSet};
use std::{mem, sync::Arc};

use gatepost_proto::{Error, ErrorCode, Name};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use super::events::{DaemonEvent, Events};
use crate::domain::{Definition, json};
use crate::store::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Aspect {
    /// Starting or reaching it, with the credential that it has.
    Reach,
    SignIn,
    /// Whether an API needs a sign-in at all. It is `ConsentNotNeeded` once the API has answered
    /// without one, and stays `SignInRequired` once it has asked for one.
    Need,
}

impl Aspect {
    const ALL: [Self; 3] = [Self::Reach, Self::SignIn, Self::Need];

    fn word(self) -> &'static str {
        match self {
            Self::Reach => "reach",
            Self::SignIn => "sign_in",
            Self::Need => "need",
        }
    }
}

type Key = (Name, Aspect);

/// Only ever shown. No decision depends on it, so a write that fails is not repeated.
pub struct Health {
    pub store: Arc<Store>,
    pub events: Events,
    pub state: HealthState,
}

#[derive(Default)]
pub struct HealthState {
    /// Each error with a digest of the settings that it came under. Nothing for what works.
    known: Mutex<HashMap<Key, Option<(String, Error)>>>,
    unwritten: Mutex<HashSet<Key>>,
    loaded: OnceCell<()>,
    has_work: Notify,
    writing: tokio::sync::Mutex<()>,
}

impl Health {
    pub fn failed(&self, definition: &Definition, aspect: Aspect, error: &Error) {
        let error = Error::new(error.code, &error.message, &error.hint);
        self.set((definition.label.clone(), aspect), Some((settings_of(definition), error)));
    }

    pub async fn note_open_to_all(&self, api: &Definition) {
        self.load().await;
        if self.failure(api, Aspect::Need).is_none() {
            let label = &api.label;
            let open = error!(ConsentNotNeeded, "{label} needs no sign-in", "use it as it is");
            self.failed(api, Aspect::Need, &open);
        }
    }

    pub fn is_open_to_all(&self, api: &Definition) -> bool {
        self.failure(api, Aspect::Need).is_some_and(|it| it.code == ErrorCode::ConsentNotNeeded)
    }

    pub fn clear(&self, label: &Name, aspect: Aspect) {
        self.set((label.clone(), aspect), None);
    }

    pub fn forget(&self, label: &Name) {
        Aspect::ALL.into_iter().for_each(|aspect| self.clear(label, aspect));
    }

    /// A failure under other settings says nothing of these.
    pub fn failure(&self, definition: &Definition, aspect: Aspect) -> Option<Error> {
        let known = self.state.known.lock().get(&(definition.label.clone(), aspect)).cloned()??;
        (known.0 == settings_of(definition)).then_some(known.1)
    }

    /// Reads what an earlier daemon knew.
    pub async fn load(&self) {
        let read = async || {
            let stored =
                if self.store.exists() { self.store.failures().await? } else { Vec::new() };
            for (label, word, settings, error) in stored {
                let aspect = Aspect::ALL.into_iter().find(|it| it.word() == word);
                if let (Ok(label), Some(aspect), Ok(error)) =
                    (label.parse(), aspect, serde_json::from_str(&error))
                {
                    self.state
                        .known
                        .lock()
                        .entry((label, aspect))
                        .or_insert(Some((settings, error)));
                }
            }
            Ok::<_, Error>(())
        };
        let _ = self.state.loaded.get_or_try_init(read).await;
    }

    pub async fn keep_writing(&self) {
        loop {
            self.state.has_work.notified().await;
            self.flush().await;
        }
    }

    pub async fn flush(&self) {
        let _one_at_a_time = self.state.writing.lock().await;
        let unwritten = mem::take(&mut *self.state.unwritten.lock());
        for key in unwritten {
            let failure = self.state.known.lock().get(&key).cloned().flatten();
            if failure.is_some() || self.store.exists() {
                let _ = self.store.set_failure(&key.0, key.1.word(), failure).await;
            }
        }
    }

    fn set(&self, key: Key, new: Option<(String, Error)>) {
        let said = |it: &Option<(String, Error)>| {
            it.as_ref().map(|(settings, error)| (settings.clone(), error.message.clone()))
        };
        let now = said(&new);
        let before = self.state.known.lock().insert(key.clone(), new).map(|it| said(&it));
        if before.as_ref() == Some(&now) {
            return;
        }
        self.state.unwritten.lock().insert(key.clone());
        self.state.has_work.notify_one();
        if before.flatten() != now {
            self.events.publish(DaemonEvent::Server(key.0.clone()));
            self.events.publish(DaemonEvent::Slot(key.0));
        }
    }
}

fn settings_of(definition: &Definition) -> String {
    json::fingerprint(&json::raw(&definition.settings)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_failure_reaches_the_next_daemon_and_holds_only_for_the_same_settings() {
        let rig = Rig::new("servers.db.command = 'db'");
        let db = rig.config.get().labels[&name("db")].clone();
        rig.health.failed(&db, Aspect::Reach, &Error::invalid("down", "start it"));
        rig.health.flush().await;

        let next = Health {
            store: rig.store.clone(),
            events: Events::new(),
            state: HealthState::default(),
        };
        next.load().await;
        assert_eq!(next.failure(&db, Aspect::Reach).unwrap().message, "down");
        let mut edited = Definition::clone(&db);
        edited.settings.path = Some("/opt".into());
        assert!(
            next.failure(&edited, Aspect::Reach).or(next.failure(&db, Aspect::SignIn)).is_none()
        );
    }
}
