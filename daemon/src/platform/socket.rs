//! Local sockets that answer only their owner.

use std::{
    io,
    path::{Path, PathBuf},
};

use gatepost_proto::Result;
use interprocess::local_socket::{
    GenericFilePath,
    tokio::{Stream, prelude::*},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

use super::{
    files,
    manager::Manager,
    os::socket::{Bound, is_own_user},
};

/// Where connections come from.
pub trait Source: Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    fn next(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

pub struct Socket {
    bound: Bound,
    path: PathBuf,
}

impl Socket {
    /// The caller holds the instance lock.
    pub fn bind(path: &Path, manager: &Manager) -> Result<Self> {
        let bound = Bound::new(path, manager).map_err(|cause| files::unwritable(path, &cause))?;
        Ok(Self { bound, path: path.to_owned() })
    }
}

impl Source for Socket {
    type Stream = Stream;

    async fn next(&self) -> io::Result<Stream> {
        loop {
            let stream = self.bound.listener.accept().await?;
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
