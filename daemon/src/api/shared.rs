//! What both kinds of socket offer.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    extract::{FromRef, State},
    response::{IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use futures::StreamExt;
use gatepost_proto::{
    Approve, Consent, Deny, Error, Event, Hello, Name, SlotStatus, StartConsent, VERSION,
};
use http::StatusCode;

use super::wire::{Answer, Segment};
use crate::{
    domain::{
        inbox,
        json::{self, Object},
    },
    service::{Ask, Audience, Hold, Services},
};

const MAX_REASON_CHARS: usize = 4000;

pub fn consent_routes<S>() -> Router<S>
where
    S: Clone + Send + Sync + 'static,
    Arc<Services>: FromRef<S>,
{
    Router::new()
        .route("/v1/consents/{id}", get(consent).delete(cancel))
        .route("/v1/consents/{id}/complete", post(complete))
}

pub fn hello(profile: Option<Name>, capabilities: &[&str]) -> Json<Hello> {
    Json(Hello {
        version: VERSION.to_owned(),
        capabilities: capabilities.iter().map(|&name| name.to_owned()).collect(),
        profile,
    })
}

pub async fn start_consent(
    services: &Services,
    request: StartConsent,
    by_owner: bool,
) -> Answer<(StatusCode, Json<Consent>)> {
    let slot = services.slots.of(services.config.get().label(&request.label)?)?;
    let ask = Ask {
        grant: request.grant,
        no_browser: request.browser == Some(false),
        by_owner,
        hearsay: None,
    };
    Ok((StatusCode::CREATED, Json(slot.start_consent(ask).await?)))
}

pub async fn slot_status(services: &Services, label: &Name) -> Answer<Json<SlotStatus>> {
    let status = services.slots.status(services.config.get().label(label)?).await;
    Ok(Json(status.ok_or_else(|| Error::internal("a sign-in without a slot"))?))
}

/// `session` does not expire while the stream is open.
pub fn events(services: Arc<Services>, audience: Audience, session: Option<Hold>) -> Response {
    let frames = services.events(audience).map(move |event| {
        let _held = &session;
        Ok::<_, Infallible>(frame(&event))
    });
    Sse::new(frames).into_response()
}

pub fn frame(event: &Event) -> sse::Event {
    let tagged = json::raw(event);
    let tagged = Object::parse(&tagged).unwrap_or_default();
    let frame = |(name, data): (String, &serde_json::value::RawValue)| {
        sse::Event::default().event(name).data(data.get().replace(['\r', '\n'], " "))
    };
    tagged.iter().next().map(frame).unwrap_or_default()
}

async fn consent(
    State(services): State<Arc<Services>>,
    Segment(id): Segment<String>,
) -> Answer<Json<Consent>> {
    Ok(Json(services.slots.consent(&id)?))
}

async fn complete(
    State(services): State<Arc<Services>>,
    Segment(id): Segment<String>,
) -> Answer<Json<SlotStatus>> {
    slot_status(&services, &services.slots.complete(&id).await?).await
}

pub async fn cancel(
    State(services): State<Arc<Services>>,
    Segment(id): Segment<String>,
) -> Answer<StatusCode> {
    done(services.slots.cancel(&id).await)
}

pub fn done(result: gatepost_proto::Result<()>) -> Answer<StatusCode> {
    Ok(result.map(|()| StatusCode::NO_CONTENT)?)
}

/// A yes that makes no rule.
pub fn yes(approve: Approve) -> Answer<inbox::Answer> {
    if approve.always {
        let message = "always is for the owner alone, and does not go with session";
        return Err(Error::invalid(message, "leave it out").into());
    }
    Ok(if approve.session { inbox::Answer::Session } else { inbox::Answer::Once })
}

pub fn no(deny: Deny) -> Answer<inbox::Answer> {
    let reason = deny.reason.filter(|reason| !reason.trim().is_empty());
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
        let message =
            format!("the reason is longer than the limit of {MAX_REASON_CHARS} characters");
        return Err(Error::invalid(message, "shorten it").into());
    }
    Ok(inbox::Answer::Deny(reason))
}
