//! One server as its agent's settings see it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::settings::Settings;
use crate::{
    agents::Host,
    documents::{Place, members::Reason},
    failure::with_hint,
};

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub host: Host,
    pub name: &'a str,
    pub file: &'a Path,
    pub at: &'a [String],
    /// The server's own entry. It is null for a server that is yet to be added.
    pub entry: &'a Value,
    /// The only project that it is for.
    pub project: Option<&'a PathBuf>,
    /// Whether it is in a project's own file, which anyone may have written.
    pub is_shared: bool,
}

/// Why an agent's lists keep an entry from going through Gatepost.
#[derive(Clone)]
pub enum Barrier {
    Off,
    /// The list goes by what the entry runs, so it would judge Gatepost's entry differently.
    ByTarget(Reason),
}

impl Listed<'_> {
    pub fn place(&self) -> Place {
        Place { file: self.file.to_owned(), at: self.at.to_vec() }
    }

    /// A file that cannot be read may hold anything, so it is a barrier too.
    pub fn barrier(&self, settings: &Settings) -> Option<Barrier> {
        let found = self.host.barrier(self, settings);
        found.unwrap_or_else(|error| Some(Barrier::ByTarget(with_hint(&error))))
    }

    /// The files whose lists of names decide. Another project's list goes on holding there by itself.
    pub fn own_layers(&self, settings: &Settings) -> Vec<PathBuf> {
        let projects = self.project.map_or(&[][..], std::slice::from_ref);
        settings.layers_in(self.host, projects).into_iter().map(|(file, _)| file).collect()
    }
}
