//! Hiding a label's credentials in what its service sends back.

use std::collections::VecDeque;

use memchr::memmem;
use url::form_urlencoded;
use zeroize::Zeroizing;

pub const FILLER: u8 = b'*';

/// Anything shorter also occurs in ordinary text, which must not be spoiled.
pub const SHORTEST: usize = 8;
/// Encoders differ in which marks they escape, so each long run between marks is hidden by itself.
const SHORTEST_RUN: usize = 16;
const MAX_SPELLINGS: usize = 64;

/// The secrets that were sent most recently, in the spellings in which they may come back.
#[derive(Default)]
pub struct Mask {
    spellings: VecDeque<Zeroizing<String>>,
}

impl Mask {
    pub fn add(&mut self, secret: &str) {
        let runs = long_runs(secret).map(str::to_owned);
        let in_query = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        for spelling in runs.chain([in_query, secret.replace('/', "\\/"), secret.to_owned()]) {
            self.add_as_written(&spelling);
        }
    }

    /// For a text of which only the whole is known to be secret.
    pub fn add_as_written(&mut self, text: &str) {
        if text.len() >= SHORTEST {
            self.spellings.retain(|known| **known != text);
            self.spellings.push_front(text.to_owned().into());
            self.spellings.truncate(MAX_SPELLINGS);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty()
    }

    /// The length stays the same, so that a `Content-Length` still holds.
    pub fn apply(&self, bytes: &mut [u8]) {
        let found = self.spellings.iter().flat_map(|spelling| {
            memmem::find_iter(bytes, spelling.as_bytes()).map(|at| at..at + spelling.len())
        });
        for range in Vec::from_iter(found) {
            bytes[range].fill(FILLER);
        }
    }

    /// Masks the next piece of a stream. An end that may be the start of a secret stays in `held`.
    pub fn apply_to_piece(&self, held: &mut Vec<u8>, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(held);
        bytes.extend_from_slice(piece);
        let begun = self.spellings.iter().filter_map(|spelling| {
            (1..spelling.len())
                .rev()
                .find(|&length| bytes.ends_with(&spelling.as_bytes()[..length]))
        });
        let kept = bytes.len() - begun.max().unwrap_or(0);
        self.apply(&mut bytes);
        *held = bytes.split_off(kept);
        bytes
    }
}

/// The parts of a secret that no encoder changes, and that are long enough to give it away.
pub fn long_runs(secret: &str) -> impl Iterator<Item = &str> {
    let runs = secret.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c));
    runs.filter(|run| run.len() >= SHORTEST_RUN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secret: &str, pieces: &[&str]) -> String {
        let (mut mask, mut held) = (Mask::default(), Vec::new());
        mask.add(secret);
        let sent = pieces.iter().flat_map(|piece| mask.apply_to_piece(&mut held, piece.as_bytes()));
        String::from_utf8([Vec::from_iter(sent), held].concat()).unwrap()
    }

    #[test]
    fn a_secret_is_hidden_wherever_the_stream_is_cut() {
        let text = "got tok/en-123, not tok";
        for cut in 0..text.len() {
            assert_eq!(
                masked("tok/en-123", &[&text[..cut], &text[cut..]]),
                "got **********, not tok"
            );
        }
    }

    #[test]
    fn escaped_forms_are_hidden_and_short_words_are_not() {
        let secret = "0123456789abcdef+a/b";
        assert_eq!(masked(secret, &["0123456789abcdef%2Ba%2Fb"]), "*".repeat(24));
        assert_eq!(masked(secret, &[r"0123456789abcdef\u002Ba"]), "*".repeat(16) + r"\u002Ba");
        assert_eq!(masked("admin", &["admin"]), "admin");
    }
}
