//! Storing and forgetting secrets.

use std::sync::Arc;

use gatepost_proto::{AuditKind, Name, Result};

use crate::service::{
    admin::{AdminPolicy, Freshness},
    answers::phone::Phone,
    credentials::{EndpointSecrets, SecretCommands, Slots, StoredSecret},
    servers::Servers,
    state::{Audit, Configuration},
};
use crate::store::{Row, Store};

/// Changes the secrets in the store, and restarts what was given them.
pub struct SecretEditor {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub admin: Arc<AdminPolicy>,
    pub commands: Arc<SecretCommands>,
    pub servers: Arc<Servers>,
    pub slots: Arc<Slots>,
    pub endpoint_secrets: Arc<EndpointSecrets>,
    pub phone: Arc<Phone>,
}

impl SecretEditor {
    /// Sets a secret, or removes it, and restarts the servers that were given it.
    pub async fn set(&self, name: &Name, value: Option<&StoredSecret>) -> Result<()> {
        let row = Row::secret(name);
        match value {
            Some(StoredSecret::Value(value)) if value.expose().is_empty() => {
                bail!(InvalidRequest, "the secret is empty", "give it a value");
            }
            Some(stored @ StoredSecret::Command(source)) => {
                self.admin.refresh(Freshness::Fetched).await;
                self.commands.check(name, source).await?;
                self.store.put(&row, stored).await?;
            }
            Some(value) => self.store.put(&row, value).await?,
            None if self.store.delete(&row).await? => {}
            None => {
                bail!(NotFound, "there is no secret named {name}", "gatepost secret list");
            }
        }
        if let Some(StoredSecret::Value(value)) = value {
            self.audit.known_secrets.add(name, value.expose());
        }
        self.commands.forget(name);
        let change = match value {
            Some(StoredSecret::Value(_)) => format!("set the secret {name}"),
            Some(StoredSecret::Command(_)) => format!("set the secret {name} to a command"),
            None => format!("removed the secret {name}"),
        };
        self.audit.note(AuditKind::Policy, None, change);
        for definition in
            self.config.get().servers().filter(|definition| definition.uses_secret(name))
        {
            self.store.forget_catalogs(&definition.label).await?;
            match value {
                Some(_) => self.servers.renew(definition),
                None => self.servers.restart(definition),
            }
        }
        Ok(())
    }

    /// Forgets every sign-in and secret, for a store whose key is lost.
    pub async fn reset_store(&self) -> Result<()> {
        self.store.reset().await?;
        self.endpoint_secrets.forget_digests();
        self.phone.pairing_changed();
        self.audit.note(AuditKind::Policy, None, "forgot every sign-in and secret");
        let config = self.config.get();
        for slot in config.labels.values().filter_map(|definition| self.slots.of(definition).ok()) {
            slot.logout().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{ErrorCode, Secret};

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_setting_is_filled_with_a_secret_until_that_is_removed() {
        let rig = Rig::new("");
        let setting = Secret::new("key ${secret:crm}");
        rig.secret_editor
            .set(&name("crm"), Some(&StoredSecret::Value(Secret::new("one"))))
            .await
            .unwrap();
        assert_eq!(rig.secrets.fill(&setting).await.unwrap().expose(), "key one");
        rig.secret_editor.set(&name("crm"), None).await.unwrap();
        assert_eq!(failure(rig.secrets.fill(&setting).await).code, ErrorCode::SecretMissing);
    }
}
