//! Decoded arguments as a tree of bounded size, and the values that a name leads to in it.

use std::borrow::Cow;

use super::{Argument, Doubt, Key};
use crate::domain::base::Payload;

/// In one top-level argument, so that a table of rows does not hide the arguments beside it.
const MAX_VALUES: usize = 1024;
/// In all arguments together. These limits bound the time and memory that one call can cost.
const MAX_ALL_VALUES: usize = 8 * MAX_VALUES;
const MAX_ALL_LONG_TEXT_BYTES: usize = 512 * 1024;
/// No key may be longer, and a text of this length is read however much came before it.
const SHORT_BYTES: usize = 256;
const MAX_DEPTH: usize = 16;
const MAX_TEXT_BYTES: usize = 128 * 1024;

pub const OTHER_TYPE: Doubt = "it is of another type";
pub const LONG_TEXT: Doubt = "it is too long";
pub(super) const TOO_MANY: Doubt = "it has too many parts";

#[derive(Debug)]
pub enum Node {
    Value(Value),
    List(Vec<Node>),
    Object(Vec<(Key, Node)>),
    Unread(Doubt),
}

#[derive(Debug)]
pub struct Value {
    pub kind: Kind,
    /// A string without its quotes, and anything else as it is written.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Number,
    /// `true`, `false` or `null`.
    Word,
    /// A field of a query or a form, which has no type.
    Field,
}

/// One thing that an argument's name leads to. A list gives one for each member.
#[derive(Debug, Clone, Copy)]
pub enum Found<'a> {
    Value(&'a Value),
    Missing,
    Unclear(Doubt),
}

/// What has no further parts in a call's arguments.
#[derive(Debug, Clone, Copy)]
pub enum Leaf<'a> {
    Value(&'a Value),
    /// A list or object with no members.
    Empty,
    Unread(Doubt),
}

impl<'a> Leaf<'a> {
    pub fn as_text(self) -> Option<&'a str> {
        if let Self::Value(value) = self { value.as_text() } else { None }
    }
}

/// How much more may be decoded.
struct Allowance {
    values: usize,
    text_bytes: usize,
}

impl Node {
    /// `json` has no key twice.
    pub fn of_json(json: &Payload) -> Self {
        let mut values = MAX_ALL_VALUES;
        let mut text_bytes = MAX_ALL_LONG_TEXT_BYTES;
        let mut bounded = |json: &Payload| {
            let mut left = Allowance { values: values.min(MAX_VALUES), text_bytes };
            values -= left.values;
            let node = Self::read(json, 0, &mut left);
            (values, text_bytes) = (values + left.values, left.text_bytes);
            node.unwrap_or(Self::Unread(TOO_MANY))
        };
        match json.is_object() {
            true => {
                Self::of_members(json.object().iter().map(|(name, value)| (name, bounded(value))))
            }
            false => bounded(json),
        }
    }

    /// The default of an argument, as a schema gives it.
    pub(super) fn of_default(json: &Payload) -> Self {
        let mut left = Allowance { values: MAX_DEPTH, text_bytes: MAX_TEXT_BYTES };
        Self::read(json, 0, &mut left).unwrap_or(Self::Unread(TOO_MANY))
    }

    pub fn of_fields<'a>(fields: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>) -> Self {
        Self::of_members(fields.map(|(name, text)| (name, Self::value(Kind::Field, text.into()))))
    }

    pub(super) fn of_members<'a>(members: impl Iterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let keyed = |(at, (name, node)): (usize, (Cow<'_, str>, Self))| {
            Some((key(&name).filter(|_| at < MAX_VALUES)?, node))
        };
        members
            .enumerate()
            .map(keyed)
            .collect::<Option<_>>()
            .map_or(Self::Unread(TOO_MANY), Self::Object)
    }

    pub(super) fn value(kind: Kind, text: String) -> Self {
        match text.len() > MAX_TEXT_BYTES {
            true => Self::Unread(LONG_TEXT),
            false => Self::Value(Value { kind, text }),
        }
    }

    /// Nothing if it is too deep, or has more values than are `left`.
    fn read(json: &Payload, depth: usize, left: &mut Allowance) -> Option<Self> {
        left.values = left.values.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        if json.len() > SHORT_BYTES && !json.get().starts_with(['[', '{']) {
            let rest = left
                .text_bytes
                .checked_sub(json.len())
                .filter(|_| json.len() <= 2 * MAX_TEXT_BYTES);
            let Some(rest) = rest else { return Some(Self::Unread(LONG_TEXT)) };
            left.text_bytes = rest;
        }
        let mut inner = |json: &Payload| Self::read(json, depth + 1, left);
        Some(match json.get().as_bytes().first()? {
            b'[' => Self::List(json.children().map(|it| inner(&it)).collect::<Option<_>>()?),
            b'{' => {
                let object = json.object();
                let members = object.iter().map(|(name, it)| Some((key(&name)?, inner(it)?)));
                Self::Object(members.collect::<Option<_>>()?)
            }

            b'"' => {
                json.read().map_or(Self::Unread("it is not text"), |it| Self::value(Kind::Text, it))
            }
            b't' | b'f' | b'n' => Self::value(Kind::Word, json.get().to_owned()),
            _ => Self::value(Kind::Number, json.get().to_owned()),
        })
    }

    pub(super) fn find<'a>(&'a self, keys: &[Key], found: &mut Vec<Found<'a>>) {
        let before = found.len();
        match (self, keys) {
            (Self::List(items), _) => items.iter().for_each(|item| item.find(keys, found)),
            (Self::Unread(doubt), _) => found.push(Found::Unclear(doubt)),
            (Self::Value(value), []) => found.push(Found::Value(value)),
            (Self::Value(_), _) | (Self::Object(_), []) => found.push(Found::Unclear(OTHER_TYPE)),
            (Self::Object(members), [first, rest @ ..]) => {
                for (key, node) in members {
                    let is_field = matches!(node, Self::Value(it) if it.kind == Kind::Field);
                    if key.name == first.name {
                        node.find(rest, found);
                    } else if is_field && key.spells(keys) {
                        node.find(&[], found);
                    } else if key.may_be_taken_for(keys) {
                        found.push(Found::Unclear("it is also there in another spelling"));
                    }
                }
            }
        }
        found.extend((found.len() == before).then_some(Found::Missing));
    }

    /// Nothing if a part cannot be read, or a member of a list lacks the name.
    pub(super) fn gather_named<'a>(
        &'a self,
        keys: &[Key],
        found: &mut Vec<&'a Self>,
    ) -> Option<()> {
        match (self, keys) {
            (_, []) => found.push(self),
            (Self::List(items), _) => {
                for item in items {
                    let before = found.len();
                    item.gather_named(keys, found).filter(|()| found.len() > before)?;
                }
            }
            (Self::Object(members), [first, rest @ ..]) => {
                for (key, node) in members.iter().filter(|(key, _)| key.may_be_taken_for(keys)) {
                    (key.name == first.name).then(|| node.gather_named(rest, found))??;
                }
            }
            (Self::Value(_) | Self::Unread(_), _) => return None,
        }
        Some(())
    }

    pub(super) fn to_json(&self) -> Option<serde_json::Value> {
        match self {
            Self::Value(value) => match value.as_text() {
                Some(text) => Some(text.into()),
                // A number that would lose digits could pass for another.
                None => serde_json::from_str::<serde_json::Value>(&value.text)
                    .ok()
                    .filter(|read| read.to_string().as_str() == value.text),
            },
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(members) => {
                members.iter().map(|(key, node)| Some((&key.name, node.to_json()?))).collect()
            }
            Self::Unread(_) => None,
        }
    }

    pub(super) fn gather<'a>(&'a self, keys: &mut Vec<Key>, all: &mut Vec<(Argument, Leaf<'a>)>) {
        let is_empty = matches!(self, Self::List(it) if it.is_empty())
            || matches!(self, Self::Object(it) if it.is_empty());
        match self {
            _ if is_empty && !keys.is_empty() => all.push((Argument::of(keys), Leaf::Empty)),
            Self::Value(value) => all.push((Argument::of(keys), Leaf::Value(value))),
            Self::Unread(doubt) => all.push((Argument::of(keys), Leaf::Unread(doubt))),
            Self::List(items) => items.iter().for_each(|item| item.gather(keys, all)),
            Self::Object(members) => {
                for (key, node) in members {
                    keys.push(key.clone());
                    node.gather(keys, all);
                    keys.pop();
                }
            }
        }
    }
}

fn key(name: &str) -> Option<Key> {
    (name.len() <= SHORT_BYTES).then(|| Key::new(name))
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        matches!(self.kind, Kind::Text | Kind::Field).then_some(&self.text)
    }
}
