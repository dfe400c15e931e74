//! Reading OpenAPI 3 and Swagger 2, in JSON or YAML.

mod operations;
mod schemas;
mod servers;
#[cfg(test)]
mod tests;
mod tree;

use encoding_rs::UTF_8;
use gatepost_proto::text;

use self::servers::{Base, servers_of};
use self::{schemas::Schemas, tree::Node};
use super::limits::{
    MAX_DOCUMENT_BYTES, MAX_LABEL_CHARS, Refusal, STEPS_OF_A_COPY, one_line, shown_name,
};
use super::model::{Dialect, Entry, Heading, Kind, Operation, Shape, Summary};
use super::{navigations::Navigations, stored::Writer};
use crate::domain::base::Root;

const METHODS: [&str; 7] = ["get", "post", "put", "patch", "delete", "options", "query"];
const MAX_PATH_CHARS: usize = 1000;
const MAX_SUMMARY_CHARS: usize = 120;
/// Of the names of fields by which one operation is found.
const MAX_SEARCHED_FIELDS: usize = 200;

/// An operation under the root, before its shapes are defined.
struct Found<'a> {
    method: String,
    path: String,
    node: &'a Node<'a>,
    operation: Operation,
}

/// Gives the bytes of a [`Description`](super::Description), whose paths are under `root`.
pub fn read_openapi(bytes: &[u8], root: &Root) -> Result<Vec<u8>, Refusal> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(Refusal::TooLarge);
    }
    let text = UTF_8.decode(bytes).0;
    if text.trim_start().starts_with('<') {
        return Err(Refusal::OtherKind);
    }
    let document = Node::parse(&text)?;
    if document.get("openapi").is_null() && document.get("swagger").is_null() {
        return Err(Refusal::OtherKind);
    }
    let mut items = document.get("paths").members();
    items.retain(|(path, _)| !path.starts_with("x-"));
    let base = Base::choose(&document, &Vec::from_iter(items.iter().map(|it| it.0)), root);
    let mut schemas = Schemas::new(&document);
    let (found, outside) = operations_in(&mut schemas, &base, items)?;
    schemas.define_shapes()?;

    let mut writer = Writer::default();
    for found in found {
        add(&mut writer, found, &schemas.shapes)?;
    }
    let remarks = [
        (outside > 0).then(|| format!("Operations outside the root are left out ({outside}).")),
        base.is_assumed.then(|| {
            "The document names no address under the root, so its paths are taken to start there."
                .to_owned()
        }),
        schemas.has_unread_reference.then(|| {
            "Some parts are missing, since Gatepost follows no reference to another document."
                .to_owned()
        }),
    ];
    let summary = Summary {
        dialect: Dialect::OpenApi,
        title: one_line(document.get("info").get("title").text(), MAX_LABEL_CHARS),
        remarks: remarks.into_iter().flatten().collect(),
    };
    // A document that used up its steps has been read only in part.
    schemas.steps.take(0)?;
    writer.finish(&summary, &schemas.shapes, &Navigations::default())
}

/// Those under the root, and the number of the others.
fn operations_in<'a>(
    schemas: &mut Schemas<'a>,
    base: &Base,
    items: Vec<(&str, &'a Node<'a>)>,
) -> Result<(Vec<Found<'a>>, usize), Refusal> {
    let mut found = Vec::new();
    let mut outside = 0;
    for (path, item) in items {
        let item = schemas.resolve(item);
        for method in METHODS {
            let node = item.get(method);
            if node.is_null() {
                continue;
            }
            let mut servers = servers_of(node);
            if servers.is_empty() {
                servers = servers_of(item);
            }
            schemas.steps.take(STEPS_OF_A_COPY * (4 + servers.len()))?;
            let Some(path) = base.path_under_root(&servers, path) else {
                outside += 1;
                continue;
            };
            let path = text::excerpt(&path, MAX_PATH_CHARS);
            let operation = operations::read(schemas, &path, item, node)?;
            found.push(Found { method: method.to_ascii_uppercase(), path, node, operation });
        }
    }
    Ok((found, outside))
}

fn add(writer: &mut Writer, found: Found, shapes: &[Shape]) -> Result<(), Refusal> {
    let Found { method, path, node, operation } = found;
    let mut label = match node.get("summary").text() {
        "" => one_line(&operation.note, MAX_SUMMARY_CHARS),
        summary => one_line(summary, MAX_SUMMARY_CHARS),
    };
    if node.get("deprecated").is_true() {
        label += " (deprecated)";
    }
    let tag = node.get("tags").items().first().map(Node::text);
    let is_topic = |it: &&str| it.len() > 3 && !it.starts_with('{');
    let group = tag.filter(|it| !it.is_empty()).or(path.split('/').find(is_topic));
    let heading = Heading {
        kind: Kind::Operation,
        name: &shown_name(node.get("operationId").text()),
        method: &method,
        path: &path,
        label: label.trim_start(),
        group: &shown_name(group.unwrap_or("other")),
        parent: None,
    };
    let of_values = operation.body.iter().chain(&operation.returns).filter_map(|it| it.shape);
    let with_bases = of_values.flat_map(|id| shapes[id].bases.iter().copied().chain([id]));
    let fields = with_bases.take(MAX_SEARCHED_FIELDS).flat_map(|id| &shapes[id].fields);
    let names = operation.parameters.iter().chain(fields).map(|field| field.name.as_str());
    let words = Vec::from_iter(names.take(MAX_SEARCHED_FIELDS)).join(" ");
    writer.add(heading, &Entry::Operation(operation), [&*words].into_iter())
}
