//! A request to an API as the gate sees it.

mod batch;
mod body;
mod collection;
mod example;
mod fields;
mod git;
mod graphql;
mod meaning;
mod media_type;
mod navigation;
mod nested_rows;
mod npm;
mod operation;
mod path;
mod shown;
#[cfg(test)]
mod testing;

use std::sync::Arc;

pub use body::FieldWatch;
use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

use self::{collection::Key, meaning::Meaning};
use super::base::{Object, Root};
use super::call::{Call, Caller, Contents, Operation, Subject};
use super::config::Definition;
use super::mcp::Params;

/// Why a request cannot be read, as a clause about it.
type Cause = &'static str;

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
        let plain = Operation::of(self, root, None);
        let meaning = batch::meaning(self, root, &plain)
            .or_else(|| git::meaning(self, root, &plain))
            .or_else(|| graphql::meaning(self, &plain))
            .or_else(|| npm::meaning(self, &plain))
            .unwrap_or_else(|| Meaning::ordinary(self, plain));
        let Meaning { operation, contents, arguments, mut descriptions, shown } = meaning;
        let Operation { tool, aliases, block_aliases, class } = operation;
        let params = Params::own(Object::default().with("arguments", shown.to_payload()));
        let call =
            Call::new(caller, Subject::named(&api.label, api.identity, &tool, class), params);
        if matches!(contents, Contents::Single) {
            descriptions.extend(navigation::detours(self, root));
        }
        let mut call = Call { aliases, block_aliases, contents, arguments, descriptions, ..call };
        if let Some((key, names)) = collection::names(self, root).filter(|_| self.is_plain(&call)) {
            call.collection = (key == Key::InParentheses).then(|| names[0].clone());
            call.aliases.extend(names);
        }
        call
    }

    /// For a request that a model has made with an API's tool. Each such write offers its whole collection.
    pub fn as_call_of_tool(&self, caller: Arc<Caller>, api: &Definition, root: &Root) -> Call {
        let mut call = self.as_call(caller, api, root);
        if !self.method.is_safe() && self.is_plain(&call) {
            let keyed = collection::names(self, root).map(|(_, [whole, _])| whole);
            call.collection = keyed.or_else(|| Some(call.tool.clone()));
        }
        call
    }

    /// Whether its call is named by its own method and path, and is nothing more.
    fn is_plain(&self, call: &Call) -> bool {
        matches!(call.contents, Contents::Single)
            && call.tool.split_once(':').is_some_and(|(method, _)| self.method == method)
    }

    fn has_body(&self) -> bool {
        self.has_more || !self.body.is_empty()
    }
}
