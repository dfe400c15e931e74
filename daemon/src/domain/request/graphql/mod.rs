//! What a GraphQL request does: a query reads, and a mutation is named by its top-level field.

mod document;
mod envelope;
#[cfg(test)]
mod tests;

use gatepost_proto::Class;
use http::{Method, header::CONTENT_TYPE};
use indexmap::IndexSet;
use memchr::memmem;
use url::Url;

use self::document::{Mutation, Operations};
use super::{Cause, Outbound, fields, meaning::Meaning, path, shown};
use crate::domain::{
    base::{Object, json},
    call::{Contents, Description, MUTATION, Operation, Part, Unreadable, UnreadableKind},
};

/// The last segment of an endpoint's path is one of these.
const ENDPOINTS: [&str; 3] = ["graphql", "graphql.json", "gql"];

/// Nothing if no service would take the request for GraphQL. `plain` has its names as any request.
pub fn meaning(request: &Outbound, plain: &Operation) -> Option<Meaning> {
    if !may_be_request(request, plain) {
        return None;
    }
    let operations = match plain.is_overridden() {
        true => Err("a service may take it for another method or path"),
        false => envelope::read(request).and_then(|envelopes| Operations::read(&envelopes)),
    };
    let has_usual_method = matches!(request.method, Method::GET | Method::HEAD | Method::POST);
    if !has_usual_method || !is_endpoint(&request.url) {
        return Some(suspected(request, plain, operations));
    }
    Some(match operations {
        Ok(operations) if !operations.mutations.is_empty() => {
            mutations(request, plain, &operations)
        }
        Ok(_) if request.method == Method::POST => Meaning::ordinary(request, plain.as_query()),
        Ok(_) => Meaning::ordinary(request, plain.clone()),
        Err(cause) => {
            Meaning::unreadable(request, with_post(plain), UnreadableKind::Graphql, cause)
        }
    })
}

/// Whether a service may take it for GraphQL, however it is spelled. A path with such a segment may
/// also be that of a repository or a file, so the request must hold something that may be an operation.
pub fn may_be_request(request: &Outbound, plain: &Operation) -> bool {
    let is_endpoint_name = |segment: &str| {
        let stem = segment.split('.').next().unwrap_or_default();
        ENDPOINTS.iter().any(|name| name.eq_ignore_ascii_case(stem))
    };
    let mut kinds = request.headers.get_all(CONTENT_TYPE).iter();
    let says_so = plain.possible_paths().any(|path| path.split('/').any(is_endpoint_name))
        || kinds.any(|it| memmem::find(&it.as_bytes().to_ascii_lowercase(), b"graphql").is_some());
    says_so
        && (request.method == Method::POST && is_endpoint(&request.url)
            || envelope::may_hold_operation(request))
}

pub fn is_endpoint(url: &Url) -> bool {
    path::plain(url).is_some_and(|path| {
        let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        ENDPOINTS.contains(&last) && !path::names_script(&path)
    })
}

/// A block on posting to an endpoint also covers a mutation that is sent there in another way.
fn with_post(plain: &Operation) -> Operation {
    let mut operation = Operation { class: Class::Unknown, ..plain.clone() };
    let posts =
        IndexSet::<String>::from_iter(plain.possible_paths().map(|it| format!("POST:{it}")));
    operation
        .block_aliases
        .extend(posts.into_iter().filter(|it| !plain.block_aliases.contains(it)));
    operation
}

fn operation_named(tool: String) -> Operation {
    Operation { tool, aliases: Vec::new(), block_aliases: Vec::new(), class: Class::Unknown }
}

/// A mutation by its own name alone, which a block covers in any case.
fn operation_of(mutation: &Mutation) -> Operation {
    let tool = format!("{MUTATION}:{}", mutation.name);
    Operation { block_aliases: vec![tool.clone()], ..operation_named(tool) }
}

fn mutations(request: &Outbound, plain: &Operation, operations: &Operations) -> Meaning {
    let is_post = request.method == Method::POST;
    let with_plain_names = |mutation: &Mutation| {
        let mut operation = operation_of(mutation);
        // An allow of reading must not cover a mutation that is sent as a GET.
        if is_post {
            operation.aliases.extend([&plain.tool].into_iter().chain(&plain.aliases).cloned());
        }
        operation.block_aliases.extend(with_post(plain).block_aliases);
        operation
    };
    let descriptions = vec![carrier(request, plain, operations.has_query)];
    if let [only] = &operations.mutations[..] {
        return Meaning {
            operation: with_plain_names(only),
            contents: Contents::Single,
            arguments: fields::of_object(&only.arguments),
            descriptions,
            shown: shown::whole(request, shown_mutation(only)),
        };
    }
    let several = || operations.mutations.iter();
    let names = Vec::from_iter(IndexSet::<&str>::from_iter(several().map(|it| &*it.name)));
    let parts =
        several().map(|it| Part::new(with_plain_names(it), &fields::of_object(&it.arguments)));
    let listed = Vec::from_iter(several().map(|it| shown_mutation(it).to_payload()));
    Meaning {
        operation: operation_named(format!("{MUTATION}:{}", names.join(","))),
        contents: Contents::Batch { parts: parts.collect(), is_at_root: true },
        arguments: fields::unread("it has several mutations"),
        descriptions,
        shown: shown::whole(request, Object::default().with("mutations", json::raw(&listed))),
    }
}

/// The request that carries some mutations, for the rules whose conditions test its `query` or its
/// `variables`, and for those about the queries beside the mutations.
fn carrier(request: &Outbound, plain: &Operation, has_query: bool) -> Description {
    let mut operation = with_post(plain);
    if has_query {
        operation.block_aliases.extend(plain.as_query().block_aliases);
    }
    let part = Part::new(operation, &fields::of(request));
    if request.method == Method::POST {
        Description::Same(part)
    } else {
        Description::Suspected(part)
    }
}

/// A request that is not plainly to an endpoint keeps its own names, and is no read because of its
/// body. The rules that restrict its mutations cover it.
fn suspected(
    request: &Outbound,
    plain: &Operation,
    operations: Result<Operations, Cause>,
) -> Meaning {
    let parts = match operations {
        Ok(operations) => {
            let part =
                |it: &Mutation| Part::new(operation_of(it), &fields::of_object(&it.arguments));
            Vec::from_iter(operations.mutations.iter().map(part))
        }
        Err(cause) => {
            let kind = UnreadableKind::Graphql;
            let unreadable = Some(Unreadable { kind, cause, is_shown_whole: !request.has_more });
            // With no names, it meets only the rules about mutations.
            let nameless = operation_named(String::new());
            vec![Part { unreadable, ..Part::new(nameless, &fields::unread(cause)) }]
        }
    };
    let class = if parts.is_empty() { plain.class } else { Class::Unknown };
    Meaning {
        descriptions: parts.into_iter().map(Description::Suspected).collect(),
        ..Meaning::ordinary(request, Operation { class, ..plain.clone() })
    }
}

fn shown_mutation(mutation: &Mutation) -> Object {
    Object::default()
        .with("mutation", json::raw(&mutation.name))
        .with("with", mutation.arguments.clone())
}
