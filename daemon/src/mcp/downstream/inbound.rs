//! Sorting an agent's messages into those that are relayed and those that are rmcp's.

use gatepost_proto::MAX_DOCUMENT_BYTES;
use rmcp::model::RequestId;
use serde_json::{Value, json};

use super::seal::opaque;
use crate::domain::{INVALID_REQUEST, Method, Object, Params, Reply, TaskMethod};
use crate::mcp::{
    frame::{Fault, Frame, Kind, Parsed},
    meta,
};

const PARSE_ERROR: i32 = -32700;

/// The method of the stub of any request about a task of 2025.
pub const LEGACY_TASK_METHOD: &str = "gatepost/task";

pub enum Inbound {
    Relayed(Box<Relayed>),
    /// A small message that rmcp handles itself.
    Other(Value),
    /// The error response to send in its place.
    Refused(Value),
}

/// A request that is for the relay.
#[derive(Clone)]
pub struct Relayed {
    pub id: RequestId,
    pub method: Method,
    /// Without this hop's `_meta`, which is in `hop`.
    pub params: gatepost_proto::Result<Params>,
    pub hop: Object,
    unchecked: Object,
}

impl Inbound {
    pub fn all(parsed: Parsed) -> Vec<Self> {
        match parsed {
            Ok(frames) => frames.into_iter().map(Self::of).collect(),
            Err(unusable) => vec![Self::unusable(unusable.outline, unusable.fault)],
        }
    }

    fn of(Frame { kind, envelope }: Frame) -> Self {
        let id = match kind {
            Kind::Response { id: Some(id), reply } => return Self::answer(&id, reply),
            // A response without an id answers nothing, so rmcp gets a notification that it ignores.
            Kind::Response { id: None, .. } => {
                return Self::Other(
                    json!({ "jsonrpc": "2.0", "method": "notifications/unplaced" }),
                );
            }
            Kind::Invalid { id } => {
                let fault = "is neither a request, a notification nor a response";
                return Self::Refused(refusal(&json!(id), INVALID_REQUEST, fault));
            }
            Kind::Notification { .. } => None,
            Kind::Request { id, method, mut params } => match Method::parse(&method) {
                None | Some(Method::Listen | Method::Ping) => Some(id),
                Some(method) => {
                    let hop = meta::take_hop(&mut params);
                    let unchecked = params.clone();
                    let params = Params::check(params);
                    return Self::Relayed(Relayed { id, method, params, hop, unchecked }.into());
                }
            },
        };
        let small = Some(envelope.to_payload()).filter(|text| text.len() <= MAX_DOCUMENT_BYTES);
        let fault = "is larger than 1 MiB or nests too deeply for its method";
        let refused = || Self::Refused(refusal(&json!(id), INVALID_REQUEST, fault));
        small.and_then(|text| text.read()).map_or_else(refused, Self::Other)
    }

    /// Fails the one request that a dropped line belonged to.
    pub fn unusable(outline: Option<Frame>, fault: Fault) -> Self {
        let id = match outline.map(|frame| frame.kind) {
            Some(Kind::Response { id: Some(id), .. }) => return Self::answer(&id, Err(fault)),
            Some(Kind::Request { id, .. }) => Some(id),
            _ => None,
        };
        let code = if fault == Fault::NotJson { PARSE_ERROR } else { INVALID_REQUEST };
        Self::Refused(refusal(&json!(id), code, &fault.describe()))
    }

    fn answer(id: &RequestId, reply: Result<Reply, Fault>) -> Self {
        Self::Other(json!({ "jsonrpc": "2.0", "id": id, "result": opaque(reply) }))
    }
}

impl Relayed {
    /// Whether rmcp would find nothing wrong with the request's own members.
    pub fn is_plainly_valid(&self) -> bool {
        let is_text =
            |name: &&str| self.unchecked.get(name).is_some_and(|it| it.get().starts_with('"'));
        use Method::{CallTool, GetPrompt, List, ReadResource};
        matches!(self.method, List(_) | CallTool | GetPrompt | ReadResource)
            && self.needed().iter().all(is_text)
    }

    /// What rmcp gets to see. `has_headers` adds what it needs to check the `Mcp-*` headers.
    pub fn stub(&self, has_headers: bool) -> Value {
        let values = has_headers.then(|| meta::header_values(&self.unchecked));
        let mut stub = values.unwrap_or_default();
        stub.retain(|name, value| name == "arguments" && value.is_object());
        let member = |&name: &&str| Some((name.to_owned(), self.unchecked.read(name)?));
        stub.extend(self.needed().iter().filter_map(member));
        let hop = self.hop.iter().filter_map(|(key, value)| Some((key, value.read::<Value>()?)));
        if !self.hop.is_empty() {
            stub.insert("_meta".to_owned(), hop.collect());
        }
        let method = match self.method {
            // rmcp knows only the tasks of 2026, and would refuse those of 2025 by their names.
            Method::Task(_) if self.hop.get(meta::PROTOCOL_VERSION).is_none() => LEGACY_TASK_METHOD,
            method => method.name(),
        };
        if self.method == Method::Task(TaskMethod::Update) {
            stub.insert("inputResponses".to_owned(), json!({}));
        }
        json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": stub })
    }

    fn needed(&self) -> &'static [&'static str] {
        match self.method {
            Method::CallTool | Method::GetPrompt => &["name"],
            Method::ReadResource | Method::Subscribe | Method::Unsubscribe => &["uri"],
            Method::Complete => &["ref", "argument"],
            Method::SetLevel => &["level"],
            Method::Task(_) => &["taskId"],
            Method::List(_) | Method::Listen | Method::Ping => &[],
        }
    }
}

pub fn refusal(id: &Value, code: i32, fault: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("The message {fault}.") } })
}
