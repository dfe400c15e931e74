//! How many connections one sandbox may have at once.

use std::{sync::Arc, time::Duration};

use gatepost_proto::Error;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For one process of a server. Each takes two of the daemon's descriptors.
pub const SERVER_CONNECTIONS: usize = 128;
const MAX_RUN_CONNECTIONS: usize = 1024;

/// How long a connection past the limit waits for another to end.
const ADMISSION_WAIT: Duration = Duration::from_secs(2);

/// Package managers open hundreds at once. A run may hold a quarter of the daemon's descriptors.
pub fn run_connections(descriptors: usize) -> usize {
    (descriptors / 8).clamp(SERVER_CONNECTIONS, MAX_RUN_CONNECTIONS)
}

pub struct Limit {
    size: usize,
    free: Arc<Semaphore>,
    /// Has a permit for each waiting connection that no other has ended for yet.
    wanted: Semaphore,
    waiting: Mutex<usize>,
}

impl Limit {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            free: Arc::new(Semaphore::new(size)),
            wanted: Semaphore::new(0),
            waiting: Mutex::new(0),
        }
    }

    /// The connection counts until the result is dropped.
    pub async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        if let Ok(permit) = self.free.clone().try_acquire_owned() {
            return Some(permit);
        }
        *self.waiting.lock() += 1;
        self.wanted.add_permits(1);
        scopeguard::defer! { self.stop_waiting(); }
        tokio::time::timeout(ADMISSION_WAIT, self.free.clone().acquire_owned()).await.ok()?.ok()
    }

    /// A displaced tunnel may have used this connection's permit, so only a surplus is taken back.
    fn stop_waiting(&self) {
        let mut waiting = self.waiting.lock();
        *waiting -= 1;
        self.wanted.forget_permits(self.wanted.available_permits().saturating_sub(*waiting));
    }

    /// Returns when the caller should end for a new connection. The first to call is the first to end.
    pub async fn displaced(&self) {
        if let Ok(permit) = self.wanted.acquire().await {
            permit.forget();
        }
    }

    pub fn reached(&self) -> Error {
        let message = format!("the sandbox has {} connections, which is the limit", self.size);
        error!(LimitReached, message, "close some, then try again").retryable()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn each_waiting_connection_displaces_one_tunnel() {
        let limit = Limit::new(2);
        let tunnels = [limit.admit().await, limit.admit().await];
        let mut waiters = [limit.admit().boxed(), limit.admit().boxed()];
        waiters.iter_mut().for_each(|waiter| assert!(waiter.now_or_never().is_none()));
        let mut admitted = Vec::new();
        for (tunnel, waiter) in tunnels.into_iter().zip(waiters) {
            assert!(limit.displaced().now_or_never().is_some());
            drop(tunnel);
            admitted.push(waiter.await.unwrap());
        }
        // One that gives up leaves no wish behind.
        assert!(limit.admit().now_or_never().is_none());
        assert!(limit.displaced().now_or_never().is_none());
    }
}
