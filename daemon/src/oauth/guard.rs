//! Keeps the metadata of a public service from aiming the daemon at the owner's own network.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use gatepost_proto::{Error, Result};
use http::Method;
use reqwest::RequestBuilder;
use url::{Host, Origin, Url};

use crate::domain::{
    Definition, is_public, parse_secure_url,
    root::{is_loopback, shown},
};
use crate::net::{Net, NetPath};

/// For the whole exchange, so that a provider that drips bytes cannot hold a slot.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

const IF_PRIVATE: &str = "if you trust that address, set it as oauth.issuer (--issuer), or as the \
    endpoint that it is, such as oauth.token_endpoint";
const IF_INSECURE: &str = "if the provider also has an https address, set it as oauth.issuer \
    (--issuer), or set oauth.authorization_endpoint and oauth.token_endpoint";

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
        let url = parse_secure_url(url).map_err(|error| refused(&error.message, IF_INSECURE))?;
        let literal = match url.host() {
            Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
            Some(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        };
        let private = is_loopback(&url) || literal.is_some_and(|address| !is_public(address));
        if private && self.is_guarded(&url) {
            return Err(refused(&format!("{} is a private address", shown(&url)), IF_PRIVATE));
        }
        Ok(url)
    }

    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let url = self.admit(url.as_str())?;
        let client = if self.is_guarded(&url) {
            self.net.resolver.guard(url.host_str().unwrap_or_default())?;
            self.net.public_client(&self.path).await?
        } else {
            self.net.client(&self.path, &url).await?
        };
        Ok(client.request(method, url).timeout(REQUEST_TIMEOUT))
    }

    /// Whether anything speaks HTTP there, whatever it says.
    pub async fn answers(&self, url: &Url) -> bool {
        let Ok(request) = self.request(Method::HEAD, url).await else { return false };
        request.send().await.is_ok()
    }

    fn is_guarded(&self, url: &Url) -> bool {
        self.public_root && !self.trusted.contains(&url.origin())
    }
}

fn refused(cause: &str, hint: &str) -> Error {
    let message = format!("the service's metadata names a URL that Gatepost will not use: {cause}");
    error!(DiscoveryFailed, message, hint)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use gatepost_proto::{LabelSettings, Secret};

    use super::*;
    use crate::net::{cause_of, resolver::Lookup};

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
            let request = reach
                .request(Method::GET, &format!("https://{host}:9/").parse().unwrap())
                .await
                .unwrap();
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
