//! The audit log.

use axum::Json;
use futures::StreamExt;
use gatepost_proto::{Activity, ActivityFilter, AuditEntries, AuditEntry, AuditFilter};

use crate::api::replies::Lines;
use crate::api::shared::Daemon;
use crate::api::wire::{ApiResult, Parameters};

pub async fn audit(
    services: Daemon,
    query: Parameters<AuditFilter>,
) -> ApiResult<Json<AuditEntries>> {
    Ok(Json(AuditEntries { entries: services.audit.read(&query.0).await? }))
}

pub async fn follow_audit(
    services: Daemon,
    query: Parameters<AuditFilter>,
) -> ApiResult<Lines<AuditEntry>> {
    let entries = services.audit.follow(&query.0).await?;
    Ok(Lines(entries.take_until(services.stop.clone().cancelled_owned()).boxed()))
}

pub async fn activity(
    services: Daemon,
    query: Parameters<ActivityFilter>,
) -> ApiResult<Json<Activity>> {
    Ok(Json(services.activities.read(query.0).await?))
}
