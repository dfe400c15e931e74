//! One daemon per user.

use std::{
    fs::{File, TryLockError},
    io::Write,
    time::Duration,
};

use gatepost_proto::{Error, ErrorCode, Places, Result};

use super::files;

/// A client that waits for a daemon to stop holds the lock for an instant.
const INSTANT: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_millis(10);

/// The OS releases it when the process ends, however that happens.
pub struct InstanceLock {
    file: File,
    /// Whether the daemon before this one ended without cleaning up.
    pub after_crash: bool,
}

impl InstanceLock {
    pub async fn take(places: &Places, patience: Duration) -> Result<Self> {
        let path = places.lock_file();
        let failed = |cause| files::unwritable(&path, &cause);
        let mut file = files::private_file().write(true).open(&path).map_err(failed)?;
        for _ in 0..(patience + INSTANT).as_millis() / PAUSE.as_millis() {
            match file.try_lock() {
                Ok(()) => {
                    let after_crash = file.metadata().map_err(failed)?.len() > 0;
                    file.set_len(0)
                        .and_then(|()| writeln!(file, "{}", std::process::id()))
                        .map_err(failed)?;
                    return Ok(Self { file, after_crash });
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(PAUSE).await,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
        }
        Err(Error::new(
            ErrorCode::AlreadyExists,
            format!("a daemon is already running: it holds {}", path.display()),
            "use that one, or end it with gatepost daemon stop",
        ))
    }

    pub fn mark_clean(&self) {
        // At worst the next start looks for leftovers and finds none.
        let _ = self.file.set_len(0);
    }
}
