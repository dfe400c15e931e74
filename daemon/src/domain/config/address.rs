//! Where a `fetch` goes. That is a URL, or a path after an API's label, as in `erp/Books?$top=2`.

use gatepost_proto::{Name, Result};
use url::Url;

use super::Config;
use crate::domain::base::parse_secure_url;

impl Config {
    /// Gives the URL, and the label if the address or `named` has one. The URL lacks the root's user
    /// info and query, and no error shows the root, since the caller may not see this label.
    pub fn resolve(&self, address: &str, named: Option<Name>) -> Result<(Url, Option<Name>)> {
        let address = address.trim();
        let address = address.split('#').next().unwrap_or_default();
        let (start, rest) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
        // No label has a colon, and every URL has one after its scheme.
        let Ok(label) = start.parse::<Name>() else {
            return Ok((parse_secure_url(address)?, named));
        };
        if let Some(other) = named.filter(|named| *named != label) {
            let message = format!("the request names both {label} and {other}");
            bail!(InvalidRequest, message, "leave out --label");
        }
        let url = self.api(&label)?.root().and_then(|root| {
            let own = root.url().path();
            let path = if rest.starts_with('/') { own.trim_end_matches('/') } else { own };
            let origin = root.url().origin().ascii_serialization();
            Url::parse(&format!("{origin}{path}{rest}")).ok().filter(|url| root.covers(url))
        });
        let url = url.ok_or_else(|| {
            let message = format!("that path leads out of the root of {label}");
            error!(InvalidRequest, message, "write it like {label}/Orders, with no ..")
        })?;
        Ok((url, Some(label)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABELS: &str = "apis.erp.url = 'https://me:pw@erp.test/odata/shop?key=hidden'
        apis.top.url = 'https://top.test'
        apis.dir.url = 'https://dir.test/v1/'
        servers.mcp.url = 'https://mcp.test/mcp'";

    fn resolved(address: &str, named: Option<&str>) -> Result<String> {
        let named = named.map(|it| it.parse().unwrap());
        Config::parse(LABELS).unwrap().resolve(address, named).map(|(url, _)| url.into())
    }

    #[test]
    fn a_label_stands_for_its_root_without_the_roots_keys() {
        for (address, url) in [
            ("erp", "https://erp.test/odata/shop"),
            ("erp/", "https://erp.test/odata/shop/"),
            ("erp?a=1", "https://erp.test/odata/shop?a=1"),
            ("erp/Books(1)#part", "https://erp.test/odata/shop/Books(1)"),
            ("erp/Books?$filter=a eq 1", "https://erp.test/odata/shop/Books?$filter=a%20eq%201"),
            ("erp/a:b?to=https://b.test", "https://erp.test/odata/shop/a:b?to=https://b.test"),
            ("top//b.test/a", "https://top.test//b.test/a"),
            ("top/@b.test", "https://top.test/@b.test"),
            ("dir", "https://dir.test/v1/"),
            ("dir/a", "https://dir.test/v1/a"),
            ("https://other.test/a#part", "https://other.test/a"),
        ] {
            assert_eq!(resolved(address, None).unwrap(), url);
        }
    }

    #[test]
    fn what_is_not_under_an_apis_root_is_refused_without_showing_the_root() {
        let outside = ["erp/..", "erp/../shop2", "erp/%2e%2e/a", "erp/..%2fa", "erp/a\\..\\..\\b"];
        for address in outside.into_iter().chain(["mcp/a", "none/a", "erp.test/a", "/Books", ""]) {
            let error = resolved(address, None).unwrap_err();
            assert!(!error.message.contains("odata"), "{address}: {error}");
        }
        assert!(resolved("erp/a", Some("erp")).is_ok() && resolved("erp/a", Some("top")).is_err());
    }
}
