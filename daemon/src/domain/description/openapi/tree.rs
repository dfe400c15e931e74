//! A JSON or YAML document as one kind of tree.

use std::{borrow::Cow, cell::Cell, collections::HashMap, fmt, rc::Rc};

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::domain::description::limits::{MAX_DEPTH, MAX_VALUES, Refusal};

/// An alias of YAML shares the value that it names, so it takes no memory.
#[derive(Clone)]
pub enum Node<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number or a boolean, as it was written.
    Plain(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Sorted by key.
    Map(Rc<[Member<'a>]>),
    /// What an anchor names.
    Shared(Rc<Node<'a>>),
}

#[derive(Clone)]
pub struct Member<'a> {
    key: Cow<'a, str>,
    position: usize,
    value: Node<'a>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Refusal> {
        if text.trim_start().starts_with('{') { from_json(text) } else { from_yaml(text) }
    }

    /// What is absent is null.
    pub fn get(&self, key: &str) -> &Self {
        let Self::Map(members) = self.own() else { return &Self::Null };
        let found = members.binary_search_by(|member| (*member.key).cmp(key));
        found.map_or(&Self::Null, |at| members[at].value.own())
    }

    /// In the order of the document.
    pub fn members(&self) -> Vec<(&str, &Self)> {
        let Self::Map(members) = self.own() else { return Vec::new() };
        let mut ordered = Vec::from_iter(members.iter());
        ordered.sort_by_key(|member| member.position);
        ordered.into_iter().map(|member| (&*member.key, member.value.own())).collect()
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self.own() { items } else { &[] }
    }

    /// It is empty unless this is a string, a number or a boolean.
    pub fn text(&self) -> &str {
        if let Self::Text(text) | Self::Plain(text) = self.own() { text } else { "" }
    }

    pub fn is_true(&self) -> bool {
        self.text().eq_ignore_ascii_case("true")
    }

    pub fn is_null(&self) -> bool {
        matches!(self.own(), Self::Null)
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.own(), Self::Plain(_))
    }

    /// The same for each way to one map.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self.own()).addr()
    }

    fn own(&self) -> &Self {
        if let Self::Shared(node) = self { node } else { self }
    }

    /// Of two members with one key, the first counts.
    fn map(mut members: Vec<Member<'a>>) -> Self {
        members.sort_by(|one, other| one.key.cmp(&other.key));
        members.dedup_by(|later, earlier| later.key == earlier.key);
        Self::Map(members.into())
    }
}

fn from_json(text: &str) -> Result<Node<'_>, Refusal> {
    let values = Cell::new(0);
    let refusal = Cell::new(None);
    let mut parser = serde_json::Deserializer::from_str(text);
    let parsed =
        JsonValue { depth: 0, values: &values, refusal: &refusal }.deserialize(&mut parser);
    let whole = parsed.and_then(|node| parser.end().map(|()| node));
    whole.map_err(|cause| refusal.take().unwrap_or_else(|| Refusal::malformed("JSON", cause)))
}

#[derive(Clone, Copy)]
struct JsonValue<'c> {
    depth: usize,
    values: &'c Cell<usize>,
    /// The parser's own error cannot carry it.
    refusal: &'c Cell<Option<Refusal>>,
}

impl<'a> DeserializeSeed<'a> for JsonValue<'_> {
    type Value = Node<'a>;

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<Node<'a>, D::Error> {
        self.values.set(self.values.get() + 1);
        if let Err(refusal) = check(self.depth, self.values.get()) {
            self.refusal.set(Some(refusal));
            return Err(de::Error::custom("refused"));
        }
        parser.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

impl<'a> Visitor<'a> for JsonValue<'_> {
    type Value = Node<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'a>, E> {
        Ok(Node::Plain(if value { "true" } else { "false" }.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'a>, E> {
        Ok(Node::Plain(value.to_string().into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'a>, E> {
        Ok(Node::Plain(value.to_string().into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'a>, E> {
        Ok(Node::Plain(serde_json::Value::from(value).to_string().into()))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Node<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::List(items.into()))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Node<'a>, A::Error> {
        let mut members = Vec::new();
        while let Some((Node::Text(key), value)) = map.next_entry_seed(self, self)? {
            members.push(Member { key, position: members.len(), value });
        }
        Ok(Node::map(members))
    }
}

fn check(depth: usize, values: usize) -> Result<(), Refusal> {
    if depth > MAX_DEPTH {
        return Err(Refusal::TooDeep);
    }
    if values > MAX_VALUES { Err(Refusal::TooManyValues) } else { Ok(()) }
}

/// A value of YAML, with the size that it would have if its aliases were written out.
#[derive(Clone)]
struct Measured<'a> {
    node: Node<'a>,
    values: usize,
    levels: usize,
}

/// A list or a map that has not ended yet.
struct Open<'a> {
    anchor: usize,
    /// In a map, keys and values take turns.
    children: Vec<Node<'a>>,
    values_before: usize,
    levels: usize,
}

fn from_yaml(text: &str) -> Result<Node<'_>, Refusal> {
    let mut anchors: HashMap<usize, Measured> = HashMap::new();
    let mut open: Vec<Open> = Vec::new();
    let mut values = 0;
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|cause| Refusal::malformed("YAML", cause))?;
        let (anchor, mut value) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push(Open { anchor, children: Vec::new(), values_before: values, levels: 0 });
                values += 1;
                check(open.len(), values)?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { anchor, children, values_before, levels }) = open.pop() else {
                    break;
                };
                let is_map = matches!(event, Event::MappingEnd);
                let node = if is_map { yaml_map(children) } else { Node::List(children.into()) };
                (anchor, Measured { node, values: values - values_before, levels: levels + 1 })
            }
            Event::Scalar(text, style, anchor, _) => {
                // Text counts by its length too, since a merge may copy it.
                let size = 1 + text.len() / 64;
                values += size;
                (anchor, Measured { node: yaml_scalar(text, style), values: size, levels: 0 })
            }
            // An alias inside what it names would have no end.
            Event::Alias(anchor) => {
                let named = anchors.get(&anchor).ok_or(Refusal::TooDeep)?;
                values += named.values;
                (0, named.clone())
            }
            _ => continue,
        };
        check(open.len() + value.levels, values)?;
        if anchor != 0 {
            value.node = Node::Shared(Rc::new(value.node));
            anchors.insert(anchor, value.clone());
        }
        let Some(parent) = open.last_mut() else { return Ok(value.node) };
        parent.levels = parent.levels.max(value.levels);
        parent.children.push(value.node);
    }
    Ok(Node::Null)
}

fn yaml_scalar(text: Cow<'_, str>, style: ScalarStyle) -> Node<'_> {
    match &*text {
        _ if style != ScalarStyle::Plain => Node::Text(text),
        "" | "~" | "null" => Node::Null,
        "true" | "false" => Node::Plain(text),
        number if number.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
            let is_number = number.parse::<serde_json::Number>().is_ok();
            if is_number { Node::Plain(text) } else { Node::Text(text) }
        }
        _ => Node::Text(text),
    }
}

/// The key `<<` brings the members of other maps, and the map's own come before those.
fn yaml_map(children: Vec<Node<'_>>) -> Node<'_> {
    let mut members = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let Some((key, value)) = children.next().zip(children.next()) {
        let key = match key {
            Node::Text(key) | Node::Plain(key) => key,
            other => other.text().to_owned().into(),
        };
        if key != "<<" {
            members.push(Member { key, position: members.len(), value });
            continue;
        }
        for source in value.items().iter().chain([&value]) {
            if let Node::Map(more) = source.own() {
                merged.extend_from_slice(more);
            }
        }
    }
    members.append(&mut merged);
    Node::map(members)
}
