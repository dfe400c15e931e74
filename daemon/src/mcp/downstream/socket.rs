//! MCP as lines on an upgraded connection of an agent socket.

use std::{
    collections::VecDeque,
    future::{self, Future},
    io,
    sync::Arc,
};

use futures::{StreamExt, stream::BoxStream};
use rmcp::{
    RoleServer, ServiceExt,
    model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::{
    Relay,
    handler::Handler,
    inbound::{self, Inbound, Parcel, refusal},
};
use crate::{
    domain::{
        message::{INVALID_REQUEST, Payload},
        room::Room,
    },
    mcp::{
        frame::{Frame, Outline},
        lines::{self, Fault, Line},
        outbox::Outbox,
        seam,
    },
};

/// Serves one agent until it leaves or `stop` is cancelled.
pub async fn serve_stream(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    relay: Arc<dyn Relay>,
    room: &Room,
    stop: CancellationToken,
) {
    let ((source, sink), hung_up) = (tokio::io::split(stream), CancellationToken::new());
    let transport = SocketTransport {
        lines: lines::read(source, room).take_until(hung_up.clone().cancelled_owned()).boxed(),
        outbox: Some(Outbox::new(sink, room)),
        decoded: VecDeque::new(),
        hung_up,
    };
    if let Ok(service) = Handler::of(relay).serve_with_ct(transport, stop).await {
        let _ = service.waiting().await;
    }
}

struct SocketTransport {
    lines: BoxStream<'static, Line>,
    outbox: Option<Outbox>,
    decoded: VecDeque<ClientJsonRpcMessage>,
    /// rmcp lets requests run on for some seconds after the agent's EOF. Approvals must not.
    hung_up: CancellationToken,
}

impl SocketTransport {
    fn write(&self, line: String) -> io::Result<()> {
        let Some(Err(cause)) = self.outbox.as_ref().map(|outbox| outbox.push(line)) else {
            return Ok(());
        };
        tracing::debug!(?cause, "ending the session of an agent that is not reading");
        self.hung_up.cancel();
        Err(io::ErrorKind::BrokenPipe.into())
    }

    fn take_frame(&mut self, frame: &Frame<'_>) {
        match inbound::call(frame) {
            Some((call, params)) => self.queue(call, Some(params)),
            None => self.take(Inbound::of(frame, false)),
        }
    }

    fn take(&mut self, inbound: Inbound) {
        let refused = match inbound {
            Inbound::Refused(refused) => refused,
            // From text, as over HTTP: each further kind of source compiles all of rmcp's model again.
            Inbound::Stub(stub, params) => {
                match serde_json::from_slice(stub.to_string().as_bytes()) {
                    Ok(message) => return self.queue(message, params),
                    Err(_) if stub["id"].is_null() => return,
                    Err(_) => refusal(
                        &stub["id"],
                        INVALID_REQUEST,
                        "is not a JSON-RPC 2.0 request with an object as its params",
                    ),
                }
            }
        };
        let _ = self.write(refused.to_string());
    }

    fn queue(&mut self, mut message: ClientJsonRpcMessage, params: Option<Payload>) {
        if let (ClientJsonRpcMessage::Request(request), Some(params)) = (&mut message, params) {
            let parcel = Parcel { params, hung_up: self.hung_up.clone() };
            request.request.extensions_mut().insert(parcel);
        }
        self.decoded.push_back(message);
    }
}

impl Transport<RoleServer> for SocketTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        future::ready(self.write(seam::unseal_to_agent(&message)))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.decoded.is_empty() {
            // An agent that floods its socket must not keep the one thread to itself.
            tokio::task::consume_budget().await;
            match self.lines.next().await {
                None => {
                    self.hung_up.cancel();
                    return None;
                }
                Some(Line::Unusable(outline, fault)) => {
                    self.take(Inbound::unusable(&outline, fault))
                }
                Some(Line::Text(text)) if text.trim().is_empty() => {}
                Some(Line::Text(text)) => match Frame::parse(&text) {
                    Some(frames) => frames.iter().for_each(|frame| self.take_frame(frame)),
                    None => self.take(Inbound::unusable(
                        &Outline::of(text.as_bytes()).text(),
                        Fault::NotJson,
                    )),
                },
            }
        }
        self.decoded.pop_front()
    }

    async fn close(&mut self) -> io::Result<()> {
        if let Some(outbox) = self.outbox.take() {
            outbox.close().await;
        }
        Ok(())
    }
}
