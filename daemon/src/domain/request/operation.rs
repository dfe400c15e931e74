//! The name of a request for rules, and all that a lenient service may take it for.

use std::collections::BTreeSet;

use gatepost_proto::Class;
use http::{HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use url::{Url, form_urlencoded};

use super::{Outbound, body, body::is_method_field};
use crate::domain::{
    base::{Root, root::decodings},
    call::{OVERRIDE, Operation},
};

const METHODS: [&str; 7] = ["DELETE", "GET", "HEAD", "MERGE", "PATCH", "POST", "PUT"];

/// A header with one of these words in its name may tell a proxy or a framework to go elsewhere.
const REDIRECTING_WORDS: [&str; 8] =
    ["forwarded", "host", "path", "prefix", "rewrite", "uri", "url", "verb"];
/// The same for names that are written without dashes.
const REDIRECTING_PARTS: [&str; 4] = ["method", "originalur", "override", "rewriteur"];
/// The client libraries of several models' makers say in this which of their functions was called.
const HARMLESS_HEADER: &str = "x-stainless-helper-method";
const MAX_NAMED_PATHS: usize = 4;
const MAX_NAMED_PATH_BYTES: usize = 2048;

impl Operation {
    /// `other` is a second way to read the request's URL.
    pub fn of(request: &Outbound, root: &Root, other: Option<&Url>) -> Self {
        let Outbound { method, url, headers, .. } = request;
        // No rule for the stated method may cover a request that the service takes for another.
        let in_field = has_query_override(url) || request.has_field_override();
        let is_overridden = in_field || headers.keys().any(may_redirect);
        let stated =
            if is_overridden || is_oddly_encoded(url.path()) { OVERRIDE } else { method.as_str() };
        let name =
            |path: &str| format!("{stated}:{}", percent_decode_str(path).decode_utf8_lossy());

        let redirecting = headers.iter().filter(|(name, _)| may_redirect(name));
        let named = redirecting.filter_map(|(_, value)| {
            let value = value.to_str().ok().filter(|value| value.contains('/'))?;
            url.join(value.get(..MAX_NAMED_PATH_BYTES).unwrap_or(value)).ok()
        });
        let urls =
            [url.clone()].into_iter().chain(other.cloned()).chain(named.take(MAX_NAMED_PATHS));
        let paths: BTreeSet<String> = urls
            .flat_map(|url| [url.path(), root.path_under(&url)].map(spellings))
            .flatten()
            .collect();
        let named = headers.iter().filter(|(name, _)| may_redirect(name)).flat_map(named_methods);
        let methods: BTreeSet<&str> = named
            .chain([method.as_str()])
            .chain(METHODS.into_iter().filter(|_| in_field))
            .flat_map(|method| match method {
                // A service runs its GET handler for it.
                "HEAD" => ["GET", "HEAD"],
                "MERGE" | "PATCH" => ["MERGE", "PATCH"],
                method => [method; 2],
            })
            .collect();
        let mut block_aliases = Vec::new();
        for path in &paths {
            block_aliases.extend(methods.iter().map(|method| format!("{method}:{path}")));
            // OData reads a collection by a POST to this.
            let queried = path.strip_suffix("/$query").filter(|_| method == Method::POST);
            block_aliases.extend(
                queried.into_iter().flat_map(|it| [format!("GET:{it}"), format!("GET:{it}/")]),
            );
        }
        Self {
            tool: name(url.path()),
            aliases: vec![name(root.path_under(url))],
            block_aliases,
            class: if matches!(stated, "GET" | "HEAD") { Class::Read } else { Class::Unknown },
        }
    }
}

/// Whether a header or the query may name another method or path.
pub fn has_override(request: &Outbound) -> bool {
    request.headers.keys().any(may_redirect) || has_query_override(&request.url)
}

fn has_query_override(url: &Url) -> bool {
    let query = url.query().unwrap_or_default();
    query.split(';').flat_map(|part| form_urlencoded::parse(part.as_bytes())).any(
        |(name, value)| {
            let is_verb = METHODS.iter().any(|method| method.eq_ignore_ascii_case(&value));
            is_method_field(&name) || is_verb && letters(&name).ends_with("method")
        },
    )
}

/// The methods that an overriding header may mean: the one that it names, or else any.
fn named_methods<'a>((name, value): (&HeaderName, &HeaderValue)) -> Vec<&'a str> {
    let named =
        METHODS.into_iter().find(|method| value.as_bytes().eq_ignore_ascii_case(method.as_bytes()));
    let is_about_method =
        ["method", "override", "verb"].iter().any(|word| letters(name.as_str()).contains(word));
    // Another URL may have an override in its own query.
    let may_be_any = is_about_method || value.as_bytes().contains(&b'?');
    named.map_or_else(|| METHODS.into_iter().filter(|_| may_be_any).collect(), |named| vec![named])
}

/// Gateways turn `-`, `_` and `.` in a header's name into the same variable.
fn may_redirect(name: &HeaderName) -> bool {
    let mut words = name.as_str().split(|c: char| !c.is_alphanumeric());
    let joined = letters(name.as_str());
    name != "host" && words.any(|word| REDIRECTING_WORDS.contains(&word))
        || name != HARMLESS_HEADER && REDIRECTING_PARTS.iter().any(|part| joined.contains(part))
}

fn letters(name: &str) -> String {
    body::letters(name).collect()
}

/// Whether services would disagree on what the path decodes to.
fn is_oddly_encoded(path: &str) -> bool {
    let decoded = decodings(path);
    let has_wide_escape = |path: &str| {
        path.to_ascii_lowercase().split("%u").skip(1).any(|rest| {
            rest.get(..4).is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()))
        })
    };
    decoded.len() > 1
        || decoded.iter().any(|path| {
            has_wide_escape(path)
                || path.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)
        })
}

/// The path as lenient services read it: `//a/./b;x/`, `/a/b.json` and `/a(b)` may all be `/a/b`.
pub fn spellings(path: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for path in decodings(path) {
        let cut = path.split(['?', '#', '\0']).next().unwrap_or_default();
        let by_segments =
            path.replace("('", "/").replace("')", "").replace('(', "/").replace(')', "");
        for plain in [&*path, cut, &by_segments].map(simplified) {
            let stem = plain.rsplit_once('.').filter(|(_, format)| !format.contains('/'));
            found.extend(stem.map(|(stem, _)| stem.to_owned()));
            found.extend([format!("{plain}/"), plain]);
        }
    }
    found
}

fn simplified(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split(['/', '\\']).filter_map(|segment| segment.split(';').next()) {
        match segment.trim().trim_end_matches('.') {
            _ if segment == ".." => drop(kept.pop()),
            "" => {}
            segment => kept.push(segment),
        }
    }
    kept.into_iter().flat_map(|segment| ["/", segment]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operation(method: &str, path: &str, header: Option<(&str, &str)>, body: &str) -> Operation {
        let root = Root::parse("https://api.example.test/v1").unwrap();
        let mut request =
            Outbound::get(format!("https://api.example.test/v1{path}").parse().unwrap());
        (request.method, request.body) = (method.parse().unwrap(), body.to_owned().into());
        request
            .headers
            .extend(header.map(|(name, value)| {
                (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())
            }));
        Operation::of(&request, &root, None)
    }

    #[test]
    fn each_way_to_name_another_method_may_be_a_delete() {
        let headers = ["X_HTTP_Method_Override", "x.method", "XHTTPMethod", "X-Forwarded-Verb"];
        let by_header = headers.map(|name| operation("GET", "/a", Some((name, "DELETE")), ""));
        let queries =
            ["_METHOD=x", "a=1;.method=x", "%5Fmethod[]=x", "method=delete", "$httpMethod=x"];
        let by_query = queries.map(|query| operation("GET", &format!("/a?{query}"), None, ""));
        let bodies = ["a=1&_Method=x", r#"{"\u005fmethod":1}"#, "form-data; NAME=\"_METHOD\""];
        let by_body = bodies.map(|body| operation("POST", "/a", None, body));
        for found in by_header.iter().chain(&by_query).chain(&by_body) {
            assert_eq!((&*found.tool, found.class), ("OVERRIDE:/v1/a", Class::Unknown));
            assert!(found.block_aliases.contains(&"DELETE:/a".to_owned()));
        }
    }

    #[test]
    fn a_header_that_names_one_method_or_a_host_is_no_delete() {
        let merge = operation("POST", "/a", Some(("x-http-method", "MERGE")), "");
        assert!(merge.block_aliases.contains(&"PATCH:/a".to_owned()));
        for found in [merge, operation("GET", "/a", Some(("x-host-name", "x")), "")] {
            assert_eq!(found.tool, "OVERRIDE:/v1/a");
            assert!(!found.block_aliases.contains(&"DELETE:/a".to_owned()));
        }
    }

    #[test]
    fn ordinary_requests_keep_their_method() {
        for found in [
            operation("GET", "/a%20b/100%25?method=card", Some(("x-security-level", "1")), ""),
            operation("GET", "/Books('a%2Fb')", Some(("odata-maxversion", "4.0")), ""),
            operation("GET", "/a", Some(("x-stainless-helper-method", "stream")), ""),
        ] {
            assert_eq!(found.class, Class::Read, "{found:?}");
        }
        assert_eq!(
            operation("POST", "/hooks", None, r#"{"method":"DELETE"}"#).tool,
            "POST:/v1/hooks"
        );
    }

    #[test]
    fn each_way_to_spell_a_path_is_among_the_disguises() {
        let paths = [
            "/%2570ay/1",
            "/pay(1)",
            "/pay('1')",
            "/pay./1.json",
            "/pay/1%3Fx",
            "/x/%252e%252e/pay/1",
        ];
        let by_path = paths.map(|path| operation("GET", path, None, ""));
        let by_header = operation("GET", "/open", Some(("x-original-url", "/v1/pay/1?x")), "");
        for found in
            by_path.iter().chain([&by_header, &operation("POST", "/pay/1/$query", None, "")])
        {
            assert!(found.block_aliases.contains(&"GET:/pay/1".to_owned()), "{found:?}");
        }
        for odd in ["/%2570ay", "/%u0070ay", "/pay%00", "/%c0%afpay"] {
            assert_eq!(operation("GET", odd, None, "").class, Class::Unknown, "{odd}");
        }
    }
}
