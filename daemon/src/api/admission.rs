//! Taking connections, so that no socket or port can use up the descriptors of the others.

use std::fs::File;
use std::io;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use std::time::Duration;

use futures::FutureExt;
use gatepost_proto::{Error, ErrorBody};
use tokio::{io::AsyncWriteExt, time::timeout};
use tokio_util::io::InspectReader;

use super::wire;
use crate::platform::{descriptors, socket::Source};

/// Time for descriptors to be freed when not even a refusal can be sent.
const PAUSE: Duration = Duration::from_millis(100);

/// The descriptors that agents and loopback ports may hold. The rest are for the owner, the store
/// and the servers.
#[derive(Clone)]
pub struct Pool {
    free: Arc<AtomicUsize>,
}

impl Pool {
    pub fn new() -> Self {
        Self { free: Arc::new(AtomicUsize::new(descriptors::limit() / 8 * 7)) }
    }

    /// For the owner, who is never turned away.
    pub fn boundless() -> Self {
        Self { free: Arc::new(AtomicUsize::new(usize::MAX)) }
    }
}

pub struct Admission<S> {
    source: S,
    /// Each open connection holds a clone.
    pool: Arc<Pool>,
    /// When the descriptors have run out, this one is closed, so that a caller can be told so.
    spare: Option<File>,
}

impl<S: Source> Admission<S> {
    pub fn new(source: S, pool: Pool) -> Self {
        Self { source, pool: pool.into(), spare: descriptors::spare() }
    }

    /// A listener may hold as many as it leaves free, so however many flood, some are left.
    /// The descriptor is given back when the result is dropped.
    fn take_descriptor(&self) -> Result<impl Send + use<S>, Error> {
        let held = Arc::strong_count(&self.pool) - 1;
        if held >= self.pool.free.load(Relaxed) {
            let message = format!("{held} connections are open here, which is the limit");
            let hint = "close some, or start the daemon with a higher limit (ulimit -n)";
            return Err(error!(LimitReached, message, hint).retryable());
        }
        self.pool.free.fetch_sub(1, Relaxed);
        Ok(scopeguard::guard(self.pool.clone(), |pool| _ = pool.free.fetch_add(1, Relaxed)))
    }

    async fn recover(&mut self, cause: io::Error) {
        if !descriptors::ran_out(&cause) || self.spare.take().is_none() {
            tracing::warn!(%cause, "cannot accept a connection");
            tokio::time::sleep(PAUSE).await;
        } else if let Some(Ok(stream)) =
            tokio::task::unconstrained(self.source.next()).now_or_never()
        {
            let message = "the daemon has no file descriptors left";
            let error = error!(DaemonUnavailable, message, descriptors::HINT);
            refuse(stream, error.retryable()).await;
        }
        self.spare = self.spare.take().or_else(descriptors::spare);
    }
}

impl<S: Source> axum::serve::Listener for Admission<S> {
    type Io = InspectReader<S::Stream, Box<dyn FnMut(&[u8]) + Send>>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        loop {
            match self.source.next().await.map(|stream| (stream, self.take_descriptor())) {
                Ok((stream, Ok(taken))) => {
                    // The reader only serves to keep `taken` for as long as the stream.
                    let until_closed = move |_: &[u8]| {
                        let _held = &taken;
                    };
                    return (InspectReader::new(stream, Box::new(until_closed)), ());
                }
                Ok((stream, Err(error))) => refuse(stream, error).await,
                Err(cause) => self.recover(cause).await,
            }
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Answers without reading, since a caller that sends nothing must not hold the descriptor.
async fn refuse(mut stream: impl AsyncWriteExt + Unpin, error: Error) {
    let status = wire::status_of(error.code);
    let body = serde_json::to_string(&ErrorBody { error }).unwrap_or_default();
    let answer = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         connection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = timeout(PAUSE, stream.write_all(answer.as_bytes())).await;
}
