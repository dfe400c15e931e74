//! The connections to the port of a run without a sandbox. Only one whose first request has the
//! run's password reaches the proxy, so no other takes one of the run's places.

use std::io::{self, Cursor};
use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures::stream::{BoxStream, unfold};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use crate::platform::socket::Source;
use crate::{proxy::Accepted, service::ProxyPort};

/// Past this many connections that have not shown the password yet, the oldest is closed.
const MAX_UNCHECKED: usize = 256;
const PASSWORD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: u64 = 64 * 1024;
const MAX_HEADERS: usize = 128;

const REFUSAL: &str = "Gatepost: this proxy is for one run, and the request lacks its password; \
    use all of the URL in that run's HTTPS_PROXY\n";

/// Dropping it closes the port, and the connections that have not been admitted.
struct Port {
    port: Arc<ProxyPort>,
    listener: TcpListener,
    checks: JoinSet<Option<Accepted>>,
    /// The checks that may still be running, the oldest first.
    unchecked: VecDeque<AbortHandle>,
}

pub fn connections(
    port: ProxyPort,
    listener: TcpListener,
) -> BoxStream<'static, io::Result<Accepted>> {
    let port =
        Port { port: port.into(), listener, checks: JoinSet::new(), unchecked: VecDeque::new() };
    Box::pin(unfold(port, async |mut port| Some((port.next().await, port))))
}

impl Port {
    async fn next(&mut self) -> io::Result<Accepted> {
        loop {
            tokio::select! {
                biased;
                Some(checked) = self.checks.join_next() => {
                    if let Ok(Some(accepted)) = checked {
                        return Ok(accepted);
                    }
                }
                stream = Source::next(&self.listener) => self.start_check(stream?),
            }
        }
    }

    fn start_check(&mut self, stream: TcpStream) {
        self.unchecked.retain(|check| !check.is_finished());
        if self.unchecked.len() == MAX_UNCHECKED {
            self.unchecked.pop_front().inspect(|oldest| oldest.abort());
        }
        let checking = timeout(PASSWORD_TIMEOUT, check(stream, self.port.clone()));
        self.unchecked.push_back(self.checks.spawn(async { checking.await.ok()? }));
    }
}

/// The proxy gets the connection from its first byte.
async fn check(stream: TcpStream, port: Arc<ProxyPort>) -> Option<Accepted> {
    let (mut reader, mut writer) = stream.into_split();
    let mut start = Vec::with_capacity(1024);
    let mut head = (&mut reader).take(MAX_HEAD_BYTES);
    let is_admitted = loop {
        head.read_buf(&mut start).await.ok().filter(|&count| count > 0)?;
        if let Some(is_admitted) = has_password(&start, &port) {
            break is_admitted;
        }
    };
    if is_admitted {
        return Some(tokio::io::join(Cursor::new(start).chain(reader), writer).into());
    }
    let answer = format!(
        "HTTP/1.1 407 Proxy Authentication Required\r\nproxy-authenticate: Basic realm=\"Gatepost\"\r\n\
         content-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{REFUSAL}",
        REFUSAL.len()
    );
    writer.write_all(answer.as_bytes()).await.ok()?;
    writer.shutdown().await.ok()?;
    // Closing with a body unread would reset the connection before the client has read the answer.
    let _ = tokio::io::copy(&mut head, &mut tokio::io::sink()).await;
    None
}

/// Nothing while the request's head is incomplete.
fn has_password(start: &[u8], port: &ProxyPort) -> Option<bool> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let is_password = |header: &httparse::Header<'_>| {
        header.name.eq_ignore_ascii_case("proxy-authorization")
            && str::from_utf8(header.value).is_ok_and(|value| port.admits(value))
    };
    match request.parse(start) {
        Ok(httparse::Status::Partial) => None,
        Ok(httparse::Status::Complete(_)) => Some(request.headers.iter().any(is_password)),
        Err(_) => Some(false),
    }
}
