//! The documents and the variables that an HTTP request carries.

use http::{
    Method,
    header::{CONTENT_ENCODING, CONTENT_TYPE, UPGRADE},
};
use url::form_urlencoded;

use crate::domain::{
    base::{Object, Payload, json},
    request::{Cause, Outbound, media_type::media_type},
};

const MAX_DOCUMENTS: usize = 100;
/// Clients put these in the URL for the service's log, or for its version. None brings an operation.
const HARMLESS_PARAMETERS: [&str; 5] =
    ["api-version", "op", "operation", "operationName", "opname"];
/// A parameter or a member with one of these in its name may bring an operation or name a stored one.
const CHOOSING_PARTS: [&str; 8] =
    ["doc", "extensions", "hash", "mutation", "operation", "persisted", "query", "variables"];

const NOT_JSON: Cause = "its body is not valid JSON";
const UNKNOWN_PARAMETER: Cause = "its URL has a parameter that may choose the operation";

pub struct Envelope {
    pub document: String,
    pub variables: Object,
}

/// Whether anything in the request could tell a GraphQL service what to do.
pub fn may_hold_operation(request: &Outbound) -> bool {
    let in_body = || {
        let is_plain = !request.has_more && !request.headers.contains_key(CONTENT_ENCODING);
        let Some(body) = json_of(&request.body).ok().filter(|_| is_plain) else { return true };
        let items = body.items().unwrap_or_else(|| vec![body]);
        !is_only_json(request)
            || items.iter().any(|item| item.object().iter().any(|(name, _)| may_choose(&name)))
    };
    request.headers.contains_key(UPGRADE)
        || parameters(request).any(|(name, _)| may_choose(&name))
        || request.has_body() && in_body()
}

pub fn read(request: &Outbound) -> Result<Vec<Envelope>, Cause> {
    if request.has_more {
        return Err("it is too long to read");
    }
    if request.headers.contains_key(UPGRADE) {
        return Err("it opens a connection for further requests");
    }
    if request.url.query().is_some_and(|query| query.contains(';')) {
        return Err("its URL has a semicolon, which may divide a parameter");
    }
    match request.method {
        Method::GET | Method::HEAD if request.body.is_empty() => Ok(vec![in_url(request)?]),
        Method::POST => in_body(request),
        _ => Err("it is neither a POST nor a GET without a body"),
    }
}

fn in_url(request: &Outbound) -> Result<Envelope, Cause> {
    let mut members = Object::default();
    for (name, value) in parameters(request) {
        let value = match &*name {
            name if HARMLESS_PARAMETERS.contains(&name) => continue,
            "query" if members.get("query").is_none() => json::raw(&value),
            "variables" | "extensions" if value.is_empty() => continue,
            "variables" | "extensions" if members.get(&name).is_none() => {
                json_of(value.as_bytes()).map_err(|_| "its variables are not clear JSON")?
            }
            _ => return Err(UNKNOWN_PARAMETER),
        };
        members.set(&name, value);
    }
    in_object(&members.to_payload())
}

fn in_body(request: &Outbound) -> Result<Vec<Envelope>, Cause> {
    if parameters(request).any(|(name, _)| !HARMLESS_PARAMETERS.contains(&&*name)) {
        return Err(UNKNOWN_PARAMETER);
    }
    if request.body.is_empty() {
        return Err("it has no query");
    }
    let is_untyped = !request.headers.contains_key(CONTENT_TYPE)
        && !request.headers.contains_key(CONTENT_ENCODING);
    let kind = if is_untyped { String::new() } else { media_type(&request.headers)?.essence };
    match &*kind {
        "application/graphql" => {
            let document = str::from_utf8(&request.body).map_err(|_| "it is not UTF-8")?;
            return Ok(vec![Envelope {
                document: document.to_owned(),
                variables: Object::default(),
            }]);
        }
        // curl calls its JSON a form unless it is told otherwise, and GitHub's manual does not tell it.
        ""
        | "application/json"
        | "application/graphql+json"
        | "application/x-www-form-urlencoded" => {}
        _ => return Err("its content type is neither application/json nor application/graphql"),
    }
    let body = json_of(&request.body)?;
    if !is_only_json(request) {
        return Err("its body is both JSON and a form");
    }
    let items = body.items().unwrap_or_else(|| vec![body]);
    if !(1..=MAX_DOCUMENTS).contains(&items.len()) {
        return Err("it has no documents, or more than 100");
    }
    items.iter().map(in_object).collect()
}

fn in_object(request: &Payload) -> Result<Envelope, Cause> {
    let members = Object::parse(request).ok_or("it is not a JSON object")?;
    for (name, value) in members.iter() {
        let is_object = value.is_object() || value.get() == "null";
        match &*name {
            "query" | "operationName" => {}
            "variables" if is_object => {}
            "variables" => return Err("its variables are not a JSON object"),
            // Apollo's client says in this which version it is.
            "extensions"
                if is_object && value.object().iter().all(|it| it.0 == "clientLibrary") => {}
            "extensions" => return Err("it has an extension, such as a persisted query"),
            _ => return Err("it has a member that may choose the operation"),
        }
    }
    let document = members.read("query").ok_or("it has no query")?;
    Ok(Envelope { document, variables: members.inner("variables") })
}

fn json_of(bytes: &[u8]) -> Result<Payload, Cause> {
    let value =
        Payload::parse(str::from_utf8(bytes).map_err(|_| NOT_JSON)?).map_err(|_| NOT_JSON)?;
    json::check_unambiguous(value.get()).map_err(|_| "it has a key twice, or nests too deeply")?;
    Ok(value)
}

/// Whether a service that goes by the content type would find no field of a form in a JSON body.
fn is_only_json(request: &Outbound) -> bool {
    let mut later_fields = request.body.split(|byte| b"&;".contains(byte)).skip(1);
    media_type(&request.headers).is_ok_and(|kind| kind.essence.ends_with("json"))
        || !later_fields.any(|field| field.contains(&b'='))
}

/// Some services also end a parameter at `;`.
fn parameters(request: &Outbound) -> impl Iterator<Item = (String, String)> {
    let pieces = request.url.query().unwrap_or_default().split(';');
    pieces.flat_map(|piece| form_urlencoded::parse(piece.as_bytes()).into_owned())
}

fn may_choose(name: &str) -> bool {
    // Some services fold case by Unicode's rules.
    let name = name.to_uppercase().to_lowercase();
    name == "id" || CHOOSING_PARTS.iter().any(|part| name.contains(part))
}
