//! The state of each server, from its instances and from what earlier daemons knew.

use std::sync::Arc;

use gatepost_proto::{ServerState, ServerStatus, ShadowedTool};

use super::{Servers, apis, instance::status::status_of};
use crate::domain::{ApiTool, Catalog, Definition, Listing, ViewOptions, sign_in_required};
use crate::service::state::Aspect;

impl Servers {
    /// Reads the stored tools and failures of the servers that nobody has needed yet. It starts nothing.
    pub async fn recalled(&self) -> &Self {
        let deps = &self.shared.deps;
        let config = self.config.get();
        deps.health.load().await;
        self.review_sign_ins().await;
        for server in config.servers().filter(|_| deps.store.exists()) {
            let label = &server.label;
            let identity = server.catalog_identity();
            let is_known = self.stored_listing(server).is_some();
            if !is_known
                && self.latest(label).is_none()
                && let Ok(stored) = deps.store.latest_catalog(label, identity).await
            {
                let digest = stored.as_ref().map(Catalog::fingerprint);
                let listing = stored
                    .zip(digest)
                    .map(|(catalog, digest)| Listing::Catalog(catalog.into(), digest));
                self.groups.lock().entry(label.clone()).or_default().stored =
                    Some((identity, listing));
            }
        }
        self
    }

    pub fn statuses(&self) -> Vec<ServerStatus> {
        let config = self.config.get();
        config.servers().chain(apis::with_tools(&config)).map(|it| self.status(it)).collect()
    }

    /// With its last failure, also one that an earlier daemon saw.
    pub fn status(&self, definition: &Definition) -> ServerStatus {
        let mut status = self.latest_status(definition);
        if matches!(status.state, ServerState::Disabled | ServerState::Forbidden) {
            return status;
        }
        if status.state == ServerState::Idle {
            status
                .tools
                .extend(self.known_catalog(definition).iter().flat_map(|it| it.tool_names()));
        }
        let last = || self.shared.deps.health.failure(definition, Aspect::Reach);
        status.error =
            status.error.or_else(|| last().filter(|_| status.state != ServerState::Starting));
        if status.error.is_none() && self.is_signed_out(definition) {
            status.error = Some(sign_in_required(&definition.label));
        }
        if let Some(error) = &status.error {
            status.state = ServerState::Skipped;
            status.reason = Some(error.message.clone());
        }
        status
    }

    /// As its instances have it now.
    pub fn latest_status(&self, definition: &Definition) -> ServerStatus {
        if let Err(refusal) = definition.check_enabled() {
            return status_of(definition, ServerState::Disabled, Some(refusal));
        }
        if let Err(refusal) = self.config.get().check_usable(definition) {
            return status_of(definition, ServerState::Forbidden, Some(refusal));
        }
        if definition.has_tools() {
            let tools = ApiTool::names(&definition.label);
            return ServerStatus { tools, ..status_of(definition, ServerState::Attached, None) };
        }
        let instances = self.instances_of(&definition.label);
        let running = instances.iter().filter_map(|instance| instance.connection()).count();
        let latest = self.latest(&definition.label).map(|instance| instance.status());
        ServerStatus {
            running,
            ..latest.unwrap_or_else(|| status_of(definition, ServerState::Idle, None))
        }
    }

    pub fn known_catalog(&self, definition: &Definition) -> Option<Arc<Catalog>> {
        let Listing::Catalog(catalog, _) = self.known_listing(definition)? else { return None };
        Some(catalog)
    }

    pub fn shadowed(&self) -> Vec<ShadowedTool> {
        let config = self.config.get();
        let usable = config.servers().filter(|server| config.check_usable(server).is_ok());
        let mut listings = self.api_listings(|_| true);
        listings.extend(usable.filter_map(|it| Some((it.label.clone(), self.known_listing(it)?))));
        self.merged(&listings, ViewOptions::default()).shadowed.clone()
    }

    fn known_listing(&self, definition: &Definition) -> Option<Listing> {
        let stored = || self.stored_listing(definition).flatten();
        self.latest(&definition.label).map_or_else(stored, |instance| instance.listing())
    }

    /// What the store had for these settings, if it has been asked.
    fn stored_listing(&self, definition: &Definition) -> Option<Option<Listing>> {
        let (identity, listing) = self.groups.lock().get(&definition.label)?.stored.clone()?;
        (identity == definition.catalog_identity()).then_some(listing)
    }
}
