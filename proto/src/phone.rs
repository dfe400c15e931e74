use derive_setters::Setters;
use serde::{Deserialize, Serialize};

use crate::{Error, Period, Secret};

/// The body of `PUT /v1/phone`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct PairPhone {
    /// The ntfy server, without a topic.
    #[setters(skip)]
    pub url: String,
    /// How long a question waits before it is pushed. It is 30 seconds if absent.
    pub after: Option<Period>,
    /// An access token of that server.
    pub token: Option<Secret>,
    /// A user of that server, or of a proxy before it, for Basic authentication.
    pub user: Option<String>,
    /// That user's password.
    pub password: Option<Secret>,
    /// The phone has the iOS app. It gets one question at a time, and no push is cleared or corrected.
    #[serde(default)]
    pub ios: bool,
    /// Keep the calls' arguments from the server. The phone can then only deny.
    #[serde(default)]
    pub no_arguments: bool,
}

impl PairPhone {
    /// A value with only its required members set.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            after: None,
            token: None,
            user: None,
            password: None,
            ios: false,
            no_arguments: false,
        }
    }
}

/// What a phone needs to subscribe.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct PairedPhone {
    /// Whoever can read this topic sees the calls, and can answer them.
    pub topic_url: Secret,
    /// Whether the buttons carry the token, because the server takes no answer without it.
    pub token_in_buttons: bool,
}

/// The pairing without its secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct PhoneStatus {
    /// Absent while the phone is off.
    pub server: Option<String>,
    /// How long a question waits before it is pushed.
    pub after: Option<Period>,
    /// Whether the calls' arguments are kept from the server.
    pub no_arguments: bool,
    /// Why nothing can be pushed or heard, as last found.
    pub error: Option<Error>,
}
