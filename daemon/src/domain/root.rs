use std::fmt;

use gatepost_proto::{Error, Result};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

/// The URL under which a label's credential may be sent. It prints without query or user info.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Root(Url);

impl Root {
    pub fn parse(text: &str) -> Result<Self> {
        let mut url = parse_secure_url(text)?;
        url.set_fragment(None);
        Ok(Self(url))
    }

    /// The whole URL, for sending to and never for showing.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether `url` has this origin and lies under this path, by whole segments.
    pub fn covers(&self, url: &Url) -> bool {
        is_under(url, &self.0) && !hides_traversal(url)
    }

    /// Whether `url` lies in this root's directory, as `/messages` does for a server at `/sse`.
    pub fn has_beside(&self, url: &Url) -> bool {
        let mut directory = self.0.clone();
        let _ = directory.path_segments_mut().map(|mut path| _ = path.pop_if_empty().pop());
        *url == self.0 || is_under(url, &directory) && !hides_traversal(url)
    }

    /// Of several roots that cover a URL, the deepest is meant.
    pub fn depth(&self) -> usize {
        self.0.path().trim_end_matches('/').len()
    }
}

impl TryFrom<String> for Root {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.0))
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A URL without the parts that may hold a key.
pub fn shown(url: &Url) -> String {
    let path = if url.path() == "/" { "" } else { url.path() };
    format!("{}{path}", url.origin().ascii_serialization())
}

/// Parses a URL that a credential may travel to. The error never quotes the text.
pub fn parse_secure_url(text: &str) -> Result<Url> {
    let hint = "give an absolute https:// URL (http:// is for localhost only)";
    let url = Url::parse(text.trim())
        .map_err(|cause| Error::invalid(format!("that is not a valid URL: {cause}"), hint))?;
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        "http" => Err(Error::invalid(
            format!("{} is plain http, which would expose credentials", shown(&url)),
            hint,
        )),
        _ => Err(Error::invalid("that is not an https or http URL", hint)),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn is_under(url: &Url, base: &Url) -> bool {
    let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
    url.origin() == base.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Parsing has resolved plain `..`, but some servers also honour `..%2f` and `..;`.
fn hides_traversal(url: &Url) -> bool {
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    path.split(['/', '\\', ';']).any(|segment| segment == "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_covers_whole_segments_of_its_own_origin() {
        let root = Root::parse("https://api.example.test/v1/").unwrap();
        let covers = |url| root.covers(&Url::parse(url).unwrap());
        assert!(covers("https://API.example.test:443/v1"));
        assert!(covers("https://api.example.test/v1/a%2Fb?x=../.."));
        for outside in [
            "https://api.example.test/v10",
            "https://api.example.test/v1/../admin",
            "https://api.example.test/v1/%2e%2e/admin",
            "https://api.example.test/v1/..%2fadmin",
            "https://api.example.test/v1/..;/admin",
            "https://api.example.test:8443/v1",
            "http://api.example.test/v1",
            "https://api.example.test.evil.test/v1",
            "https://api.example.test@evil.test/v1",
        ] {
            assert!(!covers(outside), "{outside}");
        }
    }
}
