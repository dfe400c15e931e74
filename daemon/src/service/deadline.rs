use std::future;

use tokio::time::{Instant, sleep_until};

/// Waits for the deadline, and for ever if there is none.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}
