//! The mutations in a GraphQL document, each with its arguments as the service will get them.
//!
//! The service reads the same text with another parser. So whatever two parsers could read
//! differently makes the document unreadable.

use std::collections::{HashMap, HashSet};

use apollo_parser::{
    Parser, SyntaxKind,
    cst::{self, CstNode, Definition, Selection, Value},
};

use super::envelope::Envelope;
use crate::domain::{
    base::{Payload, json},
    request::Cause,
};

const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;
/// White space counts too.
const MAX_TOKENS: usize = 100_000;
const MAX_DEPTH: usize = 64;
const MAX_MUTATIONS: usize = 100;
/// For the top-level selections of all mutations, with their fragments expanded.
const MAX_SELECTIONS: usize = 10_000;
/// By so much may the arguments outgrow the request, as they do where a variable is used twice.
const MAX_GROWTH_BYTES: usize = 1024 * 1024;

const MALFORMED: Cause = "its document is not valid GraphQL, or nests too deeply";
const TOO_LARGE: Cause = "its document is too large, or has more than 100 mutations";
const NAME_TWICE: Cause = "its document has a name twice";

/// One top-level field of a mutation.
pub struct Mutation {
    pub name: String,
    /// A JSON object.
    pub arguments: Payload,
}

/// What all the documents of one request do. Every operation counts, whichever the request chooses.
pub struct Operations {
    pub mutations: Vec<Mutation>,
    pub has_query: bool,
    selections_left: usize,
    bytes_left: usize,
}

/// The value of each variable that an operation declares. One that is left out has none.
type Variables = HashMap<String, Option<Payload>>;

impl Operations {
    pub fn read(envelopes: &[Envelope]) -> Result<Self, Cause> {
        let documents: usize = envelopes.iter().map(|it| it.document.len()).sum();
        let variables: usize = envelopes.iter().map(|it| it.variables.bytes()).sum();
        if documents > MAX_DOCUMENT_BYTES {
            return Err(TOO_LARGE);
        }
        let mut operations = Self {
            mutations: Vec::new(),
            has_query: false,
            selections_left: MAX_SELECTIONS,
            bytes_left: documents + variables + MAX_GROWTH_BYTES,
        };
        envelopes.iter().try_for_each(|envelope| operations.add(envelope))?;
        Ok(operations)
    }

    fn add(&mut self, envelope: &Envelope) -> Result<(), Cause> {
        let mut operations = Vec::new();
        let mut fragments = HashMap::new();
        for definition in parse(&envelope.document)?.definitions() {
            match definition {
                Definition::OperationDefinition(operation) => operations.push(operation),
                Definition::FragmentDefinition(fragment) => {
                    let name = text_of(fragment.fragment_name().and_then(|it| it.name()))?;
                    if fragments.insert(name, fragment).is_some() {
                        return Err(NAME_TWICE);
                    }
                }
                _ => return Err("its document defines a type"),
            }
        }
        if operations.is_empty() {
            return Err("its document has no operation");
        }
        let given = HashMap::from_iter(
            envelope.variables.iter().map(|(name, value)| (name.into_owned(), value.clone())),
        );
        for operation in operations {
            match operation.operation_type() {
                None => self.has_query = true,
                Some(kind) if kind.query_token().is_some() => self.has_query = true,
                Some(kind) if kind.mutation_token().is_some() => {
                    let variables = self.variables_of(&operation, &given)?;
                    self.add_fields(&operation, &fragments, &variables)?;
                }
                Some(_) => return Err("it has a subscription"),
            }
        }
        Ok(())
    }

    fn variables_of(
        &mut self,
        operation: &cst::OperationDefinition,
        given: &HashMap<String, Payload>,
    ) -> Result<Variables, Cause> {
        let mut variables = Variables::new();
        for declared in
            operation.variable_definitions().iter().flat_map(|it| it.variable_definitions())
        {
            let name = text_of(declared.variable().and_then(|it| it.name()))?;
            let value = match (given.get(&name), declared.default_value()) {
                (Some(value), _) => Some(value.clone()),
                (None, Some(default)) => self.json_of(default.value(), &Variables::new())?,
                (None, None) => None,
            };
            if variables.insert(name, value).is_some() {
                return Err(NAME_TWICE);
            }
        }
        Ok(variables)
    }

    /// A directive or a type condition may skip a field, and the field counts all the same.
    fn add_fields(
        &mut self,
        operation: &cst::OperationDefinition,
        fragments: &HashMap<String, cst::FragmentDefinition>,
        variables: &Variables,
    ) -> Result<(), Cause> {
        let selections_of =
            |set: Option<cst::SelectionSet>| set.map(|it| it.selections()).ok_or(MALFORMED);
        let mut open = vec![selections_of(operation.selection_set())?];
        let mut spread = HashSet::new();
        let count_before = self.mutations.len();
        while let Some(selections) = open.last_mut() {
            let Some(selection) = selections.next() else {
                open.pop();
                continue;
            };
            self.selections_left = self.selections_left.checked_sub(1).ok_or(TOO_LARGE)?;
            match selection {
                Selection::Field(field) => self.add_field(&field, variables)?,
                Selection::InlineFragment(inline) => {
                    open.push(selections_of(inline.selection_set())?)
                }
                Selection::FragmentSpread(reference) => {
                    let name = text_of(reference.fragment_name().and_then(|it| it.name()))?;
                    let fragment =
                        fragments.get(&name).ok_or("it uses a fragment that it lacks")?;
                    if spread.insert(name) {
                        open.push(selections_of(fragment.selection_set())?);
                    }
                }
            }
        }
        (self.mutations.len() > count_before).then_some(()).ok_or("a mutation has no field")
    }

    fn add_field(&mut self, field: &cst::Field, variables: &Variables) -> Result<(), Cause> {
        let name = text_of(field.name())?;
        // Client libraries add this to every selection, and it changes nothing.
        if name == "__typename" {
            return Ok(());
        }
        if self.mutations.len() == MAX_MUTATIONS {
            return Err(TOO_LARGE);
        }
        let arguments = field.arguments().into_iter().flat_map(|it| it.arguments());
        let arguments = self.object_of(arguments.map(|it| (it.name(), it.value())), variables)?;
        json::check_unambiguous(arguments.get()).map_err(|_| MALFORMED)?;
        self.mutations.push(Mutation { name, arguments });
        Ok(())
    }

    fn object_of(
        &mut self,
        members: impl Iterator<Item = (Option<cst::Name>, Option<Value>)>,
        variables: &Variables,
    ) -> Result<Payload, Cause> {
        let mut names = HashSet::new();
        let mut written = Vec::new();
        for (name, value) in members {
            let name = text_of(name)?;
            self.spend(name.len())?;
            if let Some(value) = self.json_of(value, variables)? {
                written.push(format!("{}:{}", json::raw(&name).get(), value.get()));
            }
            if !names.insert(name) {
                return Err(NAME_TWICE);
            }
        }
        Ok(Payload::unchecked(format!("{{{}}}", written.join(","))))
    }

    /// Nothing for a variable that is left out. The parser has bounded the depth.
    fn json_of(
        &mut self,
        value: Option<Value>,
        variables: &Variables,
    ) -> Result<Option<Payload>, Cause> {
        // GraphQL writes its numbers and these words as JSON does.
        let as_written = |node: &apollo_parser::SyntaxNode| {
            node.first_token().map(|it| Payload::unchecked(it.text().to_owned())).ok_or(MALFORMED)
        };
        self.spend(1)?;
        let leaf = match value.ok_or(MALFORMED)? {
            Value::ObjectValue(object) => {
                let members = object.object_fields().map(|it| (it.name(), it.value()));
                return self.object_of(members, variables).map(Some);
            }
            Value::ListValue(list) => {
                let mut written = Vec::new();
                for item in list.values() {
                    let item = self.json_of(Some(item), variables)?;
                    written.push(item.map_or("null".to_owned(), |it| it.get().to_owned()));
                }
                return Ok(Some(Payload::unchecked(format!("[{}]", written.join(",")))));
            }
            Value::Variable(variable) => {
                let value = variables.get(&text_of(variable.name())?);
                value.ok_or("it uses a variable that it does not declare")?.clone()
            }
            Value::StringValue(text) => Some(json::raw(&String::from(text))),
            Value::EnumValue(choice) => Some(json::raw(&text_of(choice.name())?)),
            plain => Some(as_written(plain.syntax())?),
        };
        self.spend(leaf.as_ref().map_or(0, Payload::len))?;
        Ok(leaf)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Cause> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(TOO_LARGE)?;
        Ok(())
    }
}

fn parse(text: &str) -> Result<cst::Document, Cause> {
    // Parsers disagree on which of these ends a comment.
    let is_odd = |c: char| c.is_control() && !"\t\n".contains(c) || "\u{2028}\u{2029}".contains(c);
    if text.split("\r\n").any(|line| line.contains(is_odd)) {
        return Err("its document has a control character");
    }
    let tree = Parser::new(text).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
    if let Some(error) = tree.errors().next() {
        let is_long = error.is_limit() && tree.token_limit().high > MAX_TOKENS;
        return Err(if is_long { TOO_LARGE } else { MALFORMED });
    }
    // A parser that lacks block strings, or their escape, would end such a one elsewhere.
    let is_unclear = |token: apollo_parser::SyntaxToken| {
        let block = token.text().strip_prefix(r#"""""#).and_then(|it| it.strip_suffix(r#"""""#));
        token.kind() == SyntaxKind::STRING && block.is_some_and(|inside| inside.contains('"'))
    };
    let document = tree.document();
    let mut tokens = document.syntax().descendants_with_tokens().filter_map(|it| it.into_token());
    if text.contains(r#"""""#) && tokens.any(is_unclear) {
        return Err("its document has a quote inside a block string");
    }
    Ok(document)
}

fn text_of(name: Option<cst::Name>) -> Result<String, Cause> {
    Ok(name.and_then(|it| it.ident_token()).ok_or(MALFORMED)?.text().to_owned())
}
