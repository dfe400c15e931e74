//! MCP over Streamable HTTP: rmcp's server, with stubs going in and seals opened coming out.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, to_bytes},
    extract::Request,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, future};
use gatepost_proto::MAX_MESSAGE_BYTES;
use http::{Method, StatusCode, header};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use sse_stream::{Sse, SseBody, SseStream};
use tokio_util::sync::CancellationToken;

use super::{
    Relays,
    handler::Handler,
    inbound::{Inbound, Parcel},
};
use crate::{
    domain::room::{PROFILE_BYTES, Room},
    mcp::{
        frame::Frame,
        lines::{Fault, Line},
        seam::{self, SEAL},
    },
};

/// Few hosts end their sessions, and an idle one holds the servers that it called.
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// One profile's endpoint. The caller has checked the host, the origin and the secret.
#[derive(Clone)]
pub struct HttpEndpoint {
    service: StreamableHttpService<Handler, LocalSessionManager>,
    room: Room,
}

impl HttpEndpoint {
    pub fn new(relays: Arc<dyn Relays>, stop: CancellationToken) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE_TIMEOUT);
        let config = StreamableHttpServerConfig::default()
            .with_cancellation_token(stop)
            // A stub holds its payload escaped, which can double it.
            .with_max_request_body_bytes(3 * MAX_MESSAGE_BYTES);
        let handler = move || Ok(Handler::among(relays.clone()));
        let service = StreamableHttpService::new(handler, Arc::new(sessions), config);
        Self { service, room: Room::new(PROFILE_BYTES) }
    }

    pub async fn handle(&self, request: Request) -> Response {
        let (mut parts, mut body) = request.into_parts();
        let hung_up = CancellationToken::new();
        let connection = hung_up.clone().drop_guard();
        if parts.method == Method::POST {
            let room = self.room.part(MAX_MESSAGE_BYTES);
            let (status, inbound) = match room.gather(body.into_data_stream()).await {
                Ok(bytes) => (StatusCode::BAD_REQUEST, inbound(&Line::from_bytes(bytes))),
                Err(full) => (StatusCode::PAYLOAD_TOO_LARGE, Inbound::unusable("", full.into())),
            };
            match inbound {
                Inbound::Refused(refusal) => return (status, Json(refusal)).into_response(),
                Inbound::Stub(stub, params) => {
                    params.map(|params| parts.extensions.insert(Parcel { params, hung_up }));
                    parts.headers.remove(header::CONTENT_LENGTH);
                    body = stub.to_string().into();
                }
            }
        }
        let (mut parts, body) =
            self.service.handle(Request::from_parts(parts, body)).await.into_parts();
        if parts
            .headers
            .get(header::CONTENT_TYPE)
            .is_none_or(|media_type| media_type != "text/event-stream")
        {
            let bytes = to_bytes(Body::new(body), usize::MAX).await.unwrap_or_default();
            parts.headers.remove(header::CONTENT_LENGTH);
            return Response::from_parts(
                parts,
                unseal(String::from_utf8_lossy(&bytes).into_owned()).into(),
            );
        }
        let events =
            SseStream::new(body).filter_map(|event| future::ready(event.ok())).map(move |event| {
                let _open_until_dropped = &connection;
                Ok::<_, Infallible>(Sse { data: event.data.map(unseal), ..event })
            });
        Response::from_parts(parts, Body::new(SseBody::new(events)))
    }
}

fn inbound(line: &Line) -> Inbound {
    let frames = match line {
        Line::Text(text) => Frame::parse(text).unwrap_or_default(),
        Line::Unusable(outline, fault) => return Inbound::unusable(outline, *fault),
    };
    match &frames[..] {
        [only] => Inbound::of(only, true),
        _ => Inbound::unusable("", Fault::NotJson),
    }
}

fn unseal(text: String) -> String {
    if !text.contains(SEAL) {
        return text;
    }
    serde_json::from_str(&text).map_or(text, seam::unseal)
}
