//! An agent's own HTTP request to an API, sent with a credential that the agent never sees.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use gatepost_proto::{Error, Name, Result, outcome, text};
use http::{HeaderMap, Method, StatusCode, header::CONTENT_LENGTH};
use reqwest::Response;
use tracing::Instrument;
use url::Url;

use super::{consents::SignIns, recheck::Recheck};
use crate::domain::{Definition, Outbound, Reply, Root, Ruling};
use crate::mcp::Agent;
use crate::runtime::offload;
use crate::service::{
    admin::{AdminPolicy, Freshness},
    credentials::{MAX_REDIRECTS, SendOptions, Sender, Upload, next_hop, too_many_redirects},
    descriptions::Descriptions,
    gate::{Gate, GateOutcome, HostAnswer, call_span},
    state::{Rules, Session},
};

const MAX_PATH_BYTES: usize = 16 * 1024;
/// How often a request may lose its clearance while it waits to be sent before it is given up.
const MAX_CLEARINGS: usize = 3;
const MAX_CSRF_DIRECTORIES: usize = 3;
/// A program has no way to name a label.
const AMBIGUOUS_API_HINT: &str =
    "ask the user to keep one of them to its project, or from this profile";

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
        let status = response.status();
        let headers = Sender::mask_headers(&response);
        let body = stream::try_unfold(response, move |mut response| async move {
            let chunk = tokio::time::timeout(patience, response.chunk()).await?;
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            Ok(chunk.map(|chunk| (chunk, response)))
        });
        Self { status, headers, body: body.boxed() }
    }
}

/// What a program in a run brings beside the head of its request.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub body: &'a Upload,
    /// Gets the name of a request that the gate has not let through.
    pub on_refusal: &'a (dyn Fn(String) + Sync),
}

/// The agent that waits for a request, and what its host has answered to an earlier round of it.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub agent: &'a Agent,
    pub from_host: Option<&'a HostAnswer>,
    /// Whether it has called one of the API's tools.
    pub is_of_tool: bool,
}

/// What came of a request that was not refused.
pub enum SendOutcome<T> {
    Sent(T),
    /// The question is put to a 2026 agent's host as this result.
    Forwarded(Reply),
}

impl<T> SendOutcome<T> {
    /// For a caller that is not an MCP agent, and so is never asked in a result.
    fn plain(self) -> Result<T> {
        match self {
            Self::Sent(sent) => Ok(sent),
            Self::Forwarded(_) => Err(Error::internal("a question for no host")),
        }
    }
}

/// One request's way to its API.
#[derive(Clone, Copy)]
struct Sending<'a> {
    session: &'a Arc<Session>,
    api: &'a Arc<Definition>,
    asker: Asker<'a>,
    program: Option<Program<'a>>,
    is_redirected: bool,
}

/// Puts an agent's HTTP requests to the gate, and sends those that it clears.
pub struct Fetches {
    pub gate: Arc<Gate>,
    pub rules: Arc<Rules>,
    pub sender: Arc<Sender>,
    pub descriptions: Arc<Descriptions>,
    pub admin: Arc<AdminPolicy>,
    pub sign_ins: Arc<SignIns>,
}

impl Fetches {
    pub async fn fetch(&self, session: &Arc<Session>, fetch: Fetch) -> Result<Fetched> {
        let Fetch { label, request } = fetch;
        let _in_flight = session.reserve_call(request.body.len())?;
        let config = self.admin.refresh(Freshness::ForSession(session)).await.config();
        let url = Some(request.url.as_str());
        let api = config.label_for(&session.caller(), label.as_ref(), url)?;
        let asker = Asker { agent: &Agent::plain(), from_host: None, is_of_tool: false };
        self.fetch_for_agent(session, asker, &api, request).await?.plain()
    }

    /// Each hop of a redirect is judged and audited as a request of its own. The caller has counted
    /// the call among those in flight, and has refreshed the administrator's policy.
    pub(super) async fn fetch_for_agent(
        &self,
        session: &Arc<Session>,
        asker: Asker<'_>,
        api: &Arc<Definition>,
        mut request: Outbound,
    ) -> Result<SendOutcome<Fetched>> {
        for hop in 0..=MAX_REDIRECTS {
            let sending = Sending { session, api, asker, program: None, is_redirected: hop > 0 };
            let response = match self.send(sending, &mut request).await? {
                SendOutcome::Sent(response) => response,
                SendOutcome::Forwarded(question) => return Ok(SendOutcome::Forwarded(question)),
            };
            match next_hop(api, &request, &response) {
                Some(url) => request.url = url,
                None => {
                    return Ok(SendOutcome::Sent(Fetched::new(response, api.call_timeout().get())));
                }
            }
        }
        Err(too_many_redirects(&api.label))
    }

    /// For a program in a run, which takes the daemon for the service. It gets each redirect, since
    /// git, for one, sends its later requests to where its first was led.
    ///
    /// `request` has no body yet. It is left with as much of the program's as the gate has read.
    pub async fn fetch_for_program(
        &self,
        session: &Arc<Session>,
        request: &mut Outbound,
        program: Program<'_>,
    ) -> Result<Fetched> {
        let (_in_flight, mut reserved) = session.reserve_call(0)?;
        let config = self.admin.refresh(Freshness::ForSession(session)).await.config();
        let api = config.label_for(&session.caller(), None, Some(request.url.as_str()));
        let api = api.map_err(|error| error!(Forbidden, error.message, AMBIGUOUS_API_HINT))?;
        let patience = api.call_timeout().get();
        let reading = async {
            let reading = request.reading();
            if reading.tries_first_piece {
                program.body.read_ahead(request, 0, &mut reserved).await?;
                if !request.has_more || self.runs_unasked(session, &api, request) {
                    return Ok(());
                }
            }
            program.body.read_ahead(request, reading.limit, &mut reserved).await
        };
        tokio::time::timeout(patience, reading).await.map_err(|_| {
            error!(InvalidRequest, "the request's body did not arrive in time", "send it again")
        })??;
        if !request.has_more {
            request.headers.remove(CONTENT_LENGTH);
        }
        let asker = Asker { agent: &Agent::plain(), from_host: None, is_of_tool: false };
        let sending =
            Sending { session, api: &api, asker, program: Some(program), is_redirected: false };
        Ok(Fetched::new(self.send(sending, request).await?.plain()?, patience))
    }

    async fn send(
        &self,
        sending: Sending<'_>,
        request: &mut Outbound,
    ) -> Result<SendOutcome<Response>> {
        let Sending { session, api, .. } = sending;
        let root = api.root().ok_or_else(|| Error::internal("a URL under no root"))?;
        check(api, root, request)?;
        request.url = root.without_own_query(&request.url);
        let span = call_span(Some(&session.peer.profile), &api.label, request.method.as_str());
        match self.send_if_cleared(sending, root, request).instrument(span).await {
            Err(error) => Err(self.sign_ins.with_consent(&session.peer, api, error).await),
            sent => sent,
        }
    }

    async fn send_if_cleared(
        &self,
        sending: Sending<'_>,
        root: &Root,
        request: &Outbound,
    ) -> Result<SendOutcome<Response>> {
        let Sending {
            session,
            api,
            asker: Asker { agent, from_host, is_of_tool },
            program,
            is_redirected,
        } = sending;
        let label = &api.label;
        let limit = api.call_timeout();
        for _ in 0..MAX_CLEARINGS {
            let as_call = if is_of_tool { Outbound::as_call_of_tool } else { Outbound::as_call };
            let make_call = {
                let caller = session.caller_of(agent);
                let request = request.clone();
                let (api, root) = (api.clone(), root.clone());
                move || as_call(&request, caller, &api, &root)
            };
            let mut call = offload(request.body.len(), make_call).await;
            // The gate refuses the call if the rules cannot be read.
            if self.rules.load().await.is_ok() {
                self.descriptions.follow_detours(&self.gate.policy(), api, &mut call).await?;
            }
            let name = call.subject().name();
            let cleared = self.gate.clear(call.into(), agent, from_host.cloned()).await;
            let cleared = cleared.inspect_err(|_| {
                program.inspect(|program| (program.on_refusal)(name));
            });
            let mut cleared = match cleared? {
                GateOutcome::Cleared(cleared) => cleared,
                GateOutcome::Forwarded(question) => return Ok(SendOutcome::Forwarded(question)),
            };
            let recheck = Recheck::new(&self.gate, session, &cleared);
            let options = SendOptions {
                check: Some(recheck.as_check()),
                upload: program.map(|it| it.body.clone()),
                csrf_urls: self.csrf_urls(session, api, root, request),
                ..SendOptions::default()
            };
            agent.note_sent(true);
            let sent =
                tokio::time::timeout(limit.get(), self.sender.send(api, request, &options)).await;
            let sent = sent.unwrap_or_else(|_| Err(api.timed_out()));
            let notes = is_redirected.then_some("after a redirect").into_iter();
            notes.chain(options.notes.into_inner()).for_each(|note| cleared.note(note));
            cleared.finish(match &sent {
                _ if recheck.has_failed() => outcome::NOT_SENT.to_owned(),
                Ok(response) if response.status().is_success() => outcome::OK.to_owned(),
                Ok(response) => format!("{}{}", outcome::HTTP_PREFIX, response.status().as_u16()),
                Err(error) => error.code.to_string(),
            });
            if !recheck.has_failed() {
                return sent.map(SendOutcome::Sent);
            }
            agent.note_sent(false);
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
        let is_free = |url: &Url| self.runs_unasked(session, api, &Outbound::get(url.clone()));
        let directories = std::iter::successors(request.url.join("./").ok(), |url| {
            url.join("../").ok().filter(|up| up != url)
        });
        let below_root = directories.take_while(|url| root.covers(url) && *url != *root.url());
        let free = below_root.take(MAX_CSRF_DIRECTORIES).filter(is_free);
        [root.url().clone()].into_iter().chain(free).collect()
    }

    /// This is no clearance, and leaves no trace.
    fn runs_unasked(&self, session: &Session, api: &Definition, request: &Outbound) -> bool {
        let policy = self.gate.policy();
        let caller = session.caller();
        api.root().is_some_and(|root| {
            let call = request.as_call(caller.clone(), api, root);
            matches!(policy.judge_call(&caller, &call).1, Ruling::Run(_))
        })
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
