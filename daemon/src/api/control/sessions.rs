//! The connected agents.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::OpenSessions;

use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Segment};

pub async fn sessions(services: Daemon) -> Json<OpenSessions> {
    Json(OpenSessions { running: services.audit.running.all(), ..services.sessions.of_agents() })
}

pub async fn end_session(services: Daemon, id: Segment<String>) -> ApiResult<NoContent> {
    done(services.sessions.end_by_id(&id))
}
