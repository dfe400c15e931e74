//! What keeps a server's program in check: a pinned install, and a sandbox.

use std::path::PathBuf;

use derive_setters::Setters;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Error, Name, Secret, ToolChange};

/// What a sandboxed server is granted. It is also the body of `PUT /v1/labels/{label}/sandbox`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Sandbox {
    /// The directories and files that it may read, as whole paths with no links in them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<PathBuf>,
    /// Those that it may also change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<PathBuf>,
    /// What it may connect to unasked, each as `HOST`, `HOST:PORT` or `*.DOMAIN`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub net: Vec<String>,
}

/// Which install of its package a server starts from. Until it has one, the server does not start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Pin {
    /// The id of the install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<Name>,
    /// The id of the one before it, which is kept for going back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Name>,
}

/// The body of `PUT /v1/labels/{label}/pin`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UseInstall {
    /// The id of the latest install, or of the previous one.
    pub install: Name,
}

impl UseInstall {
    /// A value with only its required members set.
    pub fn new(install: Name) -> Self {
        Self { install }
    }
}

/// The body of `POST /v1/labels/{label}/installs`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct NewInstall {
    /// A version, or `latest`, to use from now on in the place of what the server's command asks for.
    pub version: Option<String>,
    /// Install the version that is in use once more, and change nothing about later upgrades.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub same_version: bool,
    /// Let the packages' install scripts and builds run.
    pub scripts: bool,
    /// The variables that npm or uv gets, such as the person's registry settings. They are not kept.
    pub environment: IndexMap<String, Secret>,
    /// Where a server that is not shared by all is tried out.
    pub workspace: Option<PathBuf>,
}

/// One line of the answer to `POST /v1/labels/{label}/installs`. The last is not `progress`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InstallStep {
    /// A line from Gatepost, npm or uv.
    Progress(String),
    /// The install is whole. It is not in use until the server is pinned to it.
    Installed(Box<Installed>),
    /// Nothing is left of the install.
    Failed(Error),
}

/// One locked tree of packages in Gatepost's own directory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Install {
    /// Unique for its server.
    pub id: Name,
    /// The package that holds the server.
    pub package: String,
    /// That package's version.
    pub version: String,
}

/// A new install, and how it differs from the one in use.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Installed {
    /// The new one.
    pub install: Install,
    /// The one in use, if there is one.
    pub current: Option<Install>,
    /// The packages, each as `NAME@VERSION`, that only the new one has.
    pub added_packages: Vec<String>,
    /// Those that only the one in use has.
    pub removed_packages: Vec<String>,
    /// The packages that have install scripts, which did not run.
    pub skipped_scripts: Vec<String>,
    /// The tools that differ. It is absent if one of the two could not list its tools.
    pub tools: Option<Vec<ChangedTool>>,
    /// Why the server did not start from the new one.
    pub error: Option<Error>,
    /// The last lines that it wrote then.
    pub log: Vec<String>,
}

/// A tool that is new, gone or defined otherwise.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ChangedTool {
    /// The server's own name for it.
    pub tool: String,
    /// What became of it.
    pub difference: Difference,
    /// The parts of a changed tool that differ.
    pub changes: Vec<ToolChange>,
}

/// What became of a tool from one install to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Difference {
    /// Only the new install has it.
    Added,
    /// Only the one in use has it.
    Removed,
    /// Its definition differs, so its allows no longer cover it.
    #[serde(other)]
    Changed,
}

/// What one server's program is, and what it may reach.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Confinement {
    /// Whether its command starts a package by `npx`, `uvx` or the like, and so can be pinned.
    pub can_pin: bool,
    /// Whether it starts only from an install.
    pub pinned: bool,
    /// That install, unless it is missing or was made for another command.
    pub install: Option<Install>,
    /// The one that it can go back to.
    pub previous: Option<Install>,
    /// Its grants. Without a sandbox it may reach all that its owner may.
    pub sandbox: Option<Sandbox>,
    /// Whether its sandbox also holds the agent's workspace.
    pub workspace: bool,
    /// What rules let it connect to, beside its grants.
    pub allowed_hosts: Vec<String>,
}
