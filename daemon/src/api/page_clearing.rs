//! The way to a page whose port another user may have held meanwhile.
//!
//! A service worker that was left at the page's address would see every link that leads there. So
//! the link leads to a new port, whose script has the browser clear that address first. A file could
//! not do this, since a browser clears only what was stored under the site that is asking.

use axum::{Router, routing::get};
use gatepost_proto::{Page, Secret};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};

const DOCUMENT: &str = include_str!("../../page/clearing.html");
const SCRIPT: &str = include_str!("../../page/clearing.js");

pub fn router(page_port: u16) -> Router {
    let origin = format!("http://127.0.0.1:{page_port}");
    let policy = format!(
        "default-src 'none'; script-src 'self'; connect-src {origin}; frame-ancestors 'none'"
    );
    let file = |kind: &str, content: String| {
        let headers = [
            (CONTENT_TYPE, format!("{kind}; charset=utf-8")),
            (CONTENT_SECURITY_POLICY, policy.clone()),
            (CACHE_CONTROL, "no-store".to_owned()),
        ];
        get(async move || (headers, content))
    };
    Router::new()
        .route("/", file("text/html", DOCUMENT.replace("PAGE_ORIGIN", &origin)))
        .route("/clearing.js", file("text/javascript", SCRIPT.to_owned()))
}

/// The page's own link, by way of this port.
pub fn link(page: &Page, port: u16) -> Secret {
    let secret = page.url.expose().rsplit('#').next().unwrap_or_default();
    Secret::new(format!("http://127.0.0.1:{port}/#{secret}"))
}
