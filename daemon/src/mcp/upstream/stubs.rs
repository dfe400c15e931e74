//! What rmcp is given in the place of a server's own answers.

use std::collections::HashSet;

use rmcp::model::{ListToolsResult, RequestId, ServerJsonRpcMessage, ServerResult};
use serde_json::{Value, json};

use crate::domain::{METHOD_NOT_FOUND, Object, Payload, Reply, describe_error, json};

/// The key under which the stubs of a list of tools carry its text.
const LISTED: &str = "gatepost/listed";

/// The least that rmcp takes as the answer to a greeting, since it is stricter than servers are.
pub fn greeting_stub(
    id: &RequestId,
    is_initialize: bool,
    reply: &Reply,
) -> Option<ServerJsonRpcMessage> {
    let refusal = |error: Value| typed(json!({ "id": id, "error": error }));
    let result = match reply {
        Reply::Error(error) => {
            let (code, message) = describe_error(error);
            let data = error.read::<Value>("data");
            return refusal(json!({ "code": code, "message": message, "data": data }));
        }
        Reply::Result(hello) if is_initialize => json!({
            "protocolVersion": hello.read::<String>("protocolVersion"),
            "capabilities": {}, "serverInfo": { "name": "", "version": "" },
        }),
        Reply::Result(hello)
            if let Some(versions) = hello.read::<Vec<String>>("supportedVersions") =>
        {
            json!({
                "resultType": "complete", "supportedVersions": versions, "capabilities": {},
                "ttlMs": 0, "cacheScope": "private",
            })
        }
        _ => {
            return refusal(
                json!({ "code": METHOD_NOT_FOUND, "message": "not a discover result" }),
            );
        }
    };
    typed(json!({ "id": id, "result": result }))
}

pub fn typed(mut message: Value) -> Option<ServerJsonRpcMessage> {
    message["jsonrpc"] = "2.0".into();
    serde_json::from_value(message).ok()
}

/// The names and schemas of a list of tools, from which rmcp later makes headers.
pub fn tool_stubs(listed: &Object) -> ServerResult {
    let stub = |tool: Payload| {
        let tool = tool.object();
        let schema: serde_json::Map<_, _> = tool.read("inputSchema").unwrap_or_default();
        let stub = json!({ "name": tool.read::<String>("name")?, "inputSchema": schema });
        serde_json::from_value(stub).ok()
    };
    let tools = listed.items("tools").into_iter().filter_map(stub).collect();
    let meta = serde_json::from_value(json!({ LISTED: listed.to_payload().get() })).ok();
    ListToolsResult { meta, ..ListToolsResult::with_all_items(tools) }.into()
}

/// rmcp removes the stubs of tools whose header annotations are invalid, as the protocol demands.
/// Only the name of such a tool is kept, so that it is reported as malformed.
pub fn usable_tools(stubs: &ListToolsResult) -> Object {
    let text =
        stubs.meta.as_ref().and_then(|meta| Payload::parse(meta.get(LISTED)?.as_str()?).ok());
    let listed = text.map(|text| text.object()).unwrap_or_default();
    let usable: HashSet<&str> = stubs.tools.iter().map(|tool| &*tool.name).collect();
    let checked = |tool: Payload| match tool.object().read::<String>("name") {
        Some(name) if usable.contains(&*name) => tool,
        name => json::raw(&json!({ "name": name })),
    };
    let tools = Vec::from_iter(listed.items("tools").into_iter().map(checked));
    listed.with("tools", json::raw(&tools))
}
