use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Mode, Name, Period};

/// A profile's settings. The keys are the same in `config.toml` and on the wire. What is absent
/// has its default, or in a change stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProfileSettings {
    pub mode: Option<Mode>,
    /// The servers and APIs that it sees.
    pub servers: Option<Selection<Name>>,
    /// The labels whose exported tokens it may have.
    pub tokens: Option<Selection<Name>>,
    /// The directories under which its workspace may lie.
    pub workspaces: Option<Selection<PathBuf>>,
    /// Whether it is given sign-in URLs. Who holds one can sign in as someone else.
    pub consents: Option<bool>,
    /// Whether its host may pass on its person's answer to an approval.
    pub forward: Option<bool>,
    /// Whether what would ask is refused at once.
    pub unattended: Option<bool>,
    pub approval_wait: Option<Period>,
    pub approval_timeout: Option<Period>,
}

/// The body of `POST /v1/profiles`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddProfile {
    pub name: Name,
    #[serde(default)]
    pub settings: ProfileSettings,
}

/// A profile as it is in force.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProfileStatus {
    pub name: Name,
    /// Its own mode, or the administrator's highest if that is stricter.
    pub mode: Mode,
    pub socket: PathBuf,
    pub servers: Selection<Name>,
    pub tokens: Selection<Name>,
    pub workspaces: Selection<PathBuf>,
    pub consents: bool,
    pub forward: bool,
    pub unattended: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Profiles {
    pub profiles: Vec<ProfileStatus>,
}

/// Written `"all"`, `"none"` or as a list.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Selection<T> {
    #[default]
    All,
    Only(Vec<T>),
}

impl<T> Selection<T> {
    pub fn none() -> Self {
        Self::Only(Vec::new())
    }

    pub fn admits(&self, fits: impl Fn(&T) -> bool) -> bool {
        matches!(self, Self::All) || self.listed().iter().any(fits)
    }

    /// Empty for all.
    pub fn listed(&self) -> &[T] {
        match self {
            Self::All => &[],
            Self::Only(listed) => listed,
        }
    }
}

impl<T: Serialize> Serialize for Selection<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => serializer.serialize_str("all"),
            Self::Only(listed) => listed.serialize(serializer),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Selection<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written<T> {
            Word(String),
            Listed(Vec<T>),
        }
        match Written::deserialize(deserializer) {
            Ok(Written::Word(word)) if word == "all" => Ok(Self::All),
            Ok(Written::Word(word)) if word == "none" => Ok(Self::none()),
            Ok(Written::Listed(listed)) => Ok(Self::Only(listed)),
            _ => Err(de::Error::custom(r#"expected "all", "none" or a list such as ["a", "b"]"#)),
        }
    }
}
