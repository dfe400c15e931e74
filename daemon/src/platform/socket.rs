//! Local sockets that answer only their owner.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use gatepost_proto::Result;
use interprocess::local_socket::{
    GenericFilePath, ListenerOptions,
    tokio::{Listener, Stream, prelude::*},
};

use super::files;

/// Time for descriptors to be freed when there are none left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Removes its file when dropped.
pub struct Socket {
    listener: Listener,
    path: PathBuf,
}

impl Socket {
    /// The caller holds the instance lock, so a file at `path` is a dead daemon's.
    pub fn bind(path: &Path) -> Result<Self> {
        files::private_dir(path.parent().unwrap_or(path))?;
        let bind = || {
            let _ = fs::remove_file(path);
            let name = path.to_fs_name::<GenericFilePath>()?;
            let listener = ListenerOptions::new().name(name).reclaim_name(false).create_tokio()?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
            Ok(Self { listener, path: path.to_owned() })
        };
        bind().map_err(|cause| files::unwritable(path, &cause))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl axum::serve::Listener for Socket {
    type Io = Stream;
    type Addr = ();

    async fn accept(&mut self) -> (Stream, ()) {
        loop {
            match self.listener.accept().await {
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

fn is_own_user(stream: &Stream) -> bool {
    // interprocess takes a peer whose pid cannot be seen from here, as from a container, for an error.
    let Stream::UdSocket(stream) = stream;
    stream.inner().peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

/// Connects to a server that the owner configured.
pub async fn connect(path: &Path) -> io::Result<Stream> {
    Stream::connect(path.to_fs_name::<GenericFilePath>()?).await
}
