//! Telling a program why its request did not run, in a form that it will show.

use axum::Json;
use axum::response::{IntoResponse, Response};
use gatepost_proto::Error;
use http::{HeaderName, StatusCode, header};
use serde_json::json;

use crate::domain::Outbound;
use crate::proxy::{status_of, text_of};

pub fn of(request: &Outbound, error: &Error) -> Response {
    let status = status_of(error);
    let text = text_of(error);
    let header = |name: HeaderName| request.headers.get(name).and_then(|it| it.to_str().ok());
    // Git shows nothing of an HTTP error in answer to a push but its number.
    let is_git = header(header::USER_AGENT).is_some_and(|it| it.starts_with("git/"));
    if let Some(report) = is_git.then(|| request.refusal_report(&text)).flatten() {
        let kind = [(header::CONTENT_TYPE, "application/x-git-receive-pack-result")];
        return (kind, report).into_response();
    }
    let mut kinds = [header::ACCEPT, header::CONTENT_TYPE].into_iter().filter_map(header);
    if kinds.any(|kind| kind.contains("json")) {
        // Most clients show the first of these members, and npm shows the second.
        let body = json!({ "message": text, "error": text, "code": error.code });
        return (status, Json(body)).into_response();
    }
    (status, text + "\n").into_response()
}

/// Codex, for one, goes on with plain requests at once when it gets this status.
pub fn of_websocket() -> Response {
    let message = "a WebSocket gets no credential, since its messages cannot be judged";
    let error = error!(Forbidden, message, "use plain requests");
    (StatusCode::UPGRADE_REQUIRED, text_of(&error) + "\n").into_response()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::forbidden;

    #[test]
    fn a_refusal_is_json_only_for_a_program_that_speaks_json() {
        let kind = |accept: &str| {
            let mut request = Outbound::get("https://a.test/".parse().unwrap());
            request.headers.insert(header::ACCEPT, accept.parse().unwrap());
            let response = of(&request, &forbidden("it is blocked".to_owned()));
            assert_eq!(response.status(), StatusCode::FORBIDDEN);
            response.headers()[header::CONTENT_TYPE].clone()
        };
        assert_eq!(kind("application/vnd.github+json"), "application/json");
        assert_eq!(kind("*/*"), "text/plain; charset=utf-8");
    }
}
