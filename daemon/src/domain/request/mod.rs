//! A request to an API as the gate sees it.

mod batch;
mod fields;
mod operation;

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use gatepost_proto::Class;
use http::{HeaderMap, Method};
use url::Url;

use super::base::{Object, Payload, Root, json};
use super::call::{Call, Caller, Contents, Operation, Subject};
use super::config::Definition;
use super::mcp::Params;

/// An HTTP request before its credential is added.
#[derive(Clone)]
pub struct Outbound {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether `body` is only the start, and the rest is passed on unread.
    pub has_more: bool,
}

impl Outbound {
    /// A request with the whole of its body.
    pub fn new(method: Method, url: Url, headers: HeaderMap, body: Bytes) -> Self {
        Self { method, url, headers, body, has_more: false }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url, HeaderMap::new(), Bytes::new())
    }

    pub fn as_call(&self, caller: Arc<Caller>, api: &Definition, root: &Root) -> Call {
        let mut arguments = Object::default();
        arguments.set("method", json::raw(&self.method.as_str()));
        arguments.set("url", json::raw(&self.url));
        let contents = match batch::is_batch(self).then(|| batch::parts(self, root)) {
            None => Contents::Single,
            Some(Ok(parts)) => {
                let lines = Vec::from_iter(parts.iter().map(|part| &part.line));
                arguments.set("batch", json::raw(&lines));
                Contents::Batch {
                    is_at_root: batch::is_at_root(self, root),
                    parts: parts.into_iter().map(|part| part.operation).collect(),
                }
            }
            Some(Err(cause)) => {
                let warning = format!("Gatepost cannot tell what it holds: {cause}");
                arguments.set("batch", json::raw(&warning));
                Contents::Unreadable(cause)
            }
        };
        arguments.set("headers", json::raw(&shown_headers(&self.headers)));
        match str::from_utf8(&self.body) {
            Ok("") => {}
            Ok(text) => {
                arguments.set("body", json::raw(&text));
                // As a string, the body would be shown with the escapes that the service decodes.
                let escaped = Some(text).filter(|text| text.contains("\\u"));
                if let Some(value) = escaped.and_then(|text| Payload::parse(text).ok())
                    && json::check_unambiguous(value.get()).is_ok()
                {
                    arguments.set("body_as_json", value);
                }
            }
            Err(_) => arguments.set("body_base64", json::raw(&BASE64_STANDARD.encode(&self.body))),
        }
        let params = Params::own(Object::default().with("arguments", arguments.to_payload()));
        let Operation { tool, aliases, block_aliases, class } = Operation::of(self, root, None);
        let class = if matches!(contents, Contents::Single) { class } else { Class::Unknown };
        let subject = Subject::named(&api.label, api.identity, &tool, class);
        let arguments = fields::of(self, matches!(contents, Contents::Single));
        Call { aliases, block_aliases, contents, arguments, ..Call::new(caller, subject, params) }
    }
}

fn shown_headers(headers: &HeaderMap) -> BTreeMap<&str, String> {
    let joined = |name| {
        let values = headers.get_all(name).iter();
        Vec::from_iter(values.map(|value| String::from_utf8_lossy(value.as_bytes()))).join(", ")
    };
    headers.keys().map(|name| (name.as_str(), joined(name))).collect()
}
