//! Reading and editing JSON as text, so that numbers, key order and unknown fields survive.

mod scan;

use std::{borrow::Cow, ops::Range, sync::Arc};

pub use scan::{Ambiguity, MAX_DEPTH, check_unambiguous};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::IgnoredAny};
use serde_json::value::RawValue;

use super::digest::Digest;

/// Text of this size is shared rather than copied, and is not read on the main thread.
pub const LARGE_BYTES: usize = 64 * 1024;

/// Below this depth [`fingerprint`] takes text as it is, which keeps its cost linear.
const CANONICAL_DEPTH: usize = 8;

/// The text of one JSON value, which is passed on as it came. It is a part of the message that it
/// came in, so a clone costs nothing and keeps all of that message in memory.
#[derive(Clone, derive_more::Debug)]
#[debug("{}", self.get())]
pub struct Payload {
    whole: Arc<String>,
    range: Range<usize>,
}

/// The text of a value that the daemon made itself.
pub fn raw(value: &(impl Serialize + ?Sized)) -> Payload {
    Payload::unchecked(serde_json::to_string(value).unwrap_or_else(|_| "null".to_owned()))
}

impl Payload {
    /// For text that is known to be JSON, with no white space round it.
    pub fn unchecked(text: String) -> Self {
        Self { range: 0..text.len(), whole: text.into() }
    }

    /// The one check that text is well formed, which ignores a byte order mark. It gives back what is not.
    pub fn parse(text: impl Into<String>) -> Result<Self, String> {
        let text = text.into();
        let start = text.len() - gatepost_proto::text::without_mark(&text).trim_start().len();
        let range = start..text.trim_end().len().max(start);
        match serde_json::from_str(&text[range.clone()]) {
            Ok(IgnoredAny) => Ok(Self { whole: text.into(), range }),
            Err(_) => Err(text),
        }
    }

    pub fn empty_object() -> Self {
        Self::unchecked("{}".to_owned())
    }

    pub fn get(&self) -> &str {
        &self.whole[self.range.clone()]
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_object(&self) -> bool {
        self.get().starts_with('{')
    }

    /// The value decoded, or `None` if it is of another type.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.get()).ok()
    }

    /// Its members, of which anything but an object has none.
    pub fn object(&self) -> Object {
        Object::parse(self).unwrap_or_default()
    }

    /// `None` if the value is not a list.
    pub fn items(&self) -> Option<Vec<Self>> {
        self.get().starts_with('[').then(|| self.children().collect())
    }

    /// A copy that lets go of the message around it.
    pub fn detached(&self) -> Self {
        Self::unchecked(self.get().to_owned())
    }

    pub fn to_raw_value(&self) -> Arc<RawValue> {
        RawValue::from_string(self.get().to_owned()).unwrap_or_default().into()
    }

    /// The items of a list, or the keys and values of an object in turns.
    pub fn children(&self) -> impl Iterator<Item = Self> {
        let whole = &self.whole;
        let at = self.range.start;
        scan::children(self.get())
            .map(move |it| Self { whole: whole.clone(), range: at + it.start..at + it.end })
    }
}

impl From<Box<RawValue>> for Payload {
    fn from(value: Box<RawValue>) -> Self {
        Self::unchecked(Box::<str>::from(value).into())
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.read::<&RawValue>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(Self::from)
    }
}

/// The members of one JSON object, each still as its original text.
#[derive(Debug, Default, Clone)]
pub struct Object {
    members: Vec<(Payload, Payload)>,
    /// Its whole text, until it is edited.
    source: Option<Payload>,
}

impl Object {
    /// `None` if the value is not an object.
    pub fn parse(value: &Payload) -> Option<Self> {
        let mut children = value.is_object().then(|| value.children())?;
        let members = std::iter::from_fn(|| Some((children.next()?, children.next()?)));
        Some(Self { members: members.collect(), source: Some(value.clone()) })
    }

    /// The last member of that name, as most parsers would have it.
    pub fn get(&self, name: &str) -> Option<&Payload> {
        self.members.iter().rev().find(|(key, _)| is_named(key, name)).map(|(_, value)| value)
    }

    /// A member decoded, or `None` if it is absent or of another type.
    pub fn read<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        self.get(name)?.read()
    }

    /// The members of a member, of which there are none if it is absent or no object.
    pub fn inner(&self, name: &str) -> Self {
        self.get(name).map(Payload::object).unwrap_or_default()
    }

    /// The items of a member, of which there are none if it is absent or no list.
    pub fn items(&self, name: &str) -> Vec<Payload> {
        self.get(name).and_then(Payload::items).unwrap_or_default()
    }

    /// Replaces a member where it stands, or appends it.
    pub fn set(&mut self, name: &str, value: Payload) {
        self.source = None;
        match self.members.iter_mut().rev().find(|(key, _)| is_named(key, name)) {
            Some((_, old)) => *old = value,
            None => self.members.push((raw(name), value)),
        }
    }

    pub fn with(mut self, name: &str, value: Payload) -> Self {
        self.set(name, value);
        self
    }

    pub fn remove(&mut self, name: &str) {
        self.retain(|member| member != name);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let count = self.members.len();
        self.members.retain(|(key, _)| keep(&name_of(key)));
        self.source.take_if(|_| self.members.len() < count);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cow<'_, str>, &Payload)> {
        self.members.iter().map(|(key, value)| (name_of(key), value))
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The length of its text.
    pub fn bytes(&self) -> usize {
        let members = self.members.iter().map(|(key, value)| key.len() + value.len() + 2);
        self.source.as_ref().map_or_else(|| members.sum(), Payload::len)
    }

    /// Gives its text to `write`, as pairs of punctuation and what follows that.
    pub fn write(&self, mut write: impl FnMut(&str, Option<&Payload>)) {
        if let Some(source) = &self.source {
            return write("", Some(source));
        }
        write("{", None);
        for (index, (key, value)) in self.members.iter().enumerate() {
            write(if index == 0 { "" } else { "," }, Some(key));
            write(":", Some(value));
        }
        write("}", None);
    }

    pub fn to_payload(&self) -> Payload {
        self.source.clone().unwrap_or_else(|| {
            let mut text = String::with_capacity(self.bytes() + 2);
            self.write(|mark, part| text.extend([mark, part.map_or("", Payload::get)]));
            Payload::unchecked(text)
        })
    }
}

fn name_of(key: &Payload) -> Cow<'_, str> {
    match key.get() {
        text if text.contains('\\') => {
            String::from_utf8_lossy(&scan::unescape(text)).into_owned().into()
        }
        text => text[1..text.len() - 1].into(),
    }
}

fn is_named(key: &Payload, name: &str) -> bool {
    // Most keys are told apart by their length or first letter. An escape only makes one longer.
    let text = &key.whole.as_bytes()[key.range.clone()];
    text.len() >= name.len() + 2
        && (text[1] == b'\\' || name.as_bytes().first().is_none_or(|&first| first == text[1]))
        && *scan::unescape(key.get()) == *name.as_bytes()
}

/// A digest that ignores white space and key order, but not one digit of a number.
pub fn fingerprint(value: &Payload) -> Digest {
    fingerprint_to_depth(value.get(), CANONICAL_DEPTH)
}

fn fingerprint_to_depth(text: &str, depth: usize) -> Digest {
    let inner = |text: &str| fingerprint_to_depth(text, depth - 1);
    let mut children = scan::children(text).map(|range| &text[range]);
    match text.as_bytes().first() {
        Some(b'{') if depth > 0 => {
            let members = std::iter::from_fn(|| Some([children.next()?, children.next()?]));
            let mut members = Vec::from_iter(members);
            members.sort_by_key(|[key, _]| *key);
            Digest::of([b"object", Digest::of(members.into_iter().flatten().map(inner)).as_ref()])
        }
        Some(b'[') if depth > 0 => Digest::of([b"array", Digest::of(children.map(inner)).as_ref()]),
        _ => Digest::of([text]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Payload {
        Payload::parse(text).unwrap()
    }

    #[test]
    fn an_edit_leaves_the_other_members_as_they_were() {
        let mut object =
            Object::parse(&value(r#"{"z":1.10,"\ud800":1e999,"n\u0061me":"a"}"#)).unwrap();
        object.set("name", raw(&"b"));
        assert_eq!(object.to_payload().get(), r#"{"z":1.10,"\ud800":1e999,"n\u0061me":"b"}"#);
    }

    #[test]
    fn a_fingerprint_ignores_layout_but_not_digits() {
        let of = |text| fingerprint(&value(text));
        assert_eq!(
            of(r#"{"a":[1,{"x":1,"y":2}],"b":2}"#),
            of(r#"{ "b":2, "a":[1, {"y":2,"x":1}] }"#)
        );
        assert_ne!(of(r#"{"n":12345678901234567890123}"#), of(r#"{"n":12345678901234567890124}"#));
        assert_ne!(of("[1,2]"), of("[2,1]"));
        assert_ne!(of(r#"{"a":1}"#), of(r#"["a",1]"#));
    }
}
