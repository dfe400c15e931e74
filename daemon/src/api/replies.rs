//! The answers other than plain JSON. Each has a type, so that a handler's signature describes it.

use std::convert::Infallible;

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response, Sse, sse},
};
use futures::{StreamExt, stream::BoxStream};
use gatepost_proto::{AuditEntry, Event, header::MCP_UPGRADE};
use http::{StatusCode, header};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::domain::json::{self, Object};

pub struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

pub struct Accepted;

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        StatusCode::ACCEPTED.into_response()
    }
}

/// The connection speaks MCP from here on.
pub struct Upgraded;

impl IntoResponse for Upgraded {
    fn into_response(self) -> Response {
        let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, MCP_UPGRADE)];
        (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
    }
}

/// A service's own answer, or the refusal to ask it.
pub struct Relayed(pub Response);

impl IntoResponse for Relayed {
    fn into_response(self) -> Response {
        self.0
    }
}

pub struct EventStream(pub BoxStream<'static, Event>);

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        Sse::new(self.0.map(|event| Ok::<_, Infallible>(frame(&event)))).into_response()
    }
}

pub fn frame(event: &Event) -> sse::Event {
    let tagged = json::raw(event);
    let tagged = Object::parse(&tagged).unwrap_or_default();
    let frame =
        |(name, data): (String, &RawValue)| sse::Event::default().event(name).data(one_line(data));
    tagged.iter().next().map(frame).unwrap_or_default()
}

pub struct AuditLines(pub BoxStream<'static, AuditEntry>);

impl IntoResponse for AuditLines {
    fn into_response(self) -> Response {
        let lines = self.0.map(|entry| Ok::<_, Infallible>(one_line(&json::raw(&entry)) + "\n"));
        ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
    }
}

/// Arguments keep their white space.
fn one_line(json: &RawValue) -> String {
    json.get().replace(['\r', '\n'], " ")
}
