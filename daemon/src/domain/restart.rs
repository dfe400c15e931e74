//! When a server that failed may be tried again.

use std::time::Duration;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A server that ran this long did not fail because of how it was started.
const HEALTHY_RUN: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure and gives the pause before the next try. The first costs nothing, so that
    /// a crash or a mended cause is followed by a call that works.
    pub fn fail(&mut self, ran_for: Duration) -> Duration {
        self.failures = if ran_for >= HEALTHY_RUN { 1 } else { self.failures.saturating_add(1) };
        match self.failures {
            0 | 1 => Duration::ZERO,
            failures => {
                LONGEST_PAUSE.min(Duration::from_millis(500) * 2u32.pow(failures.min(16) - 2))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_minute_and_a_healthy_run_clears_them() {
        let mut backoff = Backoff::default();
        let pauses: Vec<u128> =
            (0..100).map(|_| backoff.fail(Duration::ZERO).as_millis()).collect();
        assert_eq!(pauses[..4], [0, 500, 1000, 2000]);
        assert_eq!(pauses[99], 60_000);
        assert_eq!(backoff.fail(HEALTHY_RUN), Duration::ZERO);
    }
}
