//! A failure as a part of a longer message.

use gatepost_proto::Error;

/// What happened and what to do about it, on one line.
pub fn with_hint(error: &Error) -> String {
    format!("{error}; {}", error.hint)
}
