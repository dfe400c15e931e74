//! The tracing span of one call.

use gatepost_proto::{Name, text};
use tracing::Span;

const MAX_NAME_CHARS: usize = 128;

/// `what` is a tool's name or a method. It must never be a path, a URI or an argument, since those
/// may hold a secret. No field is computed unless the log is at the level `debug`.
pub fn call_span(profile: Option<&Name>, label: &Name, what: &str) -> Span {
    tracing::debug_span!(
        "call",
        profile = profile.map(tracing::field::display),
        %label,
        what = text::excerpt(what, MAX_NAME_CHARS),
    )
}
