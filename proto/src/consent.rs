use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grant, Name, Secret};

/// An OAuth sign-in that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    pub id: String,
    pub label: Name,
    pub grant: Grant,
    /// Where the person signs in.
    pub url: String,
    /// What the person types there, in a device grant.
    pub user_code: Option<String>,
    pub deadline: Timestamp,
}

/// The body of `POST /v1/consents`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartConsent {
    pub label: Name,
    pub grant: Option<Grant>,
    /// Whether the person has a browser on this machine. Taken as true if absent.
    pub browser: Option<bool>,
}

/// The address that a browser on another machine ended on.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PastedRedirect {
    pub url: Secret,
}
