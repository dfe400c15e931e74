//! Reading and editing JSON as text, so that numbers, key order and unknown fields survive.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::Digest;

pub const MAX_DEPTH: usize = 128;

/// Below this depth [`fingerprint`] takes text as it is, which keeps its cost linear.
const CANONICAL_DEPTH: usize = 8;

/// The text of a value that the daemon made itself.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// The members of one JSON object, each still as its original text.
#[derive(Default, Clone)]
pub struct Object<'a> {
    members: Vec<(Cow<'a, RawValue>, Cow<'a, RawValue>)>,
    /// Its whole text, until it is edited.
    source: Option<&'a RawValue>,
}

impl<'a> Object<'a> {
    /// `None` if the value is not an object.
    pub fn parse(value: &'a RawValue) -> Option<Self> {
        Some(Self { source: Some(value), ..serde_json::from_str(value.get()).ok()? })
    }

    /// The last member of that name, as most parsers would have it.
    pub fn get(&self, name: &str) -> Option<&RawValue> {
        self.members.iter().rev().find(|(key, _)| is_named(key, name)).map(|(_, value)| &**value)
    }

    /// A member decoded, or `None` if it is absent or of another type.
    pub fn read<'s, T: Deserialize<'s>>(&'s self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?.get()).ok()
    }

    /// Replaces a member where it stands, or appends it.
    pub fn set(&mut self, name: &str, value: impl Into<Member<'a>>) {
        let value = value.into().0;
        self.source = None;
        match self.members.iter_mut().rev().find(|(key, _)| is_named(key, name)) {
            Some((_, old)) => *old = value,
            None => self.members.push((Cow::Owned(raw(&name)), value)),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.retain(|member| member != name);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.source = None;
        self.members.retain(|(key, _)| keep(&String::from_utf8_lossy(&unescape(key.get()))));
    }

    pub fn iter(&self) -> impl Iterator<Item = (String, &RawValue)> {
        let name = |key: &RawValue| String::from_utf8_lossy(&unescape(key.get())).into_owned();
        self.members.iter().map(move |(key, value)| (name(key), &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn write(&self, out: &mut String) {
        out.reserve(self.members.iter().map(|(k, v)| k.get().len() + v.get().len() + 2).sum());
        out.push('{');
        for (index, (key, value)) in self.members.iter().enumerate() {
            out.extend([if index == 0 { "" } else { "," }, key.get(), ":", value.get()]);
        }
        out.push('}');
    }

    pub fn to_raw(&self) -> Box<RawValue> {
        if let Some(source) = self.source {
            return source.to_owned();
        }
        let mut text = String::new();
        self.write(&mut text);
        RawValue::from_string(text).unwrap_or_default()
    }
}

/// A value for [`Object::set`], borrowed or owned.
pub struct Member<'a>(Cow<'a, RawValue>);

impl<'a> From<&'a RawValue> for Member<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(Cow::Borrowed(value))
    }
}

impl From<Box<RawValue>> for Member<'_> {
    fn from(value: Box<RawValue>) -> Self {
        Self(Cow::Owned(value))
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                let mut members = Vec::new();
                while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                    members.push((Cow::Borrowed(key), Cow::Borrowed(value)));
                }
                Ok(Object { members, source: None })
            }
        }
        deserializer.deserialize_map(Members)
    }
}

fn is_named(key: &RawValue, name: &str) -> bool {
    // An escape only ever makes a key longer.
    key.get().len() >= name.len() + 2 && *unescape(key.get()) == *name.as_bytes()
}

/// The content of a JSON string. Bytes, because a lone surrogate is not text.
fn unescape(quoted: &str) -> Cow<'_, [u8]> {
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

/// Why two readers might not agree on what a value says.
#[derive(Debug, PartialEq)]
pub enum Ambiguity {
    DuplicateKey(String),
    TooDeep,
}

/// Checks that policy, the person and the server will all read the same value.
pub fn check_unambiguous(value: &RawValue) -> Result<(), Ambiguity> {
    let text = value.get();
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

fn string_end(text: &[u8], mut at: usize) -> usize {
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + offset] == b'"' {
            return at + offset;
        }
        at += offset + 2;
    }
    text.len()
}

/// A digest that ignores white space and key order, but not one digit of a number.
pub fn fingerprint(value: &RawValue) -> Digest {
    fingerprint_to_depth(value, CANONICAL_DEPTH)
}

fn fingerprint_to_depth(value: &RawValue, depth: usize) -> Digest {
    let text = value.get();
    let inner = |value: &RawValue| fingerprint_to_depth(value, depth - 1);
    match text.as_bytes().first() {
        Some(b'{') if depth > 0 => {
            let mut members = Object::parse(value).unwrap_or_default().members;
            members.sort_by(|(a, _), (b, _)| a.get().cmp(b.get()));
            let parts = members.iter().flat_map(|(key, value)| [inner(key), inner(value)]);
            Digest::of([b"object", Digest::of(parts).as_ref()])
        }
        Some(b'[') if depth > 0 => {
            let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
            Digest::of([b"array", Digest::of(items.into_iter().map(inner)).as_ref()])
        }
        _ => Digest::of([text]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> &RawValue {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn an_edit_leaves_the_other_members_as_they_were() {
        let mut object =
            Object::parse(value(r#"{"z":1.10,"\ud800":1e999,"n\u0061me":"a"}"#)).unwrap();
        object.set("name", raw(&"b"));
        assert_eq!(object.to_raw().get(), r#"{"z":1.10,"\ud800":1e999,"n\u0061me":"b"}"#);
    }

    #[test]
    fn duplicate_keys_are_found_at_any_depth_and_in_any_spelling() {
        for text in [r#"{"a":1,"a":2}"#, r#"[{"x":{"a":1, "\u0061" : 2}}]"#] {
            assert!(matches!(check_unambiguous(value(text)), Err(Ambiguity::DuplicateKey(_))));
        }
        for text in [r#"{"a":{"a":1},"b":[{"a":1},{"a":2}]}"#, r#"{"a":"\"a\":{[","a\\":"a"}"#] {
            assert_eq!(check_unambiguous(value(text)), Ok(()));
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(check_unambiguous(value(&nested(MAX_DEPTH))), Ok(()));
        assert_eq!(check_unambiguous(value(&nested(MAX_DEPTH + 1))), Err(Ambiguity::TooDeep));
    }

    #[test]
    fn a_fingerprint_ignores_layout_but_not_digits() {
        let of = |text| fingerprint(value(text));
        assert_eq!(
            of(r#"{"a":[1,{"x":1,"y":2}],"b":2}"#),
            of(r#"{ "b":2, "a":[1, {"y":2,"x":1}] }"#)
        );
        assert_ne!(of(r#"{"n":12345678901234567890123}"#), of(r#"{"n":12345678901234567890124}"#));
        assert_ne!(of("[1,2]"), of("[2,1]"));
        assert_ne!(of(r#"{"a":1}"#), of(r#"["a",1]"#));
    }
}
