//! A profile's socket. The caller's profile is the socket that it reached.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{FromRef, Request, State},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use gatepost_proto::{
    Acquire, Approve, Consent, Deny, Error, ErrorCode, Hello, HostCall, MAX_MESSAGE_BYTES, Name,
    NewSession, Result, Session, StartConsent, Tighten, Token, TokenRequest, ToolCall, Tools,
    header::MCP_UPGRADE,
};
use http::{StatusCode, header};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    fetch::fetch,
    shared,
    wire::{self, Answer, Document, Parameters, Segment},
};
use crate::{
    domain::{
        call::Caller,
        room::{PROFILE_BYTES, Room},
    },
    mcp::downstream::serve_stream,
    service::{Audience, Hold, Services, SessionRelay},
};

const CAPABILITIES: [&str; 10] = [
    "token", "acquire", "consents", "sessions", "tools", "calls", "mcp", "fetch", "checks",
    "events",
];

#[derive(Clone)]
pub struct Door {
    pub services: Arc<Services>,
    pub profile: Name,
}

impl FromRef<Door> for Arc<Services> {
    fn from_ref(door: &Door) -> Self {
        door.services.clone()
    }
}

pub fn router(door: Door) -> Router {
    Router::new()
        .route("/v1/hello", get(hello))
        .route("/v1/token", post(token))
        .route("/v1/acquire", post(acquire))
        .route("/v1/consents", post(start_consent))
        .merge(
            shared::consent_routes().route_layer(from_fn_with_state(door.clone(), guard_consent)),
        )
        .route("/v1/sessions", post(open_session))
        .route("/v1/sessions/{id}", get(session).patch(tighten).delete(end_session))
        .route("/v1/sessions/{id}/checks", post(check))
        .route("/v1/sessions/{id}/approvals/{approval}/approve", post(forward_yes))
        .route("/v1/sessions/{id}/approvals/{approval}/deny", post(forward_no))
        .route("/v1/sessions/{id}/mcp", get(mcp))
        .route("/v1/tools", get(tools))
        .route("/v1/calls", post(call))
        .route("/v1/fetch", any(fetch))
        .route("/v1/events", get(events))
        .fallback(wire::no_such_route)
        .method_not_allowed_fallback(wire::no_such_method)
        .layer(Extension(Room::new(PROFILE_BYTES)))
        .with_state(door)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InSession {
    session: Option<String>,
}

impl Door {
    fn describe(&self, session: &Hold) -> Json<Session> {
        Json(Session {
            id: session.id.to_string(),
            profile: self.profile.clone(),
            mode: self.services.config.get().mode_of(&session.caller()),
        })
    }
}

/// Gives up the work if its session is ended under it.
pub async fn while_open<T>(session: &Hold, work: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = || {
        let hint = "a call that had already been let through may have taken effect; check before you repeat it";
        Error::new(ErrorCode::Cancelled, "the session was ended, or the daemon is stopping", hint)
    };
    session.ended.run_until_cancelled(work).await.unwrap_or_else(|| Err(ended()))
}

async fn hello(State(door): State<Door>) -> Json<Hello> {
    let may_forward =
        door.services.config.get().profile(&door.profile).is_ok_and(|profile| profile.forward);
    shared::hello(
        Some(door.profile),
        &[&CAPABILITIES[..], if may_forward { &["forward"][..] } else { &[] }].concat(),
    )
}

async fn token(
    State(door): State<Door>,
    Document(request): Document<TokenRequest>,
) -> Answer<Json<Token>> {
    Ok(Json(door.services.token(&door.profile, request).await?))
}

async fn acquire(
    State(door): State<Door>,
    Document(request): Document<Acquire>,
) -> Answer<Json<Token>> {
    Ok(Json(door.services.acquire(&door.profile, request).await?))
}

async fn start_consent(
    State(door): State<Door>,
    Document(request): Document<StartConsent>,
) -> Answer<(StatusCode, Json<Consent>)> {
    door.services.check_consents_of(&door.profile, &request.label)?;
    shared::start_consent(&door.services, request, false).await
}

async fn guard_consent(
    State(door): State<Door>,
    Segment(id): Segment<String>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    door.services.check_consent(&door.profile, &id)?;
    Ok(next.run(request).await)
}

async fn open_session(
    State(door): State<Door>,
    Document(options): Document<NewSession>,
) -> Answer<(StatusCode, Json<Session>)> {
    let session = door.services.sessions.open(&door.profile, options)?;
    door.services.admit(&session).await;
    Ok((StatusCode::CREATED, door.describe(&session)))
}

async fn session(State(door): State<Door>, Segment(id): Segment<String>) -> Answer<Json<Session>> {
    Ok(door.describe(&door.services.sessions.find(&door.profile, &id)?))
}

async fn tighten(
    State(door): State<Door>,
    Segment(id): Segment<String>,
    Document(by): Document<Tighten>,
) -> Answer<Json<Session>> {
    let session = door.services.sessions.find(&door.profile, &id)?;
    door.services.tighten(&session, by);
    Ok(door.describe(&session))
}

async fn check(
    State(door): State<Door>,
    Segment(id): Segment<String>,
    Document(call): Document<HostCall, MAX_MESSAGE_BYTES>,
) -> Answer<StatusCode> {
    let session = door.services.sessions.find(&door.profile, &id)?;
    shared::done(while_open(&session, door.services.check_host_call(&session, call)).await)
}

async fn forward_yes(
    State(door): State<Door>,
    Segment((id, approval)): Segment<(String, String)>,
    Document(approve): Document<Approve>,
) -> Answer<StatusCode> {
    let session = door.services.sessions.find(&door.profile, &id)?;
    shared::done(door.services.forward_answer(&session, &approval, shared::yes(approve)?))
}

async fn forward_no(
    State(door): State<Door>,
    Segment((id, approval)): Segment<(String, String)>,
    Document(deny): Document<Deny>,
) -> Answer<StatusCode> {
    let session = door.services.sessions.find(&door.profile, &id)?;
    shared::done(door.services.forward_answer(&session, &approval, shared::no(deny)?))
}

async fn end_session(State(door): State<Door>, Segment(id): Segment<String>) -> Answer<StatusCode> {
    let sessions = &door.services.sessions;
    let session = sessions.find(&door.profile, &id)?;
    sessions.end(&session);
    Ok(StatusCode::NO_CONTENT)
}

/// Turns the connection into MCP. The session ends with it.
async fn mcp(
    State(door): State<Door>,
    Segment(id): Segment<String>,
    Extension(room): Extension<Room>,
    request: Request,
) -> Answer<Response> {
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != MCP_UPGRADE) {
        return Err(Error::invalid(
            "this route only upgrades a connection",
            "send Connection: upgrade and Upgrade: mcp",
        )
        .into());
    }
    let sessions = &door.services.sessions;
    let session = sessions.own(sessions.find(&door.profile, &id)?);
    tokio::spawn(async move {
        if let Ok(upgraded) = hyper::upgrade::on(request).await {
            let stop = session.ended.child_token();
            let relay = Arc::new(SessionRelay::new(door.services, session));
            serve_stream(TokioIo::new(upgraded), relay, &room, stop).await;
        }
    });
    Ok((
        StatusCode::SWITCHING_PROTOCOLS,
        [(header::CONNECTION, "upgrade"), (header::UPGRADE, MCP_UPGRADE)],
    )
        .into_response())
}

async fn tools(
    State(door): State<Door>,
    Parameters(query): Parameters<InSession>,
) -> Answer<Json<Tools>> {
    let session = door.services.sessions.for_request(&door.profile, query.session.as_deref())?;
    Ok(Json(while_open(&session, door.services.tools(&session)).await?))
}

async fn call(
    State(door): State<Door>,
    Document(call): Document<ToolCall, MAX_MESSAGE_BYTES>,
) -> Answer<Json<Box<RawValue>>> {
    let session = door.services.sessions.for_request(&door.profile, call.session.as_deref())?;
    Ok(Json(while_open(&session, door.services.call(&session, call)).await?))
}

async fn events(
    State(door): State<Door>,
    Parameters(query): Parameters<InSession>,
) -> Answer<Response> {
    let session =
        query.session.map(|id| door.services.sessions.find(&door.profile, &id)).transpose()?;
    let audience = Audience::Agent(
        session
            .as_ref()
            .map_or_else(|| Caller::of_profile(&door.profile), |session| session.caller()),
    );
    Ok(shared::events(door.services, audience, session))
}
