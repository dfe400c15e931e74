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
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::{
    Relay,
    handler::Handler,
    inbound::{Inbound, Parcel, refusal},
};
use crate::{
    domain::message::INVALID_REQUEST,
    mcp::{
        frame::{Frame, Outline},
        lines::{self, Fault, Line, Outbox},
        seam,
    },
};

/// Serves one agent until it leaves or `stop` is cancelled.
pub async fn serve_stream(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    relay: Arc<dyn Relay>,
    stop: CancellationToken,
) {
    let (source, sink) = tokio::io::split(stream);
    let transport = SocketTransport {
        lines: lines::read(source),
        outbox: Some(Outbox::new(sink)),
        decoded: VecDeque::new(),
        hung_up: CancellationToken::new(),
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

    fn take(&mut self, inbound: Inbound) {
        let refused = match inbound {
            Inbound::Refused(refused) => refused,
            Inbound::Stub(stub, params) => match ClientJsonRpcMessage::deserialize(&stub) {
                Ok(mut message) => {
                    if let (ClientJsonRpcMessage::Request(request), Some(params)) =
                        (&mut message, params)
                    {
                        request
                            .request
                            .extensions_mut()
                            .insert(Parcel { params, hung_up: self.hung_up.clone() });
                    }
                    return self.decoded.push_back(message);
                }
                Err(_) if stub["id"].is_null() => return,
                Err(_) => refusal(
                    &stub["id"],
                    INVALID_REQUEST,
                    "is not a JSON-RPC 2.0 request with an object as its params",
                ),
            },
        };
        let _ = self.write(refused.to_string());
    }
}

impl Transport<RoleServer> for SocketTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let stub = serde_json::to_value(message).unwrap_or_default();
        future::ready(self.write(seam::unseal(stub)))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.decoded.is_empty() {
            // An agent that floods its socket must not keep the one thread to itself.
            tokio::task::consume_budget().await;
            match self.hung_up.run_until_cancelled(self.lines.next()).await.flatten() {
                None => {
                    self.hung_up.cancel();
                    return None;
                }
                Some(Line::Unusable(outline, fault)) => {
                    self.take(Inbound::unusable(&outline, fault))
                }
                Some(Line::Text(text)) if text.trim().is_empty() => {}
                Some(Line::Text(text)) => match Frame::parse(&text) {
                    Some(frames) => {
                        frames.iter().for_each(|frame| self.take(Inbound::of(frame, false)))
                    }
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
