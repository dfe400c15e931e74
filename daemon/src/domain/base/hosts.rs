//! The hosts that a sandbox connects to, and the grants that cover them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use derive_more::Display;
use gatepost_proto::{Result, text};
use url::{Host, Url};

const MAX_NAME_BYTES: usize = 253;
const LOCALHOST: &str = "localhost";

/// A host and port in their one spelling, so that what is judged is what is shown and dialled.
#[derive(Debug, Clone, PartialEq, Display)]
#[display("{host}:{port}")]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

/// One member of a sandbox's `net`. Without a port it covers every port.
#[derive(Debug, Clone, PartialEq)]
pub struct HostGrant {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
enum Hosts {
    One(Host),
    /// The names that end with this, which starts with a dot.
    Under(String),
    Public,
    All,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: parse_host(host)?, port }).filter(|_| port != 0)
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Self::new(url.host_str()?, url.port_or_known_default()?)
    }

    /// The same port at one of the host's addresses.
    pub fn at(&self, address: IpAddr) -> Self {
        Self { host: host_of(address), port: self.port }
    }

    /// Nothing for a name.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(_) => None,
        }
    }

    pub fn is_private(&self) -> bool {
        self.has_local_name() || self.address().is_some_and(|address| !is_public(address))
    }

    /// These names mean this machine, whatever a name server says.
    fn has_local_name(&self) -> bool {
        matches!(&self.host, Host::Domain(name) if name == LOCALHOST || name.ends_with(".localhost"))
    }

    /// The addresses of this machine's loopback, if that is what it names. Its own comes first.
    pub fn loopback(&self) -> Option<[IpAddr; 2]> {
        let [v4, v6] = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        match self.address() {
            Some(address) if address == v6 => Some([v6, v4]),
            address => (address == Some(v4) || self.has_local_name()).then_some([v4, v6]),
        }
    }

    /// Programs turn `localhost`, `127.0.0.1` and `::1` into each other, so each stands for all three.
    pub fn spellings(&self) -> Vec<Self> {
        let name = Self { host: Host::Domain(LOCALHOST.to_owned()), port: self.port };
        let others = self.loopback().map(|[one, other]| [name, self.at(one), self.at(other)]);
        let others = others.into_iter().flatten().filter(|it| it != self);
        [self.clone()].into_iter().chain(others).collect()
    }
}

impl HostGrant {
    /// For a run without a sandbox. No text stands for it.
    pub const EVERYTHING: Self = Self { hosts: Hosts::All, port: None };

    pub fn parse(grant: &str) -> Result<Self> {
        let read = || {
            let (host, port) = match grant.rsplit_once(':') {
                Some(_) if grant.ends_with(']') || grant.parse::<Ipv6Addr>().is_ok() => {
                    (grant, None)
                }
                Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port != 0)?)),
                None => (grant, None),
            };
            let hosts = match host.strip_prefix("*.").map(parse_host) {
                _ if host == "*" => Hosts::Public,
                Some(Some(Host::Domain(domain))) => Hosts::Under(format!(".{domain}")),
                Some(_) => return None,
                None => Hosts::One(parse_host(host)?),
            };
            Some(Self { hosts, port })
        };
        read().ok_or_else(|| {
            // A URL may have a key in it.
            let shown =
                if grant.contains(['/', '@']) { "a URL".into() } else { text::excerpt(grant, 64) };
            let hint = "write it as HOST, HOST:PORT or *.DOMAIN, with no scheme or path";
            error!(InvalidRequest, "net has {shown}, which is not a host", hint)
        })
    }

    /// The first and the last port of this machine's loopback that it covers.
    pub fn loopback_ports(&self) -> Option<[u16; 2]> {
        let Hosts::One(host) = &self.hosts else { return None };
        let any = Destination { host: host.clone(), port: 1 };
        let is_loopback = any.has_local_name() || any.address().is_some_and(|it| it.is_loopback());
        is_loopback.then(|| self.port.map_or([1, u16::MAX], |port| [port; 2]))
    }

    /// Only its very address covers a private one.
    pub fn covers(&self, destination: &Destination) -> bool {
        self.port.is_none_or(|port| port == destination.port)
            && match (&self.hosts, &destination.host) {
                (Hosts::One(host), other) => host == other,
                (Hosts::Under(ending), Host::Domain(name)) => name.ends_with(ending),
                (Hosts::Under(_), _) => false,
                (Hosts::Public, _) => !destination.is_private(),
                (Hosts::All, _) => true,
            }
    }
}

/// Every spelling of an address, such as `0x7f.1`, becomes that address.
fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let bare = text.parse().map(Host::Ipv6);
    match bare.or_else(|_| Host::parse(text.strip_suffix('.').unwrap_or(text))).ok()? {
        Host::Domain(name) if name.len() > MAX_NAME_BYTES || !name.split('.').all(is_label) => None,
        Host::Ipv6(address) => Some(host_of(address.into())),
        host => Some(host),
    }
}

fn host_of(address: IpAddr) -> Host {
    match address.to_canonical() {
        IpAddr::V4(address) => Host::Ipv4(address),
        IpAddr::V6(address) => Host::Ipv6(address),
    }
}

pub fn is_public(address: IpAddr) -> bool {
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
    use super::*;

    fn covers(grant: &str, host: &str, port: u16) -> bool {
        HostGrant::parse(grant).unwrap().covers(&Destination::new(host, port).unwrap())
    }

    #[test]
    fn a_grant_covers_every_spelling_of_its_host_and_nothing_beside_it() {
        assert!(covers("Example.test", "example.TEST.", 81) && covers("a.test:81", "a.test", 81));
        assert!(covers("127.0.0.1", "0x7f.1", 1) && covers("127.0.0.1", "[::ffff:127.0.0.1]", 1));
        assert!(
            covers("::1", "[::1]", 1)
                && covers("[::1]:2", "[0::1]", 2)
                && covers("[::1]", "::1", 3)
        );
        assert!(covers("*.a.test", "b.c.a.test", 1) && covers("*:443", "b.test", 443));
        assert!(!covers("a.test:81", "a.test", 80) && !covers("a.test", "b.a.test", 1));
        assert!(!covers("*.a.test", "ba.test", 1) && !covers("*.a.test", "a.test", 1));
        assert!(!covers("*", "10.0.0.1", 1) && !covers("*", "2130706433", 1));
        assert!(!covers("*", "localhost", 1) && !covers("*", "app.localhost", 1));
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for text in [
            "",
            "https://a.test",
            "a.test/b",
            "u@a.test",
            "a.test:0",
            "a.test:",
            "a*.test",
            "*.1.1",
            "a b",
            "a..test",
        ] {
            assert!(HostGrant::parse(text).is_err(), "{text}");
        }
    }
}
