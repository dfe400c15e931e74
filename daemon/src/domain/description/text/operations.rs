//! All that is known of an operation.

use super::examples::{Example, Values, object};
use super::fields::{self, type_text};
use super::{Context, lines::Lines};
use crate::domain::description::literals::{in_url, json_string};
use crate::domain::description::model::{Dialect, Heading, Mark, Operation, Type};
use crate::domain::description::stored::Damaged;

const MAX_QUERY_PARAMETERS: usize = 100;

pub fn write(
    context: &Context,
    lines: &mut Lines,
    heading: &Heading,
    operation: &Operation,
) -> Result<(), Damaged> {
    if context.dialect() == Dialect::OpenApi && !heading.name.is_empty() {
        lines.add(&format!("Its id is {}.", heading.name));
    }
    if let Some(media_type) = &operation.media_type {
        lines.add(&format!(
            "Its body is {media_type}, and {}_write sends JSON, or a form if the body is text such as a=1&b=2.",
            context.label
        ));
    }
    example(context, heading, operation, "Example")?.inspect(|line| lines.add(line));
    let room = lines.room() / 2;
    fields::list(context, lines, "Parameters:", &operation.parameters, room);
    operation.body.as_ref().inspect(|it| lines.add(&format!("Body: {}", type_text(it))));
    operation.returns.as_ref().inspect(|it| lines.add(&format!("Answer: {}", type_text(it))));

    let body = operation.body.iter().map(|of| ("body", of));
    let parameters = operation.parameters.iter().map(|it| (it.name.as_str(), &it.of));
    let answer = operation.returns.iter().map(|of| ("answer", of));
    fields::list_inner_types(context, lines, body.chain(parameters).chain(answer))
}

pub fn example(
    context: &Context,
    heading: &Heading,
    operation: &Operation,
    purpose: &str,
) -> Result<Option<String>, Damaged> {
    let dialect = context.dialect();
    let mut values = Values::new(context);
    let at = |place| operation.parameters.iter().filter(move |it| it.is(place));
    let mut query = Vec::new();
    for field in at(Mark::InQuery).filter(|it| it.is(Mark::Required)).take(MAX_QUERY_PARAMETERS) {
        let value = match dialect {
            Dialect::OpenApi => values.of(&Type { lists: 0, ..field.of.clone() })?,
            _ if field.name.starts_with('@') => json_string(&values.of(&field.of)?),
            _ => json_string(&in_url(&field.of, dialect)),
        };
        query.push((field.name.clone(), value));
    }
    // Some services want each parameter of an action, and a body even if there is none.
    let in_body =
        at(Mark::InBody).filter(|it| dialect != Dialect::OpenApi || it.is(Mark::Required));
    let members = values.members(in_body)?;
    let body = match &operation.body {
        Some(of) => Some(values.of(of)?),
        None => (dialect == Dialect::OData4 || !members.is_empty()).then(|| object(&members)),
    };
    let path = operation.example_path.as_str().into();
    let example =
        Example { method: heading.method, path, query, body, needs_etag: operation.needs_etag };
    Ok(example.line(context, purpose))
}
