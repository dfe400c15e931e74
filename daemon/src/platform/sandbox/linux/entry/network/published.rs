//! The ports inside that the person may connect to from outside, as for a dev server.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use futures::StreamExt;

use super::{listeners, own_sockets};
use crate::proxy;

/// For each port. Further connections stay in the listener's queue.
const MAX_CONNECTIONS: usize = 512;

/// `outside` listens on the machine. A connection is closed at once if nothing listens inside.
pub async fn serve(port: u16, outside: TcpListener) -> io::Result<()> {
    let carry = |(visitor, _)| async move {
        if let Some(server) = own_sockets::connect((Ipv4Addr::LOCALHOST, port).into()).await {
            proxy::relay(visitor, server, &|| false).await;
        }
    };
    listeners::accepted(outside)?.for_each_concurrent(MAX_CONNECTIONS, carry).await;
    Ok(())
}
