//! The HTTP proxy that is a sandbox's only way out. It decides nothing itself.
//!
//! It runs twice. The daemon judges and dials. The entry of a sandbox serves the proxy variables, and
//! passes on to the daemon whatever is not for a listener inside.

mod authority;
mod dial;
mod limit;
mod messages;
mod origin;
mod secure;
#[cfg(all(test, unix))]
mod tests;
mod tunnel;

use std::{convert::Infallible, io, sync::Arc, time::Duration};

pub use authority::{RunAuthority, server_config};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
pub use dial::{Outgoing, Purpose, Stream, Upstream};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use gatepost_proto::Result;
use http::{Request, StatusCode};
use hyper::{body::Incoming, server::conn::http1, service::service_fn, upgrade::OnUpgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use limit::Limit;
pub use limit::{SERVER_CONNECTIONS, run_connections};
use messages::{Kind, Target};
pub use messages::{names_websocket, remove_hop_by_hop, status_of, text_of};
pub use origin::Origin;
use origin::Served;
pub use secure::{Authorities, read as read_authorities};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
#[cfg(target_os = "linux")]
pub use tunnel::relay;

use crate::domain::Destination;

/// This also bounds the pieces in which a body is passed on.
const MAX_HEAD_BYTES: usize = 128 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// After an accept that failed, as when the descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Further connections past the limit stay in the listener's queue, where they take no descriptor.
const MAX_PAST_LIMIT: usize = 128;

/// A connection that was let through.
pub struct Opened {
    pub outgoing: Outgoing,
    /// Ends when the connection is no longer allowed.
    pub revoked: BoxFuture<'static, ()>,
}

/// Decides about each request, and dials for those that may go.
pub trait Opener: Send + Sync + 'static {
    /// Dropping the future means that the client no longer waits.
    fn open(
        &self,
        destination: Destination,
        purpose: Purpose,
    ) -> impl Future<Output = Result<Opened>> + Send;

    /// Whom to trust when a client leaves TLS to the proxy. With none, such a request is refused.
    fn authorities(&self) -> Option<&Authorities> {
        None
    }

    /// The destination's origin, if the opener answers some of its URLs itself.
    fn origin(&self, _: &Destination) -> Option<Arc<dyn Origin>> {
        None
    }
}

/// A connection from the sandbox.
pub struct Accepted {
    pub stream: Box<dyn Stream>,
    /// A TCP stream needs this, since its end may also mean that the client only waits for an answer.
    pub has_closed: Option<HasClosed>,
}

/// Says whether a client has closed both directions of its connection.
type HasClosed = Box<dyn Fn() -> bool + Send + Sync>;

impl<S: Stream + 'static> From<S> for Accepted {
    fn from(stream: S) -> Self {
        Self { stream: Box::new(stream), has_closed: None }
    }
}

/// What all the connections of one sandbox share.
struct Proxy<O> {
    opener: O,
    limit: Limit,
    stop: CancellationToken,
}

/// One connection from the sandbox. It counts towards the limit until its last request has ended.
struct Client<O> {
    proxy: Arc<Proxy<O>>,
    has_closed: Option<HasClosed>,
    /// Absent for a connection past the limit, which is only told so.
    permit: Option<OwnedSemaphorePermit>,
}

/// Serves at most `limit` connections at once until the future is dropped, which also ends them all.
pub async fn serve(
    mut connections: BoxStream<'static, io::Result<impl Into<Accepted>>>,
    opener: impl Opener,
    limit: usize,
) {
    let stop = CancellationToken::new();
    let _stop_all = stop.clone().drop_guard();
    let proxy = Arc::new(Proxy { opener, limit: Limit::new(limit), stop: stop.clone() });
    let past_limit = Arc::new(Semaphore::new(MAX_PAST_LIMIT));
    while let Ok(waiting) = past_limit.clone().acquire_owned().await
        && let Some(accepted) = connections.next().await.map(|it| it.map(Into::into))
    {
        let Ok(Accepted { stream, has_closed }) = accepted else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let proxy = proxy.clone();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            let permit = proxy.limit.admit().await;
            // Only a connection that is refused goes on counting among those past the limit.
            let _past_limit = permit.is_none().then_some(waiting);
            Arc::new(Client { proxy, has_closed, permit }).serve(stream, None).await;
        }));
    }
}

impl<O: Opener> Client<O> {
    fn serve(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        served: Option<Arc<Served>>,
    ) -> BoxFuture<'static, ()> {
        let client = self.clone();
        let answer = service_fn(move |request| {
            let (client, served) = (client.clone(), served.clone());
            async move {
                let answer = match served {
                    Some(served) => client.answer_served(request, &served).await,
                    None => client.answer(request).await,
                };
                Ok::<_, Infallible>(answer.unwrap_or_else(messages::refusal))
            }
        });
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES);
        server.preserve_header_case(true).auto_date_header(false);
        server.half_close(self.has_closed.is_some());
        // Whatever goes wrong with a connection is the client's to notice.
        let connection =
            server.serve_connection(TokioIo::new(stream), answer).with_upgrades().boxed();
        Box::pin(async move {
            tokio::select! {
                _ = connection => {}
                () = self.closed(), if self.has_closed.is_some() => {}
            }
        })
    }

    async fn closed(&self) {
        loop {
            tokio::time::sleep(tunnel::CLOSE_CHECK).await;
            if self.has_closed() {
                return;
            }
        }
    }

    fn has_closed(&self) -> bool {
        self.has_closed.as_ref().is_some_and(|has_closed| has_closed())
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response> {
        if self.permit.is_none() {
            return Err(self.proxy.limit.reached());
        }
        let opener = &self.proxy.opener;
        let target = Target::of(request.method(), request.uri());
        let target = target.filter(|it| it.kind != Kind::Secure || opener.authorities().is_some());
        let target = target.ok_or_else(|| {
            let message = "the request is neither a CONNECT to HOST:PORT nor one for a whole URL";
            error!(InvalidRequest, message, "use the proxy that HTTP_PROXY names as a proxy")
        })?;
        let client = self.clone();
        match opener.origin(&target.destination) {
            Some(origin) if target.kind == Kind::Tunnel => {
                client.open_origin(request, target, origin).await
            }
            Some(origin) if origin.is_secure() == (target.kind == Kind::Secure) => {
                client.answer_at(request, &target, &*origin).await
            }
            _ => client.pass_on(request, &target, opener.authorities()).await,
        }
    }

    /// Sends a request to its host, or joins a tunnel to that, if the opener lets it.
    async fn pass_on(
        self: Arc<Self>,
        request: Request<Incoming>,
        target: &Target,
        authorities: Option<&Authorities>,
    ) -> Result<Response> {
        let opener = &self.proxy.opener;
        let purpose = if target.kind == Kind::Plain { Purpose::Request } else { Purpose::Tunnel };
        let Opened { outgoing, revoked } = opener.open(target.destination.clone(), purpose).await?;
        if target.kind == Kind::Plain {
            return self.forward(request, target, outgoing, revoked).await;
        }
        let host = match outgoing.tunnel(&target.destination).await? {
            Ok(host) => host,
            Err(refusal) => return Ok(messages::closing(refusal.status, refusal.body)),
        };
        if let Some(authorities) = authorities.filter(|_| target.kind == Kind::Secure) {
            let host = authorities.handshake(host, &target.destination).await?;
            return self.forward(request, target, Outgoing::to_host(host), revoked).await;
        }
        self.clone().keep(revoked, self.relay(hyper::upgrade::on(request), host));
        Ok(StatusCode::OK.into_response())
    }

    /// Each request has a connection of its own, so each is judged separately.
    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        target: &Target,
        outgoing: Outgoing,
        revoked: BoxFuture<'static, ()>,
    ) -> Result<Response> {
        let is_websocket = messages::names_websocket(request.headers());
        let client = hyper::upgrade::on(&mut request);
        messages::remove_hop_by_hop(request.headers_mut(), is_websocket);
        let stream = outgoing.address(&mut request, &target.authority())?;
        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(dial::broken)?;
        let connection = connection.with_upgrades().boxed();
        let (tell_upgrade, upgrade) = oneshot::channel::<OnUpgrade>();
        self.clone().keep(revoked, async move {
            let _ = connection.await;
            if let Ok(upgrade) = upgrade.await
                && let Ok(host) = upgrade.await
            {
                self.relay(client, TokioIo::new(host)).await;
            }
        });
        let mut response = sender.send_request(request).await.map_err(dial::broken)?;
        let is_upgraded = is_websocket && response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if is_upgraded {
            let _ = tell_upgrade.send(hyper::upgrade::on(&mut response));
        }
        messages::remove_hop_by_hop(response.headers_mut(), is_upgraded);
        Ok(response.map(Body::new))
    }

    async fn relay(self: Arc<Self>, client: OnUpgrade, host: impl Stream) {
        if let Ok(client) = client.await {
            let has_closed = || self.has_closed();
            tunnel::relay_within(TokioIo::new(client), host, &has_closed, &self.proxy.limit).await;
        }
    }

    /// Runs a connection until it ends, is revoked or loses its sandbox.
    fn keep(
        self: Arc<Self>,
        revoked: BoxFuture<'static, ()>,
        connection: impl Future<Output = ()> + Send + 'static,
    ) {
        tokio::spawn(async move {
            tokio::select! {
                () = self.proxy.stop.cancelled() => {}
                () = revoked => {}
                () = connection => {}
            }
        });
    }
}
