//! Writing lines in the order in which they were pushed. Nobody ever waits for the peer.

use std::future::poll_fn;
use std::io;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use gatepost_proto::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::domain::{ByteBudget, Full, Pieces, Reserved};

/// Room for a few of the largest messages. A peer further behind than this has stopped reading.
const MAX_QUEUED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// What a queued line is charged beyond its bytes, which also bounds how many there are.
const OVERHEAD: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// The lines that wait for one peer. They count against a budget until they are written.
pub struct Outbox {
    queue: mpsc::UnboundedSender<(Pieces, Reserved)>,
    budget: ByteBudget,
    /// Driven by `writer`, and by a push that finds it at rest.
    writing: Shared<BoxFuture<'static, ()>>,
    is_at_rest: Arc<AtomicBool>,
    writer: AbortOnDropHandle<()>,
    ended: CancellationToken,
}

#[derive(Debug, PartialEq)]
pub enum Unsent {
    Full(Full),
    Closed,
}

impl Outbox {
    pub fn new(sink: impl AsyncWrite + Send + Unpin + 'static, shared: &ByteBudget) -> Self {
        let ((queue, queued), ended) = (mpsc::unbounded_channel(), CancellationToken::new());
        // A failed write closes the queue, which the next push reports.
        let until_ended = ended.clone().drop_guard();
        let writing = write(queued, sink).map(|_| drop(until_ended)).boxed().shared();
        let is_at_rest = Arc::new(AtomicBool::new(false));
        let (mut driven, has_run) = (writing.clone(), is_at_rest.clone());
        let writer = AbortOnDropHandle::new(tokio::spawn(poll_fn(move |context| {
            has_run.store(true, Relaxed);
            driven.poll_unpin(context)
        })));
        Self { queue, budget: shared.part(MAX_QUEUED_BYTES), writing, is_at_rest, writer, ended }
    }

    /// Waits until nothing more can be written.
    pub fn broken(&self) -> impl Future<Output = ()> + use<> {
        self.ended.clone().cancelled_owned()
    }

    pub fn push(&self, line: Pieces) -> Result<(), Unsent> {
        let reserved = self.budget.reserve(line.len() + OVERHEAD).map_err(Unsent::Full)?;
        self.queue.send((line, reserved)).map_err(|_| Unsent::Closed)?;
        // A lone line leaves at once. The rest of a burst waits for the task, to leave in one write.
        if self.is_at_rest.swap(false, Relaxed) {
            self.writing.clone().now_or_never();
        }
        Ok(())
    }

    /// Gives what is queued some time to leave. Dropping an outbox gives it none.
    pub async fn close(self) {
        drop(self.queue);
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.writer).await;
    }
}

async fn write(
    mut queued: mpsc::UnboundedReceiver<(Pieces, Reserved)>,
    sink: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut sink = BufWriter::new(sink);
    while let Some((line, _reserved)) = queued.recv().await {
        for chunk in line.chunks() {
            sink.write_all(&chunk).await?;
        }
        sink.write_all(b"\n").await?;
        if queued.is_empty() {
            sink.flush().await?;
        }
    }
    Ok(())
}
