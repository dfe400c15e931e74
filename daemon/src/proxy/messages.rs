//! What a request to the proxy asks for, and the headers and refusals that the proxy itself owns.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use gatepost_proto::{Error, ErrorCode};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};

use crate::domain::Destination;

/// These are about one connection, and end with it.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub struct Target {
    pub destination: Destination,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tunnel,
    /// A request with a whole `http://` URL.
    Plain,
    /// A request with a whole `https://` URL, whose client leaves TLS to the proxy.
    Secure,
}

impl Target {
    pub fn of(method: &Method, uri: &Uri) -> Option<Self> {
        let authority = uri.authority().filter(|it| !it.as_str().contains('@'))?;
        let (kind, usual_port) = match (method == Method::CONNECT, uri.scheme_str()) {
            (true, None) => (Kind::Tunnel, None),
            (false, Some("http" | "ws")) => (Kind::Plain, Some(80)),
            (false, Some("https" | "wss")) => (Kind::Secure, Some(443)),
            _ => return None,
        };
        // A port that is not a number must not pass for none.
        let has_port = authority.as_str().len() > authority.host().len();
        let port = if has_port { uri.port_u16() } else { usual_port };
        Some(Self { destination: Destination::new(authority.host(), port?)?, kind })
    }

    /// The destination as a `Host` header names it.
    pub fn authority(&self) -> String {
        match (self.kind, self.destination.port) {
            (Kind::Plain, 80) | (Kind::Secure, 443) => self.destination.host.to_string(),
            _ => self.destination.to_string(),
        }
    }
}

/// No other upgrade is passed on. A further proxy might take one to HTTP/2 or TLS as meant for
/// itself, and would then serve requests that nobody has judged.
pub fn names_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap, keeps_websocket: bool) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|it| it.to_str().ok());
    let names = listed.flat_map(|list| list.split(',')).chain(HOP_BY_HOP);
    for name in Vec::from_iter(names.filter_map(|name| name.trim().parse::<HeaderName>().ok())) {
        headers.remove(name);
    }
    if keeps_websocket {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
}

pub fn refusal(error: Error) -> Response {
    closing(status_of(&error), text_of(&error) + "\n")
}

/// It is never 401, on which git and others would ask for a password.
pub fn status_of(error: &Error) -> StatusCode {
    match error.code {
        ErrorCode::InvalidRequest => StatusCode::BAD_REQUEST,
        ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorCode::ServerUnavailable | ErrorCode::ServerError | ErrorCode::OutcomeUnknown => {
            StatusCode::BAD_GATEWAY
        }
        _ if error.retryable && !error.needs_sign_in() => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::FORBIDDEN,
    }
}

pub fn text_of(error: &Error) -> String {
    format!("Gatepost: {error}; {}", error.hint)
}

/// The connection ends with this, since a client may already have sent what was meant for a tunnel.
pub fn closing(status: StatusCode, body: impl Into<Body>) -> Response {
    let headers =
        [(header::CONNECTION, "close"), (header::CONTENT_TYPE, "text/plain; charset=utf-8")];
    (status, headers, body.into()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_target_is_a_destination() {
        let read = |line: &str| {
            let (method, target) = line.split_once(' ').unwrap();
            Target::of(&method.parse().unwrap(), &target.parse().unwrap())
                .map(|it| format!("{} as {}", it.destination, it.authority()))
        };
        assert_eq!(read("CONNECT A.test.:443").unwrap(), "a.test:443 as a.test:443");
        assert_eq!(read("GET http://0x7f.1/a?b").unwrap(), "127.0.0.1:80 as 127.0.0.1");
        assert_eq!(read("PUT http://[::1]:81").unwrap(), "[::1]:81 as [::1]:81");
        assert_eq!(read("GET https://a.test/").unwrap(), "a.test:443 as a.test");
        assert_eq!(read("GET wss://a.test:80/").unwrap(), "a.test:80 as a.test:80");
        for line in [
            "GET /",
            "GET ftp://a.test/",
            "GET http://a.test@b.test/",
            "GET http://a.test:99999/",
            "CONNECT a.test",
            "GET a.test:80",
        ] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
