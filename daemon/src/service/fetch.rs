//! An agent's own HTTP request to an API, sent with a credential that the agent never sees.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use gatepost_proto::{Class, Error, ErrorCode, Name, Result};
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;
use reqwest::Response;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Outbound, Services, gate::Cleared, sessions::Session};
use crate::{
    domain::{Definition, call::Call, json},
    mcp::upstream::outcome_unknown,
};

/// With one of these, services take a GET for another method, or a path for another path.
const OVERRIDES: [&str; 5] = [
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

pub struct Fetch {
    pub label: Option<Name>,
    pub request: Outbound,
}

impl Services {
    pub async fn fetch(&self, session: &Session, fetch: Fetch) -> Result<Response> {
        let Fetch { label, request } = fetch;
        let definition = self.label_for(label.as_ref(), Some(request.url.as_str()))?;
        check(&definition, &request)?;
        let call = Arc::new(describe(session, &definition, &request));
        let cleared = self.gate.clear(call, None, &CancellationToken::new()).await?;
        self.send_cleared(cleared, &definition, &request).await
    }

    async fn send_cleared(
        &self,
        _proof: Cleared,
        definition: &Arc<Definition>,
        request: &Outbound,
    ) -> Result<Response> {
        let limit = definition.call_timeout();
        match tokio::time::timeout(limit.get(), self.sender.send(definition, request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(self.with_consent(definition, error).await),
            Err(_) => Err(outcome_unknown(&format!(
                "{} did not answer within its call_timeout of {limit}",
                definition.label
            ))),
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
        || url.query_pairs().any(|(name, _)| name == "_method");
    let mut arguments =
        json!({ "method": method.as_str(), "url": url, "headers": shown_headers(headers) });
    match str::from_utf8(body) {
        Ok("") => {}
        Ok(text) => arguments["body"] = text.into(),
        Err(_) => arguments["body_base64"] = BASE64_STANDARD.encode(body).into(),
    }
    Call {
        caller: session.caller(),
        label: definition.label.clone(),
        identity: definition.identity,
        // No rule for the stated method may cover a request that the service takes for another.
        tool: format!(
            "{}:{}",
            if overridden { "OVERRIDE" } else { method.as_str() },
            percent_decode_str(url.path()).decode_utf8_lossy()
        ),
        definition: None,
        class: if [Method::GET, Method::HEAD].contains(method) && !overridden {
            Class::Read
        } else {
            Class::Unknown
        },
        params: json::raw(&json!({ "arguments": arguments })).into(),
    }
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
