//! The loopback ports: the MCP endpoint and the page.

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use gatepost_proto::{Endpoint, OpenEndpoint, OpenPage, Page};

use super::Owner;
use crate::api::replies::Created;
use crate::api::shared::done;
use crate::api::wire::{ApiResult, Document};

pub async fn open_endpoint(
    listeners: State<Owner>,
    body: Document<OpenEndpoint>,
) -> ApiResult<Json<Endpoint>> {
    Ok(Json(listeners.open_endpoint(body.0).await?))
}

pub async fn close_endpoint(listeners: State<Owner>) -> ApiResult<NoContent> {
    listeners.services.editor.set_top_level("endpoint_port", None).await?;
    done(listeners.follow_config().await)
}

pub async fn open_page(
    listeners: State<Owner>,
    body: Document<OpenPage>,
) -> ApiResult<Created<Page>> {
    Ok(Created(listeners.open_page(body.0).await?))
}

pub async fn close_pages(listeners: State<Owner>) -> NoContent {
    listeners.close_pages().await;
    NoContent
}
