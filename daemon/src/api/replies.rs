//! The answers other than plain JSON. Each has a type, so that a handler's signature describes it.

use std::{convert::Infallible, marker::PhantomData};

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response, Sse, sse};
use futures::{StreamExt, stream::BoxStream};
use gatepost_proto::{Approval, Event, header::MCP_UPGRADE};
use http::{StatusCode, header};
use serde::Serialize;

use crate::domain::{Payload, json};
use crate::runtime::offload;

pub struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

/// The JSON of a `T` that may be too large to write on the main thread.
pub struct Large<T>(Vec<u8>, PhantomData<fn() -> T>);

impl<T: Serialize + Send + 'static> Large<T> {
    /// `bytes` is about its size.
    pub async fn of(bytes: usize, value: T) -> Self {
        let write = move || {
            let mut text = serde_json::to_vec(&value).unwrap_or_default();
            // Only its length is counted against a budget.
            text.shrink_to_fit();
            text
        };
        Self::written_by(bytes, write).await
    }

    pub async fn written_by(
        bytes: usize,
        write: impl FnOnce() -> Vec<u8> + Send + 'static,
    ) -> Self {
        Self(offload(bytes, write).await, PhantomData)
    }
}

impl<T> IntoResponse for Large<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

pub fn bytes_of(approvals: &[Approval]) -> usize {
    approvals.iter().map(|approval| approval.arguments.get().len()).sum()
}

/// Does `work` on an event, on another thread if it holds large arguments.
pub async fn with_event<T: Send + 'static>(event: Event, work: fn(Event) -> T) -> T {
    let bytes = match &event {
        Event::Snapshot(all) => bytes_of(&all.approvals),
        Event::ApprovalOpened(approval) => approval.arguments.get().len(),
        _ => 0,
    };
    offload(bytes, move || work(event)).await
}

/// The connection speaks MCP from here on.
pub struct Upgraded;

impl IntoResponse for Upgraded {
    fn into_response(self) -> Response {
        let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, MCP_UPGRADE)];
        (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
    }
}

pub struct EventStream(pub BoxStream<'static, Event>);

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        let frames = self.0.then(|event| with_event(event, |event| frame(&event)));
        Sse::new(frames.map(Ok::<_, Infallible>)).into_response()
    }
}

pub fn frame(event: &Event) -> sse::Event {
    let tagged = json::raw(event).object();
    let Some((name, data)) = tagged.iter().next() else { return sse::Event::default() };
    sse::Event::default().event(name).data(one_line(data))
}

/// A line of JSON for each item.
pub struct Lines<T>(pub BoxStream<'static, T>);

impl<T: Serialize + 'static> IntoResponse for Lines<T> {
    fn into_response(self) -> Response {
        let lines = self.0.map(|entry| Ok::<_, Infallible>(one_line(&json::raw(&entry)) + "\n"));
        ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
    }
}

/// Arguments keep their white space.
fn one_line(json: &Payload) -> String {
    json.get().replace(['\r', '\n'], " ")
}
