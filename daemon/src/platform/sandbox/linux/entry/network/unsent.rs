//! The connections that may still hold bytes which a program has sent.
//!
//! A kernel delivers those after the program has ended, so the entry stays a moment to do the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// A host that does not read must not keep a run from ending.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(500);

#[derive(Clone, Default)]
pub struct Unsent(Arc<AtomicUsize>);

impl Unsent {
    /// A connection counts until the result is dropped.
    pub fn count(&self) -> impl Send + Sync + use<> {
        self.0.fetch_add(1, Relaxed);
        scopeguard::guard(self.0.clone(), |count| _ = count.fetch_sub(1, Relaxed))
    }

    /// Each connection ends by itself once its program has gone and its bytes have been passed on.
    pub fn wait(&self) {
        let deadline = Instant::now() + PATIENCE;
        while self.0.load(Relaxed) > 0 && Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
    }
}
