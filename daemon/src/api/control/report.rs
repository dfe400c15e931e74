//! What the agents did, session by session.

use axum::Json;
use gatepost_proto::{NarrowRule, Report, ReportEntries, ReportFilter, Rule};
use serde::Deserialize;

use crate::api::replies::{Created, Large};
use crate::api::shared::Daemon;
use crate::api::wire::{ApiResult, Document, Parameters, Segment};

const BYTES_PER_CALL: usize = 4096;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EntryIds {
    /// The ids of up to 20 entries, with commas between them.
    ids: String,
}

pub async fn report(services: Daemon, query: Parameters<ReportFilter>) -> ApiResult<Large<Report>> {
    let report = services.session_reports.read(query.0).await?;
    // Each call adds a few rows at most.
    let calls: u64 = report.sessions.iter().map(|session| session.calls.total()).sum();
    Ok(Large::of((calls as usize).saturating_mul(BYTES_PER_CALL), report).await)
}

pub async fn report_entries(
    services: Daemon,
    query: Parameters<EntryIds>,
) -> ApiResult<Json<ReportEntries>> {
    Ok(Json(services.session_reports.entries(&query.0.ids).await?))
}

/// The page has this in the place of the route that makes any rule.
pub async fn allow_entry(
    services: Daemon,
    id: Segment<i64>,
    body: Document<NarrowRule>,
) -> ApiResult<Created<Rule>> {
    Ok(Created(services.session_reports.allow(id.0, &body.0).await?))
}
