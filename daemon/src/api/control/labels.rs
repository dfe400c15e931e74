//! Servers and APIs.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{
    AddLabel, Added, ApiTools, LabelSettings, LoggedOut, Logs, Match, Name, Projects, ServerStatus,
    Sharing,
};

use crate::api::replies::Created;
use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};
use crate::service;

pub async fn add(services: Daemon, body: Document<AddLabel>) -> ApiResult<Created<Added>> {
    Ok(Created(services.labels.add(body.0).await?))
}

pub async fn find_match(services: Daemon, body: Document<LabelSettings>) -> ApiResult<Json<Match>> {
    Ok(Json(service::find_match(&services.config.get(), &services.secrets, body.0).await?))
}

pub async fn replace(
    services: Daemon,
    label: Segment<Name>,
    body: Document<LabelSettings>,
) -> ApiResult<NoContent> {
    done(services.labels.replace(label.0, body.0).await)
}

pub async fn remove(services: Daemon, label: Segment<Name>) -> ApiResult<Json<LoggedOut>> {
    Ok(Json(services.labels.remove(&label).await?))
}

pub async fn logs(services: Daemon, label: Segment<Name>) -> ApiResult<Json<Logs>> {
    Ok(Json(Logs { lines: services.sandboxes.log(&label).await? }))
}

pub async fn disable(services: Daemon, label: Segment<Name>) -> ApiResult<NoContent> {
    done(services.labels.set_disabled(label.0, true).await)
}

pub async fn enable(services: Daemon, label: Segment<Name>) -> ApiResult<NoContent> {
    done(services.labels.set_disabled(label.0, false).await)
}

pub async fn restart(services: Daemon, label: Segment<Name>) -> ApiResult<Json<ServerStatus>> {
    Ok(Json(services.server_control.restart(&label).await?))
}

pub async fn check_server(services: Daemon, label: Segment<Name>) -> ApiResult<Json<ServerStatus>> {
    Ok(Json(services.server_control.check(&label).await?))
}

pub async fn set_projects(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Projects>,
) -> ApiResult<NoContent> {
    done(services.labels.set_projects(label.0, body.0.projects).await)
}

pub async fn set_sharing(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Sharing>,
) -> ApiResult<NoContent> {
    done(services.labels.set_sharing(label.0, body.0).await)
}

pub async fn set_tools(
    services: Daemon,
    label: Segment<Name>,
    body: Document<ApiTools>,
) -> ApiResult<NoContent> {
    done(services.labels.set_tools(label.0, body.0.tools).await)
}
