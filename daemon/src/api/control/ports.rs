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
    owner: State<Owner>,
    body: Document<OpenEndpoint>,
) -> ApiResult<Json<Endpoint>> {
    Ok(Json(owner.open_endpoint(body.0).await?))
}

pub async fn close_endpoint(owner: State<Owner>) -> ApiResult<NoContent> {
    owner.services.editor.set_top_level("endpoint_port", None).await?;
    done(owner.follow_config().await)
}

pub async fn open_page(owner: State<Owner>, body: Document<OpenPage>) -> ApiResult<Created<Page>> {
    Ok(Created(owner.open_page(body.0).await?))
}

pub async fn close_pages(owner: State<Owner>) -> NoContent {
    owner.close_pages().await;
    NoContent
}
