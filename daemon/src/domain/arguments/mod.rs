//! A call's arguments as conditions read them.

mod findings;
mod name;
mod node;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

pub use findings::{Findings, NOT_LOOKED_UP, NamedFile};
use gatepost_proto::built_in::shared_argument;
pub use name::{Argument, Key, words_of};
pub use node::{Found, Kind, LONG_TEXT, Leaf, Node, OTHER_TYPE, Value};

use self::node::TOO_MANY;
use super::{
    base::{LARGE_BYTES, Payload},
    effects::{Doubt, path},
};

const MAX_PATHS: usize = 1024;
/// The directories that relative paths of the same call are tried under.
const MAX_BASES: usize = 4;

const NOT_ABSOLUTE: Doubt = "it may be a relative path";

/// The arguments of one call. They are decoded when a condition first asks for one, and what their
/// paths lead to is known only once the gate has looked.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    json: Option<Payload>,
    sources: OnceLock<Arc<[Source]>>,
    findings: Option<Arc<Findings>>,
    /// For a tool that all agents share, the arguments that its call has without naming them.
    implied: Option<Arc<Node>>,
    /// The tool's definition, and the defaults in its schema once a condition has missed an argument.
    definition: Option<Payload>,
    defaults: OnceLock<Arc<Node>>,
}

/// A tool's arguments, or the `query` or `body` of a request.
type Source = (&'static str, Node);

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
        self.definition = definition;
        self.defaults = OnceLock::new();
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
                Some((name, Node::of_default(&default)))
            });
            Node::of_members(given).into()
        };
        self.definition.as_ref().map(|definition| &**self.defaults.get_or_init(|| read(definition)))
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

    /// Never empty. A request's argument is looked for in both its query and its body, unless its
    /// name starts with one of those.
    pub fn find(&self, argument: &Argument) -> Vec<Found<'_>> {
        let Some(sources) = self.sources() else { return vec![Found::Unclear(TOO_MANY)] };
        let argument = self.own_name(argument);
        let mut found = Vec::new();
        let keys = argument.keys();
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
                Cow::Owned(Argument::named(shared_argument(&key.name)))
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

    /// Whether further words or variables for a command stand in an argument of their own.
    pub fn has_further_words(&self) -> bool {
        let is_further = |name: &Argument| {
            name.names_words() && !name.names_command()
                || name.keys().first().is_some_and(|it| it.name.starts_with("env"))
        };
        self.implied.is_none()
            && self
                .leaves()
                .iter()
                .any(|(name, leaf)| is_further(name) && !matches!(leaf, Leaf::Empty))
    }

    pub fn are_decoded(&self) -> bool {
        self.sources().is_some()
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
