//! The way out to a server: lines that the daemon writes itself, or posts that rmcp makes.

use std::sync::{Arc, Weak};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Shared};
use gatepost_proto::{Error, Result};
use rmcp::model::{
    CancelledNotificationParam, ClientNotification, ClientRequest, CustomNotification,
    CustomRequest, RequestId, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::transport::{DynamicTransportError, streamable_http_client::StreamableHttpError};
use rmcp::{Peer, RoleClient, ServiceError};

use super::stubs::usable_tools;
use crate::domain::{CANCELLED, Method, Object, Pieces, Reply, json};
use crate::mcp::{envelope, meta};
use crate::runtime::{offload, spawn_if_running};

/// Says whether a request may still be sent.
pub type SendCheck = Arc<dyn Fn() -> bool + Send + Sync>;

pub type WriteLine = dyn Fn(Pieces) -> BoxFuture<'static, Result<()>> + Send + Sync;

#[derive(Clone)]
pub enum Wire {
    /// The channel closes when its transport is dropped, so this does not own it.
    Lines(Weak<WriteLine>),
    Http(Peer<RoleClient>),
}

/// Rides in the extensions of a stub, and gives the text to post in its place.
#[derive(Clone)]
pub struct Outgoing {
    pub text: Shared<oneshot::Receiver<Pieces>>,
    pub check: Option<SendCheck>,
}

impl Wire {
    /// Over HTTP, this is for messages that get no answer.
    pub fn write(&self, text: Pieces, on_failure: impl FnOnce(Error) + Send + 'static) {
        match self {
            Self::Lines(write) => {
                let Some(write) = write.upgrade() else { return on_failure(closed_input()) };
                let mut writing = write(text);
                match (&mut writing).now_or_never() {
                    Some(written) => written.unwrap_or_else(on_failure),
                    None => spawn_if_running(writing.map(|it| it.unwrap_or_else(on_failure))),
                }
            }
            Self::Http(peer) => {
                let (sender, outgoing) = Outgoing::new(None);
                let peer = peer.clone();
                let mut stub = CustomNotification::new("notifications/message", None);
                let _ = sender.send(text);
                stub.extensions.insert(outgoing);
                let stub = ClientNotification::CustomNotification(stub);
                spawn_if_running(async move { peer.send_notification(stub).await });
            }
        }
    }

    pub fn cancel(&self, id: &RequestId) {
        let params = CancelledNotificationParam::new(Some(id.clone()), None);
        match self.clone() {
            // rmcp knows whether the revision wants a message or a closed stream.
            Self::Http(peer) => {
                spawn_if_running(async move { peer.notify_cancelled(params).await })
            }
            lines => {
                lines.write(envelope::notification(CANCELLED, &json::raw(&params).object()), drop)
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        match self {
            Self::Lines(write) => write.strong_count() == 0,
            Self::Http(peer) => peer.is_transport_closed(),
        }
    }
}

impl Outgoing {
    fn new(check: Option<SendCheck>) -> (oneshot::Sender<Pieces>, Self) {
        let (sender, text) = oneshot::channel();
        (sender, Self { text: text.shared(), check })
    }
}

/// An HTTP request that has its id from rmcp. Nothing is posted until it has its text too.
pub struct Post {
    pub handle: RequestHandle<RoleClient>,
    text: oneshot::Sender<Pieces>,
}

impl Post {
    /// `mirrored` are the parameters, if parts of them are repeated in headers.
    pub async fn start(
        peer: &Peer<RoleClient>,
        method: Method,
        mirrored: Option<&Object>,
        check: Option<SendCheck>,
    ) -> Option<Self> {
        let mirrored = mirrored.cloned().unwrap_or_default();
        let values = offload(mirrored.bytes(), move || meta::header_values(&mirrored)).await;
        let (text, outgoing) = Outgoing::new(check);
        let options = PeerRequestOptions::no_options();
        let mut stub = CustomRequest::new(method.name(), Some(values.into()));
        stub.extensions.insert(outgoing);
        let sent = peer.send_cancellable_request(ClientRequest::CustomRequest(stub), options).await;
        Some(Self { handle: sent.ok()?, text })
    }

    /// Gives how the request ended, for when its answer did not come to the switchboard. That is
    /// nothing if the connection was lost.
    pub async fn finish(self, text: Pieces) -> Option<Result<Reply>> {
        let _ = self.text.send(text);
        match self.handle.rx.await.ok()? {
            Ok(ServerResult::ListToolsResult(stubs)) => {
                Some(Ok(Reply::Result(usable_tools(&stubs))))
            }
            Err(ServiceError::TransportSend(error)) => cause_of(&error).map(Err),
            _ => None,
        }
    }
}

pub fn closed_input() -> Error {
    let message = "the server has closed its input; the request was not sent";
    error!(ServerUnavailable, message, "try again shortly").retryable()
}

/// Our own error, where rmcp has wrapped one.
pub fn cause_of(error: &DynamicTransportError) -> Option<Error> {
    match error.error.downcast_ref::<StreamableHttpError<Error>>() {
        Some(StreamableHttpError::Client(error)) => Some(error.clone()),
        _ => error.error.downcast_ref::<Error>().cloned(),
    }
}
