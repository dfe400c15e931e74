//! A refresh whose outcome is unknown, because its answer was lost or the daemon was killed.
//!
//! The provider may have rotated the refresh token. Some accept the old one for a few seconds
//! more, so the refresh is repeated at once and not when the token is next needed.

use std::time::Duration;

use tokio::time::Instant;

/// Together they cover the 30 seconds that such providers usually allow.
const PAUSES: [u64; 6] = [0, 1, 2, 4, 8, 12];

#[derive(Default)]
pub struct UnknownRefresh {
    is_open: bool,
    repeats: usize,
    is_repeating: bool,
    repeat_at: Option<Instant>,
}

impl UnknownRefresh {
    /// Whether the stored refresh token may be spent.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn repeat_at(&self) -> Option<Instant> {
        self.repeat_at
    }

    /// After the last repeat it stays open, for the next use or the next start.
    pub fn raise(&mut self, now: Instant) {
        self.is_open = true;
        self.repeat_at = PAUSES.get(self.repeats).map(|&pause| now + Duration::from_secs(pause));
    }

    pub fn note_repeat(&mut self) {
        self.repeats += 1;
        self.repeat_at = None;
        self.is_repeating = true;
    }

    /// Whether the refresh that has just ended was a repeat.
    pub fn take_repeat(&mut self) -> bool {
        std::mem::take(&mut self.is_repeating)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_repeat_is_at_once_and_the_repeats_end() {
        let mut unknown_refresh = UnknownRefresh::default();
        let now = Instant::now();
        let repeat = || {
            unknown_refresh.raise(now);
            unknown_refresh.repeat_at().inspect(|_| unknown_refresh.note_repeat())
        };
        let times = Vec::from_iter(std::iter::from_fn(repeat).take(100));
        assert_eq!((times[0], times.len(), unknown_refresh.is_open()), (now, PAUSES.len(), true));
    }
}
