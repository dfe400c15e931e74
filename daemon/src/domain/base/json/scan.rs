//! Walking over JSON that is known to be well formed, without decoding it.

use std::{borrow::Cow, collections::BTreeSet, fmt, ops::Range};

use serde::de::Visitor;
use serde::{Deserializer, de};

pub const MAX_DEPTH: usize = 128;

/// Where the keys and values of an object stand, in turns, or the items of a list.
pub fn children(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (text, mut at) = (text.as_bytes(), 1);
    std::iter::from_fn(move || {
        while matches!(text.get(at)?, b',' | b':' | b' ' | b'\t' | b'\n' | b'\r') {
            at += 1;
        }
        let (start, mut depth) = (at, 0_usize);
        loop {
            match text.get(at)? {
                b'"' => at = string_end(text, at + 1),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth > 0 => depth -= 1,
                b'}' | b']' | b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' if depth == 0 => {
                    return (at > start).then_some(start..at);
                }
                _ => {}
            }
            at += 1;
        }
    })
}

/// Why two readers might not agree on what a value says.
#[derive(Debug, PartialEq)]
pub enum Ambiguity {
    DuplicateKey(String),
    TooDeep,
}

/// Checks that policy, the person and the server will all read the same value.
pub fn check_unambiguous(text: &str) -> Result<(), Ambiguity> {
    let mut open: Vec<BTreeSet<Cow<'_, [u8]>>> = Vec::new();
    let mut last_string = "";
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => {
                let end = string_end(text.as_bytes(), at + 1);
                last_string = text.get(at..=end).unwrap_or_default();
                at = end;
            }
            b'{' | b'[' if open.len() == MAX_DEPTH => return Err(Ambiguity::TooDeep),
            b'{' | b'[' => open.push(BTreeSet::new()),
            b'}' | b']' => drop(open.pop()),
            b':' if open.last_mut().is_some_and(|keys| !keys.insert(unescape(last_string))) => {
                return Err(Ambiguity::DuplicateKey(last_string.to_owned()));
            }
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

/// Where the closing quote is.
fn string_end(text: &[u8], mut at: usize) -> usize {
    while let Some(rest) = text.get(at..) {
        at += memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
        if text.get(at) != Some(&b'\\') {
            break;
        }
        at += 2;
    }
    at
}

/// The content of a JSON string. Bytes, because a lone surrogate is not text.
pub fn unescape(quoted: &str) -> Cow<'_, [u8]> {
    struct Content;
    impl Visitor<'_> for Content {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    match quoted.as_bytes() {
        [b'"', content @ .., b'"'] if !content.contains(&b'\\') => Cow::Borrowed(content),
        other => serde_json::Deserializer::from_str(quoted)
            .deserialize_bytes(Content)
            .map_or(Cow::Borrowed(other), Cow::Owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_are_found_whatever_the_layout_and_whatever_their_strings_hold() {
        let parts = |text: &'static str| Vec::from_iter(children(text).map(|range| &text[range]));
        let object = "{ \"a\\\"]\" :\r\n[1, {\"é\":\"}\\\\\"}] ,\t\"b\":-1.5e3}";
        assert_eq!(parts(object), [r#""a\"]""#, r#"[1, {"é":"}\\"}]"#, r#""b""#, "-1.5e3"]);
        assert_eq!(parts("[[],true , null]"), ["[]", "true", "null"]);
        assert!(parts("{ }").is_empty() && parts("[]").is_empty());
    }

    #[test]
    fn duplicate_keys_are_found_at_any_depth_and_in_any_spelling() {
        for text in [r#"{"a":1,"a":2}"#, r#"[{"x":{"a":1, "\u0061" : 2}}]"#] {
            assert!(matches!(check_unambiguous(text), Err(Ambiguity::DuplicateKey(_))));
        }
        for text in [r#"{"a":{"a":1},"b":[{"a":1},{"a":2}]}"#, r#"{"a":"\"a\":{[","a\\":"a"}"#] {
            assert_eq!(check_unambiguous(text), Ok(()));
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(check_unambiguous(&nested(MAX_DEPTH)), Ok(()));
        assert_eq!(check_unambiguous(&nested(MAX_DEPTH + 1)), Err(Ambiguity::TooDeep));
    }
}
