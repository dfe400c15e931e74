//! Where raw text enters and leaves rmcp's typed messages.
//!
//! Going out, text rides as a string under [`SEAL`] and is spliced back by [`unseal`]. Coming in,
//! the body of every relayed response becomes one opaque string. Each stub is built here from
//! nothing, and text that was spliced is not looked at again, so a peer cannot forge a seal.

use rmcp::model::{
    ErrorCode, ErrorData, MetaObject, RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::lines::Fault;
use crate::domain::{
    json::{self, Object},
    message::{Reply, describe_error},
};

pub const SEAL: &str = "gatepost/sealed";
pub const PROGRESS_TOKEN: &str = "progressToken";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// The `_meta` keys that describe one hop, and are replaced on the next.
const HOP_KEYS: [&str; 6] = [
    PROGRESS_TOKEN,
    CAPABILITIES,
    LOG_LEVEL,
    SUBSCRIPTION_ID,
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientInfo",
];

/// What rmcp adds to a result for a 2026 agent.
const ERA_MEMBERS: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];

/// Values that go into headers are short and shallow.
const SKELETON_DEPTH: usize = 8;
const SKELETON_VALUE_BYTES: usize = 16 * 1024;

pub fn seal(raw: Box<RawValue>) -> MetaObject {
    MetaObject(Map::from_iter([(SEAL.to_owned(), Value::String(Box::<str>::from(raw).into()))]))
}

pub fn seal_error(error: Box<RawValue>) -> ErrorData {
    ErrorData::new(ErrorCode(describe_error(&error).0), "", Some(Value::Object(seal(error).0)))
}

/// Splits parameters into what is relayed and the `_meta` of this hop.
pub fn split_hop(params: Object<'_>) -> (Box<RawValue>, Map<String, Value>) {
    let Some(mut meta) = params.get("_meta").and_then(Object::parse) else {
        return (params.to_raw(), Map::new());
    };
    let hop: Map<String, Value> =
        HOP_KEYS.iter().filter_map(|&key| Some((key.to_owned(), meta.read(key)?))).collect();
    let mut relayed = params.clone();
    if HOP_KEYS.iter().any(|key| meta.get(key).is_some()) {
        meta.retain(|key| !HOP_KEYS.contains(&key));
        if meta.is_empty() { relayed.remove("_meta") } else { relayed.set("_meta", meta.to_raw()) }
    }
    (relayed.to_raw(), hop)
}

/// The scalars of an object, from which rmcp makes or checks the `Mcp-*` headers.
pub fn skeleton(object: &Object<'_>) -> Map<String, Value> {
    fn to_depth(object: &Object<'_>, depth: usize) -> Map<String, Value> {
        let bone = |value: &RawValue| match value.get().as_bytes() {
            [b'{', ..] if depth > 0 => {
                Some(Value::Object(to_depth(&Object::parse(value)?, depth - 1)))
            }
            [b'{' | b'[', ..] => None,
            scalar => serde_json::from_slice(
                Some(scalar).filter(|_| scalar.len() <= SKELETON_VALUE_BYTES)?,
            )
            .ok(),
        };
        object.iter().filter_map(|(name, value)| Some((name, bone(value)?))).collect()
    }
    let mut object = object.clone();
    object.retain(|member| matches!(member, "name" | "uri" | "arguments"));
    to_depth(&object, SKELETON_DEPTH)
}

/// The text of a message that rmcp wants sent.
pub fn unseal_message(message: &impl Serialize) -> String {
    unseal(serde_json::to_value(message).unwrap_or_default())
}

pub fn unseal(mut stub: Value) -> String {
    let places = [("result", "_meta"), ("error", "data"), ("params", "_meta")];
    let sealed = places.into_iter().find_map(|(member, holder)| {
        match stub.get_mut(member)?.get_mut(holder)?.as_object_mut()?.remove(SEAL)? {
            Value::String(text) => Some((member, text)),
            _ => None,
        }
    });
    let Some((member, text)) = sealed else { return stub.to_string() };
    let body = stub[member].take();
    if member == "params" {
        let mut hop = body["_meta"].as_object().cloned().unwrap_or_default();
        // rmcp offers a progress token with every request, but nobody here listens for it.
        hop.remove(PROGRESS_TOKEN);
        return with_params(head_of(stub, member), &text, &hop);
    }
    let mut additions: Vec<(&str, &Value)> = Vec::new();
    if member == "error" {
        additions.push(("code", &body["code"]));
    } else {
        additions.extend(ERA_MEMBERS.into_iter().filter_map(|name| Some((name, body.get(name)?))));
    }
    if additions.is_empty() {
        return envelope(head_of(stub, member), member, &text);
    }
    let mut object: Object<'_> = serde_json::from_str(&text).unwrap_or_default();
    let is_interim = object.read::<&str>("resultType") == Some("input_required");
    for (name, value) in additions {
        if member == "error" || !is_interim && object.get(name).is_none() {
            object.set(name, json::raw(value));
        }
    }
    edited_envelope(head_of(stub, member), member, &object)
}

/// The same for a server's message. The result of a 2025 agent's call, to which rmcp adds nothing,
/// is common enough to be written without a detour.
pub fn unseal_to_agent(message: &ServerJsonRpcMessage) -> String {
    if let ServerJsonRpcMessage::Response(response) = message
        && let ServerResult::CallToolResult(stub) = &response.result
        && stub.result_type.is_none()
        && let Some(Value::String(text)) = stub.meta.as_ref().and_then(|meta| meta.get(SEAL))
    {
        return envelope(head(&response.id, None), "result", text);
    }
    unseal_message(message)
}

/// The start of a message, up to where its body goes. `method` is one of the protocol's own.
pub fn head(id: &RequestId, method: Option<&str>) -> String {
    let id = json::raw(id);
    let [before, method, after] = method.map_or([""; 3], |method| [r#","method":""#, method, "\""]);
    [r#"{"id":"#, id.get(), r#","jsonrpc":"2.0""#, before, method, after].concat()
}

fn head_of(mut stub: Value, member: &str) -> String {
    stub.as_object_mut().map(|stub| stub.remove(member));
    let mut head = stub.to_string();
    head.pop();
    head
}

/// A request or notification with these `params`, and this hop's `_meta` keys.
pub fn with_params(head: String, params: &str, hop: &Map<String, Value>) -> String {
    if hop.is_empty() {
        return envelope(head, "params", params);
    }
    let mut params: Object<'_> = serde_json::from_str(params).unwrap_or_default();
    let mut meta = params.get("_meta").and_then(Object::parse).unwrap_or_default();
    hop.iter().for_each(|(key, value)| meta.set(key, json::raw(value)));
    let meta = meta.to_raw();
    params.set("_meta", meta);
    edited_envelope(head, "params", &params)
}

fn envelope(head: String, member: &str, body: &str) -> String {
    one_line([&head, ",\"", member, "\":", body, "}"].concat())
}

fn edited_envelope(mut out: String, member: &str, body: &Object<'_>) -> String {
    out.extend([",\"", member, "\":"]);
    body.write(&mut out);
    out.push('}');
    one_line(out)
}

fn one_line(out: String) -> String {
    // In valid JSON a line break can only be white space, and here it would end the message.
    if memchr::memchr2(b'\n', b'\r', out.as_bytes()).is_some() {
        out.replace(['\n', '\r'], " ")
    } else {
        out
    }
}

/// The body of a response as rmcp is to carry it. The last character says what it is.
pub fn opaque(body: &RawValue, is_error: bool) -> Value {
    Value::String([body.get(), if is_error { "E" } else { "R" }].concat())
}

/// Stands for a response that had to be dropped.
pub fn opaque_fault(fault: Fault) -> Value {
    json!(match fault {
        Fault::TooLarge => "L",
        Fault::NoRoom => "N",
        Fault::NotJson => "?",
    })
}

pub fn open(opaque: Value) -> Result<Reply, Fault> {
    let Value::String(mut text) = opaque else { return Err(Fault::NotJson) };
    let wrap = match text.pop() {
        Some('R') => Reply::Result,
        Some('E') => Reply::Error,
        Some('L') => return Err(Fault::TooLarge),
        Some('N') => return Err(Fault::NoRoom),
        _ => return Err(Fault::NotJson),
    };
    RawValue::from_string(text)
        .ok()
        .filter(|body| body.get().starts_with('{'))
        .map(wrap)
        .ok_or(Fault::NotJson)
}

#[cfg(test)]
mod tests {
    use rmcp::model::{CallToolResult, ClientJsonRpcMessage, ClientResult};

    use super::*;

    const AWKWARD: &str = r#"{"z":1.10,"big":123456789012345678901234567890,"lone":"\ud800","_meta":{"gatepost/sealed":"{}"}}"#;

    fn awkward() -> Box<RawValue> {
        RawValue::from_string(AWKWARD.to_owned()).unwrap()
    }

    #[test]
    fn a_sealed_result_leaves_as_it_came_even_if_it_imitates_a_seal() {
        let mut stub = CallToolResult::default();
        (stub.meta, stub.result_type) = (Some(seal(awkward())), None);
        let message = ServerJsonRpcMessage::response(
            ServerResult::CallToolResult(stub),
            RequestId::Number(7),
        );
        assert_eq!(unseal_to_agent(&message), unseal_message(&message));
        assert!(unseal_message(&message).ends_with(&format!(r#","result":{AWKWARD}}}"#)));
    }

    #[test]
    fn rmcp_decodes_an_opaque_body_as_a_custom_result_on_both_sides() {
        let text =
            json!({ "jsonrpc": "2.0", "id": 1, "result": opaque(&awkward(), false) }).to_string();
        let ServerJsonRpcMessage::Response(from_server) = serde_json::from_str(&text).unwrap()
        else {
            panic!()
        };
        let ClientJsonRpcMessage::Response(from_agent) = serde_json::from_str(&text).unwrap()
        else {
            panic!()
        };
        let (ServerResult::CustomResult(a), ClientResult::CustomResult(b)) =
            (from_server.result, from_agent.result)
        else {
            panic!("decoded as a typed result")
        };
        for carried in [a.0, b.0] {
            assert!(matches!(open(carried), Ok(Reply::Result(body)) if body.get() == AWKWARD));
        }
    }
}
