//! The TCP sockets of the programs inside the sandbox, as the kernel knows them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpSocket, TcpStream};

use super::routes::LOOPBACK_DEVICE;
use crate::platform::sandbox::linux::netlink::{
    Netlink, SOCK_DIAG_BY_FAMILY, TCP_LISTEN, family_of, octets_of,
};

// These are from linux/inet_diag.h and net/tcp_states.h.
const STATE_AT: usize = 1;
const INODE_AT: usize = 68;
const TCP_FIN_WAIT2: u8 = 5;
const TCP_TIME_WAIT: u8 = 6;

struct Found {
    state: u8,
    /// Whether a process still holds it.
    is_open: bool,
}

/// Fails on a kernel that does not tell of sockets. `listener` must be one.
pub fn check_kernel(listener: SocketAddr) -> io::Result<()> {
    find(listener, nowhere(listener))?.map(drop).ok_or(io::ErrorKind::Unsupported.into())
}

/// Whether a program inside listens at this address, or at the same port of `localhost`.
pub fn has_listener(address: SocketAddr) -> bool {
    alike(address).into_iter().any(|it| matches!(find(it, nowhere(it)), Ok(Some(_))))
}

/// Whether the client has closed its socket. Its FIN alone could also mean that it has sent all
/// and waits for an answer, and it sends nothing at all when it gives up before it is connected.
pub fn has_closed(client: SocketAddr, server: SocketAddr) -> bool {
    find(client, server)
        .is_ok_and(|found| found.is_none_or(|it| it.state == TCP_LISTEN || !it.is_open))
}

/// Whether the far end has yet to acknowledge all that a closed socket had to send.
pub fn is_sending(near: SocketAddr, far: SocketAddr) -> bool {
    let has_sent_all = |it: &Found| matches!(it.state, TCP_FIN_WAIT2 | TCP_TIME_WAIT | TCP_LISTEN);
    matches!(find(near, far), Ok(Some(found)) if !has_sent_all(&found))
}

/// Connects to a listener inside, and never to the machine.
pub async fn connect(address: SocketAddr) -> Option<TcpStream> {
    for address in alike(address) {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        let Ok(socket) = socket else { continue };
        // This keeps it from the route of a forwarded port. Before Linux 5.7 it takes a capability.
        let stays_inside = socket.bind_device(Some(b"lo")).is_ok() || has_listener(address);
        if stays_inside
            && let Ok(stream) = socket.connect(address).await
            // With no listener, a socket that happens to get the same port is connected to itself.
            && stream.local_addr().is_ok_and(|own| own != address)
        {
            let _ = stream.set_nodelay(true);
            return Some(stream);
        }
    }
    None
}

/// The address, and then the other one that `localhost` stands for.
fn alike(address: SocketAddr) -> Vec<SocketAddr> {
    let other: Option<IpAddr> = match address.ip() {
        IpAddr::V4(Ipv4Addr::LOCALHOST) => Some(Ipv6Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::LOCALHOST) => Some(Ipv4Addr::LOCALHOST.into()),
        _ => None,
    };
    [address].into_iter().chain(other.map(|it| SocketAddr::new(it, address.port()))).collect()
}

/// No connection has this far end, so only a listener is found with it.
fn nowhere(near: SocketAddr) -> SocketAddr {
    SocketAddr::new(near.ip(), 0)
}

/// The socket that would get a packet from `far` to `near`.
fn find(near: SocketAddr, far: SocketAddr) -> io::Result<Option<Found>> {
    let [near_address, far_address] = [near, far].map(|it| {
        let mut octets = octets_of(it.ip());
        octets.resize(16, 0);
        octets
    });
    let (any_state, no_cookie) = ([0xff; 4], [0xff; 8]);
    let request: [&[u8]; 8] = [
        &[family_of(near.ip()), libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &near.port().to_be_bytes(),
        &far.port().to_be_bytes(),
        &near_address,
        &far_address,
        &LOOPBACK_DEVICE.to_ne_bytes(),
        &no_cookie,
    ];
    let kernel = Netlink::open(Some(rustix::net::netlink::SOCK_DIAG))?;
    match kernel.ask(SOCK_DIAG_BY_FAMILY, 0, &request) {
        Ok(answer) => {
            let inode = answer.get(INODE_AT..INODE_AT + 4).ok_or(io::ErrorKind::InvalidData)?;
            Ok(Some(Found { state: answer[STATE_AT], is_open: inode != [0; 4] }))
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_half_closed_client_is_told_from_a_closed_one() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        assert!(has_listener(server) && has_listener((Ipv6Addr::LOCALHOST, server.port()).into()));
        assert!(!has_listener(([127, 0, 0, 2], server.port()).into()));

        let stream = TcpStream::connect(server).unwrap();
        let client = stream.local_addr().unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        assert!(!has_closed(client, server));
        drop(stream);
        // Another test may just have forked, and then holds the socket until it runs its program.
        while !has_closed(client, server) {
            std::thread::yield_now();
        }
    }
}
