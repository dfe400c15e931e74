//! The page's port, which is kept from one daemon to the next so that a bookmark goes on working.
//! No secret is kept with it.

use std::path::PathBuf;

use gatepost_proto::Places;
use serde::{Deserialize, Serialize};

use crate::platform::files;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KeptPort {
    pub port: u16,
    pub state: PortState,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortState {
    /// The next daemon opens it at once.
    Open,
    Closed,
    /// Another program was found on it. A browser may have kept that program's scripts for this
    /// address, so no link leads there again unless the owner names the port.
    Taken,
}

impl KeptPort {
    /// Nothing if the file is missing or damaged, and then any free port will do.
    pub fn read(places: &Places) -> Option<Self> {
        serde_json::from_str(&files::read_text(&file(places)).ok()?).ok()
    }

    /// The page works without it, so a failure is only logged.
    pub fn write(self, places: &Places) {
        let content = serde_json::to_vec(&self).unwrap_or_default();
        if let Err(error) = files::replace(&file(places), &content) {
            tracing::warn!(%error, "the page may have another port after a restart");
        }
    }

    pub fn note_closed(self, places: &Places) {
        if self.state == PortState::Open {
            Self { state: PortState::Closed, ..self }.write(places);
        }
    }

    pub fn note_taken(places: &Places, port: u16) {
        if Self::read(places).is_some_and(|kept| kept.port == port) {
            Self { port, state: PortState::Taken }.write(places);
        }
    }
}

fn file(places: &Places) -> PathBuf {
    places.state_dir().join("page-port.json")
}
