//! Server-sent events within the size limit, and the HTTP+SSE transport of 2024-11-05.

use std::io;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, future, stream::BoxStream};
use gatepost_proto::{MAX_MESSAGE_BYTES, Result};
use http::{HeaderMap, HeaderValue, Method, header};
use reqwest::Response;
use sse_stream::{Sse, SseStream};

use super::pipe::Pipe;
use super::sender::{EVENT_STREAM, HttpSender, JSON, is_event_stream, unexpected_status};
use crate::domain::Pieces;
use crate::mcp::frame::{Fault, Line};

/// Room for an event's field names, and for the start of the next event in the same chunk.
const FRAMING_BYTES: usize = 1024 * 1024;

/// The events of a response. It ends after the first error, which says whether the limit was passed.
pub fn events(response: Response) -> BoxStream<'static, Result<Sse, Option<Fault>>> {
    let since_event = Arc::new(AtomicUsize::new(0));
    let counter = since_event.clone();
    let is_over = |bytes: usize| bytes > MAX_MESSAGE_BYTES + FRAMING_BYTES;
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| io::Error::from(io::ErrorKind::ConnectionAborted))?;
        let fits = !is_over(counter.fetch_add(chunk.len(), Relaxed));
        fits.then_some(chunk).ok_or(io::Error::from(io::ErrorKind::FileTooLarge))
    });
    let checked = move |failed: &mut bool, event: Result<Sse, sse_stream::Error>| {
        let too_large = is_over(since_event.swap(0, Relaxed))
            || event.as_ref().is_ok_and(|event| {
                event.data.as_ref().is_some_and(|data| data.len() > MAX_MESSAGE_BYTES)
            });
        let event = if too_large { Err(Some(Fault::TooLarge)) } else { event.map_err(|_| None) };
        let had_failed = std::mem::replace(failed, event.is_err());
        future::ready((!had_failed).then_some(event))
    };
    SseStream::from_bytes_stream(bytes).scan(false, checked).boxed()
}

pub fn is_message(event: &Sse) -> bool {
    matches!(event.event.as_deref(), None | Some("" | "message"))
}

/// Opens the stream, and learns from its first event where to post.
pub async fn open_legacy(sender: Arc<dyn HttpSender>) -> Result<Pipe> {
    let headers = |name, value| HeaderMap::from_iter([(name, HeaderValue::from_static(value))]);
    let accept = headers(header::ACCEPT, EVENT_STREAM);
    let response = sender.send(Method::GET, None, accept, Bytes::new(), None).await?;
    if !response.status().is_success() || !is_event_stream(&response) {
        return Err(unexpected_status(response.status()));
    }
    let base = response.url().clone();
    let mut events = events(response).filter_map(|event| future::ready(event.ok()));
    let announced = events.next().await.filter(|event| event.event.as_deref() == Some("endpoint"));
    let endpoint = announced
        .and_then(|event| base.join(event.data?.trim()).ok())
        .filter(|url| url.origin() == base.origin());
    let endpoint = endpoint.ok_or_else(|| {
        let message = "the server's event stream named no endpoint on its own origin";
        error!(ServerError, message, "check that the URL is that of an MCP server")
    })?;

    let write = move |text: Pieces| {
        let (sender, endpoint) = (sender.clone(), endpoint.clone());
        async move {
            let kind = headers(header::CONTENT_TYPE, JSON);
            let body = text.to_line().into();
            let status =
                sender.send(Method::POST, Some(endpoint), kind, body, None).await?.status();
            if status.is_success() { Ok(()) } else { Err(unexpected_status(status)) }
        }
        .boxed()
    };
    let messages = events.filter_map(|event| {
        future::ready(Some(event).filter(is_message).and_then(|event| event.data).map(Line::from))
    });
    let parsed = messages.then(|line| line.parse_then(std::convert::identity));
    Ok(Pipe::new(parsed.fuse().boxed(), Arc::new(write)))
}
