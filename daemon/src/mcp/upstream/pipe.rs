//! Any two-way channel of whole messages: a child's pipes, a socket, 2024's HTTP+SSE, or an
//! embedder's transport.

use std::{
    collections::VecDeque,
    future::{self, Future},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use gatepost_proto::{Error, ErrorCode, Result};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
};

use super::switchboard::Switchboard;
use crate::{
    domain::{call::outcome_unknown, room::Room},
    mcp::{
        lines::{self, Line},
        outbox::{Outbox, Unsent},
    },
};

const EMBEDDED_QUEUE: usize = 1024;
const LAST_WORDS: Duration = Duration::from_millis(500);

type SendText = Box<dyn Fn(String) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// Dropping it closes the channel.
pub struct Pipe {
    pub(super) incoming: BoxStream<'static, Line>,
    pub(super) send: SendText,
    /// Whether the peer has yet to read what it was sent, where that can be known.
    pub(super) is_starting: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Pipe {
    pub(super) fn new(incoming: BoxStream<'static, Line>, send: SendText) -> Self {
        Self { incoming, send, is_starting: Box::new(|| false) }
    }

    pub fn lines(
        source: impl AsyncRead + Send + Unpin + 'static,
        sink: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let unshared = Room::new(usize::MAX);
        let outbox = Outbox::new(sink, &unshared);
        // A server that has closed its input is of no more use, once its last words are read.
        let deaf = outbox.broken().then(|()| tokio::time::sleep(LAST_WORDS));
        Self::new(
            lines::read(source, &unshared).take_until(deaf).boxed(),
            Box::new(move |line| future::ready(outbox.push(line).map_err(not_sent)).boxed()),
        )
    }

    #[must_use]
    pub fn starting_while(self, is_starting: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_starting: Box::new(is_starting), ..self }
    }

    /// What passes through here is only as exact as rmcp's types.
    pub fn typed(transport: impl Transport<RoleClient> + 'static) -> Self {
        type Sent = oneshot::Sender<BoxFuture<'static, bool>>;
        let (queue, queued) = mpsc::channel::<(ClientJsonRpcMessage, Sent)>(EMBEDDED_QUEUE);
        let (received, mut incoming) = mpsc::channel(1);
        tokio::spawn(pump(transport, queued, received));
        let send = move |text: String| {
            let (sent, sending) = oneshot::channel();
            let message = serde_json::from_str(&text)
                .map_err(|_| Error::invalid("rmcp cannot hold this request", "simplify it"));
            let queued = message.and_then(|message| {
                queue.try_send((message, sent)).map_err(|_| not_sent(Unsent::Full))
            });
            async move {
                queued?;
                let delivered = sending.await.map_err(|_| not_sent(Unsent::Closed))?.await;
                delivered
                    .then_some(())
                    .ok_or_else(|| outcome_unknown("the embedded transport failed"))
            }
            .boxed()
        };
        Self::new(
            futures::stream::poll_fn(move |context| incoming.poll_recv(context)).boxed(),
            Box::new(send),
        )
    }
}

async fn pump(
    mut transport: impl Transport<RoleClient>,
    mut queued: mpsc::Receiver<(ClientJsonRpcMessage, oneshot::Sender<BoxFuture<'static, bool>>)>,
    received: mpsc::Sender<Line>,
) {
    loop {
        tokio::select! {
            next = queued.recv() => {
                let Some((message, sent)) = next else { break };
                let sending = transport.send(message);
                let _ = sent.send(Box::pin(async { sending.await.is_ok() }));
            }
            message = transport.receive() => {
                let Some(text) = message.and_then(|message| serde_json::to_string(&message).ok()) else { break };
                let _ = received.send(Line::Text(text)).await;
            }
        }
    }
    let _ = transport.close().await;
}

fn not_sent(cause: Unsent) -> Error {
    let (code, message) = match cause {
        Unsent::Full => (
            ErrorCode::LimitReached,
            "the server is not reading, and its queue is full; the request was not sent",
        ),
        Unsent::Closed => (
            ErrorCode::ServerUnavailable,
            "the server has closed its input; the request was not sent",
        ),
    };
    Error::new(code, message, "try again shortly").retryable()
}

pub(super) struct PipeTransport {
    pub pipe: Pipe,
    pub board: Arc<Switchboard>,
    pub decoded: VecDeque<ServerJsonRpcMessage>,
}

impl Transport<RoleClient> for PipeTransport {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        (self.pipe.send)(self.board.encode(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while self.decoded.is_empty() {
            // A server that floods its output must not keep the one thread to itself.
            tokio::task::consume_budget().await;
            self.decoded.extend(self.board.decode(&self.pipe.incoming.next().await?, None));
        }
        self.decoded.pop_front()
    }

    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
