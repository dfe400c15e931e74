//! The file from which a hook learns whether a rule may stop a call, when no daemon answers it.

use std::{collections::BTreeSet, fs, path::PathBuf};

use gatepost_proto::{Error, Places, Result, built_in::HostBlock};
use serde_json::json;

use crate::platform::files;

/// It follows from the rules in the store, and is written anew whenever it differs from them.
pub struct HostBlocksFile {
    path: PathBuf,
    store: PathBuf,
}

pub enum FileState {
    Written,
    /// There is no store either, and so no rule.
    NoStore,
    Missing,
}

impl HostBlocksFile {
    pub fn new(places: &Places) -> Self {
        Self { path: places.host_blocks_file(), store: places.store_file() }
    }

    pub fn state(&self) -> FileState {
        match (self.path.exists(), self.store.exists()) {
            (true, _) => FileState::Written,
            (false, false) => FileState::NoStore,
            (false, true) => FileState::Missing,
        }
    }

    pub fn write(&self, blocks: &BTreeSet<HostBlock>) -> impl Future<Output = Result<()>> + use<> {
        let lines = String::from_iter(blocks.iter().map(|block| format!("{}\n", json!(block))));
        let path = self.path.clone();
        let write = move || match fs::read_to_string(&path).is_ok_and(|old| old == lines) {
            true => Ok(()),
            false => files::replace(&path, lines.as_bytes()),
        };
        async { tokio::task::spawn_blocking(write).await.map_err(Error::internal)? }
    }
}
