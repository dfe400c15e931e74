//! The HTTP proxy that is a sandbox's only way out. It decides nothing itself.

mod dial;

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use dial::Stream;
pub use dial::{Outgoing, Upstream, Use};
use futures::{StreamExt, future::BoxFuture, stream::BoxStream};
use gatepost_proto::{Error, ErrorCode, Result};
use http::{HeaderMap, HeaderName, Method, Request, StatusCode, Uri, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::domain::Destination;

/// For one process. Each takes two of the daemon's descriptors.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// After an accept that failed, as when the descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// These are about one connection, and end with it.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A connection that was let through.
pub struct Opened {
    pub outgoing: Outgoing,
    /// Ends when the connection is no longer allowed.
    pub revoked: BoxFuture<'static, ()>,
}

/// Decides about each request, and dials for those that may go.
pub trait Opener: Send + Sync + 'static {
    /// Dropping the future means that the server no longer waits.
    fn open(
        &self,
        destination: Destination,
        purpose: Use,
    ) -> impl Future<Output = Result<Opened>> + Send;
}

/// One connection from the sandbox.
struct Client<O> {
    opener: Arc<O>,
    stop: CancellationToken,
    /// Absent for a connection past the limit, which is only told so.
    permit: Option<OwnedSemaphorePermit>,
}

/// Serves until the future is dropped, which also ends every connection.
pub async fn serve(
    mut connections: BoxStream<'static, io::Result<impl Stream + 'static>>,
    opener: impl Opener,
) {
    let (opener, stop) = (Arc::new(opener), CancellationToken::new());
    let _stop_all = stop.clone().drop_guard();
    let [limit, refusals] = [MAX_CONNECTIONS; 2].map(|count| Arc::new(Semaphore::new(count)));
    while let Some(accepted) = connections.next().await {
        let Ok(stream) = accepted else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let permit = limit.clone().try_acquire_owned().ok();
        let refusal = permit.is_none().then(|| refusals.clone().try_acquire_owned());
        let Ok(refusal) = refusal.transpose() else { continue };
        let client = Client { opener: opener.clone(), stop: stop.clone(), permit };
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            Arc::new(client).serve(stream).await;
            drop(refusal);
        }));
    }
}

impl<O: Opener> Client<O> {
    async fn serve(self: Arc<Self>, stream: impl Stream + 'static) {
        let answer = service_fn(|request| {
            let client = self.clone();
            async move { Ok::<_, Infallible>(client.answer(request).await.unwrap_or_else(refusal)) }
        });
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        server.preserve_header_case(true).auto_date_header(false);
        // Whatever goes wrong with a connection is the server's to notice.
        let _ = server.serve_connection(TokioIo::new(stream), answer).with_upgrades().await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response> {
        if self.permit.is_none() {
            let message =
                format!("the server has {MAX_CONNECTIONS} connections, which is the limit");
            return Err(error!(LimitReached, message, "close some, then try again").retryable());
        }
        let (destination, purpose) =
            destination_of(request.method(), request.uri()).ok_or_else(|| {
                let message =
                    "the request is neither a CONNECT to HOST:PORT nor one for an http URL";
                error!(InvalidRequest, message, "use the proxy that HTTP_PROXY names as a proxy")
            })?;
        let Opened { outgoing, revoked } = self.opener.open(destination, purpose).await?;
        match purpose {
            Use::Request => self.forward(request, outgoing, revoked).await,
            Use::Tunnel => {
                self.clone().keep(revoked, tunnel(request, outgoing));
                Ok(StatusCode::OK.into_response())
            }
        }
    }

    /// Each request has a connection of its own, so each is judged separately.
    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        outgoing: Outgoing,
        revoked: BoxFuture<'static, ()>,
    ) -> Result<Response> {
        remove_hop_by_hop(request.headers_mut());
        let stream = outgoing.address(&mut request)?;
        let mut client = hyper::client::conn::http1::Builder::new();
        let handshake = client
            .preserve_header_case(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(dial::broken)?;
        self.keep(revoked, async { drop(connection.await) });
        let mut response = sender.send_request(request).await.map_err(dial::broken)?;
        remove_hop_by_hop(response.headers_mut());
        Ok(response.map(Body::new))
    }

    /// Runs a connection until it ends, is revoked or loses its sandbox. It counts until then.
    fn keep(
        self: Arc<Self>,
        revoked: BoxFuture<'static, ()>,
        connection: impl Future<Output = ()> + Send + 'static,
    ) {
        tokio::spawn(async move {
            tokio::select! {
                () = self.stop.cancelled() => {}
                () = revoked => {}
                () = connection => {}
            }
        });
    }
}

async fn tunnel(request: Request<Incoming>, mut outgoing: Outgoing) {
    if let Ok(near) = hyper::upgrade::on(request).await {
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut outgoing.stream).await;
    }
}

fn destination_of(method: &Method, uri: &Uri) -> Option<(Destination, Use)> {
    let authority = uri.authority().filter(|it| !it.as_str().contains('@'))?;
    // A port that is not a number must not pass for none.
    let has_port = authority.as_str().len() > authority.host().len();
    let (port, purpose) = match uri.scheme_str() {
        None if method == Method::CONNECT => (uri.port_u16()?, Use::Tunnel),
        Some("http") if method != Method::CONNECT => {
            (if has_port { uri.port_u16()? } else { 80 }, Use::Request)
        }
        _ => return None,
    };
    Some((Destination::new(authority.host(), port)?, purpose))
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|it| it.to_str().ok());
    let names = listed.flat_map(|list| list.split(',')).chain(HOP_BY_HOP);
    for name in Vec::from_iter(names.filter_map(|name| name.trim().parse::<HeaderName>().ok())) {
        headers.remove(name);
    }
}

fn refusal(error: Error) -> Response {
    let status = match error.code {
        ErrorCode::InvalidRequest => StatusCode::BAD_REQUEST,
        ErrorCode::ServerUnavailable => StatusCode::BAD_GATEWAY,
        _ if error.retryable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::FORBIDDEN,
    };
    (status, [(header::CONNECTION, "close")], format!("Gatepost: {error}; {}\n", error.hint))
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_target_is_a_destination() {
        let read = |line: &str| {
            let (method, target) = line.split_once(' ').unwrap();
            destination_of(&method.parse().unwrap(), &target.parse().unwrap())
                .map(|it| it.0.to_string())
        };
        assert_eq!(read("CONNECT A.test.:443").unwrap(), "a.test:443");
        assert_eq!(read("GET http://0x7f.1/a?b").unwrap(), "127.0.0.1:80");
        assert_eq!(read("PUT http://[::1]:81").unwrap(), "[::1]:81");
        for line in [
            "GET /",
            "GET https://a.test/",
            "GET http://a.test@b.test/",
            "GET http://a.test:99999/",
            "CONNECT a.test",
            "GET a.test:80",
        ] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
