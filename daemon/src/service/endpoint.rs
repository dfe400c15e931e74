//! The secrets by which callers of the loopback endpoint show their profile.

use gatepost_proto::{AuditKind, Name, Result, Secret};
use parking_lot::Mutex;
use uuid::Uuid;

use super::Services;
use crate::{domain::Digest, store::Row};

/// Each profile with the digest of its secret, once read.
#[derive(Default)]
pub struct Digests(Mutex<Option<Vec<(String, String)>>>);

impl Digests {
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

impl Services {
    pub async fn endpoint_secret(&self, profile: &Name, rotate: bool) -> Result<Secret> {
        self.config.get().profile(profile)?;
        let held = self
            .store
            .endpoint_digests()
            .await?
            .into_iter()
            .find(|(owner, _)| **owner == **profile && !rotate);
        if let Some((_, digest)) = held
            && let Some(secret) = self.store.get(&Row::endpoint_secret(profile, &digest)).await?
        {
            return Ok(secret);
        }
        let secret = random_secret();
        self.store
            .put(&Row::endpoint_secret(profile, &digest_of(secret.expose())), &secret)
            .await?;
        self.endpoint_digests.forget();
        self.audit.note(
            AuditKind::Policy,
            None,
            format!("gave profile {profile} a new endpoint secret"),
        );
        Ok(secret)
    }

    /// Digests are compared, so the time that this takes says nothing about a secret.
    pub async fn profile_of_secret(&self, secret: &str) -> Result<Option<Name>> {
        if self.endpoint_digests.0.lock().is_none() {
            let digests = self.store.endpoint_digests().await?;
            *self.endpoint_digests.0.lock() = Some(digests);
        }
        let (digest, digests) = (digest_of(secret), self.endpoint_digests.0.lock());
        let profile = digests
            .iter()
            .flatten()
            .find(|(_, held)| *held == digest)
            .and_then(|(profile, _)| profile.parse().ok());
        Ok(profile.filter(|profile| self.config.get().profiles.contains_key(profile)))
    }
}

pub fn random_secret() -> Secret {
    Secret::new(format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()))
}

fn digest_of(secret: &str) -> String {
    Digest::of([secret]).to_string()
}
