//! The schemas of an OpenAPI document as types and shapes, and the references between its parts.

use std::collections::HashMap;

use gatepost_proto::text;
use percent_encoding::percent_decode_str;

use super::tree::Node;
use crate::domain::description::limits::{
    MAX_LABEL_CHARS, Refusal, STEPS_OF_A_COPY, Steps, one_line, shown_choices, shown_name,
};
use crate::domain::description::literals::json_string;
use crate::domain::description::model::{Field, Mark, Shape, ShapeId, Type, those_that_hold};

/// How many references, lists and wrappers may lead to one schema. More are a cycle.
const MAX_HOPS: usize = 16;
const MAX_REFERENCE_BYTES: usize = 2048;
const MAX_EXAMPLE_BYTES: usize = 100;

/// Each schema becomes one shape, however many refer to it, and none is read inside another.
pub struct Schemas<'a> {
    document: &'a Node<'a>,
    pub steps: Steps,
    pub shapes: Vec<Shape>,
    /// Whether a reference led to another document, or to nothing.
    pub has_unread_reference: bool,
    ids: HashMap<usize, ShapeId>,
    undefined: Vec<(ShapeId, &'a Node<'a>)>,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Node<'a>) -> Self {
        Self {
            document,
            steps: Steps::default(),
            shapes: Vec::new(),
            has_unread_reference: false,
            ids: HashMap::new(),
            undefined: Vec::new(),
        }
    }

    /// What the node refers to, or the node itself. That is null for another document.
    pub fn resolve(&mut self, mut node: &'a Node<'a>) -> &'a Node<'a> {
        for _ in 0..MAX_HOPS {
            let reference = node.get("$ref").text();
            if reference.is_empty() {
                return node;
            }
            node = self.at(reference);
            self.has_unread_reference |= node.is_null();
        }
        &Node::Null
    }

    pub fn type_of(&mut self, mut node: &'a Node<'a>) -> Result<Type, Refusal> {
        let mut of = Type::default();
        let mut own_name = None;
        for _ in 0..MAX_HOPS {
            self.steps.take(STEPS_OF_A_COPY)?;
            let reference = node.get("$ref").text();
            if !reference.is_empty() && reference.len() <= MAX_REFERENCE_BYTES {
                own_name = reference.rsplit('/').next();
            }
            node = self.resolve(node);
            if kind_of(node) == "array" || !node.get("items").is_null() {
                of.lists += 1;
                own_name = None;
                node = node.get("items");
            } else if let Some(inner) = wrapped(node) {
                node = inner;
            } else {
                break;
            }
        }
        let kind = kind_of(node);
        let is_simple = !["", "object"].contains(&kind);
        let has = |key: &&str| !node.get(key).is_null();
        if !is_simple && ["properties", "allOf", "oneOf", "anyOf"].iter().any(has) {
            of.name = shown_name(own_name.unwrap_or("object"));
            of.shape = Some(self.shape_of(node));
            return Ok(of);
        }
        of.name = match kind {
            "" if node.is_null() => shown_name(own_name.unwrap_or("any")),
            "" => "any".to_owned(),
            kind => shown_name(kind),
        };
        of.facets = match node.get("format").text() {
            "" => shown_name(node.get("maxLength").text()),
            format => shown_name(format),
        };
        let choices = node.get("enum").items();
        of.choices = match node.get("const").text() {
            "" => shown_choices(
                choices.iter().map(|it| if it.is_null() { "null" } else { it.text() }),
            ),
            only => shown_name(only),
        };
        let given = ["const", "example", "default"].map(|key| node.get(key));
        let listed = [node.get("examples").items(), choices].map(<[Node]>::first);
        let mut values = given.into_iter().chain(listed.into_iter().flatten());
        of.example = values.find_map(|value| example_of(value, kind));
        if of.example.is_none() && node.get("minimum").text().parse().is_ok_and(|it: f64| it > 1.0)
        {
            of.example = example_of(node.get("minimum"), kind);
        }
        Ok(of)
    }

    /// Fills in each shape that a type has named so far, and those that they name.
    pub fn define_shapes(&mut self) -> Result<(), Refusal> {
        while let Some((id, node)) = self.undefined.pop() {
            let mut shape = Shape::default();
            for part in node.get("allOf").items() {
                self.steps.take(STEPS_OF_A_COPY)?;
                let part = self.resolve(part);
                shape.bases.push(self.shape_of(part));
            }
            for (name, schema) in node.get("properties").members() {
                shape.fields.push(self.field(name, schema)?);
            }
            let required = node.get("required").items().iter();
            shape.marks = required.map(|it| (shown_name(it.text()), Mark::Required)).collect();
            let variants = node.get("oneOf").items().iter().chain(node.get("anyOf").items());
            for variant in variants.filter(|it| kind_of(it) != "null") {
                shape.variants.push(self.type_of(variant)?);
            }
            self.shapes[id] = shape;
        }
        Ok(())
    }

    fn field(&mut self, name: &str, schema: &'a Node<'a>) -> Result<Field, Refusal> {
        let both = [schema, self.resolve(schema)];
        let says = |key| both.iter().any(|it| it.get(key).is_true());
        let marks = those_that_hold([
            (Mark::NoCreate, says("readOnly")),
            (Mark::NoUpdate, says("readOnly")),
            (Mark::WriteOnly, says("writeOnly")),
            (Mark::Deprecated, says("deprecated")),
        ]);
        let mut labels =
            both.iter().flat_map(|it| [it.get("description").text(), it.get("title").text()]);
        let label = one_line(labels.find(|it| !it.is_empty()).unwrap_or_default(), MAX_LABEL_CHARS);
        Ok(Field { name: shown_name(name), label, of: self.type_of(schema)?, marks })
    }

    fn shape_of(&mut self, node: &'a Node<'a>) -> ShapeId {
        *self.ids.entry(node.identity()).or_insert_with(|| {
            self.undefined.push((self.shapes.len(), node));
            self.shapes.push(Shape::default());
            self.shapes.len() - 1
        })
    }

    fn at(&self, reference: &str) -> &'a Node<'a> {
        let is_affordable = self.steps.take(1 + reference.len() / 8).is_ok();
        let pointer = reference.strip_prefix("#/").filter(|_| is_affordable);
        let Some(pointer) = pointer else { return &Node::Null };
        pointer.split('/').fold(self.document, |node, segment| {
            let mut key = percent_decode_str(segment).decode_utf8_lossy();
            if key.contains('~') {
                key = key.replace("~1", "/").replace("~0", "~").into();
            }
            key.parse().ok().and_then(|at: usize| node.items().get(at)).unwrap_or(node.get(&key))
        })
    }
}

/// In OpenAPI 3.1 a type may be a list, such as a string and null.
fn kind_of<'a>(schema: &'a Node) -> &'a str {
    let mut listed = schema.get("type").items().iter().take(2).map(Node::text);
    listed.find(|kind| !["null", ""].contains(kind)).unwrap_or(schema.get("type").text())
}

/// The one schema inside another that only adds a description to it, or allows null.
fn wrapped<'a>(schema: &'a Node<'a>) -> Option<&'a Node<'a>> {
    let parts = ["allOf", "oneOf", "anyOf"].iter().flat_map(|key| schema.get(key).items());
    let mut parts = parts.take(3).filter(|part| kind_of(part) != "null");
    let adds_nothing = schema.get("properties").is_null() && schema.get("required").is_null();
    parts.next().filter(|_| adds_nothing && parts.next().is_none())
}

/// The value in JSON, if it is short and fits the kind of its schema.
pub fn example_of(value: &Node, kind: &str) -> Option<String> {
    let written = value.text();
    if written.is_empty() || written.len() > MAX_EXAMPLE_BYTES {
        return None;
    }
    match kind {
        "integer" | "number" | "boolean" => value.is_plain().then(|| written.to_owned()),
        "" if value.is_plain() => Some(written.to_owned()),
        "" | "string" => Some(text::visible(&json_string(written))),
        _ => None,
    }
}
