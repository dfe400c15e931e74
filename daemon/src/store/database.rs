//! The connection and its migrations.

use std::{
    fs::{self, OpenOptions},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use gatepost_proto::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use rusqlite::Connection;

/// Migration N takes the format from version N to N + 1. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Database {
    path: Arc<Path>,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path: path.into(), connection: Arc::default() }
    }

    /// Moves what the journal holds into the file, so that a copy of that one file is whole.
    pub async fn close(&self) {
        let connection = self.connection.clone();
        let _ = tokio::task::spawn_blocking(move || drop(connection.lock().take())).await;
    }

    /// Runs `work` off the runtime. It finishes even if the caller is cancelled.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { path, connection } = self.clone();
        let run = move || {
            let mut held = connection.lock();
            let mut connection = held.take().map_or_else(|| open(&path), Ok)?;
            let value = work(&mut connection).map_err(|cause| unavailable(&path, cause))?;
            // After a failure the file is opened afresh: it may have been mended or replaced.
            *held = Some(connection);
            Ok(value)
        };
        tokio::task::spawn_blocking(run).await.map_err(Error::internal)?
    }
}

fn open(path: &Path) -> Result<Connection> {
    match OpenOptions::new().append(true).open(path).and_then(|file| file.metadata()) {
        // SQLite would start afresh in it, and its journal would hide a copy that is being put back.
        Ok(file) if file.len() == 0 => Err(io::Error::other("the file is empty")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => create(path),
        found => found.map(drop),
    }
    .map_err(|cause| unavailable(path, cause))?;

    let failed = |cause: rusqlite::Error| unavailable(path, cause);
    let mut connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let version: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    let pending = MIGRATIONS.get(version as usize..).ok_or_else(|| {
        Error::new(
            ErrorCode::StoreUnavailable,
            format!("the store {} has format {version}, from a newer Gatepost", path.display()),
            "install that version again; the store has not been touched",
        )
    })?;
    // A rotated refresh token exists nowhere else, so every commit reaches the disk.
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                    PRAGMA secure_delete = ON; PRAGMA cache_size = -512";
    connection.execute_batch(settings).map_err(failed)?;
    migrate(&mut connection, pending).map_err(failed)?;
    Ok(connection)
}

/// A store appears whole or not at all. SQLite gives its journal files the same private mode.
fn create(path: &Path) -> io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_temp_path();
    let built = Connection::open(&draft).and_then(|mut draft| migrate(&mut draft, &MIGRATIONS));
    built.map_err(io::Error::other)?;
    // The journal of a store that was deleted must not be played into this one.
    let _ = fs::remove_file(path.with_extension("db-wal"));
    Ok(draft.persist_noclobber(path)?)
}

fn migrate(connection: &mut Connection, pending: &[&str]) -> rusqlite::Result<()> {
    if pending.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    transaction.commit()
}

fn unavailable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::StoreUnavailable,
        format!("cannot use the store {}: {cause}", path.display()),
        "check that its disk has room and that the file is yours to write; if it is damaged, restore it or move it away",
    )
    .retryable()
}
