//! MCP over Streamable HTTP: rmcp's server, with stubs going in and seals opened coming out.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, future};
use gatepost_proto::MAX_MESSAGE_BYTES;
use http::{Method, StatusCode, header};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use serde_json::Value;
use sse_stream::{Sse, SseStream};
use tokio_util::sync::CancellationToken;

use super::agent::Channel;
use super::handler::Handler;
use super::inbound::{Inbound, Relayed};
use super::relay::Relays;
use super::seal::{SEAL, unseal};
use super::subscription::{ACKNOWLEDGED, is_early_acknowledgement};
use crate::domain::{ByteBudget, Object};
use crate::mcp::frame::{Fault, Line, Parsed};
use crate::runtime::offload;

/// Few hosts end their sessions, and an idle one holds the servers that it called.
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// One profile's endpoint. The caller has checked the host, the origin and the secret.
#[derive(Clone)]
pub struct HttpEndpoint {
    service: StreamableHttpService<Handler, LocalSessionManager>,
    budget: ByteBudget,
}

impl HttpEndpoint {
    pub fn new(relays: Arc<dyn Relays>, budget: ByteBudget, stop: CancellationToken) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE_TIMEOUT);
        let config = StreamableHttpServerConfig::default()
            .with_cancellation_token(stop)
            // A stub holds its payload escaped, which can double it.
            .with_max_request_body_bytes(3 * MAX_MESSAGE_BYTES);
        let handler = move || Ok(Handler::among(relays.clone()));
        let service = StreamableHttpService::new(handler, Arc::new(sessions), config);
        Self { service, budget }
    }

    pub async fn handle(&self, request: Request) -> Response {
        let (mut parts, mut body) = request.into_parts();
        let channel = Arc::new(Channel { budget: self.budget.clone(), ..Channel::default() });
        let connection = channel.hung_up.clone().drop_guard();
        if parts.method == Method::POST {
            let read = self.budget.part(MAX_MESSAGE_BYTES).gather(body.into_data_stream()).await;
            let status =
                read.as_ref().map_or(StatusCode::PAYLOAD_TOO_LARGE, |_| StatusCode::BAD_REQUEST);
            let line = read.map_or_else(|full| Fault::from(full).into(), Line::Whole);
            let (stub, relayed) = match line.parse_then(only_message).await {
                Ok(message) => message,
                Err(refusal) => return (status, Json(refusal)).into_response(),
            };
            if let Some(relayed) = relayed {
                parts.extensions.insert((relayed, channel.clone()));
            }
            parts.headers.remove(header::CONTENT_LENGTH);
            body = stub.into();
        }
        let (mut parts, body) =
            self.service.handle(Request::from_parts(parts, body)).await.into_parts();
        if parts.headers.get(header::CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            let bytes = to_bytes(Body::new(body), usize::MAX).await.unwrap_or_default();
            parts.headers.remove(header::CONTENT_LENGTH);
            let text = unsealed(String::from_utf8_lossy(&bytes).into_owned(), &channel);
            return Response::from_parts(parts, text.into());
        }
        let events =
            SseStream::new(body).filter_map(|event| future::ready(event.ok().filter(is_for_agent)));
        let events = events.then(move |event| {
            let _open_until_dropped = &connection;
            let channel = channel.clone();
            let bytes = channel.large_reply.lock().as_ref().map_or(0, Object::bytes);
            offload(bytes, move || {
                let data = event.data.map(|data| unsealed(data, &channel));
                Ok::<_, Infallible>(Bytes::from(Sse { data, ..event }))
            })
        });
        Response::from_parts(parts, Body::from_stream(events))
    }
}

/// The stub of a body's one message and the request that it stands for, or else the refusal.
fn only_message(parsed: Parsed) -> Result<(String, Option<Box<Relayed>>), Value> {
    let only = <[Inbound; 1]>::try_from(Inbound::all(parsed));
    match only.map_or_else(|_| Inbound::unusable(None, Fault::NotJson), |[only]| only) {
        Inbound::Relayed(request) => Ok((request.stub(true).to_string(), Some(request))),
        Inbound::Other(message) => Ok((message.to_string(), None)),
        Inbound::Refused(refusal) => Err(refusal),
    }
}

fn is_for_agent(event: &Sse) -> bool {
    let text = event.data.as_ref().filter(|text| text.contains(ACKNOWLEDGED));
    let stub: Option<Value> = text.and_then(|text| text.parse().ok());
    !stub.as_ref().is_some_and(is_early_acknowledgement)
}

fn unsealed(text: String, channel: &Channel) -> String {
    let stub = Some(&text).filter(|text| text.contains(SEAL)).and_then(|it| it.parse().ok());
    let text =
        stub.map_or(text, |stub| unseal(stub, || channel.large_reply.lock().take()).to_line());
    // From here on the text is counted as a part of the response.
    channel.reserved.lock().take_if(|_| channel.large_reply.lock().is_none());
    text
}
