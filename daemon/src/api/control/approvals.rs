//! The calls that wait for a person.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{Approve, Decider, Deny, Error, Layout, Offer, Pending, Preview, Reach};

use crate::api::replies::{Large, bytes_of};
use crate::api::shared::{self, Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};

pub async fn pending(services: Daemon) -> Large<Pending> {
    let pending = services.feed.pending();
    Large::of(bytes_of(&pending.approvals), pending).await
}

pub async fn layout(services: Daemon, id: Segment<String>) -> ApiResult<Json<Layout>> {
    let (approval, _) = services.gate.waiting(&id)?;
    // Megabytes of arguments must not hold up the calls of others.
    let layout = tokio::task::spawn_blocking(move || approval.layout());
    Ok(Json(layout.await.map_err(Error::internal)?))
}

pub async fn offer(services: Daemon, id: Segment<String>) -> ApiResult<Json<Offer>> {
    Ok(Json(services.rule_editor.offer(&id).await?))
}

pub async fn reach(services: Daemon, id: Segment<String>) -> ApiResult<Json<Reach>> {
    Ok(Json(services.rule_editor.reach(&id).await?))
}

pub async fn preview(
    services: Daemon,
    id: Segment<String>,
    body: Document<Approve>,
) -> ApiResult<Json<Preview>> {
    Ok(Json(services.rule_editor.preview(&id, body.0.extent()?).await?))
}

pub async fn approve(
    services: Daemon,
    id: Segment<String>,
    body: Document<Approve>,
) -> ApiResult<NoContent> {
    done(services.rule_editor.approve(&id, body.0.extent()?).await)
}

pub async fn deny(
    services: Daemon,
    id: Segment<String>,
    body: Document<Deny>,
) -> ApiResult<NoContent> {
    done(services.gate.answer(&id, shared::denial(body.0)?, Decider::Owner))
}
