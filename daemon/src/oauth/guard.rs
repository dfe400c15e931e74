//! Keeps the metadata of a public service from aiming the daemon at the owner's own network.

use std::{
    collections::HashSet,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::{Error, ErrorCode, Result};
use http::Method;
use parking_lot::Mutex;
use reqwest::{
    RequestBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use url::{Host, Origin, Url};

use super::{Net, NetPath};
use crate::domain::{
    Definition,
    root::{is_loopback, parse_secure_url, shown},
};

/// For the whole exchange, so that a provider that drips bytes cannot hold a slot.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_GUARDED_HOSTS: usize = 4096;

pub type Lookup = Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

pub fn system_lookup(host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    async move { Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect()) }
        .boxed()
}

/// Where requests made on one label's behalf may go.
#[derive(Clone)]
pub struct Reach {
    net: Arc<Net>,
    path: NetPath,
    pub public_root: bool,
    /// The origins that the owner wrote down.
    trusted: Vec<Origin>,
}

impl Reach {
    /// Looks the root up to learn whether it is public. If that cannot be told, it is.
    pub async fn of(net: &Arc<Net>, definition: &Definition) -> Self {
        let addresses = match definition.root().and_then(|root| root.url().host()) {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            Some(Host::Domain("localhost")) => vec![Ipv4Addr::LOCALHOST.into()],
            Some(Host::Domain(name)) => {
                let found =
                    tokio::time::timeout(REQUEST_TIMEOUT, (net.resolver.lookup)(name.to_owned()));
                found.await.ok().and_then(io::Result::ok).unwrap_or_default()
            }
            None => Vec::new(),
        };
        Self::new(net, definition, addresses.is_empty() || addresses.into_iter().any(is_public))
    }

    pub fn new(net: &Arc<Net>, definition: &Definition, public_root: bool) -> Self {
        let oauth = &definition.settings.oauth;
        let configured = [
            &oauth.issuer,
            &oauth.idp_issuer,
            &oauth.authorization_endpoint,
            &oauth.token_endpoint,
            &oauth.device_endpoint,
            &oauth.revocation_endpoint,
        ];
        let urls = configured.into_iter().flatten().filter_map(|url| Url::parse(url).ok());
        let root = definition.root().map(|root| root.url().origin());
        Self {
            net: net.clone(),
            path: NetPath::of(&definition.settings),
            public_root,
            trusted: urls.map(|url| url.origin()).chain(root).collect(),
        }
    }

    /// Parses a URL from metadata, and checks all that can be checked without a lookup.
    pub fn admit(&self, url: &str) -> Result<Url> {
        let url = parse_secure_url(url).map_err(|error| refused(&error.message))?;
        let literal = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        };
        let private = is_loopback(&url) || literal.is_some_and(|address| !is_public(address));
        if private && self.is_guarded(&url) {
            return Err(refused(&format!("{} is a private address", shown(&url))));
        }
        Ok(url)
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let url = self.admit(url.as_str())?;
        let client = if self.is_guarded(&url) {
            self.net.resolver.guard(url.host_str().unwrap_or_default())?;
            self.net.public_client(&self.path)?
        } else {
            self.net.client(&self.path, &url)?
        };
        Ok(client.request(method, url).timeout(REQUEST_TIMEOUT))
    }

    /// Whether anything speaks HTTP there, whatever it says.
    pub async fn answers(&self, url: &Url) -> bool {
        let Ok(request) = self.request(Method::HEAD, url) else { return false };
        request.send().await.is_ok()
    }

    fn is_guarded(&self, url: &Url) -> bool {
        self.public_root && !self.trusted.contains(&url.origin())
    }
}

fn refused(cause: &str) -> Error {
    Error::new(
        ErrorCode::DiscoveryFailed,
        format!("the service's metadata names a URL that Gatepost will not use: {cause}"),
        "if you trust that provider, name it with --issuer",
    )
}

/// Checks the very addresses that are dialled, so that a name cannot change after a check. Only
/// names from metadata are guarded: a proxy is usually on a private address.
pub struct GuardedResolver {
    lookup: Lookup,
    guarded: Mutex<HashSet<String>>,
}

impl GuardedResolver {
    pub fn new(lookup: Lookup) -> Self {
        Self { lookup, guarded: Mutex::default() }
    }

    fn guard(&self, host: &str) -> Result<()> {
        let mut guarded = self.guarded.lock();
        if guarded.len() >= MAX_GUARDED_HOSTS && !guarded.contains(host) {
            let message =
                format!("metadata has named {MAX_GUARDED_HOSTS} hosts, which is the limit");
            return Err(Error::new(ErrorCode::LimitReached, message, "gatepost daemon stop"));
        }
        guarded.insert(host.to_owned());
        Ok(())
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let host = name.as_str().to_owned();
        let guarded = self.guarded.lock().contains(&host);
        let found = (self.lookup)(host.clone());
        Box::pin(async move {
            let addresses = found.await?;
            if guarded && !addresses.iter().copied().all(is_public) {
                return Err(
                    format!("{host} is a private address, named by a public service").into()
                );
            }
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    let embedded =
        |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low));
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..=19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 stand for the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(embedded(high, low).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{LabelSettings, Secret};

    use super::*;
    use crate::oauth::cause_of;

    /// Names are looked up in a table, and no test gets as far as dialling.
    async fn reach(root: &str, issuer: Option<&str>) -> Reach {
        let lookup: Lookup = Arc::new(|host| {
            let addresses: &[&str] = match host.as_str() {
                "public.example.test" => &["203.0.113.7"],
                "inner.example.test" => &["127.0.0.1"],
                "mixed.example.test" => &["127.0.0.1", "203.0.113.7"],
                _ => return async { Err(io::ErrorKind::NotFound.into()) }.boxed(),
            };
            async { Ok(addresses.iter().map(|address| address.parse().unwrap()).collect()) }.boxed()
        });
        let mut settings = LabelSettings::default();
        settings.url = Some(Secret::new(root));
        settings.oauth.issuer = issuer.map(Into::into);
        let definition = Definition::new("crm".parse().unwrap(), true, settings).unwrap();
        Reach::of(&Arc::new(Net::with_lookup(lookup)), &definition).await
    }

    #[tokio::test]
    async fn a_public_root_cannot_name_a_private_address_in_any_spelling() {
        let reach = reach("https://public.example.test", None).await;
        for host in [
            "localhost",
            "127.1",
            "2130706433",
            "0.0.0.0",
            "10.1.2.3",
            "100.64.0.1",
            "169.254.169.254",
            "172.31.0.1",
            "192.168.1.1",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[fd00::1]",
            "[fe80::1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
        ] {
            let error = reach.admit(&format!("https://{host}/token")).unwrap_err();
            assert!(error.message.contains("private address"), "{host}: {error}");
        }
        assert!(reach.admit("https://203.0.113.9/token").is_ok());
        assert!(reach.admit("https://[2001:db8::1]/token").is_ok());
        assert!(reach.admit("file:///etc/passwd").is_err());
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_a_private_address_is_never_dialled() {
        let reach = reach("https://public.example.test", None).await;
        for host in ["inner.example.test", "mixed.example.test"] {
            let request =
                reach.request(Method::GET, &format!("https://{host}:9/").parse().unwrap()).unwrap();
            let direct =
                reqwest::Client::builder().no_proxy().dns_resolver(reach.net.resolver.clone());
            let failure =
                direct.build().unwrap().execute(request.build().unwrap()).await.unwrap_err();
            assert!(cause_of(failure).contains("private address"));
        }
    }

    #[tokio::test]
    async fn only_a_private_root_or_the_owner_opens_private_addresses() {
        let private = "https://10.1.2.3/token";
        assert!(reach("https://inner.example.test", None).await.admit(private).is_ok());
        assert!(
            reach("https://public.example.test", Some("https://10.1.2.3"))
                .await
                .admit(private)
                .is_ok()
        );
        assert!(reach("https://mixed.example.test", None).await.admit(private).is_err());
        assert!(reach("https://unknown.example.test", None).await.admit(private).is_err());
    }
}
