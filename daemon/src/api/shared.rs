//! What both kinds of socket offer.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use axum::extract::{Request, State};
use axum::response::{NoContent, Response};
use axum::{Json, middleware::Next};
use futures::StreamExt;
use gatepost_proto::{
    Consent, Deny, Error, Hello, Name, Result, SlotStatus, StartConsent, VERSION,
};

use super::replies::{Created, EventStream};
use super::wire::{ApiResult, Segment};
use crate::domain::{Peer, inbox};
use crate::service::{Ask, Audience, Hold, Services};

const MAX_REASON_CHARS: usize = 4000;

pub type Daemon = State<Arc<Services>>;

/// What the handlers of one profile's or one run's socket share.
#[derive(Clone, derive_more::Deref)]
pub struct AgentApi {
    #[deref]
    pub services: Arc<Services>,
    pub peer: Peer,
}

pub fn hello(profile: Option<Name>, offers: impl Iterator<Item = &'static str>) -> Json<Hello> {
    let capabilities = offers.map(str::to_owned).collect();
    Json(Hello { version: VERSION.to_owned(), capabilities, profile })
}

pub async fn start_consent(
    services: &Services,
    request: StartConsent,
    by_owner: bool,
) -> ApiResult<Created<Consent>> {
    let slot = services.slots.of(services.config.get().label(&request.label)?)?;
    let no_browser = request.browser == Some(false);
    let ask = Ask { grant: request.grant, no_browser, by_owner, agent_challenge: None };
    Ok(Created(slot.start_consent(ask).await?))
}

pub async fn slot_status(services: &Services, label: &Name) -> ApiResult<Json<SlotStatus>> {
    let status = services.slots.status(services.config.get().label(label)?).await;
    Ok(Json(status.ok_or_else(|| Error::internal("a sign-in without a slot"))?))
}

/// `session` does not expire while the stream is open.
pub fn events(services: &Services, audience: Audience, session: Option<Hold>) -> EventStream {
    let hold = move |_: &_| {
        let _held = &session;
    };
    EventStream(services.feed.clone().events(audience).inspect(hold).boxed())
}

pub async fn consent(services: Daemon, id: Segment<String>) -> ApiResult<Json<Consent>> {
    Ok(Json(services.slots.consent(&id)?))
}

pub async fn complete_consent(
    services: Daemon,
    id: Segment<String>,
) -> ApiResult<Json<SlotStatus>> {
    slot_status(&services, &services.slots.complete(&id).await?).await
}

pub async fn cancel_consent(services: Daemon, id: Segment<String>) -> ApiResult<NoContent> {
    done(services.slots.cancel(&id).await)
}

pub fn done(result: gatepost_proto::Result<()>) -> ApiResult<NoContent> {
    Ok(result.map(|()| NoContent)?)
}

/// The answer that a request to deny stands for. A blank reason counts as none.
pub fn denial(deny: Deny) -> ApiResult<inbox::Answer> {
    let reason = deny.reason.filter(|reason| !reason.trim().is_empty());
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
        let message =
            format!("the reason is longer than the limit of {MAX_REASON_CHARS} characters");
        bail!(InvalidRequest, message, "shorten it");
    }
    Ok(inbox::Answer::Deny(reason))
}

/// Gives up the work if its session is ended under it.
pub async fn while_open<T>(session: &Hold, work: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = || {
        if session.is_ended_by_owner.load(Relaxed) {
            let hint = "ask the user before you go on; a call that had already been let through may have taken effect";
            return error!(Cancelled, "the user ended this session", hint);
        }
        let hint = "a call that had already been let through may have taken effect; check before you repeat it";
        error!(Cancelled, "the session was ended, or the daemon is stopping", hint)
    };
    session.ended.run_until_cancelled(work).await.unwrap_or_else(|| Err(ended()))
}

/// A change has several steps, and runs to its end even if the caller hangs up.
pub async fn finish_changes(request: Request, next: Next) -> ApiResult<Response> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    Ok(tokio::spawn(next.run(request)).await.map_err(Error::internal)?)
}
