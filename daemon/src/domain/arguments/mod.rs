//! A call's arguments as conditions read them.

pub mod command;
mod name;
pub mod path;
pub mod web;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use gatepost_proto::built_in::shared_argument;
pub use name::{Argument, Key, words_of};

use self::{command::Command, path::Place};
use super::base::{LARGE_BYTES, Payload};

/// In one top-level argument, so that a table of rows does not hide the arguments beside it.
const MAX_VALUES: usize = 1024;
/// In all arguments together. These limits bound the time and memory that one call can cost.
const MAX_ALL_VALUES: usize = 8 * MAX_VALUES;
const MAX_ALL_LONG_TEXT_BYTES: usize = 256 * 1024;
/// No key may be longer, and a text of this length is read however much came before it.
const SHORT_BYTES: usize = 256;
const MAX_DEPTH: usize = 16;
const MAX_TEXT_BYTES: usize = 16 * 1024;
const MAX_PATHS: usize = 1024;
/// The directories that relative paths of the same call are tried under.
const MAX_BASES: usize = 4;

/// Why a value cannot be judged, in words that follow "since".
pub type Doubt = &'static str;

pub const OTHER_TYPE: Doubt = "it is of another type";
pub const LONG_TEXT: Doubt = "it is too long";
const NOT_ABSOLUTE: Doubt = "it may be a relative path";
const TOO_MANY: Doubt = "it has too many parts";

/// The arguments of one call. They are decoded when a condition first asks for one, and what their
/// paths lead to is known only once the gate has looked.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    json: Option<Payload>,
    sources: OnceLock<Arc<[Source]>>,
    places: Option<Arc<HashMap<String, Place>>>,
    /// For a tool that all agents share, the arguments that its call has without naming them.
    implied: Option<Arc<Node>>,
    /// The tool's definition, and the defaults in its schema once a condition has missed an argument.
    definition: Option<Payload>,
    defaults: OnceLock<Arc<Node>>,
}

/// A tool's arguments, or the `query` or `body` of a request.
type Source = (&'static str, Node);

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
    command: OnceLock<Result<Command, Doubt>>,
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

impl Arguments {
    pub fn of_tool(json: Option<&Payload>) -> Self {
        Self { json: json.cloned(), ..Self::default() }
    }

    pub fn of_sources(sources: Vec<Source>) -> Self {
        Self { sources: Arc::<[_]>::from(sources).into(), ..Self::default() }
    }

    /// For a tool that all agents share. Conditions may use any agent's name for an argument, and
    /// find `directory` as `cwd`.
    pub fn of_shared_tool(self, directory: Option<String>) -> Self {
        let cwd = directory.map(|it| (Key::new("cwd"), Node::value(Kind::Text, it)));
        Self { implied: Some(Node::Object(Vec::from_iter(cwd)).into()), ..self }
    }

    pub fn set_definition(&mut self, definition: Option<Payload>) {
        (self.definition, self.defaults) = (definition, OnceLock::new());
    }

    /// The same as [`Self::find`], with what takes the place of a missing argument. That is its default
    /// in the schema, and for a path every other path of the call, as `paths` or `source` may be.
    pub fn find_for_block(&self, argument: &Argument) -> Vec<Found<'_>> {
        let mut found = self.find(argument);
        if !matches!(found[..], [Found::Missing]) {
            return found;
        }
        self.defaults().inspect(|defaults| defaults.find(argument.keys(), &mut found));
        if argument.names_path() {
            found.extend(self.leaves().into_iter().filter_map(|(name, leaf)| match leaf {
                Leaf::Value(value) if name.holds_path(value.as_text()?) => {
                    Some(Found::Value(value))
                }
                Leaf::Value(_) if name.names_source_or_destination() => {
                    Some(Found::Unclear(NOT_ABSOLUTE))
                }
                Leaf::Unread(doubt) if name.names_path() => Some(Found::Unclear(doubt)),
                _ => None,
            }));
        }
        found
    }

    fn defaults(&self) -> Option<&Node> {
        let read = |definition: &Payload| {
            let properties = definition.object().inner("inputSchema").inner("properties");
            let given = properties.iter().filter_map(|(name, schema)| {
                let default =
                    schema.object().get("default").filter(|it| it.get() != "null")?.clone();
                let mut left = Allowance { values: MAX_DEPTH, text_bytes: MAX_TEXT_BYTES };
                Some((name, Node::read(&default, 0, &mut left).unwrap_or(Node::Unread(TOO_MANY))))
            });
            Node::of_members(given).into()
        };
        self.definition.as_ref().map(|definition| &**self.defaults.get_or_init(|| read(definition)))
    }

    /// Whether [`Self::with_places`] has made these.
    pub fn are_looked_up(&self) -> bool {
        self.places.is_some()
    }

    /// The paths that conditions may ask about. This decodes the arguments, however large they are.
    pub fn paths(&self) -> Vec<String> {
        self.decoded();
        let mut leaves = self.leaves();
        self.implied.iter().for_each(|node| node.gather(&mut Vec::new(), &mut leaves));
        let texts = || leaves.iter().filter_map(|(name, leaf)| Some((name, leaf.as_text()?)));
        let absolute = || texts().filter(|(_, text)| path::check_absolute(text).is_ok());
        let bases = absolute().filter(|(name, _)| name.keys().len() == 1).take(MAX_BASES);
        let joined =
            bases.flat_map(|(_, base)| texts().filter_map(|it| path::joined(base, it.1).ok()));
        absolute().map(|(_, text)| text.to_owned()).chain(joined).take(MAX_PATHS).collect()
    }

    pub fn with_places(&self, places: HashMap<String, Place>) -> Self {
        Self { places: Some(places.into()), ..self.clone() }
    }

    pub fn place(&self, path: &str) -> Result<&Place, Doubt> {
        path::check_absolute(path)?;
        self.places.as_ref().and_then(|all| all.get(path)).ok_or("its links cannot be followed")
    }

    /// Never empty. A request's argument is looked for in both its query and its body, unless its
    /// name starts with one of those.
    pub fn find(&self, argument: &Argument) -> Vec<Found<'_>> {
        let Some(sources) = self.sources() else { return vec![Found::Unclear(TOO_MANY)] };
        let argument = self.own_name(argument);
        let (mut found, keys) = (Vec::new(), argument.keys());
        let sources = sources.iter().map(|(source, node)| (source, node));
        for (source, node) in sources.chain(self.implied.as_deref().map(|node| (&"", node))) {
            let inner = Some(&keys[1..]).filter(|it| !it.is_empty() && keys[0].name == *source);
            for keys in inner.into_iter().chain([keys]) {
                let before = found.len();
                node.find(keys, &mut found);
                if found[before..].iter().all(|it| matches!(it, Found::Missing)) {
                    found.truncate(before);
                }
            }
        }
        found.extend(found.is_empty().then_some(Found::Missing));
        found
    }

    pub fn has(&self, argument: &Argument) -> bool {
        self.find(argument).iter().any(|found| matches!(found, Found::Value(_)))
    }

    /// The name under which these arguments have it.
    pub fn own_name<'a>(&self, argument: &'a Argument) -> Cow<'a, Argument> {
        match argument.keys() {
            [key] if self.implied.is_some() && shared_argument(&key.name) != key.name => {
                Cow::Owned(Argument::of(&[Key::new(shared_argument(&key.name))]))
            }
            _ => Cow::Borrowed(argument),
        }
    }

    /// Each list or object of that name as JSON, where [`Self::find`] gives the members.
    /// Nothing if one cannot be read, or the argument is something else.
    pub fn wholes(&self, argument: &Argument) -> Option<Vec<serde_json::Value>> {
        let mut nodes = Vec::new();
        for (source, node) in self.sources()? {
            let keys = argument.keys();
            let skipped = usize::from(keys.len() > 1 && keys[0].name == *source);
            node.gather_named(&keys[skipped..], &mut nodes)?;
        }
        let is_whole = |node: &&Node| matches!(node, Node::List(_) | Node::Object(_));
        nodes.into_iter().map(|node| Some(node).filter(is_whole)?.to_json()).collect()
    }

    /// All that the call has, each with its name.
    pub fn leaves(&self) -> Vec<(Argument, Leaf<'_>)> {
        let Some(sources) = self.sources() else {
            return vec![(Argument::WHOLE, Leaf::Unread(TOO_MANY))];
        };
        let mut leaves = Vec::new();
        sources.iter().for_each(|(_, node)| node.gather(&mut Vec::new(), &mut leaves));
        leaves
    }

    /// Whether there is a list at the top, which may hold the further words of a command.
    pub fn has_list(&self) -> bool {
        self.sources().into_iter().flatten().any(|(_, node)| {
            matches!(node, Node::Object(all) if all.iter().any(|it| matches!(it.1, Node::List(_))))
        })
    }

    /// Large arguments are decoded only by [`Self::paths`], which runs on another thread.
    fn sources(&self) -> Option<&[Source]> {
        let is_small = self.json.as_ref().is_none_or(|json| json.len() < LARGE_BYTES);
        (is_small || self.sources.get().is_some()).then(|| self.decoded())
    }

    fn decoded(&self) -> &[Source] {
        let json = self.json.iter().filter(|json| json.is_object());
        self.sources.get_or_init(|| json.map(|json| ("", Node::of_json(json))).collect())
    }
}

impl Node {
    /// `json` has no key twice.
    pub fn of_json(json: &Payload) -> Self {
        let (mut values, mut text_bytes) = (MAX_ALL_VALUES, MAX_ALL_LONG_TEXT_BYTES);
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

    pub fn of_fields<'a>(fields: impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)>) -> Self {
        Self::of_members(fields.map(|(name, text)| (name, Self::value(Kind::Field, text.into()))))
    }

    fn of_members<'a>(members: impl Iterator<Item = (Cow<'a, str>, Self)>) -> Self {
        let keyed = |(at, (name, node)): (usize, (Cow<'_, str>, Self))| {
            Some((key(&name).filter(|_| at < MAX_VALUES)?, node))
        };
        members
            .enumerate()
            .map(keyed)
            .collect::<Option<_>>()
            .map_or(Self::Unread(TOO_MANY), Self::Object)
    }

    fn value(kind: Kind, text: String) -> Self {
        match text.len() > MAX_TEXT_BYTES {
            true => Self::Unread(LONG_TEXT),
            false => Self::Value(Value { kind, text, command: OnceLock::new() }),
        }
    }

    /// Nothing if it is too deep, or has more values than are `left`.
    fn read(json: &Payload, depth: usize, left: &mut Allowance) -> Option<Self> {
        left.values = left.values.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        if json.len() > SHORT_BYTES && !json.get().starts_with(['[', '{']) {
            let rest = left
                .text_bytes
                .checked_sub(json.len())
                .filter(|_| json.len() <= 6 * MAX_TEXT_BYTES);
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

    fn find<'a>(&'a self, keys: &[Key], found: &mut Vec<Found<'a>>) {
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
    fn gather_named<'a>(&'a self, keys: &[Key], found: &mut Vec<&'a Self>) -> Option<()> {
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

    fn to_json(&self) -> Option<serde_json::Value> {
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

    fn gather<'a>(&'a self, keys: &mut Vec<Key>, all: &mut Vec<(Argument, Leaf<'a>)>) {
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

    /// It is parsed once, however many conditions ask.
    pub fn as_command(&self) -> Result<&Command, Doubt> {
        let parse = || Command::parse(self.as_text().ok_or(OTHER_TYPE)?);
        self.command.get_or_init(parse).as_ref().map_err(|doubt| *doubt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(json: &str, name: &str) -> Vec<String> {
        let arguments = Arguments::of_tool(Some(&Payload::parse(json).unwrap()));
        arguments.paths();
        let shown = |found: Found<'_>| match found {
            Found::Value(value) => value.text.clone(),
            Found::Missing => "missing".to_owned(),
            Found::Unclear(_) => "unclear".to_owned(),
        };
        arguments.find(&Argument::read(name).unwrap().0).into_iter().map(shown).collect()
    }

    #[test]
    fn a_dot_reaches_through_lists_and_a_member_without_the_key_is_missing() {
        assert_eq!(
            found(r#"{"a":[{"b":"\u0078"},{"b":[1,true]},{}]}"#, "a.b"),
            ["x", "1", "true", "missing"]
        );
        assert_eq!(found(r#"{"a":[]}"#, "a"), ["missing"]);
        assert_eq!(found(r#"{"a.b":1}"#, r#""a.b""#), ["1"]);
    }

    #[test]
    fn what_a_lenient_server_may_take_for_the_argument_is_unclear() {
        for json in [r#"{"TO":1}"#, r#"{"t_o":1}"#, r#"{"to[]":1}"#, r#"{"to":{}}"#] {
            assert_eq!(found(json, "to"), ["unclear"], "{json}");
        }
        for json in [r#"{"a.b":1}"#, r#"{"a":"{\"b\":1}"}"#, r#"{"a[b]":1}"#] {
            assert_eq!(found(json, "a.b"), ["unclear"], "{json}");
        }
    }

    #[test]
    fn a_huge_argument_hides_no_other() {
        let json = format!(r#"{{"rows":[{}0],"table":"t"}}"#, "0,".repeat(LARGE_BYTES));
        assert_eq!([found(&json, "rows"), found(&json, "table")], [["unclear"], ["t"]]);
    }
}
