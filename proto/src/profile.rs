use std::path::PathBuf;

use derive_setters::Setters;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Mode, Name, Period};

/// A profile's settings. The keys are the same in `config.toml` and on the wire. What is absent
/// has its default, or in a change stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[setters(into, prefix = "with_")]
pub struct ProfileSettings {
    /// How freely its calls run.
    #[serde(deserialize_with = "crate::spelling::optional")]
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
    /// How long a call from an MCP session waits before the model is told to repeat it.
    pub approval_wait: Option<Period>,
    /// How long an approval, and an answer not yet used, lasts.
    pub approval_timeout: Option<Period>,
    /// Whether its agents are listed `find_tools` and `use_tool` in the place of the tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<bool>,
    /// The tools that stay listed beside those two, each as `LABEL/TOOL` with `*` for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Vec<String>>,
}

/// The body of `POST /v1/profiles`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct AddProfile {
    /// A name that no profile has.
    #[setters(skip)]
    pub name: Name,
    /// What is absent has its default.
    #[serde(default)]
    pub settings: ProfileSettings,
}

impl AddProfile {
    /// A value with only its required members set.
    pub fn new(name: Name) -> Self {
        Self { name, settings: ProfileSettings::default() }
    }
}

/// A profile as it is in force.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ProfileStatus {
    /// Its name.
    pub name: Name,
    /// Its own mode, or the administrator's highest if that is stricter.
    pub mode: Mode,
    /// Its agent socket.
    pub socket: PathBuf,
    /// The servers and APIs that it sees.
    pub servers: Selection<Name>,
    /// The labels whose exported tokens it may have.
    pub tokens: Selection<Name>,
    /// The directories under which its workspace may lie.
    pub workspaces: Selection<PathBuf>,
    /// Whether it is given sign-in URLs.
    pub consents: bool,
    /// Whether its host may pass on its person's answer.
    pub forward: bool,
    /// Whether what would ask is refused at once.
    pub unattended: bool,
}

/// The answer to `GET /v1/profiles`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Profiles {
    /// All of them, `default` included.
    pub profiles: Vec<ProfileStatus>,
}

/// Written `"all"`, `"none"` or as a list.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Selection<T> {
    /// Those yet to come too.
    #[default]
    All,
    /// These and no others.
    Only(Vec<T>),
}

impl<T> Selection<T> {
    /// Nothing at all.
    pub fn none() -> Self {
        Self::Only(Vec::new())
    }

    /// Whether it is all, or lists one that fits.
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
            Ok(Written::Word(word)) if word.eq_ignore_ascii_case("all") => Ok(Self::All),
            Ok(Written::Word(word)) if word.eq_ignore_ascii_case("none") => Ok(Self::none()),
            Ok(Written::Listed(listed)) => Ok(Self::Only(listed)),
            _ => Err(de::Error::custom(r#"expected "all", "none" or a list such as ["a", "b"]"#)),
        }
    }
}
