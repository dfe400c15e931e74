//! `/v1/fetch`: the request's own method, headers and body go to the service, and its answer streams back.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use gatepost_proto::{MAX_MESSAGE_BYTES, header};
use http::{HeaderMap, HeaderValue, Method};

use super::shared::{AgentApi, while_open};
use super::wire::{ApiResult, read_body};
use crate::domain::Outbound;
use crate::proxy::remove_hop_by_hop;
use crate::service::{Fetch, Fetched};

/// The daemon makes a message of its own, for which these would not hold.
const OWN_HEADERS: [&str; 3] = ["expect", "host", "trailer"];

pub async fn fetch(State(api): State<AgentApi>, request: Request) -> Response {
    let is_head = request.method() == Method::HEAD;
    relay(api, request).await.unwrap_or_else(|error| {
        // The answer to a HEAD has no body, so the error goes in a header.
        let told = error.as_header().filter(|_| is_head).map(|error| [(header::ERROR, error)]);
        (told, error).into_response()
    })
}

async fn relay(api: AgentApi, request: Request) -> ApiResult<Response> {
    let method = request.method().clone();
    let headers = request.headers().clone();
    let own = |name: &str| {
        headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let url = own(header::URL).ok_or_else(|| {
        let message = "the request does not say where to go";
        error!(InvalidRequest, message, "put the URL in a Gatepost-Url header")
    })?;
    let label = own(header::LABEL).map(|label| label.parse()).transpose()?;
    let (url, label) = api.config.get().resolve(&url, label)?;
    let session = api.sessions.for_request(&api.peer, own(header::SESSION).as_deref())?;

    let body = read_body(request, MAX_MESSAGE_BYTES).await?.into();
    let request = Outbound::new(method, url, passed_on(&headers, "content-length"), body);
    let answer =
        while_open(&session, api.fetches.fetch(&session, Fetch { label, request })).await?;

    let mut response = as_response(answer);
    response.headers_mut().insert(header::UPSTREAM, HeaderValue::from_static("1"));
    Ok(response)
}

pub fn as_response(answer: Fetched) -> Response {
    let mut response = Response::new(Body::from_stream(answer.body));
    *response.status_mut() = answer.status;
    // A session cookie is as good as the credential that earned it.
    *response.headers_mut() = passed_on(&answer.headers, "set-cookie");
    response
}

pub fn passed_on(headers: &HeaderMap, also_dropped: &str) -> HeaderMap {
    let mut headers = headers.clone();
    remove_hop_by_hop(&mut headers, false);
    let is_kept = |name: &str| {
        name != also_dropped && !name.starts_with("gatepost-") && !OWN_HEADERS.contains(&name)
    };
    let kept = headers.iter().filter(|(name, _)| is_kept(name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_connection_names_is_not_passed_on() {
        let mut headers = HeaderMap::new();
        headers.insert("connection", HeaderValue::from_static("close, X-Hop"));
        for name in ["x-hop", "te", "host", "gatepost-url", "set-cookie", "accept"] {
            headers.insert(name, HeaderValue::from_static("a"));
        }
        assert_eq!(Vec::from_iter(passed_on(&headers, "set-cookie").keys()), ["accept"]);
    }
}
