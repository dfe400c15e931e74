//! The SQLite database, and the sealing of its secret rows.

mod audit;
mod contents;
mod counts;
mod database;
mod key;
mod keyring;
mod pages;
mod records;
mod sealed;
mod spool;

use std::path::{Path, PathBuf};

pub use contents::Contents;
use database::Database;
use key::KeyHolder;
pub use key::KeySource;
pub use records::CatalogKey;
pub use sealed::Row;
pub use spool::Spool;

pub struct Store {
    database: Database,
    key: KeyHolder,
}

impl Store {
    /// Touches neither the disk nor the keyring. Each is opened on first use, and again after a
    /// failure, so that the daemon outlives both being unavailable.
    pub fn new(path: PathBuf, source: KeySource) -> Self {
        Self { database: Database::new(path), key: KeyHolder::new(source) }
    }

    pub fn directory(&self) -> &Path {
        self.database.directory()
    }

    pub fn exists(&self) -> bool {
        self.database.exists()
    }

    pub fn was_rewritten(&self) -> bool {
        self.database.was_rewritten()
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}
