//! What a slot holds. These records are sealed into the store, so fields are only ever added.

use gatepost_proto::{Grant, Secret, TokenSummary};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

/// Time for a token to reach its service and be checked there.
const MARGIN: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenSet {
    pub access: Secret,
    pub refresh: Option<Secret>,
    pub issued_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// Whether the access token works only with a proof by `source.dpop_key`.
    pub dpop_bound: bool,
    pub granted_scopes: Vec<String>,
    pub requested_scopes: Vec<String>,
    pub source: Source,
}

/// All that is needed to renew or revoke a token set, without discovery.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub grant: Grant,
    pub issuer: String,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub resource: Option<String>,
    pub client: Client,
    pub dpop_key: Option<Secret>,
    /// Whether the root was on the public internet, so that private addresses are off limits.
    pub public_root: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Client {
    /// Absent only where an assertion stands for the client.
    pub id: Option<String>,
    pub auth: ClientAuth,
    /// Whether the provider issued this client to us, so that it can be replaced.
    pub registered: bool,
    /// The secret of a registered client. A configured one is read at each use.
    pub secret: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    None,
    ClientSecretBasic,
    ClientSecretPost,
    /// The provider lists both of the two, or says nothing.
    ClientSecretEither,
    PrivateKeyJwt,
}

/// A client that a provider registered for one label.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Registration {
    pub client: Client,
    pub grant: Grant,
    pub redirect_uri: Option<String>,
    /// The scopes that it was registered for, if that limits it.
    pub scopes: Option<Vec<String>>,
}

impl Client {
    pub fn configured(id: Option<String>, auth: ClientAuth) -> Self {
        Self { id, auth, registered: false, secret: None }
    }
}

impl Registration {
    pub fn suits(&self, grant: Grant, redirect_uri: Option<&str>, scopes: &[String]) -> bool {
        self.grant == grant
            && (grant != Grant::Code
                || redirect_uri.is_none_or(|uri| self.redirect_uri.as_deref() == Some(uri)))
            && self.scopes.iter().all(|allowed| scopes.iter().all(|it| allowed.contains(it)))
    }
}

impl TokenSet {
    /// Whether enough of its life remains to hand it out.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expiry| {
            let lifetime = expiry.duration_since(self.issued_at);
            expiry.duration_since(now) > MARGIN.min(lifetime / 2)
        })
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }

    /// Whether the clock has gone back since it was issued, so that its expiry says too much.
    pub fn is_from_the_future(&self, now: Timestamp) -> bool {
        self.expires_at.is_some() && self.issued_at.duration_since(now) > MARGIN
    }

    pub fn is_renewable(&self) -> bool {
        self.refresh.is_some() || !self.source.grant.needs_person()
    }

    pub fn scheme(&self) -> &'static str {
        if self.dpop_bound { "DPoP" } else { "Bearer" }
    }

    pub fn summary(&self) -> TokenSummary {
        TokenSummary {
            token_type: self.scheme().to_owned(),
            grant: self.source.grant,
            expires_at: self.expires_at,
            scopes: self.granted_scopes.clone(),
            refreshable: self.is_renewable(),
        }
    }
}
