//! Local sockets that answer only their owner.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::stream::{BoxStream, unfold};
use gatepost_proto::Result;
use interprocess::local_socket::{
    GenericFilePath,
    tokio::{Stream, prelude::*},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::files;
use super::manager::Manager;
use super::os::socket::{Bound, is_own_user};

/// Where connections come from.
pub trait Source: Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    fn next(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;

    fn connections(self) -> BoxStream<'static, io::Result<Self::Stream>>
    where
        Self: Sized,
    {
        Box::pin(unfold(self, async |source| Some((source.next().await, source))))
    }
}

pub struct Socket {
    bound: watch::Sender<Arc<Bound>>,
    path: PathBuf,
}

impl Socket {
    /// The caller holds the instance lock.
    pub fn bind(path: &Path, manager: &Manager) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            bound: watch::Sender::new(bound(path, manager)?),
            path: path.to_owned(),
        }))
    }

    /// Nothing for a named pipe, which has no file.
    pub fn directory(&self) -> Option<&Path> {
        self.path.parent().filter(|_| cfg!(unix))
    }

    pub fn is_deleted(&self) -> bool {
        cfg!(unix) && self.path.symlink_metadata().is_err()
    }

    /// Listens on a new file if its own is gone. Connections that are open stay so.
    pub fn restore(&self, manager: &Manager) -> Result<()> {
        if self.is_deleted() {
            tracing::warn!(socket = %self.path.display(), "putting back a socket that was deleted");
            self.bound.send_replace(bound(&self.path, manager)?);
        }
        Ok(())
    }
}

fn bound(path: &Path, manager: &Manager) -> Result<Arc<Bound>> {
    Bound::new(path, manager).map(Arc::new).map_err(|cause| files::unwritable(path, &cause))
}

impl Source for Arc<Socket> {
    type Stream = Stream;

    async fn next(&self) -> io::Result<Stream> {
        let mut current = self.bound.subscribe();
        loop {
            let bound = current.borrow_and_update().clone();
            let stream = tokio::select! {
                accepted = bound.listener.accept() => accepted?,
                _ = current.changed() => continue,
            };
            if is_own_user(&stream) {
                return Ok(stream);
            }
            tracing::warn!(socket = %self.path.display(), "refused a connection from another user");
        }
    }
}

impl Source for TcpListener {
    type Stream = TcpStream;

    async fn next(&self) -> io::Result<TcpStream> {
        let (stream, _) = self.accept().await?;
        let _ = stream.set_nodelay(true);
        Ok(stream)
    }
}

/// Connects to a server that the owner configured.
pub async fn connect(path: &Path) -> io::Result<Stream> {
    Stream::connect(path.to_fs_name::<GenericFilePath>()?).await
}
