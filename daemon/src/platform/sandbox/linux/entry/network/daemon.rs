//! The way from the entry to the daemon's proxy.

use std::io::ErrorKind::{ConnectionRefused, NotFound, WouldBlock};
use std::time::Duration;

use gatepost_proto::Result;
use tokio::net::{UnixStream, unix::SocketAddr};
use tokio::time::{Instant, sleep};

use crate::domain::Destination;
use crate::proxy::{Outgoing, Stream};

/// A connection waits this long for a daemon that is starting again.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Daemon(pub SocketAddr);

impl Daemon {
    pub async fn connect(&self) -> Result<Outgoing> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let cause = match UnixStream::connect_addr(&self.0).await {
                Ok(stream) => return Ok(Outgoing::to_proxy(stream, None)),
                Err(cause) => cause,
            };
            let may_pass = matches!(cause.kind(), ConnectionRefused | NotFound | WouldBlock);
            if !may_pass || Instant::now() >= deadline {
                let message = format!("the sandbox cannot reach the daemon: {cause}");
                let hint = "ask the user to run gatepost status, which starts it";
                return Err(error!(DaemonUnavailable, message, hint).retryable());
            }
            sleep(PAUSE).await;
        }
    }

    /// TCP has no way to say why a connection is refused. The daemon keeps that for the person.
    pub async fn tunnel(&self, destination: &Destination) -> Option<Box<dyn Stream>> {
        self.connect().await.ok()?.tunnel(destination).await.ok()?.ok()
    }
}
