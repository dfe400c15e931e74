//! Any two-way channel of whole messages: a child's pipes, a socket, 2024's HTTP+SSE, or an
//! embedder's transport.

use std::collections::VecDeque;
use std::convert::identity;
use std::future;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use gatepost_proto::{Error, Result};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use super::switchboard::Switchboard;
use super::wire::{Wire, WriteLine, closed_input};
use crate::domain::{ByteBudget, Full, Pieces, ProgramMask, outcome_unknown};
use crate::mcp::{
    frame::{Line, Parsed},
    lines,
    outbox::{Outbox, Unsent},
};

const EMBEDDED_QUEUE: usize = 1024;
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Dropping it closes the channel.
pub struct Pipe {
    pub(super) incoming: BoxStream<'static, Parsed>,
    pub(super) write: Arc<WriteLine>,
    /// Whether the peer has yet to read what it was sent, where that can be known.
    pub(super) is_starting: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Pipe {
    pub(super) fn new(incoming: BoxStream<'static, Parsed>, write: Arc<WriteLine>) -> Self {
        Self { incoming, write, is_starting: Box::new(|| false) }
    }

    pub fn lines(
        source: impl AsyncRead + Send + Unpin + 'static,
        sink: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self::masked_lines(source, sink, None)
    }

    /// Nothing further in sees what the mask hides.
    pub fn masked_lines(
        source: impl AsyncRead + Send + Unpin + 'static,
        sink: impl AsyncWrite + Send + Unpin + 'static,
        mask: Option<ProgramMask>,
    ) -> Self {
        let unshared = ByteBudget::default();
        let outbox = Outbox::new(sink, &unshared);
        // A server that has closed its input is of no more use, once its last output is read.
        let input_closed = outbox.broken().then(|()| tokio::time::sleep(LAST_OUTPUT));
        Self::new(
            lines::read(source, &unshared, mask, identity).take_until(input_closed).boxed(),
            Arc::new(move |line| future::ready(outbox.push(line).map_err(not_sent)).boxed()),
        )
    }

    #[must_use]
    pub fn starting_while(self, is_starting: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_starting: Box::new(is_starting), ..self }
    }

    /// Two ends of the same channel, of which one is read at a time. The second still works when a
    /// failed greeting has dropped the first. `watch` sees each line that the first reads.
    pub(super) fn lend(self, watch: impl Fn(&Parsed) + Send + 'static) -> (Self, Self) {
        let incoming = Arc::new(parking_lot::Mutex::new(self.incoming.fuse()));
        let reader = || {
            let incoming = incoming.clone();
            futures::stream::poll_fn(move |context| incoming.lock().poll_next_unpin(context))
        };
        let lent = Self::new(reader().inspect(watch).boxed(), self.write.clone());
        (lent, Self::new(reader().boxed(), self.write))
    }

    /// What passes through here is only as exact as rmcp's types.
    pub fn typed(transport: impl Transport<RoleClient> + 'static) -> Self {
        type Sent = oneshot::Sender<BoxFuture<'static, bool>>;
        let (queue, queued) = mpsc::channel::<(ClientJsonRpcMessage, Sent)>(EMBEDDED_QUEUE);
        let (received, mut incoming) = mpsc::channel(1);
        tokio::spawn(pump(transport, queued, received));
        let write = move |text: Pieces| {
            let (sent, sending) = oneshot::channel();
            let message = serde_json::from_str(&text.to_line()).map_err(|_| {
                error!(InvalidRequest, "rmcp cannot hold this request", "simplify it")
            });
            let queued = message.and_then(|message| {
                queue.try_send((message, sent)).map_err(|_| not_sent(Unsent::Full(Full::Own)))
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
        let incoming = futures::stream::poll_fn(move |context| incoming.poll_recv(context));
        Self::new(incoming.boxed(), Arc::new(write))
    }
}

async fn pump(
    mut transport: impl Transport<RoleClient>,
    mut queued: mpsc::Receiver<(ClientJsonRpcMessage, oneshot::Sender<BoxFuture<'static, bool>>)>,
    received: mpsc::Sender<Parsed>,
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
                let _ = received.send(Line::from(text).parse_then(identity).await).await;
            }
        }
    }
    let _ = transport.close().await;
}

fn not_sent(cause: Unsent) -> Error {
    let message = "the server is not reading, and its queue is full; the request was not sent";
    match cause {
        Unsent::Full(_) => error!(LimitReached, message, "try again shortly").retryable(),
        Unsent::Closed => closed_input(),
    }
}

/// Reads the pipe for the switchboard, and carries the handshake for rmcp.
pub(super) struct PipeTransport {
    pipe: Pipe,
    board: Arc<Switchboard>,
    for_rmcp: VecDeque<ServerJsonRpcMessage>,
}

impl PipeTransport {
    pub fn new(pipe: Pipe, board: &Arc<Switchboard>) -> Self {
        let _ = board.wire.set(Wire::Lines(Arc::downgrade(&pipe.write)));
        Self { pipe, board: board.clone(), for_rmcp: VecDeque::new() }
    }
}

impl Drop for PipeTransport {
    fn drop(&mut self) {
        self.board.end_all();
    }
}

impl Transport<RoleClient> for PipeTransport {
    type Error = Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        (self.pipe.write)(self.board.encode(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while self.for_rmcp.is_empty() {
            self.for_rmcp.extend(self.board.receive(self.pipe.incoming.next().await?, None));
        }
        self.for_rmcp.pop_front()
    }

    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
