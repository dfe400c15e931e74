//! Newline-delimited messages over a byte stream, bounded in both directions.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use gatepost_proto::MAX_MESSAGE_BYTES;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::frame::Outline;

/// Room for a few of the largest messages. A peer further behind than this has stopped reading.
const MAX_QUEUED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// What a queued line is charged beyond its bytes, which also bounds how many there are.
const OVERHEAD: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Line {
    Text(String),
    /// The outline of a line that was dropped, and what was wrong with it.
    Unusable(String, Fault),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    TooLarge,
    NotJson,
}

impl Fault {
    pub fn describe(self) -> String {
        match self {
            Self::TooLarge => {
                format!("is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
            }
            Self::NotJson => "is not a JSON-RPC message in UTF-8".to_owned(),
        }
    }
}

impl Line {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |error| Self::Unusable(Outline::of(error.as_bytes()).text(), Fault::NotJson),
            Self::Text,
        )
    }
}

/// Taking the next line is cancel-safe: a half-read one stays in the stream.
pub fn read(source: impl AsyncRead + Send + Unpin + 'static) -> BoxStream<'static, Line> {
    let next = async |mut source: BufReader<_>| {
        let (mut line, mut outline): (Vec<u8>, Option<Outline>) = (Vec::new(), None);
        loop {
            let chunk = source.fill_buf().await.ok()?;
            if chunk.is_empty() && line.is_empty() {
                return None;
            }
            let end = memchr::memchr(b'\n', chunk);
            let (part, is_last) =
                (&chunk[..end.unwrap_or(chunk.len())], end.is_some() || chunk.is_empty());
            if outline.is_none() && line.len() + part.len() > MAX_MESSAGE_BYTES {
                outline = Some(Outline::of(&std::mem::take(&mut line)));
            }
            match &mut outline {
                Some(outline) => outline.feed(part),
                None => line.extend_from_slice(part),
            }
            let taken = part.len() + usize::from(end.is_some());
            source.consume(taken);
            if is_last {
                let too_large = |outline: Outline| Line::Unusable(outline.text(), Fault::TooLarge);
                return Some((outline.map_or_else(|| Line::from_bytes(line), too_large), source));
            }
        }
    };
    futures::stream::unfold(BufReader::new(source), next).fuse().boxed()
}

/// Writes lines in the order in which they were pushed. Nobody ever waits for the peer.
pub struct Outbox {
    queue: mpsc::UnboundedSender<(String, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    writer: AbortOnDropHandle<()>,
    ended: CancellationToken,
}

#[derive(Debug, PartialEq)]
pub enum Unsent {
    Full,
    Closed,
}

impl Outbox {
    pub fn new(sink: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (queue, mut queued) = mpsc::unbounded_channel::<(String, OwnedSemaphorePermit)>();
        let write = async move {
            let mut sink = BufWriter::new(sink);
            while let Some((line, _room)) = queued.recv().await {
                sink.write_all(line.as_bytes()).await?;
                sink.write_all(b"\n").await?;
                if queued.is_empty() {
                    sink.flush().await?;
                }
            }
            std::io::Result::Ok(())
        };
        // A failed write closes the queue, which the next push reports.
        let ended = CancellationToken::new();
        let writing = ended.clone().drop_guard();
        let writer = AbortOnDropHandle::new(tokio::spawn(async { drop((write.await, writing)) }));
        Self { queue, room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)), writer, ended }
    }

    /// Waits until nothing more can be written.
    pub fn broken(&self) -> impl Future<Output = ()> + use<> {
        self.ended.clone().cancelled_owned()
    }

    pub fn push(&self, line: String) -> Result<(), Unsent> {
        let charge = u32::try_from(line.len() + OVERHEAD).map_err(|_| Unsent::Full)?;
        let room = self.room.clone().try_acquire_many_owned(charge).map_err(|_| Unsent::Full)?;
        self.queue.send((line, room)).map_err(|_| Unsent::Closed)
    }

    /// Gives what is queued some time to leave. Dropping an outbox gives it none.
    pub async fn close(self) {
        drop(self.queue);
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.writer).await;
    }
}
