//! Process 1 of a sandbox. It completes the sandbox, starts the command and relays its connections.
//!
//! Nothing outside trusts it, since its only way out is the daemon's proxy, which judges each request.

mod capabilities;
mod command;
mod network;
mod sockets;
mod starter;
mod system_calls;

use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::ExitCode;

use command::Command;
use gatepost_proto::entry::{Report, Start};
use network::Network;
pub use network::name_files;
use rustix::process::{DumpableBehavior, getpid, set_dumpable_behavior};
use starter::{Request, Starter};

/// A name of this kind exists only in the sandbox's own network.
const OWN_PROXY_SOCKET: &str = "gatepost-proxy";
const NOT_STARTED: u8 = 127;

pub fn enter() -> ExitCode {
    // It ends every process that it can see, which must never be those of the machine.
    if !getpid().is_init() {
        eprintln!("gatepost: this option is only for the first process of a sandbox");
        return ExitCode::from(NOT_STARTED);
    }
    let (starter, Request { start, input, mut others }) = match Starter::receive() {
        Ok(received) => received,
        Err(cause) => {
            eprintln!("gatepost: the sandbox was not told what to start: {cause}");
            return ExitCode::from(NOT_STARTED);
        }
    };
    let listeners = others.drain(..start.ports.len().min(others.len())).map(TcpListener::from);
    let ports = Vec::from_iter(start.ports.iter().copied().zip(listeners));
    let last = match complete_sandbox(&starter, &start, ports) {
        Ok(network) => run(starter, &start, input, network),
        Err(cause) => Report::NotEnforced(cause.to_string()),
    };
    starter.tell(&last);
    match last {
        Report::Exited(code) => ExitCode::from(code as u8),
        Report::Killed(signal) => ExitCode::from(128 + signal as u8),
        _ => ExitCode::from(NOT_STARTED),
    }
}

/// Most of these steps bind only the thread that takes them, so there is no other thread yet.
fn complete_sandbox(
    starter: &Starter,
    start: &Start,
    ports: Vec<(u16, TcpListener)>,
) -> io::Result<Network> {
    // The command runs as the same user, and must not take this process's descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let proxy = match &start.proxy {
        Some(path) => SocketAddr::from_pathname(path)?,
        None => SocketAddr::from_abstract_name(OWN_PROXY_SOCKET)?,
    };
    let network = Network::set_up(proxy.clone(), start, ports)?;
    capabilities::drop_all()?;
    system_calls::restrict().map_err(|cause| {
        io::Error::other(format!("the kernel took no filter of system calls (seccomp): {cause}"))
    })?;
    let own_socket = start.proxy.is_none().then(|| UnixListener::bind_addr(&proxy)).transpose()?;
    // A daemon that starts again makes its sockets anew, so it is their directory that is allowed.
    let of_daemon = start.proxy.iter().filter_map(|it| Some(it.parent()?.to_owned()));
    let allowed = Vec::from_iter(start.sockets.iter().cloned().chain(of_daemon));
    sockets::refuse_outside(&allowed).map_err(io::Error::other)?;
    // A descriptor that the starter was itself left with may lead anywhere.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    if let Some(cause) = network.why_only_proxy() {
        starter.tell(&Report::OnlyProxy(cause));
    }
    if let Some(socket) = own_socket {
        starter.hand_over(&socket)?;
    }
    Ok(network)
}

/// Gives the last report, when nothing runs in the sandbox any more.
fn run(starter: Starter, start: &Start, input: OwnedFd, network: Network) -> Report {
    let started = Command::start(start, network.variables(), input).and_then(|command| {
        let flush = network.serve_in_background()?;
        starter.follow_orders(move |order| command.obey(order), command::end_all)?;
        Ok((command, flush))
    });
    match started {
        Ok((command, flush)) => {
            let last = command.wait(|signal| starter.tell(&Report::Stopped(signal)));
            flush();
            last
        }
        Err(cause) => {
            let program = start.command.first().cloned().unwrap_or_default();
            Report::NotStarted {
                is_missing: cause.kind() == io::ErrorKind::NotFound,
                cause: format!("{}: {cause}", program.display()),
            }
        }
    }
}
