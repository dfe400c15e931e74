//! What the provider protects: a notebook, as an MCP server at `/mcp` and as an API under `/api`.

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use serde_json::{Value, json};

use crate::Sample;

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub fn routes() -> Router<Sample> {
    Router::new()
        .route(METADATA, get(metadata))
        .route("/mcp", post(mcp))
        .route("/api", any(api))
        .route("/api/{*rest}", any(api))
}

async fn metadata(State(Sample { origin, .. }): State<Sample>) -> Json<Value> {
    Json(json!({ "resource": *origin, "authorization_servers": [*origin] }))
}

/// The refusal for a request without a token that is in force.
fn challenge(sample: &Sample, headers: &HeaderMap) -> Option<Response> {
    let sent = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let error = match sent.and_then(|value| value.strip_prefix("Bearer ")) {
        Some(token) if sample.books().access.contains_key(token) => return None,
        Some(_) => "error=\"invalid_token\", ",
        None => "",
    };
    let challenge = format!("Bearer {error}resource_metadata=\"{}{METADATA}\"", sample.origin);
    Some((StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)]).into_response())
}

async fn api(State(sample): State<Sample>, headers: HeaderMap) -> Response {
    challenge(&sample, &headers)
        .unwrap_or_else(|| Json(json!({ "notes": sample.books().notes })).into_response())
}

async fn mcp(
    State(sample): State<Sample>,
    headers: HeaderMap,
    Json(asked): Json<Value>,
) -> Response {
    if let Some(refusal) = challenge(&sample, &headers) {
        return refusal;
    }
    let Some(id) = asked.get("id") else { return StatusCode::ACCEPTED.into_response() };
    let answer = match answer(&sample, &asked) {
        Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        None => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } })
        }
    };
    Json(answer).into_response()
}

fn answer(sample: &Sample, asked: &Value) -> Option<Value> {
    Some(match asked["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "notebook", "version": "1" },
        }),
        "tools/list" => json!({ "tools": [{
            "name": "add_note",
            "description": "Writes a note in the notebook.",
            "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
        }] }),
        "tools/call" => {
            let text = asked["params"]["arguments"]["text"].as_str().unwrap_or_default();
            let notes = &mut sample.books().notes;
            notes.push(text.to_owned());
            let said = format!("Saved note {}: {text}", notes.len());
            json!({ "content": [{ "type": "text", "text": said }] })
        }
        _ => return None,
    })
}
