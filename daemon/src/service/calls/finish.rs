//! Step 4: ending a call's audit entry, and shaping what its caller gets.

use gatepost_proto::{Error, ErrorCode, Result, outcome};

use crate::domain::{INTERNAL_ERROR, INVALID_PARAMS, Method, Payload, Reply, without_meta};
use crate::service::gate::Cleared;

pub fn finish(cleared: Cleared, reply: Result<Reply>) -> Result<Reply> {
    match &reply {
        Err(error) => cleared.finish(error.code),
        Ok(Reply::Error(_)) => cleared.finish(ErrorCode::ServerError),
        Ok(reply) if reply.input_required().is_some() => cleared.finish(outcome::INPUT_REQUIRED),
        Ok(Reply::Result(result)) if result.read("isError") == Some(true) => {
            cleared.finish(outcome::TOOL_ERROR)
        }
        Ok(Reply::Result(_)) => cleared.finish(outcome::OK),
    }
    reply
}

pub fn failure_text(error: &Error) -> String {
    format!("Gatepost: {}.\nWhat to do: {}.", error.message, error.hint)
}

/// A model reads a tool's result, but hosts keep most protocol errors from it.
pub fn failure(method: Method, error: &Error) -> Reply {
    let text = failure_text(error);
    match error.code {
        ErrorCode::InvalidRequest | ErrorCode::NotFound => Reply::error(INVALID_PARAMS, &text),
        _ if method == Method::CallTool => Reply::tool_text(&text, true),
        _ => Reply::error(INTERNAL_ERROR, &text),
    }
}

/// Takes out what a 2026 server would not have sent to a 2025 client.
pub fn for_legacy_agent(reply: Reply) -> Reply {
    let Reply::Result(mut result) = reply else { return reply };
    let is_object = result.get("structuredContent").is_none_or(Payload::is_object);
    result.retain(|member| {
        !matches!(member, "resultType" | "ttlMs" | "cacheScope")
            && (is_object || member != "structuredContent")
    });
    Reply::Result(without_meta(result, "io.modelcontextprotocol/serverInfo"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_2025_agent_gets_none_of_what_2026_added() {
        let meta = json!({ "io.modelcontextprotocol/serverInfo": {} });
        let result = json!({ "content": [], "resultType": "complete", "structuredContent": [1], "_meta": meta });
        let Reply::Result(result) = for_legacy_agent(Reply::result(&result)) else {
            panic!("an error")
        };
        assert_eq!(result.to_payload().get(), r#"{"content":[]}"#);
    }

    #[test]
    fn a_refused_tool_call_is_a_result_that_the_model_reads() {
        let denied = Error::new(ErrorCode::Denied, "no", "stop");
        assert!(
            matches!(failure(Method::CallTool, &denied), Reply::Result(it) if it.read("isError") == Some(true))
        );
        assert!(matches!(failure(Method::GetPrompt, &denied), Reply::Error(_)));
    }
}
