//! Carrying a connection that a program has opened by itself through a tunnel of the daemon.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::sleep;

use super::connections::{Connections, Released};
use super::packet::Ends;
use super::{daemon::Daemon, link::Link, own_sockets, unsent::Unsent};
use crate::domain::Destination;
use crate::proxy::{self, Stream};

/// How often to look at a socket whose change nothing announces.
const CHECK: Duration = Duration::from_millis(250);
const FIRST_CHECK: Duration = Duration::from_millis(1);

/// What the router and the tasks of all connections share.
pub struct Carrier {
    pub link: Link,
    pub connections: Mutex<Connections>,
    pub daemon: Daemon,
    pub unsent: Unsent,
}

impl Carrier {
    /// The SYN is answered only when the daemon has, so a refused client sees its `connect` fail.
    pub async fn carry(self: Arc<Self>, ends: Ends, destination: Destination) {
        // A question ends when its client gives up, since the request to the daemon is then dropped.
        let tunnel = unless_closed(ends, self.daemon.tunnel(&destination)).await;
        let released = tunnel.and_then(|it| Some((it, self.connections.lock().release(ends)?)));
        match released {
            Some((tunnel, released)) => self.relay(ends, released, tunnel).await,
            None => self.link.refuse(&self.connections.lock().held_syn(ends).unwrap_or_default()),
        }
        self.connections.lock().end(ends);
    }

    async fn relay(&self, ends: Ends, mut released: Released, tunnel: impl Stream) {
        let counted = self.unsent.count();
        let Some(inner) = self.link.ends_at_listener(ends, released.port) else { return };
        self.link.send_between(inner, &mut released.syn);
        if let Some(client) = unless_closed(ends, async { released.accepted.await.ok() }).await {
            proxy::relay(client, tunnel, &|| own_sockets::has_closed(ends.from, ends.to)).await;
        }
        drop(counted);
        // The kernel goes on sending what was written to a socket that has been closed.
        let mut pause = FIRST_CHECK;
        while own_sockets::is_sending(inner.to, inner.from) {
            sleep(pause).await;
            pause = CHECK.min(2 * pause);
        }
    }
}

async fn unless_closed<T>(ends: Ends, work: impl Future<Output = Option<T>>) -> Option<T> {
    let closed = async {
        sleep(CHECK).await;
        while !own_sockets::has_closed(ends.from, ends.to) {
            sleep(CHECK).await;
        }
    };
    tokio::select! {
        biased;
        done = work => done,
        () = closed => None,
    }
}
