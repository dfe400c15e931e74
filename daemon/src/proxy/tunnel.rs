//! Copying between a client and its host, each direction to its own end.

use std::{io, time::Duration};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{dial::Stream, limit::Limit};

/// Memory is taken only as far as a read fills it.
const BUFFER_BYTES: usize = 128 * 1024;
/// Nothing announces that a client which had ended its own direction has now closed the other.
pub const CLOSE_CHECK: Duration = Duration::from_millis(500);
/// For this long after its last byte, a half-closed tunnel is not ended for a new connection.
const SAFE_SILENCE: Duration = Duration::from_secs(1);

/// A client that has sent all that it has still gets its answer, for as long as it is there to read it.
#[cfg(target_os = "linux")]
pub async fn relay(client: impl Stream, host: impl Stream, has_closed: &(dyn Fn() -> bool + Sync)) {
    relay_within(client, host, has_closed, &Limit::new(1)).await;
}

/// The same, but a half-closed tunnel whose host is silent ends when a new connection needs it to.
pub async fn relay_within(
    client: impl Stream,
    host: impl Stream,
    has_closed: &(dyn Fn() -> bool + Sync),
    limit: &Limit,
) {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_host, mut to_host) = tokio::io::split(host);
    let has_sent_all = CancellationToken::new();
    let upwards = async {
        // A host that takes no more may already have answered, so the other direction goes on.
        let _ = copy(&mut from_client, &mut to_host).await;
        let _ = to_host.shutdown().await;
        has_sent_all.cancel();
        Ok::<_, io::Error>(())
    };
    let downwards = async {
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        loop {
            let given_up = async {
                has_sent_all.cancelled().await;
                tokio::select! {
                    () = closed(&mut to_client, has_closed) => {}
                    () = async { sleep(SAFE_SILENCE).await; limit.displaced().await } => {}
                }
            };
            let count = tokio::select! {
                biased;
                count = from_host.read_buf(&mut buffer) => count?,
                () = given_up => 0,
            };
            if count == 0 {
                return to_client.shutdown().await;
            }
            pass_on(&mut buffer, &mut to_client).await?;
        }
    };
    let _ = tokio::try_join!(biased; upwards, downwards);
}

async fn copy(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        pass_on(&mut buffer, to).await?;
    }
    Ok(())
}

async fn pass_on(buffer: &mut Vec<u8>, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    to.write_all(buffer).await?;
    to.flush().await?;
    // A fast download is always ready, and would keep the daemon's one thread from its calls.
    if buffer.len() == buffer.capacity() {
        tokio::task::yield_now().await;
    }
    buffer.clear();
    Ok(())
}

/// An empty write to a Unix socket fails once the other end is closed, and not after a half-close.
async fn closed(client: &mut (impl AsyncWrite + Unpin), has_closed: &(dyn Fn() -> bool + Sync)) {
    while !has_closed() && client.write(&[]).await.is_ok() {
        sleep(CLOSE_CHECK).await;
    }
}
