//! The TCP ports on which something listens on this machine's loopback. `/proc/net/tcp` has them
//! too, but the kernel walks its whole table of connections for that, which takes milliseconds.

use std::{io, net::IpAddr};

use super::netlink::{Netlink, SOCK_DIAG_BY_FAMILY, TCP_LISTEN};

const MAX_LISTENERS: usize = 1024;
// These are from linux/inet_diag.h.
const ID_BYTES: usize = 48;
const PORT_AT: usize = 4;
const ADDRESS_AT: usize = 8;

pub fn listening_on_loopback() -> io::Result<Vec<u16>> {
    let mut ports = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        let states = (1u32 << TCP_LISTEN).to_ne_bytes();
        let request: [&[u8]; 3] =
            [&[family as u8, libc::IPPROTO_TCP as u8, 0, 0], &states, &[0; ID_BYTES]];
        let kernel = Netlink::open(Some(rustix::net::netlink::SOCK_DIAG))?;
        let listeners = kernel.list(SOCK_DIAG_BY_FAMILY, &request, MAX_LISTENERS)?;
        ports.extend(listeners.iter().filter_map(|listener| loopback_port(family, listener)));
    }
    Ok(ports)
}

fn loopback_port(family: i32, listener: &[u8]) -> Option<u16> {
    let octets = listener.get(ADDRESS_AT..)?;
    let address = match family {
        libc::AF_INET => IpAddr::from(*octets.first_chunk::<4>()?),
        _ => IpAddr::from(*octets.first_chunk::<16>()?).to_canonical(),
    };
    let port = u16::from_be_bytes(*listener[PORT_AT..].first_chunk()?);
    (address.is_loopback() || address.is_unspecified()).then_some(port)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_listener_is_listed_and_its_client_is_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let ports = listening_on_loopback().unwrap();
        let ends = [client.peer_addr(), client.local_addr()];
        assert_eq!(ends.map(|end| ports.contains(&end.unwrap().port())), [true, false]);
    }
}
