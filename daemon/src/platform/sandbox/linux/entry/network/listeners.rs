//! The entry's own listeners.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::time::Duration;

use futures::{Stream, stream};
use tokio::net::TcpStream;

const MAX_BINDS: usize = 8;
/// After an accept that failed, as when the descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Each range is given as its first port and its last.
pub fn covers(ranges: &[[u16; 2]], port: u16) -> bool {
    ranges.iter().any(|&[first, last]| (first..=last).contains(&port))
}

/// Listens on a port that is none of those to avoid, unless they are nearly all.
pub fn open(address: IpAddr, avoided: &[[u16; 2]]) -> io::Result<TcpListener> {
    let mut rejected = Vec::new();
    loop {
        let listener = TcpListener::bind((address, 0))?;
        if !covers(avoided, listener.local_addr()?.port()) || rejected.len() == MAX_BINDS {
            // Package managers connect hundreds of times at once, and the usual queue holds 128.
            rustix::net::listen(&listener, libc::SOMAXCONN)?;
            return Ok(listener);
        }
        rejected.push(listener);
    }
}

/// Each connection with the address of its client. The stream never ends.
pub fn accepted(listener: TcpListener) -> io::Result<impl Stream<Item = (TcpStream, SocketAddr)>> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    Ok(stream::unfold(listener, |listener| async {
        loop {
            match listener.accept().await {
                Ok((stream, client)) => {
                    let _ = stream.set_nodelay(true);
                    return Some(((stream, client), listener));
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }))
}
