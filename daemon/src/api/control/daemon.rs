//! The daemon as a whole: what it offers, its status, its events, its settings and its end.

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use gatepost_proto::{Checkup, Hello, Settings, Status, Stopped};

use super::Owner;
use crate::api::replies::EventStream;
use crate::api::shared::{self, Daemon, done};
use crate::api::wire::ApiResult;
use crate::service::Audience;

const CAPABILITIES: [&str; 33] = [
    "status",
    "labels",
    "approvals",
    "consents",
    "rules",
    "profiles",
    "audit",
    "secrets",
    "store",
    "endpoint",
    "pages",
    "matches",
    "checkup",
    "events",
    "sharing",
    "left_out",
    "missed",
    "stop",
    "conditions",
    "conversations",
    "host_context",
    "phone",
    "confinement",
    "upkeep",
    "activity",
    "reach",
    "secret_commands",
    "replace",
    "settings",
    "asks",
    "protections",
    "api_tools",
    "report",
];

pub async fn hello() -> Json<Hello> {
    shared::hello(None, CAPABILITIES.into_iter())
}

pub async fn status(services: Daemon) -> ApiResult<Json<Status>> {
    Ok(Json(services.overview.status().await?))
}

pub async fn events(services: Daemon) -> EventStream {
    shared::events(&services, Audience::Owner, None)
}

pub async fn checkup(services: Daemon) -> Json<Checkup> {
    Json(services.checkups.clone().run().await)
}

pub async fn settings(services: Daemon) -> ApiResult<Json<Settings>> {
    Ok(Json(services.config.written_settings().await?))
}

pub async fn reload(owner: State<Owner>) -> ApiResult<NoContent> {
    done(owner.reload().await)
}

pub async fn stop(services: Daemon) -> Json<Stopped> {
    services.stop.cancel();
    Json(Stopped { lost: services.slots.lost_at_shutdown().await })
}
