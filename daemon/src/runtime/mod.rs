//! Keeping the daemon's one thread free for everybody.

mod paths;

use std::{future, panic};

pub use paths::{PATH_DEADLINE, use_path};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use crate::domain::LARGE_BYTES;

/// The store shares the pool of threads, so large messages must not take all of it.
static OFFLOADED: Semaphore = Semaphore::const_new(8);

/// Does work whose time grows with `bytes`: at once if they are few, and otherwise on another thread.
pub async fn offload<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < LARGE_BYTES {
        return work();
    }
    let permit = Box::pin(OFFLOADED.acquire()).await;
    match tokio::task::spawn_blocking(move || (work(), permit).0).await {
        Ok(value) => value,
        Err(failure) if failure.is_panic() => panic::resume_unwind(failure.into_panic()),
        Err(_runtime_is_ending) => future::pending().await,
    }
}

/// Does work on another thread whatever its size, such as work on the disk.
pub fn on_another_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    offload(usize::MAX, work)
}

/// Starts a task, unless the runtime has ended, which a destructor cannot rule out.
pub fn spawn_if_running(task: impl Future<Output: Send> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(task);
    }
}

/// Waits for the deadline, and for ever if there is none.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[tokio::test]
    async fn only_large_work_leaves_the_thread() {
        let (own, thread_id) = (thread::current().id(), || thread::current().id());
        assert_eq!(offload(LARGE_BYTES - 1, thread_id).await, own);
        assert_ne!(offload(LARGE_BYTES, thread_id).await, own);
    }
}
