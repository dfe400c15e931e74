//! An agent's own HTTP request to an API, sent with a credential that the agent never sees.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use gatepost_proto::{Error, Name, Result, text};
use http::{HeaderMap, Method, StatusCode};
use reqwest::Response;
use tracing::Instrument;
use url::Url;

use super::{consents::SignIns, finish::NOT_SENT, recheck::Recheck};
use crate::domain::{Definition, Outbound, Root, Ruling};
use crate::runtime::offload;
use crate::service::{
    admin::{AdminPolicy, Freshness},
    credentials::{MAX_REDIRECTS, SendOptions, Sender, next_hop, too_many_redirects},
    gate::{Gate, call_span},
    state::Session,
};

const MAX_PATH_BYTES: usize = 16 * 1024;
/// How often a request may lose its clearance while it waits to be sent before it is given up.
const MAX_CLEARINGS: usize = 3;
const MAX_CSRF_DIRECTORIES: usize = 3;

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
        let (status, headers) = (response.status(), Sender::mask_headers(&response));
        let body = stream::try_unfold(response, move |mut response| async move {
            let chunk = tokio::time::timeout(patience, response.chunk()).await?;
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            Ok(chunk.map(|chunk| (chunk, response)))
        });
        Self { status, headers, body: body.boxed() }
    }
}

/// Puts an agent's HTTP requests to the gate, and sends those that it clears.
pub struct Fetches {
    pub gate: Arc<Gate>,
    pub sender: Arc<Sender>,
    pub admin: Arc<AdminPolicy>,
    pub sign_ins: Arc<SignIns>,
}

impl Fetches {
    /// Each hop of a redirect is judged and audited as a request of its own.
    pub async fn fetch(&self, session: &Arc<Session>, fetch: Fetch) -> Result<Fetched> {
        let Fetch { label, mut request } = fetch;
        let _in_flight = session.reserve_call(request.body.len())?;
        let config = self.admin.refresh(Freshness::ForSession(session)).await.config();
        let url = Some(request.url.as_str());
        let api = config.label_for(&session.caller(), label.as_ref(), url)?;
        let root = api.root().ok_or_else(|| Error::internal("a URL under no root"))?;
        for hop in 0..=MAX_REDIRECTS {
            check(&api, root, &request)?;
            request.url = root.without_own_query(&request.url);
            let span = call_span(Some(&session.peer.profile), &api.label, request.method.as_str());
            let sending = self.send_if_cleared(session, &api, root, &request, hop > 0);
            let response = match sending.instrument(span).await {
                Ok(response) => response,
                Err(error) => {
                    return Err(self.sign_ins.with_consent(&session.peer, &api, error).await);
                }
            };
            match next_hop(&api, &request, &response) {
                Some(url) => request.url = url,
                None => return Ok(Fetched::new(response, api.call_timeout().get())),
            }
        }
        Err(too_many_redirects(&api.label))
    }

    async fn send_if_cleared(
        &self,
        session: &Arc<Session>,
        api: &Arc<Definition>,
        root: &Root,
        request: &Outbound,
        is_redirected: bool,
    ) -> Result<Response> {
        let (label, limit) = (&api.label, api.call_timeout());
        for _ in 0..MAX_CLEARINGS {
            let (asked, caller, of) =
                (request.clone(), session.caller(), (api.clone(), root.clone()));
            let call =
                offload(request.body.len(), move || asked.as_call(caller, &of.0, &of.1)).await;
            let mut cleared = self.gate.clear_plain(call).await?;
            let recheck = Recheck::new(&self.gate, session, &cleared);
            let options = SendOptions {
                check: Some(recheck.as_check()),
                csrf_urls: self.csrf_urls(session, api, root, request),
                ..SendOptions::default()
            };
            let sent =
                tokio::time::timeout(limit.get(), self.sender.send(api, request, &options)).await;
            let sent = sent.unwrap_or_else(|_| Err(api.timed_out()));
            let notes = is_redirected.then_some("after a redirect").into_iter();
            notes.chain(options.notes.into_inner()).for_each(|note| cleared.note(note));
            cleared.finish(match &sent {
                _ if recheck.has_failed() => NOT_SENT.to_owned(),
                Ok(response) if response.status().is_success() => "ok".to_owned(),
                Ok(response) => format!("http_{}", response.status().as_u16()),
                Err(error) => error.code.to_string(),
            });
            if !recheck.has_failed() {
                return sent;
            }
        }
        let message = format!("the rules for {label} keep changing, so the request was not sent");
        Err(error!(Cancelled, message, "try again").retryable())
    }

    /// The root, which the owner chose. It may lie above the service, so the directories of the
    /// request follow, as far as the caller could read them unasked.
    fn csrf_urls(
        &self,
        session: &Session,
        api: &Definition,
        root: &Root,
        request: &Outbound,
    ) -> Vec<Url> {
        if request.method.is_safe() {
            return Vec::new();
        }
        let (policy, caller) = (self.gate.policy(), session.caller());
        let is_free = |url: &Url| {
            let call = Outbound::get(url.clone()).as_call(caller.clone(), api, root);
            matches!(policy.judge_call(&caller, &call).1, Ruling::Run(_))
        };
        let directories = std::iter::successors(request.url.join("./").ok(), |url| {
            url.join("../").ok().filter(|up| up != url)
        });
        let below_root = directories.take_while(|url| root.covers(url) && *url != *root.url());
        let free = below_root.take(MAX_CSRF_DIRECTORIES).filter(is_free);
        [root.url().clone()].into_iter().chain(free).collect()
    }
}

fn check(definition: &Definition, root: &Root, request: &Outbound) -> Result<()> {
    let label = &definition.label;
    if !definition.is_api() {
        let message = format!(
            "{label} is an MCP server, and a raw request to it would go round its approvals"
        );
        bail!(Forbidden, message, "call its tools instead");
    }
    if [Method::TRACE, Method::CONNECT].contains(&request.method)
        || request.method.as_str().eq_ignore_ascii_case("track")
    {
        let message = format!("{} could reveal the credential", request.method);
        bail!(Forbidden, message, "use another method");
    }
    if !request.url.username().is_empty()
        || request.headers.contains_key(http::header::AUTHORIZATION)
    {
        let message = format!("the request brings a credential of its own to {label}");
        bail!(InvalidRequest, message, "leave it out: Gatepost adds the label's");
    }
    if let Some(name) = root.contradiction(&request.url, &request.headers) {
        let message =
            format!("the root of {label} sets {} to another value", text::excerpt(&name, 64));
        bail!(InvalidRequest, message, "leave it out: Gatepost adds the root's");
    }
    if request.url.path().len() > MAX_PATH_BYTES {
        bail!(TooLarge, "the URL's path is longer than 16 KiB, which is the limit", "shorten it");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use gatepost_proto::AuditKind;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_request_that_could_reveal_or_replace_the_credential_never_reaches_the_gate() {
        let rig = Rig::new("[apis.crm]\nurl = 'http://127.0.0.1:9/'\nbearer = 'key'");
        let session = rig.plain_session().await;
        let get = Outbound::get("http://127.0.0.1:9/a".parse().unwrap());
        let own =
            HeaderMap::from_iter([(http::header::AUTHORIZATION, "Bearer own".parse().unwrap())]);
        for request in
            [Outbound { method: Method::TRACE, ..get.clone() }, Outbound { headers: own, ..get }]
        {
            assert!(
                !failure(rig.fetches.fetch(&session, Fetch { label: None, request }).await)
                    .retryable
            );
        }
        assert!(rig.audited(AuditKind::Call).await.is_empty());
    }
}
