//! One server as an agent's file has it, and what it becomes in Gatepost.

mod account;
mod draft;
mod env_file;
mod known;
mod oauth;
mod remote;
mod sharing;
mod timeouts;
mod variables;
mod written;

use std::{path::PathBuf, rc::Rc};

pub use account::Account;
pub use draft::Draft;
use gatepost_proto::Period;
use serde_json::Value;
pub use sharing::{Need, holds_state};
pub use timeouts::host_timeout;
pub use variables::{Context, Source};
use written::Written;

use crate::{
    agents::{Barrier, File, FileDefaults, Folders, Host, Listed, Syntax},
    documents::{At, Place, members::Reason, transport::TRANSPORT_KEYS},
    keys::{self, pattern},
};

#[derive(Clone)]
pub struct Entry {
    pub file: File,
    pub at: At,
    pub name: String,
    /// The only project that it is for.
    pub project: Option<PathBuf>,
    /// The agent whose entry it is, or whose form it plainly has.
    pub author: Option<Host>,
    pub syntax: Syntax,
    pub barrier: Option<Barrier>,
    /// What its file sets for all servers.
    pub defaults: Rc<FileDefaults>,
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

    /// It as that agent's settings see it.
    pub fn listed(&self, host: Host) -> Listed<'_> {
        Listed {
            host,
            name: &self.name,
            file: &self.file.path,
            at: &self.at,
            entry: &self.value,
            project: self.project.as_ref(),
            is_shared: self.is_shared(),
        }
    }

    fn written(&self) -> Result<Written, Reason> {
        let written = Written::read(self)?;
        Ok(remote::unwrapped(&written).unwrap_or(written))
    }

    /// Whether it comes from a project's own file, which anyone may have written.
    pub fn is_shared(&self) -> bool {
        self.file.project.is_some()
    }

    /// Such as `files in ~/.agent/mcp.json`.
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
