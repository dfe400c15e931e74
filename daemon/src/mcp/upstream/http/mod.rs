//! Streamable HTTP, with rmcp's worker for sessions and resumption, and our own requests.

mod notifications;

use std::collections::HashMap;
use std::convert::identity;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use gatepost_proto::{Error, MAX_DOCUMENT_BYTES, MAX_MESSAGE_BYTES, Result};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use reqwest::Response;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, RequestId};
use rmcp::transport::{
    StreamableHttpClientTransport,
    common::client_side_sse::ExponentialBackoff,
    streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
        StreamableHttpPostResponse,
    },
};
use sse_stream::Sse;

use super::refusal::Refusal;
use super::sender::{EVENT_STREAM, HttpSender, JSON, is_event_stream, unexpected_status};
use super::sse;
use super::switchboard::Switchboard;
use super::wire::{Outgoing, SendCheck, closed_input};
use crate::domain::{INVALID_REQUEST, Reply};
use crate::mcp::frame::{Fault, Kind, Line, Parsed};
use crate::runtime::offload;

const SESSION_ID: &str = "mcp-session-id";

/// So many that one session's slow calls never make another's wait.
const MAX_CONCURRENT_REQUESTS: usize = 16_384;
const MAX_RECONNECTS: usize = 5;

pub(super) type Failure = StreamableHttpError<Error>;
pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct HttpClient {
    pub sender: Arc<dyn HttpSender>,
    pub board: Arc<Switchboard>,
    /// Set when `initialize` is refused the way that a 2024 server refuses a POST to its stream.
    pub may_be_sse: Arc<AtomicBool>,
}

impl HttpClient {
    pub fn into_transport(self) -> StreamableHttpClientTransport<Self> {
        let mut retry = ExponentialBackoff::default();
        retry.max_times = Some(MAX_RECONNECTS);
        retry.base_duration = Duration::from_millis(500);
        // rmcp is not told the URL, which may hold a key.
        let mut config = StreamableHttpClientTransportConfig::with_uri("")
            // A server that has forgotten a session may have changed, and rmcp would resend unseen.
            .reinit_on_expired_session(false)
            .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
        config.retry_config = Arc::new(retry);
        StreamableHttpClientTransport::with_client(self, config)
    }

    async fn send(
        &self,
        method: Method,
        session: Option<&str>,
        headers: HashMap<HeaderName, HeaderValue>,
        body: Bytes,
        check: Option<SendCheck>,
    ) -> Result<Response, Failure> {
        let mut headers = HeaderMap::from_iter(headers);
        let accept = if method == Method::GET {
            EVENT_STREAM
        } else {
            "application/json, text/event-stream"
        };
        headers.insert(header::ACCEPT, HeaderValue::from_static(accept));
        headers.extend(optional("content-type", (!body.is_empty()).then_some(JSON)));
        headers.extend(optional(SESSION_ID, session));
        self.sender.send(method, None, headers, body, check).await.map_err(|it| self.failure(it))
    }

    /// Asks for the server's own stream, or for the rest of one that broke off after `last_event`.
    pub async fn get(
        &self,
        session: Option<&str>,
        last_event: Option<&str>,
        mut headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<Events, Failure> {
        headers.extend(optional("last-event-id", last_event));
        let response = self.send(Method::GET, session, headers, Bytes::new(), None).await?;
        match response.status() {
            status if status.is_success() && is_event_stream(&response) => {
                Ok(self.stubs(response, None))
            }
            // A conflict is with an earlier stream whose end the server has yet to notice.
            status if matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..) => {
                Err(Failure::Client(unexpected_status(status).retryable()))
            }
            // Servers with no stream answer 404 too. If the session is really gone, the next POST says so.
            _ => Err(Failure::ServerDoesNotSupportSse),
        }
    }

    fn failure(&self, error: Error) -> Failure {
        self.board.note_failure(&error);
        Failure::Client(error)
    }

    /// A JSON-RPC error is an answer whatever the status. So is any refusal of `server/discover`,
    /// after which `initialize` is tried.
    async fn refused(
        &self,
        response: Response,
        message: &ClientJsonRpcMessage,
        had_session: bool,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let status = response.status();
        let ClientJsonRpcMessage::Request(request) = message else {
            return Err(self.failure(unexpected_status(status)));
        };
        if matches!(request.request, ClientRequest::InitializeRequest(_)) {
            self.may_be_sse.store(matches!(status.as_u16(), 400 | 404 | 405), Relaxed);
        }
        let body =
            self.sender.read(response, MAX_DOCUMENT_BYTES).await.ok().flatten().unwrap_or_default();
        let body = String::from_utf8_lossy(&body).into_owned();
        let first = Line::from(body.clone()).parse().into_iter().flatten().next();
        let error = first.and_then(|frame| match frame.kind {
            Kind::Response { reply: Ok(Reply::Error(error)), .. } => Some(error),
            _ => None,
        });
        let refusal = Refusal::new(status, had_session, error.as_ref(), &body);
        self.board.with(&request.id, |request| request.refusal = Some(refusal));
        if had_session && status == StatusCode::NOT_FOUND {
            let message = "the server keeps ending its session";
            let error = error!(ServerUnavailable, message, "try again shortly");
            return Err(self.failure(error.retryable()));
        }
        let is_probe = matches!(request.request, ClientRequest::DiscoverRequest(_));
        let by_status = is_probe.then(|| Reply::error(INVALID_REQUEST, &format!("HTTP {status}")));
        let reply = error.map(Reply::Error).or(by_status);
        reply
            .and_then(|reply| self.board.response(Some(request.id.clone()), Ok(reply)))
            .map(|answer| StreamableHttpPostResponse::Json(answer, None))
            .ok_or_else(|| self.failure(unexpected_status(status)))
    }

    /// Replaces each event's data by what rmcp is to see. The rest of an event stays, for resumption.
    fn stubs(&self, response: Response, request: Option<RequestId>) -> Events {
        let parse = async |event: Result<Sse, Option<Fault>>| {
            let (event, line) = match event {
                Ok(mut event) => {
                    let data = event.data.take().filter(|_| sse::is_message(&event));
                    (event, Line::from(data.unwrap_or_default()))
                }
                Err(fault) => (Sse::default(), fault?.into()),
            };
            Some((event, line.parse_then(identity).await))
        };
        let board = self.board.clone();
        let stub = move |parsed: Option<(Sse, Parsed)>| {
            let Some((mut event, parsed)) = parsed else {
                return stream::iter(vec![Err(SseError::Body("the stream broke off".into()))]);
            };
            let stubs = board.receive(parsed, request.as_ref());
            let mut stubs = stubs.iter().map(|stub| serde_json::to_string(stub).ok());
            event.data = stubs.next().flatten();
            let further = stubs.map(|data| Sse { data, ..Sse::default() });
            stream::iter(std::iter::once(event).chain(further).map(Ok).collect::<Vec<_>>())
        };
        sse::events(response).then(parse).flat_map(stub).boxed()
    }
}

fn optional(name: &'static str, value: Option<&str>) -> Option<(HeaderName, HeaderValue)> {
    Some((HeaderName::from_static(name), value?.parse().ok()?))
}

impl StreamableHttpClient for HttpClient {
    type Error = Error;

    async fn post_message(
        &self,
        _uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let outgoing: Option<&Outgoing> = match &message {
            ClientJsonRpcMessage::Request(it) => it.request.extensions().get(),
            ClientJsonRpcMessage::Notification(it) => it.notification.extensions().get(),
            _ => None,
        };
        let (text, check) = match outgoing.cloned() {
            Some(it) => (it.text.await.map_err(|_| Failure::Client(closed_input()))?, it.check),
            None => (self.board.encode(&message), None),
        };
        let body = offload(text.len(), move || text.to_line()).await;
        let response =
            self.send(Method::POST, session.as_deref(), headers, body.into(), check).await?;
        if !response.status().is_success() {
            return self.refused(response, &message, session.is_some()).await;
        }
        let request = match message {
            ClientJsonRpcMessage::Request(request) if response.status() != StatusCode::ACCEPTED => {
                request
            }
            _ => return Ok(StreamableHttpPostResponse::Accepted),
        };
        let session =
            response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if is_event_stream(&response) {
            let events = self.stubs(response, Some(request.id));
            return Ok(StreamableHttpPostResponse::Sse(events, session));
        }
        let body = self.sender.read(response, MAX_MESSAGE_BYTES).await;
        let body = body.map_err(|error| self.failure(error))?;
        let parsed = body.map_or(Fault::TooLarge.into(), Line::Whole).parse_then(identity).await;
        let answer = self.board.receive(parsed, Some(&request.id)).pop().ok_or_else(|| {
            let message = "the server's answer is not an MCP message";
            self.failure(error!(
                ServerError,
                message, "check the URL; a plain HTTP service is added with --api"
            ))
        })?;
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    async fn delete_session(
        &self,
        _uri: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<(), Failure> {
        self.send(Method::DELETE, Some(&session), headers, Bytes::new(), None).await.map(drop)
    }

    async fn get_stream(
        &self,
        _uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Result<Events, Failure> {
        // rmcp resumes only the streams of requests, since the server's own never ends for it.
        let Some(last_event) = last_event else {
            return notifications::open(self.clone(), session, headers).await;
        };
        match self.get(session.as_deref(), Some(&last_event), headers).await {
            Err(Failure::Client(error)) if !error.retryable => {
                Err(Failure::ServerDoesNotSupportSse)
            }
            resumed => resumed,
        }
    }
}
