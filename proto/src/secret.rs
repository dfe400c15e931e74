use std::{fmt, path::PathBuf};

use derive_setters::Setters;
use indexmap::IndexMap;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Period;

/// Text that is wiped when dropped and never shown by `Debug`. It serializes in clear, so it
/// belongs only in the types that exist to carry it.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// Wraps the text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// The text in clear.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own message for a wrong type would quote the value.
        String::deserialize(deserializer)
            .map(Self::new)
            .map_err(|_| serde::de::Error::custom("expected text in quotes"))
    }
}

/// The body of `PUT /v1/secrets/{name}`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SecretValue {
    /// What `${secret:NAME}` stands for.
    pub value: Secret,
}

impl SecretValue {
    /// A value with only its required members set.
    pub fn new(value: Secret) -> Self {
        Self { value }
    }
}

/// The body of `PUT /v1/secrets/{name}/command`: a program that prints a secret when it is needed.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct SecretCommand {
    /// The program and its arguments. No shell reads them.
    #[setters(skip)]
    pub command: Vec<String>,
    /// Where it runs. The home directory if absent.
    pub cwd: Option<PathBuf>,
    /// Its variables, beside a minimal environment.
    #[serde(default)]
    pub env: IndexMap<String, Secret>,
    /// How long it may take, up to two minutes. 30 seconds if absent.
    pub timeout: Option<Period>,
}

impl SecretCommand {
    /// A value with only its required members set.
    pub fn new(command: Vec<String>) -> Self {
        Self { command, cwd: None, env: IndexMap::new(), timeout: None }
    }
}

/// The names of the stored secrets. No route gives their values.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct SecretNames {
    /// The names.
    pub secrets: Vec<String>,
}

/// The owner's choice of a file, instead of the keyring, for the store's key.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct UseKeyFile {
    /// Absent for the usual place, beside `config.toml`.
    pub path: Option<PathBuf>,
}

/// Where the store's key is kept now.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct KeyFile {
    /// The file.
    pub path: PathBuf,
}
