//! Local sockets that answer only their owner.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use gatepost_proto::Result;
use interprocess::local_socket::{
    GenericFilePath,
    tokio::{Stream, prelude::*},
};

use super::{
    files,
    manager::Manager,
    os::socket::{Bound, is_own_user},
};

/// Time for descriptors to be freed when there are none left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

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

impl axum::serve::Listener for Socket {
    type Io = Stream;
    type Addr = ();

    async fn accept(&mut self) -> (Stream, ()) {
        loop {
            match self.bound.listener.accept().await {
                Ok(stream) if is_own_user(&stream) => return (stream, ()),
                Ok(_) => {
                    tracing::warn!(socket = %self.path.display(), "refused a connection from another user")
                }
                Err(cause) => {
                    tracing::warn!(socket = %self.path.display(), %cause, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Connects to a server that the owner configured.
pub async fn connect(path: &Path) -> io::Result<Stream> {
    Stream::connect(path.to_fs_name::<GenericFilePath>()?).await
}
