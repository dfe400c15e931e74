//! The URL that a model means by a path, however it has written that.

use std::borrow::Cow;

use gatepost_proto::{Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::domain::base::Root;

/// What may stand nowhere in a URL as it is, or would end its part.
pub const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const IN_SEGMENT: &AsciiSet = &UNSAFE.add(b'/').add(b'?').add(b'[').add(b']');

/// The URL of `path` under the root, and the query that was written after that path.
pub fn url_of<'a>(root: &Root, path: &'a str) -> Result<(Url, &'a str)> {
    let own = root.url().path().trim_end_matches('/');
    let (origin, written) = split_origin(path.trim());
    let (segments, query) = split_path(written);
    let path = Vec::from_iter(segments.into_iter().map(|it| encoded(it, IN_SEGMENT))).join("/");
    let starts_with = |start: &str| {
        path.strip_prefix(start).is_some_and(|it| it.is_empty() || it.starts_with('/'))
    };
    let whole = match origin {
        Some(origin) if Url::parse(origin).is_ok_and(|it| is_origin_of(&it, root)) => path,
        Some(_) => return Err(leads_out(root)),
        None if path.starts_with("//") => return Err(leads_out(root)),
        None if starts_with(own) => path,
        // A single word without a slash is more likely a collection that is named like its service.
        None if own.strip_prefix('/').is_some_and(|it| it.contains('/') && starts_with(it)) => {
            format!("/{path}")
        }
        None => format!("{own}/{}", path.strip_prefix('/').unwrap_or(&path)),
    };
    let url = Url::parse(&format!("{}{whole}", root.url().origin().ascii_serialization()));
    let url = url.ok().filter(|url| root.covers(url)).ok_or_else(|| leads_out(root))?;
    Ok((url, query))
}

/// Text that is validly encoded keeps its escapes. In any other, `%` stands for itself.
pub fn encoded(text: &str, set: &'static AsciiSet) -> String {
    let starts_with_escape =
        |rest: &str| rest.get(..2).is_some_and(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
    let is_encoded = text.split('%').skip(1).all(starts_with_escape)
        && percent_decode_str(text).decode_utf8().is_ok();
    let text = if is_encoded { Cow::Borrowed(text) } else { text.replace('%', "%25").into() };
    utf8_percent_encode(&text, set).to_string()
}

fn is_origin_of(url: &Url, root: &Root) -> bool {
    url.origin() == root.url().origin() && url.username().is_empty() && url.password().is_none()
}

fn split_origin(text: &str) -> (Option<&str>, &str) {
    let is_scheme = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric());
    match text.split_once("://") {
        Some((scheme, rest)) if is_scheme(scheme) => {
            let authority = rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len());
            let (origin, path) = text.split_at(text.len() - rest.len() + authority);
            (Some(origin), path)
        }
        _ => (None, text),
    }
}

/// The segments and the query. Inside a quoted key, as in `Files('a/b?')`, no character divides.
fn split_path(text: &str) -> (Vec<&str>, &str) {
    let mut segments = Vec::new();
    let mut start = 0;
    let mut is_in_key = false;
    let mut is_quoted = false;
    let last_quote = text.rfind('\'');
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'\'' if is_quoted => is_quoted = false,
            b'\'' => is_quoted = is_in_key && Some(at) != last_quote,
            _ if is_quoted => {}
            b'(' | b')' => is_in_key = byte == b'(',
            b'/' | b'?' => {
                segments.push(&text[start..at]);
                start = at + 1;
                if byte == b'?' {
                    return (segments, &text[start..]);
                }
            }
            _ => {}
        }
    }
    segments.push(&text[start..]);
    (segments, "")
}

fn leads_out(root: &Root) -> Error {
    let message = format!("the path leads out of the service's root, {root}");
    error!(InvalidRequest, message, "give a path under that root, such as Orders or users/7")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(root: &str, path: &str) -> Option<String> {
        let root = Root::parse(&format!("https://me:key@erp.test{root}")).unwrap();
        let (url, _) = url_of(&root, path).ok()?;
        Some(url.as_str().strip_prefix("https://erp.test").unwrap().to_owned())
    }

    #[test]
    fn each_way_to_write_a_path_gives_the_same_url() {
        let whole = "HTTPS://ERP.test:443/odata/shop/Books?$top=1";
        for path in ["Books", " /Books", "./Books", "/odata/shop/Books", "odata/shop/Books", whole]
        {
            assert_eq!(resolved("/odata/shop/?a=1", path).unwrap(), "/odata/shop/Books", "{path}");
        }
        assert_eq!(resolved("/Orders", "Orders").unwrap(), "/Orders/Orders");
        assert_eq!(resolved("/v1", "/v10").unwrap(), "/v1/v10");
        assert_eq!(resolved("/v1", "").unwrap(), "/v1/");
        assert_eq!(["a", "/a"].map(|path| resolved("", path).unwrap()), ["/a", "/a"]);
    }

    #[test]
    fn a_key_arrives_as_it_was_meant() {
        for (path, sent) in [
            ("A('a b#c/d?e')/B?x", "A('a%20b%23c%2Fd%3Fe')/B"),
            ("A('O''Neil/é')", "A('O''Neil%2F%C3%A9')"),
            ("A('100%')", "A('100%25')"),
            ("A('5%ab')", "A('5%25ab')"),
            ("A('a%20b')", "A('a%20b')"),
            ("A('x\\y\n')", "A('x%5Cy%0A')"),
            ("A('https://b.test')", "A('https:%2F%2Fb.test')"),
            ("users/o'neil/posts?q='", "users/o'neil/posts"),
        ] {
            assert_eq!(resolved("/v1", path).unwrap(), format!("/v1/{sent}"));
        }
    }

    #[test]
    fn what_leads_out_is_refused() {
        for path in [
            "../admin",
            "/a/../../admin",
            "%2e%2e/admin",
            "..%2fadmin",
            "..\\admin",
            "//other.test/v1",
            "https://other.test/v1/a",
            "https://erp.test/v2/a",
            "https://erp.test@other.test/v1",
            "https://erp.test#.other.test/v1",
            "http://erp.test/v1/a",
            "file:///v1/a",
        ] {
            assert_eq!(resolved("/v1", path), None, "{path}");
        }
    }
}
