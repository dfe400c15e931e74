//! The connection and its migrations.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use std::time::Duration;
use std::{fs, io};

use gatepost_proto::{Error, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};
use tempfile::NamedTempFile;

/// Migration N takes the format from version N to N + 1. A released one never changes.
const MIGRATIONS: [&str; 5] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
];

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Database {
    path: Arc<Path>,
    connection: Arc<Mutex<Option<Open>>>,
    was_rewritten: Arc<AtomicBool>,
}

/// A connection goes on writing to files that have been deleted, so they are looked for before each use.
struct Open {
    connection: Connection,
    /// Those of the store and of its journal.
    file_ids: [Option<u64>; 2],
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path: path.into(), connection: Arc::default(), was_rewritten: Arc::default() }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Whether the file was deleted while it was open, and has been written anew.
    pub fn was_rewritten(&self) -> bool {
        self.was_rewritten.load(Relaxed)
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
        let database = self.clone();
        let run = move || {
            let (path, mut held) = (&database.path, database.connection.lock());
            database.keep_files(&mut held)?;
            let mut open = held.take().map_or_else(|| open(path), Ok)?;
            let value = work(&mut open.connection).map_err(|cause| unavailable(path, cause))?;
            // After a failure the file is opened afresh: it may have been mended or replaced.
            *held = Some(open);
            database.keep_files(&mut held).map(|()| value)
        };
        tokio::task::spawn_blocking(run).await.map_err(Error::internal)?
    }

    /// Writes a store that has been deleted anew, from the connection that still has all of it.
    fn keep_files(&self, held: &mut Option<Open>) -> Result<()> {
        let (path, now) = (&self.path, file_ids(&self.path));
        let Some(open) = held.as_ref().filter(|open| open.file_ids != now) else { return Ok(()) };
        if now[0].is_some_and(|id| Some(id) != open.file_ids[0]) {
            // The rules and tokens in memory are those of the other file.
            bail!(
                StoreUnavailable,
                format!("the store {} was replaced while the daemon ran", path.display()),
                "gatepost daemon stop, after which the new one is used"
            );
        }
        let copy = || {
            let draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            let name = draft.path().to_string_lossy();
            open.connection.execute("VACUUM INTO ?1", [name]).map_err(io::Error::other)?;
            draft.as_file().sync_all().map(|()| draft)
        };
        let draft =
            copy().map_err(|cause| unavailable(path, format!("it was deleted: {cause}")))?;
        *held = None;
        remove_journal(path);
        draft.persist(path).map_err(|cause| unavailable(path, cause))?;
        tracing::warn!(store = %path.display(), "wrote the store anew, since a part of it was deleted");
        self.was_rewritten.store(true, Relaxed);
        Ok(())
    }
}

fn file_ids(path: &Path) -> [Option<u64>; 2] {
    [path, &path.with_extension("db-wal")].map(file_id)
}

pub fn file_id(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| id_of(&metadata))
}

/// On Windows a file that SQLite has open cannot be deleted.
pub fn id_of(metadata: &fs::Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    return u64::from(metadata.is_file());
}

/// The journal of a store that was deleted must not be played into the next.
fn remove_journal(path: &Path) {
    ["db-wal", "db-shm"]
        .iter()
        .for_each(|extension| drop(fs::remove_file(path.with_extension(extension))));
}

fn open(path: &Path) -> Result<Open> {
    match OpenOptions::new().append(true).open(path).and_then(|file| file.metadata()) {
        // SQLite would start afresh in it, and its journal would hide a copy that is being put back.
        Ok(file) if file.len() == 0 => Err(io::Error::other("the file is empty")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => create(path),
        found => found.map(drop),
    }
    .map_err(|cause| unavailable(path, cause))?;

    let failed = |cause: rusqlite::Error| unavailable(path, cause);
    let lacks_room = |cause: &rusqlite::Error| {
        matches!(cause.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
    };
    let (mut connection, version) = match connect(path, "NORMAL") {
        // The journal's index is a new file, unless one connection has the store to itself.
        Err(cause) if lacks_room(&cause) => connect(path, "EXCLUSIVE"),
        connected => connected,
    }
    .map_err(failed)?;
    let pending = MIGRATIONS.get(version as usize..).ok_or_else(|| {
        let message =
            format!("the store {} has format {version}, from a newer Gatepost", path.display());
        let hint = "install that version again; the store has not been touched";
        error!(StoreUnavailable, message, hint)
    })?;
    // A rotated refresh token exists nowhere else, so every commit reaches the disk. On macOS
    // only a full sync empties the drive's own cache.
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                    PRAGMA secure_delete = ON; PRAGMA cache_size = -512";
    connection.execute_batch(settings).map_err(failed)?;
    migrate(&mut connection, pending).map_err(failed)?;
    // The journal appears with the first read.
    connection.query_row("SELECT count(*) FROM store", [], |_| Ok(())).map_err(failed)?;
    Ok(Open { connection, file_ids: file_ids(path) })
}

/// Also gives the store's format.
fn connect(path: &Path, locking_mode: &str) -> rusqlite::Result<(Connection, u32)> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "locking_mode", locking_mode)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
}

/// A store appears whole or not at all. SQLite gives its journal files the same private mode.
fn create(path: &Path) -> io::Result<()> {
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_temp_path();
    let built = Connection::open(&draft).and_then(|mut draft| migrate(&mut draft, &MIGRATIONS));
    built.map_err(io::Error::other)?;
    remove_journal(path);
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
    let hint = "check that its disk has room and that the file is yours to write; if it is damaged, restore it or move it away";
    let message = format!("cannot use the store {}: {cause}", path.display());
    error!(StoreUnavailable, message, hint).retryable()
}
