//! The phone that is sent the questions that nobody answers.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{PairPhone, PairedPhone, PhoneStatus};

use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document};

pub async fn phone(services: Daemon) -> Json<PhoneStatus> {
    Json(services.phone.status().await)
}

pub async fn pair_phone(
    services: Daemon,
    body: Document<PairPhone>,
) -> ApiResult<Json<PairedPhone>> {
    Ok(Json(services.phone.pair(body.0).await?))
}

pub async fn unpair_phone(services: Daemon) -> ApiResult<NoContent> {
    done(services.phone.unpair().await)
}

pub async fn test_phone(services: Daemon) -> ApiResult<NoContent> {
    done(services.phone.test().await)
}
