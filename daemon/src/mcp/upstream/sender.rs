//! What both HTTP transports need of the daemon, and how they read a status.

use bytes::Bytes;
use futures::future::BoxFuture;
use gatepost_proto::{Error, Result};
use http::{HeaderMap, Method, StatusCode, header};
use reqwest::Response;
use url::Url;

use super::wire::SendCheck;
use crate::domain::outcome_unknown;

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

/// Sends requests to a server with its credential.
pub trait HttpSender: Send + Sync {
    /// `url` is the root if absent.
    fn send(
        &self,
        method: Method,
        url: Option<Url>,
        headers: HeaderMap,
        body: Bytes,
        check: Option<SendCheck>,
    ) -> BoxFuture<'_, Result<Response>>;

    /// The whole body, or `None` if it is longer than `limit`.
    fn read(&self, response: Response, limit: usize) -> BoxFuture<'_, Result<Option<Vec<u8>>>>;
}

pub fn is_event_stream(response: &Response) -> bool {
    let media_type =
        response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| {
        media_type.trim_start().to_ascii_lowercase().starts_with(EVENT_STREAM)
    })
}

pub fn unexpected_status(status: StatusCode) -> Error {
    let message = format!("the server answered HTTP {status}");
    match status.as_u16() {
        429 | 503 => error!(ServerUnavailable, message, "try again shortly").retryable(),
        500.. => outcome_unknown(&message),
        403 => error!(
            ServerError,
            message + ", so it refuses this account",
            "ask its operator for access, or use an account or a key that has it"
        ),
        300..400 => error!(
            ServerError,
            message + ", a redirect out of its root",
            "add it with the URL that it moved to"
        ),
        _ => {
            error!(ServerError, message, "check the URL; a plain HTTP service is added with --api")
        }
    }
}
