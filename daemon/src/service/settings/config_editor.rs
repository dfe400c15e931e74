//! Changing the config, and bringing everything else into line with it.

use std::{path::PathBuf, sync::Arc};

use gatepost_proto::{AuditKind, Result};
use toml_edit::DocumentMut;

use crate::domain::Config;
use crate::net::Net;
use crate::service::{
    admin::{AdminPolicy, Freshness, PolicyFollower},
    credentials::Slots,
    sessions::Sessions,
    state::{Audit, Configuration, DaemonEvent, Events},
};
use crate::store::{KeySource, Store};

/// Every change of the config goes through this, and is in force when it returns.
pub struct ConfigEditor {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub net: Arc<Net>,
    pub slots: Arc<Slots>,
    pub sessions: Arc<Sessions>,
    pub admin: Arc<AdminPolicy>,
    pub follower: Arc<PolicyFollower>,
    pub events: Events,
}

impl ConfigEditor {
    pub async fn reload(&self) -> Result<()> {
        self.admin.refresh(Freshness::Fetched).await;
        // Whoever shows the status has to learn of the error too.
        let old =
            self.config.reload().await.inspect_err(|_| self.events.publish(DaemonEvent::Config))?;
        self.net.forget_clients();
        self.follow(old).await;
        Ok(())
    }

    pub async fn edit(
        &self,
        change: impl FnMut(&Config, &mut DocumentMut) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.follow(self.config.edit(change).await?).await;
        Ok(())
    }

    pub async fn set_top_level(
        &self,
        key: &'static str,
        value: Option<toml_edit::Value>,
    ) -> Result<()> {
        let set = move |_: &Config, document: &mut DocumentMut| {
            match value.clone() {
                Some(value) => document[key] = value.into(),
                None => drop(document.remove(key)),
            }
            Ok(())
        };
        self.edit(set).await
    }

    /// Keeps the store's key in a file from now on. Nothing changes if the store is under another key.
    pub async fn use_key_file(&self, path: Option<PathBuf>) -> Result<PathBuf> {
        let path = path.unwrap_or_else(|| self.config.path().with_file_name("store.key"));
        let spelled = path.to_str().filter(|_| path.is_absolute());
        let spelled = spelled.ok_or_else(|| {
            let message = "the key file is not an absolute path in UTF-8";
            error!(InvalidRequest, message, "give the whole path")
        })?;
        if self.config.get().key_file.as_ref() != Some(&path) {
            self.store.try_key_source(&KeySource::File(path.clone())).await?;
            self.set_top_level("key_file", Some(spelled.into())).await?;
        }
        Ok(path)
    }

    /// Once a key file from the environment is in use, a daemon started without it needs it too.
    pub async fn remember_key_file(&self) {
        self.store.key_in_use().await;
        if let KeySource::File(path) = self.config.key_source()
            && let Err(error) = self.use_key_file(Some(path)).await
        {
            tracing::warn!(%error, "cannot remember the key file in the config");
        }
    }

    /// `old` is absent if nothing changed, except that an earlier error may be gone.
    async fn follow(&self, old: Option<Arc<Config>>) {
        let Some(old) = old else { return self.events.publish(DaemonEvent::Config) };
        let config = self.config.get();
        for (label, change) in config.changes_since(&old) {
            self.audit.note(AuditKind::Policy, label.as_ref(), change);
        }
        if self.store.set_key_source(self.config.key_source()) {
            // A sandbox hides the key where it was when the server started.
            let confined = config.servers().filter(|server| server.settings.sandbox.is_some());
            confined.for_each(|server| self.follower.servers.restart(server));
        }
        self.sessions.end_where(|session| !config.profiles.contains_key(&session.peer.profile));
        tokio::join!(self.follower.config_changed(), self.slots.config_changed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_reload_wakes_the_sessions_only_if_the_file_has_changed() {
        let rig = Rig::new("");
        rig.admin.refresh(Freshness::Fetched).await;
        let rules = rig.gate.revision();
        let servers = rig.servers.version();
        rig.editor.reload().await.unwrap();
        assert!(!rules.has_changed().unwrap() && !servers.has_changed().unwrap());
        std::fs::write(rig.config.path(), "notifications = false").unwrap();
        rig.editor.reload().await.unwrap();
        assert!(rules.has_changed().unwrap() && !rig.config.get().notifications);
    }
}
