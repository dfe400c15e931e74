//! A connection to one of the daemon's sockets.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    path::Path,
    sync::Arc,
    time::Duration,
};

use interprocess::local_socket::{GenericFilePath, Stream, prelude::*};

/// Clones share the connection, so that one thread can read while another writes.
#[derive(Clone)]
pub struct Socket(Arc<Stream>);

impl Socket {
    /// Refuses a listener of another user, who would be told secrets and could invent answers.
    pub fn connect(path: &Path) -> io::Result<Self> {
        let stream = Stream::connect(path.to_fs_name::<GenericFilePath>()?)?;
        if peer_uid(&stream)? != Some(rustix::process::geteuid().as_raw()) {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "another user is listening on it",
            ));
        }
        Ok(Self(Arc::new(stream)))
    }

    pub fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        self.0.set_recv_timeout(patience)?;
        self.0.set_send_timeout(patience)
    }

    /// Tells the daemon that no more will come, and leaves its answers readable.
    pub fn finish_writing(&self) -> io::Result<()> {
        let Stream::UdSocket(stream) = &*self.0;
        stream.inner().shutdown(Shutdown::Write)
    }
}

/// interprocess takes a peer in another pid namespace, as the daemon is to a sandbox, for an error.
#[cfg(target_os = "linux")]
fn peer_uid(stream: &Stream) -> io::Result<Option<u32>> {
    use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
    let Stream::UdSocket(stream) = stream;
    Ok(Some(getsockopt(stream.inner(), PeerCredentials)?.uid()))
}

#[cfg(not(target_os = "linux"))]
fn peer_uid(stream: &Stream) -> io::Result<Option<u32>> {
    Ok(stream.peer_creds()?.euid())
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
