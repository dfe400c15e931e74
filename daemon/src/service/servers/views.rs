//! What a session sees of all its servers together.

use std::sync::Arc;

use gatepost_proto::{ErrorCode, Name, ServerState, ServerStatus};
use tokio::{sync::watch, time::Instant};

use super::instance::{Instance, REFRESH_WAIT, status::status_of};
use super::{Servers, apis};
use crate::domain::{Definition, Listing, View, ViewOptions};
use crate::service::state::Session;

impl Servers {
    /// Changes whenever any session's view may have.
    pub fn version(&self) -> watch::Receiver<u64> {
        self.shared.version.subscribe()
    }

    pub fn version_now(&self) -> u64 {
        *self.shared.version.borrow()
    }

    /// A session's servers, in the order of the config.
    pub fn of_session(&self, session: &Arc<Session>) -> Vec<Arc<Instance>> {
        let config = self.config.get();
        let caller = session.caller();
        let visible = config.servers().filter(|server| config.shows(&caller, server));
        visible.filter_map(|server| self.instance(server, session).ok()).collect()
    }

    /// What became of each of them, and of those that the administrator forbids.
    pub fn statuses_for(&self, session: &Arc<Session>) -> Vec<ServerStatus> {
        let config = self.config.get();
        let caller = session.caller();
        let status = |server: &Arc<Definition>| match self.instance(server, session) {
            Ok(own) => own.status(),
            Err(refusal) if refusal.code == ErrorCode::Forbidden => {
                status_of(server, ServerState::Forbidden, Some(refusal))
            }
            Err(_) => self.latest_status(server),
        };
        let is_shown = |label: &&Arc<Definition>| config.shows(&caller, label);
        let apis = apis::with_tools(&config).filter(is_shown).map(|api| self.status(api));
        config.servers().filter(is_shown).map(status).chain(apis).collect()
    }

    /// The view as it is now. Servers whose lists are unknown are started, and not waited for.
    pub fn peek(&self, session: &Arc<Session>) -> Arc<View> {
        let instances = self.of_session(session);
        instances.iter().for_each(|instance| instance.prepare(false));
        self.view_of(&instances, session)
    }

    pub fn are_decided(&self, session: &Arc<Session>) -> bool {
        !self.of_session(session).iter().any(|instance| instance.is_undecided(false))
    }

    /// The view for a request that lists.
    pub async fn listing(&self, session: &Arc<Session>) -> Arc<View> {
        self.review_sign_ins().await;
        self.of_session(session).iter().for_each(|instance| instance.refresh_stale_lists());
        self.settle(session, |_| None).await
    }

    /// The view once every server is attached or skipped, or as soon as `owner` finds in it a
    /// server that none of the undecided ones could displace.
    pub async fn settle(
        &self,
        session: &Arc<Session>,
        owner: impl Fn(&View) -> Option<Name>,
    ) -> Arc<View> {
        let refresh_until = Instant::now() + REFRESH_WAIT;
        self.of_session(session).iter().for_each(|instance| instance.prepare(true));
        loop {
            let changed = self.shared.changed.notified();
            let instances = self.of_session(session);
            instances.iter().for_each(|instance| instance.prepare(false));
            let view = self.view_of(&instances, session);
            let owner = owner(&view);
            let patient = Instant::now() < refresh_until;
            let mut rivals =
                instances.iter().take_while(|instance| Some(&instance.label) != owner.as_ref());
            let is_api =
                |label: &Name| self.config.get().labels.get(label).is_some_and(|it| it.is_api());
            if owner.as_ref().is_some_and(is_api)
                || !rivals.any(|instance| instance.is_undecided(patient))
            {
                return view;
            }
            // Each undecided state ends by a timeout of its own.
            tokio::select! {
                () = changed => {}
                () = tokio::time::sleep_until(refresh_until), if patient => {}
            }
        }
    }

    fn view_of(&self, instances: &[Arc<Instance>], session: &Session) -> Arc<View> {
        let config = self.config.get();
        let caller = session.caller();
        let mut listings = self.api_listings(|api| config.shows(&caller, api));
        listings.extend(instances.iter().filter_map(|it| Some((it.label.clone(), it.listing()?))));
        self.merged(&listings, session.view_options())
    }

    pub(super) fn merged(&self, listings: &[(Name, Listing)], options: ViewOptions) -> Arc<View> {
        let key = View::key(listings, options);
        let mut views = self.views.lock();
        views.get(&key).and_then(|view| view.upgrade()).unwrap_or_else(|| {
            let view = Arc::new(View::merge(listings, options));
            views.retain(|_, view| view.strong_count() > 0);
            views.insert(key, Arc::downgrade(&view));
            view
        })
    }
}
