//! One daemon for each store, and for each directory of sockets.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gatepost_proto::{Places, Result};
use parking_lot::Mutex;

use super::files;

/// A client that waits for a daemon to stop holds a lock for an instant.
const INSTANT: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_millis(10);

/// The OS releases it when the process ends, however that happens.
pub struct InstanceLock {
    /// The store's comes first, so that a daemon which cannot have the store touches nothing else.
    files: [(PathBuf, Mutex<File>); 2],
    /// Whether the daemon before this one ended without cleaning up.
    pub after_crash: bool,
}

impl InstanceLock {
    pub async fn take(places: &Places, patience: Duration) -> Result<Self> {
        let paths = [places.store_lock_file(), places.lock_file()];
        let (store, run) = (lock(&paths[0], patience).await?, lock(&paths[1], patience).await?);
        let after_crash = claim(&paths[0], &store)? | claim(&paths[1], &run)?;
        let [store_path, run_path] = paths;
        Ok(Self { files: [(store_path, store.into()), (run_path, run.into())], after_crash })
    }

    /// Takes a lock anew whose file has been deleted. Fails if another daemon has it by now.
    pub async fn restore(&self) -> Result<()> {
        for (path, held) in &self.files {
            let held_id = held.lock().metadata().ok().map(|it| files::id_of(&it));
            if files::id_at(path) != held_id {
                let file = lock(path, Duration::ZERO).await?;
                claim(path, &file)?;
                *held.lock() = file;
            }
        }
        Ok(())
    }

    pub fn mark_clean(&self) {
        // At worst the next start looks for leftovers and finds none.
        self.files.iter().for_each(|(_, file)| drop(file.lock().set_len(0)));
    }
}

async fn lock(path: &Path, patience: Duration) -> Result<File> {
    let failed = |cause| files::unwritable(path, &cause);
    let file = files::private_file().write(true).open(path).map_err(failed)?;
    for _ in 0..(patience + INSTANT).as_millis() / PAUSE.as_millis() {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE).await,
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
    }
    let message = format!("a daemon is already running: it holds {}", path.display());
    Err(error!(AlreadyExists, message, "use that one, or end it with gatepost daemon stop"))
}

/// Writes this process's id. Says whether another's was still there.
fn claim(path: &Path, mut file: &File) -> Result<bool> {
    let mut write = || {
        let was_claimed = file.metadata()?.len() > 0;
        file.set_len(0)?;
        // On a full disk the file is marked by its length alone, which takes no room.
        writeln!(file, "{}", std::process::id()).or_else(|_| file.set_len(1)).map(|()| was_claimed)
    };
    write().map_err(|cause| files::unwritable(path, &cause))
}
