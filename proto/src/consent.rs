use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grant, Name, Secret};

/// An OAuth sign-in that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Consent {
    /// A UUID.
    pub id: String,
    /// What the person signs in to.
    pub label: Name,
    /// `code` or `device`.
    #[serde(deserialize_with = "crate::newer::word")]
    pub grant: Grant,
    /// Where the person signs in.
    pub url: String,
    /// What the person types there, in a device grant.
    pub user_code: Option<String>,
    /// When it times out.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub deadline: Timestamp,
}

/// The body of `POST /v1/consents`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct StartConsent {
    /// What to sign in to.
    #[setters(skip)]
    pub label: Name,
    /// Chosen by the daemon if absent.
    pub grant: Option<Grant>,
    /// Whether the person has a browser on this machine. Taken as true if absent.
    pub browser: Option<bool>,
}

impl StartConsent {
    /// A value with only its required members set.
    pub fn new(label: Name) -> Self {
        Self { label, grant: None, browser: None }
    }
}

/// The address that a browser on another machine ended on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PastedRedirect {
    /// The whole address, with its query.
    pub url: Secret,
}

impl PastedRedirect {
    /// A value with only its required members set.
    pub fn new(url: Secret) -> Self {
        Self { url }
    }
}
