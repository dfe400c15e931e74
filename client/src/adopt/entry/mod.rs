//! One server as an agent's file has it, and what it becomes in Gatepost.

mod draft;
mod env_file;
mod keys;
mod remote;
mod sharing;
mod variables;
mod written;

use std::{path::PathBuf, sync::LazyLock};

pub use draft::Draft;
use regex_lite::Regex;
use serde_json::Value;
pub use variables::{Context, Source, Syntax};
pub use written::TRANSPORT_KEYS;
use written::Written;

use super::{document::At, host::Folders, survey::File};

/// Why an entry cannot be carried over, in words that follow its name.
pub type Reason = String;

#[derive(Clone)]
pub struct Entry {
    pub file: File,
    pub at: At,
    pub name: String,
    /// The only project that it is for.
    pub project: Option<PathBuf>,
    pub syntax: Syntax,
    pub is_listed_as_off: bool,
    pub value: Value,
}

impl Entry {
    pub fn draft(&self, context: &Context) -> Result<Draft, Reason> {
        if self.is_off() {
            return Err("it is switched off".to_owned());
        }
        let written = Written::read(&self.value)?;
        Draft::new(self, remote::unwrapped(&written).unwrap_or(written), context)
    }

    pub fn is_off(&self) -> bool {
        self.is_listed_as_off || self.value["disabled"] == true || self.value["enabled"] == false
    }

    /// Whether it comes from a project's own file, which anyone may have written.
    pub fn is_shared(&self) -> bool {
        self.file.project.is_some()
    }

    /// Such as `files in ~/.cursor/mcp.json`.
    pub fn shown(&self, folders: &Folders) -> String {
        let project = self.project.as_ref().filter(|_| !self.is_shared());
        let project = project.map(|project| format!(" for {}", folders.shown(project)));
        format!(
            "{} in {}{}",
            self.name,
            folders.shown(&self.file.path),
            project.unwrap_or_default()
        )
    }
}

/// The program and arguments of an entry that starts Gatepost, by itself or through a wrapper.
pub fn gatepost_command(value: &Value) -> Option<Vec<String>> {
    static STARTS_GATEPOST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(^|[\s/\\"'])gatepost(-bwrap\s|(\.exe)?["']?\s+mcp\b)"#));
    Some(written::command(value).ok()?).filter(|words| STARTS_GATEPOST.is_match(&words.join(" ")))
}

fn pattern(constant: &str) -> Regex {
    Regex::new(constant).expect("the pattern is a constant")
}
