//! The HTTP clients, built on first use because each loads the system's roots.

use std::{collections::HashMap, sync::Arc, time::Duration};

use gatepost_proto::{Result, VERSION};
use parking_lot::Mutex;
use reqwest::{Client, redirect::Policy};
use url::Url;

use super::path::NetPath;
use super::resolver::{GuardedResolver, Lookup, system_lookup};
use super::responses::cause_of;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than the five seconds after which Node and Apache drop an idle connection. A request
/// that meets a closing connection has an unknown outcome and cannot be sent again.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// The daemon's HTTP clients: one for each way to a host, shared by the labels that go that way.
pub struct Net {
    clients: Mutex<HashMap<(Route, NetPath, Decoding), Client>>,
    pub resolver: Arc<GuardedResolver>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Route {
    /// Plain HTTP, which must never pass through a proxy.
    Loopback,
    Anywhere,
    PublicOnly,
}

impl Route {
    fn to(url: &Url) -> Self {
        if url.scheme() == "http" { Self::Loopback } else { Self::Anywhere }
    }
}

/// Whether an answer in gzip is decoded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Decoding {
    On,
    Off,
}

impl Net {
    pub fn new() -> Self {
        Self::with_lookup(Arc::new(system_lookup))
    }

    pub fn with_lookup(lookup: Lookup) -> Self {
        Self { clients: Mutex::default(), resolver: Arc::new(GuardedResolver::new(lookup)) }
    }

    /// A client for a URL that the owner chose. No client follows redirects.
    pub async fn client(&self, path: &NetPath, url: &Url) -> Result<Client> {
        self.client_for(path, Route::to(url), Decoding::On).await
    }

    /// The same for what an agent asks of an API. Some servers call a file such as `a.tar.gz` a
    /// compressed answer, and its checksum holds only if it stays as it is.
    pub async fn api_client(&self, path: &NetPath, url: &Url) -> Result<Client> {
        let is_archive = [".gz", ".tgz"].iter().any(|ending| url.path().ends_with(ending));
        let decoding = if is_archive { Decoding::Off } else { Decoding::On };
        self.client_for(path, Route::to(url), decoding).await
    }

    /// A client that dials a guarded host only at a public address.
    pub async fn public_client(&self, path: &NetPath) -> Result<Client> {
        self.client_for(path, Route::PublicOnly, Decoding::On).await
    }

    /// Makes the next requests read certificate files afresh.
    pub fn forget_clients(&self) {
        self.clients.lock().clear();
    }

    async fn client_for(&self, path: &NetPath, route: Route, decoding: Decoding) -> Result<Client> {
        let key = (route, path.clone(), decoding);
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let builder = Client::builder()
            .user_agent(format!("gatepost/{VERSION}"))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .gzip(decoding == Decoding::On)
            .tcp_nodelay(true);
        let builder = match route {
            Route::Loopback => builder.no_proxy().tls_certs_only([]),
            Route::Anywhere => path.apply(builder).await?,
            Route::PublicOnly => path.apply(builder).await?.dns_resolver(self.resolver.clone()),
        };
        let client = builder.build().map_err(|error| {
            let hint = "install the system's CA certificates, or name a bundle in SSL_CERT_FILE";
            error!(InvalidConfig, format!("cannot set up TLS: {}", cause_of(error)), hint)
        })?;
        Ok(self.clients.lock().entry(key).or_insert(client).clone())
    }
}
