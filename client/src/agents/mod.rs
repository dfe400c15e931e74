//! All that is particular to an agent: its files, entries, permissions and hooks.
//!
//! To add an agent, write a module that implements [`Conventions`], and name it in [`ALL`]. The rest
//! of the client sees only a [`Host`], and cannot name one.

mod amp;
mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod common;
mod copilot;
mod crush;
mod cursor;
mod gemini;
mod junie;
mod kilo;
mod kiro;
mod lm_studio;
mod opencode;
mod qwen;
mod roo;
mod vscode;
mod warp;
mod windsurf;
mod zed;

use std::{
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
};

use clap::{ValueEnum, builder::PossibleValue};
pub use common::*;
use gatepost_proto::{Error, Name, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::documents::Document;

/// An agent that was made from another stands after it.
static ALL: &[Host] = &[
    claude_code::HOST,
    claude_desktop::HOST,
    cursor::HOST,
    vscode::HOST,
    codex::HOST,
    gemini::HOST,
    windsurf::HOST,
    zed::HOST,
    opencode::HOST,
    amp::HOST,
    cline::HOST,
    copilot::HOST,
    crush::HOST,
    junie::HOST,
    kilo::HOST,
    kiro::HOST,
    lm_studio::HOST,
    qwen::HOST,
    roo::HOST,
    warp::HOST,
];

/// The agent that the help names. It has hooks.
pub const EXAMPLE: Host = codex::HOST;

/// The agents whose tables are looked for in a file that is no known agent's. Each comes with the
/// agent whose way of writing such a table has, if only one agent has a table of that name.
fn likely_shapes(document: &Document) -> Vec<(Host, Option<Host>)> {
    let certain = |host: Host| (host, Some(host));
    match document.is_toml() {
        true => vec![certain(codex::HOST)],
        false => vec![
            (claude_code::HOST, None),
            certain(vscode::HOST),
            certain(zed::HOST),
            (opencode::HOST, None),
            certain(amp::HOST),
        ],
    }
}

/// One of the agents that Gatepost knows.
#[derive(Clone, Copy)]
pub struct Host(&'static dyn Conventions);

impl Host {
    pub fn all() -> &'static [Self] {
        ALL
    }

    pub fn with_hooks() -> impl Iterator<Item = Self> {
        ALL.iter().copied().filter(|host| host.hooks().is_some())
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn profile(self) -> Result<Name> {
        self.name().parse()
    }

    pub fn required_hooks(self) -> Result<&'static dyn Hooks> {
        self.hooks().ok_or_else(|| {
            let others = Vec::from_iter(Self::with_hooks().map(Self::name)).join(", ");
            Error::invalid(
                format!("Gatepost has no hook for {self}"),
                format!("name one of {others}"),
            )
        })
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        Self::from_str(name, false).unwrap()
    }
}

impl Deref for Host {
    type Target = dyn Conventions;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Host {}

impl Hash for Host {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ValueEnum for Host {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).aliases(self.facts().aliases))
    }
}

impl Serialize for Host {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Host {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_str(&name, false)
            .map_err(|_| de::Error::custom(format!("no agent is named {name}")))
    }
}
