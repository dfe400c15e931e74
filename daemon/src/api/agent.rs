//! A profile's socket. The caller's profile is the socket that it reached.

use axum::extract::{Request, State};
use axum::middleware::from_fn_with_state;
use axum::response::NoContent;
use axum::{Json, Router};
use gatepost_proto::header::{BRIDGE, MCP_UPGRADE};
use gatepost_proto::{
    Acquire, Approve, Consent, Deny, Extent, Hello, HostCall, MAX_MESSAGE_BYTES, NewSession,
    Session, SlotStatus, StartConsent, Tighten, Token, TokenRequest, ToolCall, Tools,
};
use http::header;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::budget::within_budget;
use super::fetch::fetch;
use super::replies::{Created, EventStream, Large, Upgraded};
use super::routes::routes;
use super::shared::{self, AgentApi, while_open};
use super::wire::{ApiResult, Document, Parameters, Segment};
use crate::domain::inbox;
use crate::mcp::serve_stream;
use crate::service::{Audience, Freshness, Hold, SessionRelay};

const CAPABILITIES: [&str; 14] = [
    "token",
    "acquire",
    "consents",
    "sessions",
    "tools",
    "calls",
    "mcp",
    "fetch",
    "checks",
    "events",
    "conversations",
    "host_context",
    "search",
    "api_tools",
];

routes! {
    AgentApi;
    /// The daemon's version, the caller's profile, and what this socket offers.
    get "/v1/hello" => hello,
    /// A snapshot, then changes, of what the profile sees. With a session, also that session's
    /// approvals, and the session lasts while the stream is open.
    get "/v1/events" => events,
    /// A label's access token, refreshed first if it is stale or is the one that was rejected.
    post "/v1/token" => token,
    /// A token for a request that the caller sent itself and that was refused. If a person is
    /// needed it fails with `consent_required`, or without `interactive`, `sign_in_required`.
    post "/v1/acquire" => acquire,
    /// Starts a sign-in, or joins the label's pending one. It returns at once.
    post "/v1/consents" => start_consent,
    /// A consent that is still pending.
    get "/v1/consents/{id}" => consent,
    /// Cancels a consent.
    delete "/v1/consents/{id}" => cancel_consent,
    /// Waits until a consent has ended. Any client may do this, not only the one that started it.
    post "/v1/consents/{id}/complete" => complete_consent,
    /// Sends this very request, with its method, headers and body, to a service with its credential.
    any "/v1/fetch" => fetch,
    /// Opens a session, which expires after 30 idle minutes unless it says otherwise.
    post "/v1/sessions" => open_session,
    /// A session as it is now.
    get "/v1/sessions/{id}" => session,
    /// Makes a session stricter.
    patch "/v1/sessions/{id}" => tighten,
    /// Ends a session, which withdraws its approvals.
    delete "/v1/sessions/{id}" => end_session,
    /// Succeeds if the host may run a tool of its own. It waits for a person if it must.
    post "/v1/sessions/{id}/checks" => check,
    /// Passes on the person's yes to one of the session's calls, if the profile may forward.
    post "/v1/sessions/{id}/approvals/{approval}/approve" => forward_approve,
    /// Passes on the person's no, in the same way.
    post "/v1/sessions/{id}/approvals/{approval}/deny" => forward_deny,
    /// Turns the connection into MCP. The session ends with it.
    get "/v1/sessions/{id}/mcp" => mcp,
    /// What a session can call. It waits until each server is attached or skipped.
    get "/v1/tools" => tools,
    /// Calls a tool, and gives its result as the server wrote it. It waits for a person if it must,
    /// and hanging up withdraws the approval.
    post "/v1/calls" => call,
}

pub fn router(api: AgentApi) -> Router {
    let budget = api.sessions.limits_of(&api.peer.profile).bytes.clone();
    routes().layer(from_fn_with_state(budget, within_budget)).with_state(api)
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct InSession {
    /// The id of an open session.
    session: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ToolQuery {
    /// The id of an open session.
    session: Option<String>,
    /// Only the 20 tools that match these words best, in that order.
    search: Option<String>,
}

type Api = State<AgentApi>;

impl AgentApi {
    fn session(&self, id: &str) -> gatepost_proto::Result<Hold> {
        self.sessions.find(&self.peer, id)
    }

    fn daemon(&self) -> shared::Daemon {
        State(self.services.clone())
    }

    fn describe(&self, session: &Hold) -> Json<Session> {
        Json(Session {
            id: session.id.to_string(),
            profile: self.peer.profile.clone(),
            mode: self.config.get().mode_of(&session.caller()),
        })
    }
}

async fn hello(api: Api) -> Json<Hello> {
    let may_forward = api.peer.rights(&api.config.get()).is_ok_and(|profile| profile.forward);
    let capabilities = CAPABILITIES.into_iter().chain(may_forward.then_some("forward"));
    shared::hello(Some(api.0.peer.profile), capabilities)
}

async fn token(api: Api, body: Document<TokenRequest>) -> ApiResult<Json<Token>> {
    Ok(Json(api.tokens.token(&api.peer, body.0).await?))
}

async fn acquire(api: Api, body: Document<Acquire>) -> ApiResult<Json<Token>> {
    Ok(Json(api.tokens.acquire(&api.peer, body.0).await?))
}

async fn start_consent(api: Api, body: Document<StartConsent>) -> ApiResult<Created<Consent>> {
    api.config.get().check_consents_of(&api.peer, &body.0.label)?;
    api.sign_ins.check_start(&api.peer, &body.0.label).await?;
    shared::start_consent(&api.services, body.0, false).await
}

async fn consent(api: Api, id: Segment<String>) -> ApiResult<Json<Consent>> {
    api.sign_ins.check_consent(&api.peer, &id.0)?;
    shared::consent(api.daemon(), id).await
}

async fn cancel_consent(api: Api, id: Segment<String>) -> ApiResult<NoContent> {
    api.sign_ins.check_consent(&api.peer, &id.0)?;
    shared::cancel_consent(api.daemon(), id).await
}

async fn complete_consent(api: Api, id: Segment<String>) -> ApiResult<Json<SlotStatus>> {
    api.sign_ins.check_consent(&api.peer, &id.0)?;
    shared::complete_consent(api.daemon(), id).await
}

async fn open_session(api: Api, body: Document<NewSession>) -> ApiResult<Created<Session>> {
    let session = api.sessions.open(&api.peer, body.0).await?;
    api.admin.refresh(Freshness::ForSession(&session)).await;
    Ok(Created(api.describe(&session).0))
}

async fn session(api: Api, id: Segment<String>) -> ApiResult<Json<Session>> {
    Ok(api.describe(&api.session(&id)?))
}

async fn tighten(
    api: Api,
    id: Segment<String>,
    body: Document<Tighten>,
) -> ApiResult<Json<Session>> {
    let session = api.session(&id)?;
    api.follower.tighten(&session, body.0)?;
    Ok(api.describe(&session))
}

async fn check(
    api: Api,
    id: Segment<String>,
    body: Document<HostCall, MAX_MESSAGE_BYTES>,
) -> ApiResult<NoContent> {
    let session = api.session(&id)?;
    shared::done(while_open(&session, api.hosts.check_host_call(&session, body.0)).await)
}

async fn forward_approve(
    api: Api,
    Segment((id, approval)): Segment<(String, String)>,
    body: Document<Approve>,
) -> ApiResult<NoContent> {
    let session = api.session(&id)?;
    let answer = match body.0.extent()? {
        Extent::Once => inbox::Answer::Once,
        Extent::Session => inbox::Answer::Session,
        Extent::Always | Extent::Similar(_) => {
            bail!(InvalidRequest, "only the owner can make a rule", "leave out always and similar");
        }
    };
    shared::done(api.hosts.forward_answer(&session, &approval, answer))
}

async fn forward_deny(
    api: Api,
    Segment((id, approval)): Segment<(String, String)>,
    body: Document<Deny>,
) -> ApiResult<NoContent> {
    let session = api.session(&id)?;
    shared::done(api.hosts.forward_answer(&session, &approval, shared::denial(body.0)?))
}

async fn end_session(api: Api, id: Segment<String>) -> ApiResult<NoContent> {
    let session = api.session(&id)?;
    api.sessions.end(&session);
    Ok(NoContent)
}

async fn mcp(api: Api, id: Segment<String>, request: Request) -> ApiResult<Upgraded> {
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != MCP_UPGRADE) {
        let hint = "send Connection: upgrade and Upgrade: mcp";
        bail!(InvalidRequest, "this route only upgrades a connection", hint);
    }
    let session = api.sessions.own(api.session(&id)?);
    let bridge = request.headers().get(BRIDGE).and_then(|id| id.to_str().ok()?.parse().ok());
    tokio::spawn(async move {
        if let Ok(upgraded) = hyper::upgrade::on(request).await {
            let stop = session.ended.child_token();
            let budget = session.caller().budget.clone();
            let names = api.lists.names.of_bridge(&session, bridge).await;
            let relay = SessionRelay::new(api.calls.clone(), api.lists.clone(), session, names);
            serve_stream(TokioIo::new(upgraded), relay, &budget, stop).await;
        }
    });
    Ok(Upgraded)
}

async fn tools(api: Api, query: Parameters<ToolQuery>) -> ApiResult<Large<Tools>> {
    let session = api.sessions.for_request(&api.peer, query.0.session.as_deref())?;
    // The servers are waited for first, so that a slow one keeps no other session from its turn.
    api.admin.refresh(Freshness::ForSession(&session)).await;
    session.ended.run_until_cancelled(api.servers.listing(&session)).await;
    let limits = api.sessions.limits_of(&api.peer.profile);
    let _turn = limits.listing.lock().await;
    let tools = while_open(&session, api.lists.tools(&session, query.0.search.as_deref())).await?;
    Ok(Large::of(tools.tools.iter().map(|tool| tool.definition.get().len()).sum(), tools).await)
}

async fn call(
    api: Api,
    body: Document<ToolCall, MAX_MESSAGE_BYTES>,
) -> ApiResult<Large<Box<RawValue>>> {
    let session = api.sessions.for_request(&api.peer, body.0.session.as_deref())?;
    let result = while_open(&session, api.calls.call(&session, body.0)).await?;
    Ok(Large::written_by(result.bytes(), move || result.to_payload().get().into()).await)
}

async fn events(api: Api, query: Parameters<InSession>) -> ApiResult<EventStream> {
    let session = query.0.session.map(|id| api.session(&id)).transpose()?;
    let caller = session.as_ref().map_or(api.peer.caller().into(), |it| it.caller());
    Ok(shared::events(&api, Audience::Agent(caller), session))
}
