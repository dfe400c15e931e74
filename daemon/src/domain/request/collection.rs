//! The name of a write with its key left out, which stands for that method on the whole collection.

use http::Method;
use percent_encoding::percent_decode_str;

use super::Outbound;
use crate::domain::base::Root;

/// Stands for any one key. A `*` would also match the paths that lead on from there.
const ANY_KEY: &str = "…";
const SHORTEST_MIXED_ID: usize = 8;

/// Where a path has its key.
#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    /// As in `Books(1)`.
    InParentheses,
    /// As in `books/1`.
    LastSegment,
}

/// Such as `PATCH:/odata/Books(…)`, with the whole path and with that under the root.
pub fn names(request: &Outbound, root: &Root) -> Option<(Key, [String; 2])> {
    if request.method.is_safe() {
        return None;
    }
    let whole = request.url.path();
    let under = root.path_under(&request.url);
    let mut segments = Vec::from_iter(under.split('/').map(decoded));
    let mut key = None;
    for segment in &mut segments {
        if let Some(name) = keyed_name(segment) {
            (*segment, key) = (format!("{name}({ANY_KEY})"), Some(Key::InParentheses));
        }
    }
    // The last segment of a POST says to whom, and does not choose among the members of a collection.
    if let [_, _, .., last] = &mut segments[..]
        && key.is_none()
        && request.method != Method::POST
        && is_id(last)
    {
        (*last, key) = (ANY_KEY.to_owned(), Some(Key::LastSegment));
    }
    let method = &request.method;
    let under_name = segments.join("/");
    let above = decoded(&whole[..whole.len() - under.len()]);
    Some((key?, [format!("{method}:{above}{under_name}"), format!("{method}:{under_name}")]))
}

pub fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

/// `Books` for `Books(1)`. Nothing if a service could read more than one key out of the rest.
fn keyed_name(segment: &str) -> Option<&str> {
    let (name, key) = segment.strip_suffix(')')?.split_once('(')?;
    let pieces = Vec::from_iter(key.split('\''));
    let is_plain = |piece: &&str| !piece.contains(['(', ')', '/', '\\', '?', '#', ';']);
    let is_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let is_key = !key.is_empty() && pieces.len() % 2 == 1 && pieces.iter().step_by(2).all(is_plain);
    (is_key && !name.is_empty() && name.chars().all(is_name)).then_some(name)
}

/// A word such as `settings` may name something that is no member of a collection.
pub fn is_id(segment: &str) -> bool {
    let is_mixed = segment.len() >= SHORTEST_MIXED_ID
        && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    segment.contains(|c: char| c.is_ascii_digit())
        && (is_mixed || segment.chars().all(|c| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::{super::testing::*, *};

    fn patch(path: &str) -> Outbound {
        Outbound { method: Method::PATCH, ..post(path, "application/json", "{}") }
    }

    #[test]
    fn a_rule_for_a_collection_covers_each_key_and_no_path_that_leads_on() {
        let runs = |rule, path| verdict(&patch(path), &[rule]) == "runs";
        for path in ["/Books(2)", "/Books('a%2Fb)')", "/Books(ID=1,IsActiveEntity=true)"] {
            assert!(runs("allow PATCH:/Books(…)", path), "{path}");
        }
        for path in ["/Books", "/Books2(1)", "/Books(1)/author(2)", "/Books('a')%2Fauthor('b')"] {
            assert!(!runs("allow PATCH:/Books(…)", path), "{path}");
        }
        let paths = ["/books/17", "/books/bk_9s6XKzkN", "/books/settings", "/books/1/notes/2"];
        assert_eq!(paths.map(|it| runs("allow PATCH:/v1/books/…", it)), [true, true, false, false]);
    }

    #[test]
    fn a_request_that_may_mean_another_has_no_collection() {
        let request = with_header(patch("/Books(1)"), "x-http-method: DELETE");
        assert_eq!(call(&request).collection, None);
        assert_eq!(verdict(&request, &["allow PATCH:/Books(…)"]), "asks");
    }
}
