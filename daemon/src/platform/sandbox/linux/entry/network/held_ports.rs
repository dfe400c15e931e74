//! The granted ports of the machine's loopback, where the sandbox has no TUN device.
//!
//! The entry then listens on them itself, at the price that no program inside can.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};

use futures::StreamExt;

use super::{daemon::Daemon, listeners, own_sockets, unsent::Unsent};
use crate::{domain::Destination, proxy};

/// For each listener. Further connections stay in its queue.
const MAX_CONNECTIONS: usize = 512;
/// Each takes two descriptors, of which the entry may have as few as 1,024 at its start.
const MAX_PORTS: usize = 256;

/// A port that cannot be had, such as one below 1024, is left to the proxy variables.
pub fn hold(ports: &[u16]) -> Vec<TcpListener> {
    let addresses: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let all = ports.iter().take(MAX_PORTS).flat_map(|&port| addresses.map(|it| (it, port)));
    all.flat_map(TcpListener::bind).collect()
}

/// A client is connected before the daemon has answered, so a refusal only closes its connection.
pub async fn serve(listener: TcpListener, daemon: Daemon, unsent: Unsent) -> io::Result<()> {
    let own = listener.local_addr()?;
    let destination =
        Destination::new("127.0.0.1", own.port()).ok_or(io::ErrorKind::InvalidInput)?;
    let (daemon, destination) = (&daemon, &destination);
    let carry = |(stream, client)| {
        let counted = unsent.count();
        async move {
            if let Some(tunnel) = daemon.tunnel(destination).await {
                proxy::relay(stream, tunnel, &|| own_sockets::has_closed(client, own)).await;
            }
            drop(counted);
        }
    };
    listeners::accepted(listener)?.for_each_concurrent(MAX_CONNECTIONS, carry).await;
    Ok(())
}
