//! One operation of an OpenAPI document: its parameters, its body and its answer.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::schemas::{Schemas, example_of};
use super::tree::Node;
use crate::domain::description::limits::{
    MAX_LABEL_CHARS, MAX_NOTE_CHARS, Refusal, STEPS_OF_A_COPY, one_line, shown_name,
};
use crate::domain::description::literals::in_json;
use crate::domain::description::model::{Dialect, Field, Mark, Operation, Type, those_that_hold};

const FORM: &str = "application/x-www-form-urlencoded";
/// What would end a segment of a path.
const IN_SEGMENT: &AsciiSet = &CONTROLS.add(b'/').add(b'?').add(b'#').add(b'%').add(b' ');
/// Gatepost sets these, and OpenAPI says to ignore them as parameters.
const OWN_HEADERS: [&str; 4] = ["accept", "authorization", "content-type", "x-csrf-token"];

/// `item` is what the document has at `path`, and `node` is one of its methods.
pub fn read<'a>(
    schemas: &mut Schemas<'a>,
    path: &str,
    item: &'a Node<'a>,
    node: &'a Node<'a>,
) -> Result<Operation, Refusal> {
    let note = one_line(node.get("description").text(), MAX_NOTE_CHARS);
    let mut operation = Operation { note, ..Operation::default() };
    let mut seen = HashSet::new();
    for parameter in node.get("parameters").items().iter().chain(item.get("parameters").items()) {
        schemas.steps.take(STEPS_OF_A_COPY)?;
        let parameter = schemas.resolve(parameter);
        let name = shown_name(parameter.get("name").text());
        let place = match parameter.get("in").text() {
            // The root may have filled it in.
            "path" if path.contains(&format!("{{{name}}}")) => Mark::InPath,
            "query" => Mark::InQuery,
            "header" if name.eq_ignore_ascii_case("if-match") => {
                operation.needs_etag = true;
                continue;
            }
            "header" if !OWN_HEADERS.contains(&&*name.to_ascii_lowercase()) => Mark::InHeader,
            "formData" => {
                let declared = node.get("consumes").items().first().map(Node::text);
                operation.media_type = Some(shown_name(declared.unwrap_or(FORM)));
                Mark::InBody
            }
            "body" => {
                operation.body = Some(schemas.type_of(parameter.get("schema"))?);
                continue;
            }
            _ => continue,
        };
        // An operation's own parameter replaces that of its path.
        if seen.insert((name.clone(), place as u8)) {
            operation.parameters.push(field(schemas, name, place, parameter)?);
        }
    }
    operation.parameters.sort_by_key(|it| (it.marks[0], !it.is(Mark::Required)));

    let body = schemas.resolve(node.get("requestBody"));
    if let Some((media_type, schema)) = content_of(schemas, body)? {
        operation.body = Some(schemas.type_of(schema)?);
        operation.media_type = (!is_json(media_type)).then(|| shown_name(media_type));
    }
    let responses = node.get("responses");
    let mut success = ["200", "201", "202", "2XX"].iter().map(|status| responses.get(status));
    if let Some(response) = success.find(|it| !it.is_null()) {
        let response = schemas.resolve(response);
        let schema = content_of(schemas, response)?.map_or(response.get("schema"), |it| it.1);
        operation.returns = type_if_given(schemas, schema)?;
    }
    operation.example_path = example_path(path, &operation.parameters);
    schemas.steps.take(operation.example_path.len())?;
    Ok(operation)
}

fn type_if_given<'a>(
    schemas: &mut Schemas<'a>,
    schema: &'a Node<'a>,
) -> Result<Option<Type>, Refusal> {
    (!schema.is_null()).then(|| schemas.type_of(schema)).transpose()
}

fn field<'a>(
    schemas: &mut Schemas<'a>,
    name: String,
    place: Mark,
    parameter: &'a Node<'a>,
) -> Result<Field, Refusal> {
    // In Swagger 2, a parameter is its own schema.
    let schema = match content_of(schemas, parameter)? {
        Some((_, schema)) => schema,
        None if parameter.get("schema").is_null() => parameter,
        None => parameter.get("schema"),
    };
    let mut of = schemas.type_of(schema)?;
    of.example = example_of(parameter.get("example"), &of.name).or(of.example);
    let marks = those_that_hold([
        (place, true),
        (Mark::Required, place == Mark::InPath || parameter.get("required").is_true()),
        (Mark::Deprecated, parameter.get("deprecated").is_true()),
    ]);
    let label = one_line(parameter.get("description").text(), MAX_LABEL_CHARS);
    Ok(Field { name, label, of, marks })
}

/// The media type and its schema, for JSON if that is among them.
fn content_of<'a>(
    schemas: &Schemas,
    holder: &'a Node<'a>,
) -> Result<Option<(&'a str, &'a Node<'a>)>, Refusal> {
    let all = holder.get("content").members();
    schemas.steps.take(all.iter().map(|(media_type, _)| 1 + media_type.len() / 8).sum())?;
    let chosen = all.iter().find(|(media_type, _)| is_json(media_type)).or(all.first());
    Ok(chosen.map(|(media_type, content)| (*media_type, content.get("schema"))))
}

fn is_json(media_type: &str) -> bool {
    media_type.contains("json") || media_type == "*/*"
}

fn example_path(path: &str, parameters: &[Field]) -> String {
    let mut pieces = path.split('{');
    let mut example = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
        let parameter = parameters.iter().find(|it| it.name == name && it.is(Mark::InPath));
        let value = parameter.map_or("1".to_owned(), |it| in_json(&it.of, Dialect::OpenApi));
        let value = serde_json::from_str::<String>(&value).unwrap_or(value);
        example.extend(utf8_percent_encode(&value, IN_SEGMENT).chain([rest]));
    }
    example
}
