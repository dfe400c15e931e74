//! One server as an agent's file has it, and what it becomes in Gatepost.

mod account;
mod draft;
mod env_file;
mod known;
mod members;
mod oauth;
mod remote;
mod sharing;
mod timeouts;
mod variables;
mod written;

use std::{path::PathBuf, rc::Rc, sync::LazyLock};

pub use account::Account;
pub use draft::Draft;
use gatepost_proto::Period;
pub use known::TRANSPORT_KEYS;
use regex_lite::Regex;
use serde_json::Value;
pub use sharing::{Need, holds_state};
pub use timeouts::host_timeout;
pub use variables::{Context, Source};
use written::Written;
pub use written::command;

use super::{
    document::{At, Document, at, below},
    file::File,
    host::{Folders, Syntax},
    place::Place,
};
use crate::keys::{self, pattern};

/// Why an entry cannot be carried over, in words that follow its name.
pub type Reason = String;

/// Why an agent's lists keep an entry from going through Gatepost.
#[derive(Clone)]
pub enum Barrier {
    Off,
    /// The list goes by what the entry runs, so it would judge Gatepost's entry differently.
    ByTarget(Reason),
}

#[derive(Clone)]
pub struct Entry {
    pub file: File,
    pub at: At,
    pub name: String,
    /// The only project that it is for.
    pub project: Option<PathBuf>,
    pub syntax: Syntax,
    pub barrier: Option<Barrier>,
    /// What its file sets for all servers.
    pub defaults: Rc<Value>,
    pub value: Value,
}

impl Entry {
    pub fn draft(&self, context: &Context) -> Result<Draft, Reason> {
        self.obstacle().map_or_else(|| self.draft_anyway(context), Err)
    }

    /// What it would be if nothing kept it where it is.
    pub fn draft_anyway(&self, context: &Context) -> Result<Draft, Reason> {
        let mut written = self.written()?;
        Account::take(&mut written, self.syntax);
        Draft::new(self, written, context)
    }

    /// What of it chooses an account, and so stays in the agent's file.
    pub fn account(&self) -> Account {
        self.written().map(|mut it| Account::take(&mut it, self.syntax)).unwrap_or_default()
    }

    /// Why taking it over could give a server or an agent more power than it has.
    pub fn obstacle(&self) -> Option<Reason> {
        match &self.barrier {
            _ if self.is_off() => Some("it is switched off".to_owned()),
            Some(Barrier::ByTarget(reason)) => Some(reason.clone()),
            _ => known::check(&self.value, self.file.dialect()).err(),
        }
    }

    /// Who may share it, by its words as they are written.
    pub fn need(&self) -> Option<Need> {
        let written = self.written().ok()?;
        Some(match &written.url {
            Some(url) => Need::of_url(url, self),
            None => {
                let values = Vec::from_iter(written.env.iter().map(|(_, value)| value.clone()));
                Need::of_program(&written.command, &values, written.cwd.is_some(), self)
            }
        })
    }

    pub fn is_off(&self) -> bool {
        matches!(self.barrier, Some(Barrier::Off))
            || self.value["disabled"] == true
            || self.value["enabled"] == false
    }

    /// Whether it only adds settings of the agent's own to an entry of its name in another file.
    pub fn only_adjusts(&self) -> bool {
        self.file.is_merged()
            && self.value.as_object().is_some_and(|keys| {
                !keys.is_empty() && TRANSPORT_KEYS.iter().all(|key| !keys.contains_key(*key))
            })
            && known::check(&self.value, self.file.dialect()).is_ok()
    }

    /// When its agent gives up on a call.
    pub fn timeout(&self) -> Option<Period> {
        host_timeout(self.file.dialect()?, &self.value, &self.defaults)
    }

    pub fn place(&self) -> Place {
        Place { file: self.file.path.clone(), at: self.at.clone() }
    }

    fn written(&self) -> Result<Written, Reason> {
        let written = Written::read(self)?;
        Ok(remote::unwrapped(&written).unwrap_or(written))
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

/// The settings at the top of a file that are about all its servers.
pub fn file_defaults(document: &Document) -> Rc<Value> {
    let is_about_servers = |key: &String| {
        key.starts_with("mcp_") && key != "mcp_servers"
            || ["context_server_timeout", "experimental"].contains(&key.as_str())
    };
    let keys = document.keys(&[]).into_iter().filter(is_about_servers);
    let mut defaults = Value::from_iter(keys.map(|key| (key.clone(), document.get(&[key]))));
    defaults["timeout"] = document.get(&at(&["mcp", "timeout"]));
    Rc::new(defaults)
}

/// Where the entry at this place has its program.
pub fn program_place(document: &Document, entry: &[String]) -> At {
    if written::is_nested(&document.get(entry)) {
        below(entry, "transport")
    } else {
        entry.to_vec()
    }
}

/// The program and arguments of an entry that starts Gatepost, by itself or through a wrapper.
pub fn gatepost_command(value: &Value) -> Option<Vec<String>> {
    static STARTS_GATEPOST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(^|[\s/\\"'])gatepost(-bwrap\s|(\.exe)?["']?\s+mcp\b)"#));
    Some(written::command(value).ok()?).filter(|words| STARTS_GATEPOST.is_match(&words.join(" ")))
}
