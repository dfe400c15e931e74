//! Hearing that a file of sign-ins may have been written, inside or outside.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::net::unix::pipe::Receiver;
use tokio::time::{sleep, timeout};

use super::store::AgentStore;

/// The least time between two passes, so that a sandbox that writes without end cannot keep the daemon busy.
const PAUSE: Duration = Duration::from_millis(20);
const POLL_PAUSE: Duration = Duration::from_millis(500);

/// It holds nothing for a user who has no inotify instances left, and then polls.
pub struct Writes(Option<(Receiver, Arc<OwnedFd>)>);

/// Adds watches, which touches the disk, from another thread.
pub struct Watcher(Option<Arc<OwnedFd>>);

impl Writes {
    pub fn new() -> Self {
        let open = || {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let receiver = Receiver::from_owned_fd_unchecked(events.try_clone().ok()?).ok()?;
            Some((receiver, Arc::new(events)))
        };
        Self(open())
    }

    pub fn watcher(&self) -> Watcher {
        Watcher(self.0.as_ref().map(|(_, events)| events.clone()))
    }

    /// Waits for a write. Unless all is watched and alike, it also returns after a while.
    pub async fn next(&self, is_settled: bool) {
        let Some((receiver, _)) = &self.0 else { return sleep(POLL_PAUSE).await };
        sleep(PAUSE).await;
        let heard = async {
            let mut events = vec![0; 64 << 10];
            while receiver.readable().await.is_ok()
                && receiver
                    .try_read(&mut events)
                    .is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
            {}
        };
        if is_settled { heard.await } else { timeout(POLL_PAUSE, heard).await.unwrap_or(()) }
    }
}

impl Watcher {
    /// Says whether both sides of this file are watched.
    pub fn add(&self, outside: &Path, store: &AgentStore) -> bool {
        let (Some(events), Ok(inside)) = (&self.0, store.file(outside)) else { return false };
        let real = outside.canonicalize().unwrap_or_else(|_| outside.to_owned());
        let flags = WatchFlags::CLOSE_WRITE
            | WatchFlags::MOVED_TO
            | WatchFlags::MOVED_FROM
            | WatchFlags::DELETE;
        let directories = [inside.top, outside.with_file_name(""), real.with_file_name("")];
        let failures =
            directories.iter().filter(|it| inotify::add_watch(events, *it, flags).is_err());
        failures.count() == 0 && inside.rest.components().count() == 1
    }
}
