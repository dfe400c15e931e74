//! A connection to one of the daemon's sockets.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::{
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use interprocess::local_socket::Stream;

/// Clones share the connection, so that one thread can read while another writes.
#[derive(Clone)]
pub struct Socket(Arc<Stream>);

impl Socket {
    /// Refuses a listener of another user, who would be told secrets and could invent answers.
    pub fn connect(path: &Path) -> io::Result<Self> {
        let stream = os::connect(path)?;
        if !os::is_own_user(&stream)? {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "another user is listening on it",
            ));
        }
        Ok(Self(Arc::new(stream)))
    }

    /// Waits until a read would not.
    pub fn await_input(&self) {
        os::await_input(&self.0);
    }

    pub fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        os::set_patience(&self.0, patience)
    }

    /// Tells the daemon that no more will come, and leaves its answers readable.
    pub fn finish_writing(&self) -> io::Result<()> {
        os::finish_writing(&self.0)
    }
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
