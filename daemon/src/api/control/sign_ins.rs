//! Consents, and the slots that they fill.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{Consent, LoggedOut, Name, PastedRedirect, SlotStatus, StartConsent};

use crate::api::replies::Created;
use crate::api::shared::{self, Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};

pub async fn start_consent(
    services: Daemon,
    body: Document<StartConsent>,
) -> ApiResult<Created<Consent>> {
    services.admin.check_owners_sign_in(&body.0.label).await?;
    shared::start_consent(&services, body.0, true).await
}

pub async fn paste_redirect(
    services: Daemon,
    id: Segment<String>,
    body: Document<PastedRedirect>,
) -> ApiResult<NoContent> {
    done(services.slots.paste(&id, body.0.url).await)
}

pub async fn cancel_sign_in(services: Daemon, label: Segment<Name>) -> ApiResult<NoContent> {
    done(services.slots.cancel_of(&label).await)
}

pub async fn run_grant(services: Daemon, label: Segment<Name>) -> ApiResult<Json<SlotStatus>> {
    services.admin.check_owners_sign_in(&label).await?;
    let definition = services.config.get().label(&label)?.clone();
    services.slots.of(&definition)?.token(&definition, None).await?;
    shared::slot_status(&services, &label).await
}

pub async fn logout(services: Daemon, label: Segment<Name>) -> ApiResult<Json<LoggedOut>> {
    Ok(Json(services.labels.logout(&label).await?))
}
