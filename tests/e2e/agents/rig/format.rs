//! The four streaming formats in which agents talk to their models.

use crate::harness::*;

#[derive(Clone, Copy)]
pub enum Format {
    Messages,
    Responses,
    Gemini,
    Chat,
}

/// What the model says next.
pub enum Say {
    Text,
    /// A tool as [`Format::tools`] names it, and its arguments.
    Call(String, Value),
}

impl Format {
    /// The tools that a request offers. One in a namespace is `NAMESPACE/NAME`.
    pub fn tools(self, request: &Value) -> Vec<String> {
        let names = |tool: &Value| match self {
            Self::Gemini => list(&tool["functionDeclarations"]).map(name).collect(),
            Self::Chat => vec![name(&tool["function"])],
            Self::Responses if tool["type"] == "namespace" => list(&tool["tools"])
                .map(|inner| format!("{}/{}", name(tool), name(inner)))
                .collect(),
            Self::Responses | Self::Messages => vec![name(tool)],
        };
        list(&request["tools"]).flat_map(names).collect()
    }

    /// The result of the latest call, as JSON text.
    pub fn last_result(self, request: &Value) -> Option<String> {
        let results: Vec<&Value> = match self {
            Self::Messages => list(&request["messages"])
                .flat_map(|message| list(&message["content"]))
                .filter(|part| part["type"] == "tool_result")
                .collect(),
            Self::Responses => list(&request["input"])
                .filter(|item| item["type"] == "function_call_output")
                .collect(),
            Self::Gemini => list(&request["contents"])
                .flat_map(|message| list(&message["parts"]))
                .filter_map(|part| part.get("functionResponse"))
                .collect(),
            Self::Chat => {
                list(&request["messages"]).filter(|message| message["role"] == "tool").collect()
            }
        };
        results.last().map(ToString::to_string)
    }

    /// The body of an answer. `number` makes its ids unique.
    pub fn stream(self, say: &Say, number: usize) -> String {
        let id = format!("call_{number}");
        let events = match self {
            Self::Messages => messages(say, &id),
            Self::Responses => responses(say, &id),
            Self::Gemini => gemini(say),
            Self::Chat => chat(say, &id),
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if matches!(self, Self::Chat) { "data: [DONE]\n\n" } else { "" };
        events.iter().map(frame).collect::<String>() + end
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn name(tool: &Value) -> String {
    tool["name"].as_str().unwrap_or_default().to_owned()
}

fn messages(say: &Say, id: &str) -> Vec<Value> {
    let (block, delta, reason) = match say {
        Say::Text => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
            "end_turn",
        ),
        Say::Call(name, arguments) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(say: &Say, id: &str) -> Vec<Value> {
    let item = match say {
        Say::Text => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] })
        }
        Say::Call(name, arguments) => {
            let (namespace, own) = name.split_once('/').unzip();
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": own.unwrap_or(name), "arguments": arguments.to_string() })
        }
    };
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ]
}

fn gemini(say: &Say) -> Vec<Value> {
    let part = match say {
        Say::Text => json!({ "text": "Done." }),
        Say::Call(name, arguments) => {
            json!({ "functionCall": { "name": name, "args": arguments } })
        }
    };
    let content = json!({ "role": "model", "parts": [part] });
    vec![json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] })]
}

fn chat(say: &Say, id: &str) -> Vec<Value> {
    let (delta, reason) = match say {
        Say::Text => (json!({ "role": "assistant", "content": "Done." }), "stop"),
        Say::Call(name, arguments) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    vec![
        json!({ "id": id, "choices": [{ "index": 0, "delta": delta }] }),
        json!({ "id": id, "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
    ]
}
