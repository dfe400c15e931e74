//! Reaching a destination, directly or through the proxy that the daemon itself has to use.

use std::{
    fmt::Display,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use axum::body::Body;
use bytes::Bytes;
use futures::FutureExt;
use gatepost_proto::{Error, Result};
use http::{HeaderValue, Request, StatusCode, Uri, header};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::domain::Destination;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REFUSAL_BYTES: usize = 16 * 1024;

/// What a connection is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// One request of plain HTTP.
    Request,
    /// Whatever follows a `CONNECT`.
    Tunnel,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// An open connection that leads to one destination.
pub struct Outgoing {
    stream: Box<dyn Stream>,
    far_end: FarEnd,
}

enum FarEnd {
    Host,
    /// A further proxy, which has yet to be told the destination.
    Proxy {
        password: Option<HeaderValue>,
    },
}

/// How a further proxy answered a `CONNECT` that it did not grant.
pub struct Refusal {
    pub status: StatusCode,
    pub body: Bytes,
}

/// The proxy that the daemon's environment names for a destination.
pub struct Upstream(Intercept);

impl Upstream {
    pub fn of(destination: &Destination, purpose: Purpose) -> Option<Self> {
        let matcher = Matcher::from_system();
        let for_scheme =
            |scheme: &str| matcher.intercept(&format!("{scheme}://{destination}").parse().ok()?);
        // Node's fetch makes a tunnel for plain HTTP too.
        let is_plain = purpose == Purpose::Request || destination.port == 80;
        for_scheme(if is_plain { "http" } else { "https" }).map(Self)
    }

    /// The destination's name is that proxy's to resolve.
    pub async fn dial(self, destination: &Destination, purpose: Purpose) -> Result<Outgoing> {
        let uri = self.0.uri();
        if uri.scheme_str() != Some("http") {
            let message = "the daemon's own proxy is not an http:// one, which a sandbox needs";
            bail!(
                ServerUnavailable,
                message,
                "ask the user to set another, or to add the host to NO_PROXY"
            );
        }
        let address =
            format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
        let stream = in_time(TcpStream::connect(address), "the daemon's own proxy").await?;
        let _ = stream.set_nodelay(true);
        let outgoing = Outgoing::to_proxy(stream, self.0.basic_auth().cloned());
        if purpose == Purpose::Request {
            return Ok(outgoing);
        }
        let tunnel = timeout(CONNECT_TIMEOUT, outgoing.tunnel(destination)).await;
        match tunnel.map_err(|_| unreachable(destination, "no answer in time"))?? {
            Ok(stream) => Ok(Outgoing { stream, far_end: FarEnd::Host }),
            Err(Refusal { status, .. }) => {
                Err(unreachable(destination, format!("the daemon's own proxy answered {status}")))
            }
        }
    }
}

impl Outgoing {
    pub fn to_host(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), far_end: FarEnd::Host }
    }

    pub fn to_proxy(stream: impl Stream + 'static, password: Option<HeaderValue>) -> Self {
        Self { stream: Box::new(stream), far_end: FarEnd::Proxy { password } }
    }

    /// Dials these very addresses, so that the name cannot lead elsewhere after its check.
    pub async fn direct(destination: &Destination, addresses: &[IpAddr]) -> Result<Self> {
        let attempts = addresses.iter().zip(0..).map(|(&address, turn)| {
            Box::pin(async move {
                // An address that does not answer, often one of IPv6, must not hold up the next.
                if turn > 0 {
                    tokio::time::sleep(turn * Duration::from_millis(250)).await;
                }
                TcpStream::connect(SocketAddr::new(address, destination.port)).await
            })
        });
        if addresses.is_empty() {
            return Err(unreachable(destination, "its name has no address"));
        }
        let (stream, _) = in_time(futures::future::select_ok(attempts), destination).await?;
        let _ = stream.set_nodelay(true);
        Ok(Self::to_host(stream))
    }

    /// Gives the stream to the host itself, for which a further proxy is first asked.
    pub async fn tunnel(
        self,
        destination: &Destination,
    ) -> Result<Result<Box<dyn Stream>, Refusal>> {
        match self.far_end {
            FarEnd::Host => Ok(Ok(self.stream)),
            FarEnd::Proxy { password } => ask_for_tunnel(self.stream, destination, password)
                .await
                .map_err(|cause| unreachable(destination, cause)),
        }
    }

    /// Makes a request name the host that was judged, whatever its `Host` said.
    pub(super) fn address<B>(
        self,
        request: &mut Request<B>,
        authority: &str,
    ) -> Result<Box<dyn Stream>> {
        let path = request.uri().path();
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        let (origin, password) = match self.far_end {
            FarEnd::Host => (String::new(), None),
            FarEnd::Proxy { password } => (format!("http://{authority}"), password),
        };
        *request.uri_mut() =
            format!("{origin}{path}{query}").parse::<Uri>().map_err(Error::internal)?;
        let headers = request.headers_mut();
        headers.insert(header::HOST, HeaderValue::from_str(authority).map_err(Error::internal)?);
        headers.extend(password.map(|it| (header::PROXY_AUTHORIZATION, it)));
        Ok(self.stream)
    }
}

async fn ask_for_tunnel(
    stream: Box<dyn Stream>,
    destination: &Destination,
    password: Option<HeaderValue>,
) -> Result<Result<Box<dyn Stream>, Refusal>, axum::BoxError> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let connection = connection.with_upgrades().boxed();
    let mut request = Request::connect(destination.to_string())
        .header(header::HOST, destination.to_string())
        .body(Body::empty())?;
    request.headers_mut().extend(password.map(|it| (header::PROXY_AUTHORIZATION, it)));
    let answer = async move {
        let response = sender.send_request(request).await?;
        let status = response.status();
        if !status.is_success() {
            let body = axum::body::to_bytes(Body::new(response.into_body()), MAX_REFUSAL_BYTES);
            return Ok(Err(Refusal { status, body: body.await.unwrap_or_default() }));
        }
        let tunnel: Box<dyn Stream> = Box::new(TokioIo::new(hyper::upgrade::on(response).await?));
        Ok(Ok(tunnel))
    };
    // A failure of the connection also fails the answer.
    tokio::join!(answer, connection).0
}

async fn in_time<T>(
    work: impl Future<Output = Result<T, impl Display>>,
    place: impl Display,
) -> Result<T> {
    match timeout(CONNECT_TIMEOUT, work).await {
        Ok(done) => done.map_err(|cause| unreachable(place, cause)),
        Err(_) => Err(unreachable(place, "no answer in time")),
    }
}

fn unreachable(place: impl Display, cause: impl Display) -> Error {
    error!(
        ServerUnavailable,
        "cannot connect to {place}: {cause}", "check the name and the network"
    )
}

pub(super) fn broken(cause: hyper::Error) -> Error {
    error!(ServerUnavailable, "the host gave no answer: {cause}", "check that it speaks plain HTTP")
}
