//! Paths that every service reads alike. A POST runs unasked only if it has one.

use http::Method;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Outbound, operation::has_override};

/// A script runs whatever follows its name in a path.
const SCRIPTS: [&str; 8] = [".ashx", ".asp", ".aspx", ".cfm", ".cgi", ".jsp", ".php", ".pl"];

/// The decoded path, unless a service may drop a part of it or divide it in another way.
pub fn plain(url: &Url) -> Option<String> {
    let decode = |segment: &str| {
        let decoded = percent_decode_str(segment).decode_utf8().ok()?;
        let is_odd = decoded.is_empty()
            || decoded.contains(|c: char| c.is_control() || "/\\;?#%".contains(c))
            || decoded.trim().trim_end_matches('.') != decoded;
        (!is_odd).then(|| format!("/{decoded}"))
    };
    let path = url.path().strip_prefix('/')?;
    let (segments, end) = path.strip_suffix('/').map_or((path, ""), |rest| (rest, "/"));
    Some(segments.split('/').map(decode).collect::<Option<String>>()? + end)
}

/// The path of a POST that has no query, and names no other method or path.
pub fn of_plain_post(request: &Outbound) -> Option<String> {
    let is_plain =
        request.method == Method::POST && request.url.query().is_none() && !has_override(request);
    is_plain.then(|| plain(&request.url))?
}

pub fn names_script(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    path.split(['/', ';']).any(|segment| SCRIPTS.iter().any(|kind| segment.ends_with(kind)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_with_one_reading_is_plain() {
        let read = |path: &str| plain(&format!("https://a.test{path}").parse().unwrap());
        assert_eq!(read("/My%20Project/~a/b.git/").unwrap(), "/My Project/~a/b.git/");
        for odd in ["//a", "/a//", "/a;x/b", "/a%2Fb", "/a%3F/b", "/%2561", "/a./b", "/a%20/b"] {
            assert_eq!(read(odd), None, "{odd}");
        }
    }
}
