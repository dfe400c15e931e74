//! The APIs that have tools, which stand in lists and in the status as servers do. Nothing here
//! sends a request.

use std::{collections::HashMap, sync::Arc};

use gatepost_proto::{Name, SlotState};
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;

use super::Servers;
use crate::domain::{Config, Definition, Digest, Listing};
use crate::service::state::{Aspect, DaemonEvent};

/// Each label stands with the account that it had then.
#[derive(Default)]
pub struct ApiSignIns {
    signed_out: Mutex<HashMap<Name, Digest>>,
    /// The APIs that a person has signed in to or out of since the daemon started.
    used: Mutex<HashMap<Name, Digest>>,
    reviewing: tokio::sync::Mutex<()>,
}

impl Servers {
    /// Whether the API is known to want a sign-in that it does not have.
    pub async fn needs_sign_in(&self, api: &Definition) -> bool {
        if self.is_signed_out(api) {
            // A sign-in may have ended a moment ago.
            self.review_sign_ins().await;
        }
        self.is_signed_out(api)
    }

    /// The same as of the last review.
    pub(super) fn is_signed_out(&self, api: &Definition) -> bool {
        self.sign_ins.signed_out.lock().get(&api.label) == Some(&api.account)
    }

    /// Keeps the lists in line with the slots. It never ends.
    pub async fn keep_following_sign_ins(&self) {
        let mut events = self.shared.deps.events.subscribe();
        loop {
            match events.recv().await {
                Ok(DaemonEvent::Slot(_) | DaemonEvent::Config) | Err(RecvError::Lagged(_)) => {
                    self.review_sign_ins().await
                }
                Ok(_) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    /// An API without a token may be open to all, so only one that has shown otherwise is signed out.
    pub(super) async fn review_sign_ins(&self) {
        let _one_at_a_time = self.sign_ins.reviewing.lock().await;
        let deps = &self.shared.deps;
        let config = self.config.get();
        self.sign_ins.used.lock().retain(|label, _| config.labels.contains_key(label));
        let mut now = HashMap::new();
        for api in with_tools(&config).filter(|api| api.unattended_grant().is_none()) {
            deps.health.load().await;
            let wants_sign_in = !api.settings.oauth.is_empty()
                || self.sign_ins.used.lock().get(&api.label) == Some(&api.account)
                || deps.health.failure(api, Aspect::Reach).is_some_and(|it| it.needs_sign_in());
            if wants_sign_in
                && let Some(slot) = deps.sender.slots.status(api).await
                && matches!(slot.state, SlotState::SignedOut | SlotState::AwaitingConsent)
            {
                now.insert(api.label.clone(), api.account);
            }
        }
        let before = std::mem::replace(&mut *self.sign_ins.signed_out.lock(), now.clone());
        if before != now {
            self.shared.announce();
            let all = before.keys().chain(now.keys());
            for label in all.filter(|label| before.get(*label) != now.get(*label)) {
                deps.events.publish(DaemonEvent::Server(label.clone()));
            }
        }
    }

    pub(super) fn note_sign_in_used(&self, label: &Name) {
        if let Some(api) = self.config.get().labels.get(label).filter(|it| it.is_api()) {
            self.sign_ins.used.lock().insert(label.clone(), api.account);
            self.shared.deps.events.publish(DaemonEvent::Slot(label.clone()));
        }
    }

    /// These go before the servers' listings, so that no server's tool takes the name of an API's.
    pub(super) fn api_listings(
        &self,
        is_shown: impl Fn(&Definition) -> bool,
    ) -> Vec<(Name, Listing)> {
        let config = self.config.get();
        let mut listings = Vec::new();
        for api in
            with_tools(&config).filter(|api| is_shown(api) && config.check_usable(api).is_ok())
        {
            listings.push((api.label.clone(), Listing::Api(api.shown_target().into())));
            listings.extend(self.is_signed_out(api).then(|| (api.label.clone(), Listing::SignIn)));
        }
        listings
    }
}

pub(super) fn with_tools(config: &Config) -> impl Iterator<Item = &Arc<Definition>> {
    config.labels.values().filter(|definition| definition.has_tools())
}
