//! An agent's own HTTP request to an API, sent with a credential that the agent never sees.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use gatepost_proto::{Class, Error, ErrorCode, Name, Result};
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::percent_decode_str;
use reqwest::Response;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Outbound, Services, sessions::Session};
use crate::domain::{
    Definition,
    call::{Call, outcome_unknown},
    json,
};

/// With one of these, services take a GET for another method, or a path for another path.
const OVERRIDES: [&str; 5] = [
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

const METHOD_FIELD: &str = "_method";

pub struct Fetch {
    pub label: Option<Name>,
    pub request: Outbound,
}

pub struct Fetched {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: BoxStream<'static, io::Result<Bytes>>,
}

impl Fetched {
    /// The body may stream for ever, but fails after a silence as long as `patience`.
    fn new(response: Response, patience: Duration) -> Self {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = stream::try_unfold(response, move |mut response| async move {
            let chunk = tokio::time::timeout(patience, response.chunk()).await?;
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            Ok(chunk.map(|chunk| (chunk, response)))
        });
        Self { status, headers, body: body.boxed() }
    }
}

impl Services {
    pub async fn fetch(&self, session: &Session, fetch: Fetch) -> Result<Fetched> {
        let Fetch { label, request } = fetch;
        let _room = session.room_for_call(request.body.len())?;
        self.admit(session).await;
        let definition =
            self.label_for(&session.caller(), label.as_ref(), Some(request.url.as_str()))?;
        check(&definition, &request)?;
        let cleared = self.gate.clear_plain(describe(session, &definition, &request)).await?;

        let limit = definition.call_timeout();
        let sent = tokio::time::timeout(limit.get(), self.sender.send(&definition, &request)).await;
        let sent = sent.unwrap_or_else(|_| {
            Err(outcome_unknown(&format!(
                "{} did not answer within its call_timeout of {limit}",
                definition.label
            )))
        });
        cleared.finish(match &sent {
            Ok(response) if response.status().is_success() => "ok".to_owned(),
            Ok(response) => format!("http_{}", response.status().as_u16()),
            Err(error) => error.code.to_string(),
        });
        match sent {
            Err(error) => Err(self.with_consent(&session.profile, &definition, error).await),
            Ok(response) => Ok(Fetched::new(response, limit.get())),
        }
    }
}

fn check(definition: &Definition, request: &Outbound) -> Result<()> {
    let label = &definition.label;
    if !definition.is_api() {
        let message = format!(
            "{label} is an MCP server, and a raw request to it would go round its approvals"
        );
        return Err(Error::new(ErrorCode::Forbidden, message, "call its tools instead"));
    }
    if [Method::TRACE, Method::CONNECT].contains(&request.method)
        || request.method.as_str().eq_ignore_ascii_case("track")
    {
        return Err(Error::new(
            ErrorCode::Forbidden,
            format!("{} could reveal the credential", request.method),
            "use another method",
        ));
    }
    if !request.url.username().is_empty()
        || request.headers.contains_key(http::header::AUTHORIZATION)
    {
        return Err(Error::invalid(
            format!("the request brings a credential of its own to {label}"),
            "leave it out: Gatepost adds the label's",
        ));
    }
    Ok(())
}

fn describe(session: &Session, definition: &Definition, request: &Outbound) -> Call {
    let Outbound { method, url, headers, body } = request;
    let overridden = OVERRIDES.iter().any(|name| headers.contains_key(*name))
        || url.query_pairs().any(|(name, _)| name == METHOD_FIELD)
        || names_method(body);
    let mut arguments =
        json!({ "method": method.as_str(), "url": url, "headers": shown_headers(headers) });
    match str::from_utf8(body) {
        Ok("") => {}
        Ok(text) => arguments["body"] = text.into(),
        Err(_) => arguments["body_base64"] = BASE64_STANDARD.encode(body).into(),
    }
    // No rule for the stated method may cover a request that the service takes for another.
    let stated = if overridden { "OVERRIDE" } else { method.as_str() };
    let class = if matches!(stated, "GET" | "HEAD") { Class::Read } else { Class::Unknown };
    let root = definition.root().map_or(0, |root| root.depth());
    let paths =
        [url.path(), &url.path()[root..]].map(|path| percent_decode_str(path).decode_utf8_lossy());
    let [whole, under_root] = paths.each_ref().map(|path| format!("{stated}:{path}"));

    let methods: &[&str] = match stated {
        "OVERRIDE" => &["DELETE", "GET", "PATCH", "POST", "PUT"],
        // A service runs its GET handler for it.
        "HEAD" => &["GET", "HEAD"],
        _ => &[stated],
    };
    let spellings =
        paths.iter().map(|path| simplified(path)).flat_map(|path| [format!("{path}/"), path]);
    let disguises =
        spellings.flat_map(|path| methods.iter().map(move |method| format!("{method}:{path}")));
    let params = json::raw(&json!({ "arguments": arguments })).into();
    Call {
        aliases: vec![under_root],
        disguises: disguises.collect(),
        ..Call::new(
            session.caller(),
            definition.label.clone(),
            definition.identity,
            whole,
            class,
            params,
        )
    }
}

/// As a field of a form, a multipart body or a JSON object, whatever the body says that it is.
fn names_method(body: &[u8]) -> bool {
    let in_json = || {
        serde_json::from_slice::<HashMap<String, IgnoredAny>>(body)
            .is_ok_and(|members| members.contains_key(METHOD_FIELD))
    };
    let in_part = |disposition: &str| memchr::memmem::find(body, disposition.as_bytes()).is_some();
    url::form_urlencoded::parse(body).any(|(name, _)| name == METHOD_FIELD)
        || ["name=\"_method\"", "name=_method"].into_iter().any(in_part)
        || in_json()
}

/// The path as a lenient service reads it: `//a/./b;x/` is `/a/b`.
fn simplified(path: &str) -> String {
    let segments = path.split(['/', '\\']).filter_map(|segment| segment.split(';').next());
    segments
        .filter(|segment| !matches!(*segment, "" | "."))
        .flat_map(|segment| ["/", segment])
        .collect()
}

fn shown_headers(headers: &HeaderMap) -> BTreeMap<&str, String> {
    let joined = |name| {
        headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    headers.keys().map(|name| (name.as_str(), joined(name))).collect()
}
