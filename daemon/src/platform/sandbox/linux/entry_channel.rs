//! The daemon's end of the exchange with the entry of a server's sandbox.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use gatepost_proto::entry::Start;
use zeroize::Zeroizing;

use super::descriptors;
use crate::platform::socket::Source;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The server's variables go this way, so that they are on no command line of the machine.
pub struct EntryChannel {
    channel: UnixStream,
    start: Start,
    /// The end of the pipe that the server reads.
    input: OwnedFd,
}

/// The only way out of one server's sandbox. Dropping it ends all that runs inside.
pub struct ProxySocket {
    listener: tokio::net::UnixListener,
    _channel: UnixStream,
}

impl EntryChannel {
    /// Also gives what the entry must have as its input.
    pub(super) fn new(start: Start, input: OwnedFd) -> io::Result<(Self, OwnedFd)> {
        let (channel, far) = UnixStream::pair()?;
        channel.set_read_timeout(Some(TIMEOUT))?;
        channel.set_write_timeout(Some(TIMEOUT))?;
        Ok((Self { channel, start, input }, far.into()))
    }

    /// Tells the entry what to start, and blocks until it has completed the sandbox.
    pub fn complete(
        mut self,
        loopback_ports: Vec<[u16; 2]>,
        granted_ports: Vec<u16>,
    ) -> io::Result<ProxySocket> {
        descriptors::send(self.channel.as_fd(), self.input.as_fd())?;
        let start = Start { loopback_ports, granted_ports, ..self.start };
        self.channel.write_all(&Zeroizing::new(serde_json::to_vec(&start)?))?;
        self.channel.write_all(b"\n")?;
        let listener = UnixListener::from(descriptors::receive(self.channel.as_fd())?.0);
        listener.set_nonblocking(true)?;
        let listener = tokio::net::UnixListener::from_std(listener)?;
        Ok(ProxySocket { listener, _channel: self.channel })
    }
}

impl Source for ProxySocket {
    type Stream = tokio::net::UnixStream;

    async fn next(&self) -> io::Result<Self::Stream> {
        Ok(self.listener.accept().await?.0)
    }
}
