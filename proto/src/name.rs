use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Error, text};

const MAX_LENGTH: usize = 32;

/// The name of a label, profile or secret. It is safe in a path, a URL and a tool name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

impl Name {
    /// The label under which a host's own tools are asked about. No server can have it.
    pub fn host() -> Self {
        Self("host".into())
    }

    /// The profile that always exists.
    pub fn default_profile() -> Self {
        Self("default".into())
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let valid = name.len() <= MAX_LENGTH
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if valid {
            return Ok(Self(name.into()));
        }
        Err(Error::invalid(
            format!(
                "\"{}\" is not a valid name: a label, profile or secret is named by up to \
                 {MAX_LENGTH} letters, digits, - and _, and starts with a letter or digit",
                text::excerpt(name, 48)
            ),
            "choose a short name such as files or crm-prod",
        ))
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
