//! The entry's end of the exchange with its starter, which is the entry's standard input.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::thread;

use gatepost_proto::entry::{Order, Report, Start};
use zeroize::Zeroizing;

use crate::platform::sandbox::linux::descriptors;

/// The daemon, or `gatepost run`.
#[derive(Clone, Copy)]
pub struct Starter {
    /// The daemon reads no reports. What the owner should know of a server goes to that server's log.
    is_daemon: bool,
}

/// The starter's first message.
pub struct Request {
    pub start: Start,
    /// The command's input.
    pub input: OwnedFd,
    /// The listeners for `start.ports`, and then the descriptors that are only to stay open.
    pub others: Vec<OwnedFd>,
}

impl Starter {
    pub fn receive() -> io::Result<(Self, Request)> {
        let (input, others) = descriptors::receive(io::stdin().as_fd())?;
        let mut line = Zeroizing::new(String::new());
        io::stdin().read_line(&mut line)?;
        let start: Start = serde_json::from_str(&line)?;
        Ok((Self { is_daemon: start.proxy.is_none() }, Request { start, input, others }))
    }

    pub fn hand_over(self, socket: &impl AsFd) -> io::Result<()> {
        descriptors::send(io::stdin().as_fd(), socket.as_fd())
    }

    /// A starter that has gone needs no report.
    pub fn tell(self, report: &Report) {
        if !self.is_daemon {
            let line = serde_json::to_string(report).unwrap_or_default() + "\n";
            let _ = rustix::io::write(io::stdin(), line.as_bytes());
            return;
        }
        let line = match report {
            Report::OnlyProxy(cause) => {
                format!("only programs that honour proxy variables can connect, since {cause}")
            }
            Report::NotEnforced(cause) | Report::NotStarted { cause, .. } => {
                format!("cannot start the server in its sandbox: {cause}")
            }
            Report::Stopped(_) | Report::Exited(_) | Report::Killed(_) => return,
        };
        let _ = writeln!(io::stderr(), "gatepost: {line}");
    }

    /// Calls `obey` for each order, and `hung_up` after the last, on a thread of their own.
    pub fn follow_orders(
        self,
        obey: impl Fn(Order) + Send + 'static,
        hung_up: fn(),
    ) -> io::Result<()> {
        let follow = move || {
            let lines = io::stdin().lines().map_while(Result::ok);
            lines.filter_map(|line| serde_json::from_str(&line).ok()).for_each(obey);
            hung_up();
        };
        thread::Builder::new().spawn(follow).map(drop)
    }
}
