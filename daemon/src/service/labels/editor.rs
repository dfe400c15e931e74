//! Adding, changing and removing servers and APIs.

use std::{path::PathBuf, sync::Arc};

use gatepost_proto::{AddLabel, Added, LabelSettings, LoggedOut, Name, Result, Sharing};
use toml_edit::DocumentMut;

use super::installs::Installs;
use crate::domain::{Config, Definition, Target, edits};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    credentials::{Sender, Slots},
    descriptions::Descriptions,
    servers::Servers,
    settings::ConfigEditor,
    state::{Configuration, Health, Rules},
};
use crate::store::Store;

/// Edits the config's labels, and the sign-ins and rules that belong to them.
pub struct Labels {
    pub config: Arc<Configuration>,
    pub editor: Arc<ConfigEditor>,
    pub health: Arc<Health>,
    pub admin: Arc<AdminPolicy>,
    pub servers: Arc<Servers>,
    pub slots: Arc<Slots>,
    pub sender: Arc<Sender>,
    pub descriptions: Arc<Descriptions>,
    pub store: Arc<Store>,
    pub rules: Arc<Rules>,
    pub installs: Arc<Installs>,
    /// Held while a label is added or removed, which takes several steps.
    pub editing: tokio::sync::Mutex<()>,
}

impl Labels {
    /// A server that fails to attach stays in the config, and the answer says why it was skipped.
    /// An API gets tools unless the request says otherwise, and nothing is sent to it.
    pub async fn add(&self, mut request: AddLabel) -> Result<Added> {
        if request.api {
            request.settings.tools.get_or_insert(true);
        }
        let definition = Arc::new(Definition::new(request.label, request.api, request.settings)?);
        definition.check_as_new()?;
        let label = definition.label.clone();
        let trial = self.admin.refresh(Freshness::Fetched).await.trial(request.workspace).await?;
        let editing = self.editing.lock().await;
        // A label that was taken out of the config by hand may have left a private home.
        if self.config.get().label(&label).is_err()
            && self.config.on_disk().await?.label(&label).is_err()
        {
            self.installs.forget(&label).await?;
        }
        let new = definition.clone();
        let insert = move |config: &Config, document: &mut DocumentMut| {
            let label = &new.label;
            if config.labels.contains_key(label) {
                let hint = format!("choose another label, or first run gatepost remove {label}");
                bail!(AlreadyExists, "{label} already exists", hint);
            }
            edits::insert_label(document, &new)
        };
        self.editor.edit(insert).await?;
        drop(editing);
        tracing::info!(%label, target = definition.shown_target(), "added");
        if definition.is_api() || request.unattached {
            return Ok(Added { label, server: None });
        }
        // The status carries the failure, or what the administrator has against it.
        let status = match self.servers.instance(&definition, &trial) {
            Ok(instance) => {
                let _ = instance.connect().await;
                instance.status()
            }
            Err(_) => self.servers.status(&definition),
        };
        Ok(Added { label, server: Some(self.servers.with_details(status).await) })
    }

    pub async fn replace(&self, label: Name, settings: LabelSettings) -> Result<()> {
        let replace = move |config: &Config, document: &mut DocumentMut| {
            let old = config.label(&label)?;
            let new = Definition::new(label.clone(), old.is_api(), settings.clone())?;
            new.check_as_new().and_then(|()| edits::replace_label(document, old, &new))
        };
        self.editor.edit(replace).await
    }

    /// Also revokes and forgets the label's sign-in, rules and catalogs.
    pub async fn remove(&self, label: &Name) -> Result<LoggedOut> {
        let _editing = self.editing.lock().await;
        let on_disk = self.config.on_disk().await?;
        let definition = on_disk.label(label)?;
        let old = definition.clone();
        let remove = move |_: &Config, document: &mut DocumentMut| {
            edits::remove_label(document, &old);
            Ok(())
        };
        self.editor.edit(remove).await?;
        let logged_out = match self.slots.of(definition) {
            Ok(slot) => slot
                .logout()
                .await
                .unwrap_or_else(|error| LoggedOut { revoked: false, warning: Some(error.message) }),
            Err(_no_sign_in) => LoggedOut::default(),
        };
        self.sender.forget_cookies(label);
        self.descriptions.forget(label);
        self.health.forget(label);
        // The rules go first, or a failure below would leave them for the next label of this name.
        self.rules.forget(|rule| rule.label == *label).await?;
        self.store.forget_label(label).await?;
        self.installs.forget_server(definition).await?;
        tracing::info!(%label, "removed");
        Ok(logged_out)
    }

    /// A label with a static credential has no sign-in to end, but may have cookies.
    pub async fn logout(&self, label: &Name) -> Result<LoggedOut> {
        let slot = self.slots.of(self.config.get().label(label)?);
        self.descriptions.forget(label);
        match (slot, self.sender.forget_cookies(label)) {
            (Ok(slot), _) => slot.logout().await,
            (Err(_), true) => Ok(LoggedOut::default()),
            (Err(error), false) => Err(error),
        }
    }

    pub async fn set_disabled(&self, label: Name, is_disabled: bool) -> Result<()> {
        let set = move |config: &Config, document: &mut DocumentMut| {
            let definition = config.label(&label)?;
            if definition.target == Target::Embedded {
                bail!(
                    InvalidRequest,
                    "{label} is part of the program that runs the daemon",
                    "block its tools instead"
                );
            }
            edits::set_disabled(document, definition, is_disabled);
            Ok(())
        };
        self.editor.edit(set).await
    }

    pub async fn set_projects(&self, label: Name, projects: Vec<PathBuf>) -> Result<()> {
        let set = move |config: &Config, document: &mut DocumentMut| {
            config.server(&label).map(|_| edits::set_projects(document, &label, &projects))
        };
        self.editor.edit(set).await
    }

    pub async fn set_tools(&self, label: Name, tools: Option<bool>) -> Result<()> {
        let set = move |config: &Config, document: &mut DocumentMut| {
            config.api(&label).map(|_| edits::set_tools(document, &label, tools))
        };
        self.editor.edit(set).await
    }

    pub async fn set_sharing(&self, label: Name, sharing: Sharing) -> Result<()> {
        let set = move |config: &Config, document: &mut DocumentMut| {
            config.server(&label).map(|_| edits::set_sharing(document, &label, sharing))
        };
        self.editor.edit(set).await
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{Effect, NewRule};

    use crate::service::testing::*;

    #[tokio::test]
    async fn a_removed_label_takes_its_rules_along() {
        let rig = Rig::new("[apis.crm]\nurl = 'https://crm.example.test'\nbearer = 'key'");
        rig.rule_editor.make(NewRule::new(Effect::Allow, name("crm"), "POST:*")).await.unwrap();
        rig.labels.remove(&name("crm")).await.unwrap();
        assert!(
            rig.rules.current().all().is_empty() && rig.config.get().label(&name("crm")).is_err()
        );
    }
}
