//! JSON with comments and trailing commas.

use std::{collections::HashSet, mem};

use gatepost_proto::text;
use jsonc_parser::{
    CollectOptions, ParseOptions, ast,
    cst::{CstInputValue, CstNewlineKind, CstNode, CstObject, CstRootNode},
    errors::ParseError,
};
use serde_json::Value;

use super::{At, Fault, below, values::Values};

/// What editors accept. Anything looser could mean something else to the agent.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Most files are only read, so the tree that keeps a file's layout is made at the first edit.
pub enum Json {
    Read { text: String, values: Option<Values>, repetitions: Vec<(At, Fault)> },
    Edited { tree: Tree, repetitions: Vec<(At, Fault)> },
}

pub struct Tree {
    root: CstRootNode,
}

impl Json {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let broken = |error: ParseError| Fault {
            line: error.line_display(),
            cause: format!("this is not valid JSON ({})", error.kind()),
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &DIALECT);
        let top = parsed.map_err(broken)?.value;
        let mut repetitions = Vec::new();
        match &top {
            Some(ast::Value::Object(top)) => find_repetitions(text, top, &[], &mut repetitions),
            Some(_) => return Err(Fault::at_offset(text, 0, "the file is not one object in { }")),
            None => {}
        }
        Ok(Self::Read { text: text.to_owned(), values: top.map(Values::from), repetitions })
    }

    pub fn repetition(&self, at: &[String]) -> Option<&Fault> {
        let (Self::Read { repetitions, .. } | Self::Edited { repetitions, .. }) = self;
        let mut all = repetitions.iter();
        all.find(|(key, _)| key.starts_with(at) || at.starts_with(key)).map(|(_, fault)| fault)
    }

    pub fn get(&self, at: &[String]) -> Value {
        match self {
            Self::Read { values, .. } => {
                values.as_ref().and_then(|it| it.at(at)).map(Values::to_value).unwrap_or_default()
            }
            Self::Edited { tree, .. } => tree.get(at),
        }
    }

    pub fn keys(&self, at: &[String]) -> Vec<String> {
        match self {
            Self::Read { values, .. } => {
                values.as_ref().and_then(|it| it.at(at)).map(Values::keys).unwrap_or_default()
            }
            Self::Edited { tree, .. } => tree.keys(at),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Read { text, .. } => text.clone(),
            Self::Edited { tree, .. } => tree.text(),
        }
    }

    pub fn edit(&mut self) -> Option<&mut Tree> {
        if let Self::Read { text, repetitions, .. } = self {
            *self = Self::Edited { tree: Tree::parse(text)?, repetitions: mem::take(repetitions) };
        }
        match self {
            Self::Edited { tree, .. } => Some(tree),
            Self::Read { .. } => None,
        }
    }

    /// The text of a value, with its comments.
    pub fn text_at(&self, at: &[String]) -> Option<String> {
        Some(Tree::parse(&self.text())?.node(at)?.to_string())
    }
}

impl Tree {
    fn parse(text: &str) -> Option<Self> {
        Some(Self { root: CstRootNode::parse(text, &DIALECT).ok()? })
    }

    pub fn get(&self, at: &[String]) -> Value {
        self.node(at).and_then(|node| node.to_serde_value()).unwrap_or_default()
    }

    pub fn keys(&self, at: &[String]) -> Vec<String> {
        let object = self.node(at).and_then(|node| node.as_object());
        let properties = object.map(|object| object.properties()).unwrap_or_default();
        properties.iter().filter_map(|property| property.decoded_name()).collect()
    }

    pub fn set(&self, at: &[String], value: &Value) -> Option<()> {
        let (parent, key) = self.make_parent(at)?;
        match parent.get(key) {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.append(key, input(value))),
        }
        Some(())
    }

    /// The comments around it move to the top of its object.
    pub fn remove(&mut self, at: &[String]) -> Option<()> {
        let (key, parents) = at.split_last()?;
        let parent = self.node(parents)?.as_object()?;
        let comments =
            || parent.children().into_iter().filter(CstNode::is_comment).map(|it| it.to_string());
        let before = comments().collect::<Vec<_>>();
        let property = parent.get(key)?;
        let start = format!("{}{}", self.newline(), property.indent_text().unwrap_or_default());
        property.remove();
        let lost = before.iter().filter(|comment| !comments().any(|kept| kept == **comment));
        let lost: String = lost.flat_map(|comment| [&*start, comment]).collect();
        if lost.is_empty() {
            return Some(());
        }
        let rest = parent.to_string().split_off(1);
        let gap = if rest.starts_with(['\r', '\n']) { "" } else { &start };
        self.splice(parents, format!("{{{lost}{gap}{rest}"))
    }

    pub fn insert(&self, at: &[String], value: &Value, after: &str) -> Option<()> {
        let (parent, key) = self.make_parent(at)?;
        match parent.get(key) {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.insert(parent.get(after)?.property_index() + 1, key, input(value))),
        }
        Some(())
    }

    /// An object takes one line, so that the person's own settings stay in sight among the hooks.
    pub fn push(&mut self, at: &[String], value: &Value, after: Option<&Value>) -> Option<()> {
        let (parent, key) = self.make_parent(at)?;
        let list = parent.array_value_or_create(key)?;
        let items = list.elements();
        let index = match after {
            Some(_) => items.iter().rposition(|item| item.to_serde_value().as_ref() == after)? + 1,
            None => items.len(),
        };
        if !value.is_object() {
            list.insert(index, input(value));
            return Some(());
        }
        let line = Vec::from_iter(format!("{value:#}").lines().map(|it| it.trim().to_owned()));
        list.ensure_multiline();
        let item = list.insert(index, CstInputValue::String(String::new()));
        item.as_string_lit()?.set_raw_value(line.join(" "));
        self.root = CstRootNode::parse(&self.text(), &DIALECT).ok()?;
        Some(())
    }

    pub fn pull(&self, at: &[String], value: &Value) -> Option<()> {
        let mut elements = self.node(at)?.as_array()?.elements().into_iter();
        elements
            .rfind(|element| element.to_serde_value().as_ref() == Some(value))
            .map(CstNode::remove)
    }

    pub fn text(&self) -> String {
        self.root.to_string()
    }

    /// The tree takes no text as a subtree, but a string's raw text can be anything.
    pub fn splice(&mut self, at: &[String], text: String) -> Option<()> {
        match at {
            [] => self.root.set_value(CstInputValue::String(String::new())),
            _ => self.set(at, &Value::from(""))?,
        }
        self.node(at)?.as_string_lit()?.set_raw_value(text);
        self.root = CstRootNode::parse(&self.text(), &DIALECT).ok()?;
        Some(())
    }

    fn newline(&self) -> &'static str {
        if self.root.newline_kind() == CstNewlineKind::LineFeed { "\n" } else { "\r\n" }
    }

    fn node(&self, at: &[String]) -> Option<CstNode> {
        at.iter().try_fold(self.root.value()?, |node, key| node.as_object()?.get(key)?.value())
    }

    fn make_parent<'a>(&self, at: &'a [String]) -> Option<(CstObject, &'a str)> {
        let (key, parents) = at.split_last()?;
        let mut object = self.root.object_value_or_create()?;
        for parent in parents {
            object = object.object_value_or_create(parent)?;
        }
        Some((object, key))
    }
}

fn find_repetitions(
    source: &str,
    object: &ast::Object,
    at: &[String],
    found: &mut Vec<(At, Fault)>,
) {
    let mut seen = HashSet::new();
    for property in &object.properties {
        let key = property.name.as_str();
        if !seen.insert(key) {
            let cause = format!("\"{}\" appears twice", text::excerpt(key, 64));
            found.push((below(at, key), Fault::at_offset(source, property.range.start, cause)));
        }
        if let ast::Value::Object(inner) = &property.value {
            find_repetitions(source, inner, &below(at, key), found);
        }
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
