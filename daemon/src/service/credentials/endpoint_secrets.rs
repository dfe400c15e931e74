//! The secrets by which callers of the loopback endpoint show their profile.

use std::sync::Arc;

use gatepost_proto::{AuditKind, Name, Result, Secret};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::domain::Digest;
use crate::service::state::{Audit, Configuration};
use crate::store::{Row, Store};

/// Makes and recognises each profile's secret for the loopback endpoint.
pub struct EndpointSecrets {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    /// Each profile with the digest of its secret, once read.
    pub digests: Mutex<Option<Vec<(String, String)>>>,
}

impl EndpointSecrets {
    /// Makes the next request read the store again.
    pub fn forget_digests(&self) {
        *self.digests.lock() = None;
    }

    pub async fn remove(&self, profile: &Name) -> Result<()> {
        self.store.delete(&Row::endpoint_secret(profile, "")).await.map(|_| self.forget_digests())
    }

    pub async fn of_profile(&self, profile: &Name, rotate: bool) -> Result<Secret> {
        self.config.get().profile(profile)?;
        let digests = self.store.endpoint_digests().await?;
        if let Some((_, digest)) = digests.into_iter().find(|(of, _)| **of == **profile && !rotate)
            && let Some(secret) = self.store.get(&Row::endpoint_secret(profile, &digest)).await?
        {
            return Ok(secret);
        }
        let secret = random_secret();
        let row = Row::endpoint_secret(profile, &digest_of(secret.expose()));
        self.store.put(&row, &secret).await?;
        self.forget_digests();
        let detail = format!("gave profile {profile} a new endpoint secret");
        self.audit.note(AuditKind::Policy, None, detail);
        Ok(secret)
    }

    /// Digests are compared, so the time that this takes says nothing about a secret.
    pub async fn profile_of(&self, secret: &str) -> Result<Option<Name>> {
        if self.digests.lock().is_none() {
            let digests = self.store.endpoint_digests().await?;
            *self.digests.lock() = Some(digests);
        }
        let digest = digest_of(secret);
        let digests = self.digests.lock();
        let found = digests.iter().flatten().find(|(_, held)| *held == digest);
        let profile = found.and_then(|(profile, _)| profile.parse().ok());
        Ok(profile.filter(|profile| self.config.get().profiles.contains_key(profile)))
    }
}

pub fn random_secret() -> Secret {
    Secret::new(format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()))
}

fn digest_of(secret: &str) -> String {
    Digest::of([secret]).to_string()
}

#[cfg(test)]
mod tests {
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_secret_stays_the_same_until_it_is_rotated() {
        let rig = Rig::new("");
        let profile = name("default");
        let secret =
            async |rotate| rig.endpoint_secrets.of_profile(&profile, rotate).await.unwrap();
        let first = secret(false).await;
        assert_eq!(
            rig.endpoint_secrets.profile_of(first.expose()).await.unwrap().as_ref(),
            Some(&profile)
        );
        assert!(secret(false).await == first && secret(true).await != first);
        assert_eq!(rig.endpoint_secrets.profile_of(first.expose()).await.unwrap(), None);
    }
}
