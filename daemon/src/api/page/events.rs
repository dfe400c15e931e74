//! The owner's events for the page, and an `activity` event whenever the audit log has grown
//! or an agent has come or gone.
//!
//! A browser opens at most six HTTP connections to a host, and a stream would keep one for each tab.
//! WebSockets do not count, so the page uses one.

use std::convert::Infallible;

use axum::extract::{
    State,
    ws::{Message, WebSocket, WebSocketUpgrade, rejection::WebSocketUpgradeRejection},
};
use axum::response::{IntoResponse, Response, Sse, sse};
use futures::{Stream, StreamExt, stream};
use gatepost_proto::{Approval, Event};
use http::{HeaderMap, header};

use super::Site;
use crate::{api::replies, domain::json, service::Audience};

const PROTOCOL: &str = "gatepost";
/// The page sends nothing but the end.
const MAX_INCOMING_BYTES: usize = 1024;

/// A script cannot set a WebSocket's headers, so the page offers its bearer as a second protocol.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let offered = headers.get(header::SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?;
    Some(offered.strip_prefix(PROTOCOL)?.strip_prefix(',')?.trim())
}

/// A request that is no upgrade gets the same events as a stream.
pub(super) async fn follow(
    State(Site { services, access }): State<Site>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    // An item without an event stands for `activity`, which only the page has.
    let activity =
        stream::select(services.audit.growth(), services.sessions.changes()).map(|()| None);
    let changes = services.feed.clone().events(Audience::Owner);
    let changes = changes.then(|event| replies::with_event(event, |event| Some(previewed(event))));
    let tab = access.tab();
    let events = stream::select(changes, activity)
        .inspect(move |_| {
            let _open = &tab;
        })
        .take_until(access.stop.clone().cancelled_owned());
    let Ok(upgrade) = upgrade else {
        let activity = || sse::Event::default().event("activity").data("{}");
        let frame =
            move |event: Option<Event>| event.as_ref().map_or_else(activity, replies::frame);
        return Sse::new(events.map(frame).map(Ok::<_, Infallible>)).into_response();
    };
    let upgrade = upgrade
        .protocols([PROTOCOL])
        .max_message_size(MAX_INCOMING_BYTES)
        .max_frame_size(MAX_INCOMING_BYTES);
    upgrade.on_upgrade(|socket| send_all(socket, events))
}

async fn send_all(mut socket: WebSocket, events: impl Stream<Item = Option<Event>>) {
    let mut events = std::pin::pin!(events);
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            incoming = socket.recv() => match incoming {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                _ => None,
            },
        };
        let text = match event {
            Some(Some(event)) => json::raw(&event).get().into(),
            Some(None) => r#"{"activity":{}}"#.into(),
            None => return,
        };
        if socket.send(Message::Text(text)).await.is_err() {
            return;
        }
    }
}

/// The page asks for all of a call only when it shows that one.
fn previewed(mut event: Event) -> Event {
    let shorten = |approval: &mut Approval| {
        approval.arguments = json::raw(&approval.preview()).to_raw_value();
        (approval.extra, approval.description, approval.changes) = Default::default();
    };
    match &mut event {
        Event::Snapshot(all) => all.approvals.iter_mut().for_each(shorten),
        Event::ApprovalOpened(approval) => shorten(approval),
        _ => {}
    }
    event
}
