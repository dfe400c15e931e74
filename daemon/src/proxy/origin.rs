//! The origins whose requests the proxy reads, where it would otherwise only pass bytes on.

use std::{io, sync::Arc};

use axum::response::{IntoResponse, Response};
use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::Result;
use http::{Method, Request, StatusCode};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::messages::{Kind, Target};
use super::secure::HANDSHAKE_TIMEOUT;
use super::{Authorities, Client, Opener, Stream};

/// One scheme, host and port. The opener answers some of its URLs, and the rest is an ordinary host.
pub trait Origin: Send + Sync {
    fn is_secure(&self) -> bool;

    /// What the proxy shows a client that starts TLS.
    fn tls(&self) -> BoxFuture<'_, Result<Arc<ServerConfig>>>;

    /// Whom to trust for the real host.
    fn authorities(&self) -> &Authorities;

    /// The URL of a request that the opener answers. It is on this origin, whatever the request names.
    fn claim(&self, request: &Request<Incoming>) -> Option<Url>;

    fn answer(&self, url: Url, request: Request<Incoming>) -> BoxFuture<'_, Response>;
}

/// A tunnel that the proxy serves itself. Its requests go to its target, whatever they name.
pub(super) struct Served {
    target: Target,
    origin: Arc<dyn Origin>,
}

impl<O: Opener> Client<O> {
    /// Answers a `CONNECT` with no connection to the host, since each request in it is judged.
    pub(super) async fn open_origin(
        self: Arc<Self>,
        request: Request<Incoming>,
        target: Target,
        origin: Arc<dyn Origin>,
    ) -> Result<Response> {
        let (kind, tls) = match origin.is_secure() {
            true => (Kind::Secure, Some(origin.tls().await?)),
            false => (Kind::Plain, None),
        };
        let served = Served { target: Target { kind, ..target }, origin };
        let serving = self.clone().serve_origin(hyper::upgrade::on(request), tls, served);
        self.keep(std::future::pending().boxed(), serving);
        Ok(StatusCode::OK.into_response())
    }

    async fn serve_origin(
        self: Arc<Self>,
        client: OnUpgrade,
        tls: Option<Arc<ServerConfig>>,
        served: Served,
    ) {
        let Ok(client) = client.await.map(TokioIo::new) else { return };
        let stream: Box<dyn Stream> = match tls {
            None => Box::new(client),
            Some(tls) => match secured(client, tls).await {
                Ok(stream) => Box::new(stream),
                Err(cause) => {
                    let host = &served.target.destination;
                    tracing::info!(%host, %cause, "a program in a run gave up TLS with Gatepost");
                    return;
                }
            },
        };
        self.serve(stream, Some(served.into())).await;
    }

    pub(super) async fn answer_served(
        self: Arc<Self>,
        request: Request<Incoming>,
        served: &Served,
    ) -> Result<Response> {
        if request.method() == Method::CONNECT {
            bail!(InvalidRequest, "this host is no proxy", "connect to the other host itself");
        }
        self.answer_at(request, &served.target, &*served.origin).await
    }

    pub(super) async fn answer_at(
        self: Arc<Self>,
        request: Request<Incoming>,
        target: &Target,
        origin: &dyn Origin,
    ) -> Result<Response> {
        match origin.claim(&request) {
            Some(url) => Ok(origin.answer(url, request).await),
            None => {
                let passed = self.pass_on(request, target, Some(origin.authorities())).await;
                passed.map_err(|mut error| {
                    error.message =
                        format!("this URL is under no API's root and gets no credential: {error}");
                    error
                })
            }
        }
    }
}

async fn secured(client: impl Stream, tls: Arc<ServerConfig>) -> io::Result<impl Stream> {
    timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(client)).await?
}
