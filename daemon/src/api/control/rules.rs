//! Rules and classes, and what they would do to a call.

use std::path::PathBuf;

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{
    BlockTool, Classes, Effect, Explain, Explanation, KnownTools, Name, NewRule, Review, Rule,
    Rules,
};
use serde::Deserialize;

use crate::api::replies::Created;
use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Parameters, Segment};
use crate::domain::{ApiTool, Pattern};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct InWorkspace {
    /// Where the tools of a server that is not shared by all are looked up.
    workspace: Option<PathBuf>,
}

pub async fn rules(services: Daemon) -> ApiResult<Json<Rules>> {
    Ok(Json(Rules { rules: services.rule_reports.with_usage().await? }))
}

pub async fn make_rule(services: Daemon, body: Document<NewRule>) -> ApiResult<Created<Rule>> {
    Ok(Created(services.rule_editor.make(body.0).await?))
}

pub async fn revoke_rule(services: Daemon, id: Segment<String>) -> ApiResult<NoContent> {
    done(services.rule_editor.revoke(&id).await)
}

pub async fn cover(services: Daemon, id: Segment<String>) -> ApiResult<Json<Rules>> {
    Ok(Json(Rules { rules: services.rule_reports.cover(&id).await? }))
}

pub async fn explain(services: Daemon, body: Document<Explain>) -> ApiResult<Json<Explanation>> {
    Ok(Json(services.rule_editor.explain(body.0).await?))
}

pub async fn known_tools(services: Daemon, label: Segment<Name>) -> ApiResult<Json<KnownTools>> {
    Ok(Json(KnownTools { tools: services.rule_reports.tools(&label).await? }))
}

/// The page has this in the place of the route that makes any rule, which can allow all of a server.
pub async fn block_tool(
    services: Daemon,
    label: Segment<Name>,
    body: Document<BlockTool>,
) -> ApiResult<Created<Rule>> {
    let is_api = services.config.get().api(&label).is_ok();
    let pattern = match ApiTool::named(&label, &body.0.tool).filter(|_| is_api) {
        Some(tool) => tool.pattern().to_owned(),
        None => Pattern::literal(&body.0.tool),
    };
    let rule = NewRule::new(Effect::Block, label.0, pattern);
    Ok(Created(services.rule_editor.make(rule).await?))
}

pub async fn review(
    services: Daemon,
    label: Segment<Name>,
    query: Parameters<InWorkspace>,
) -> ApiResult<Json<Review>> {
    Ok(Json(services.rule_editor.review(&label, query.0.workspace).await?))
}

pub async fn classify(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Classes>,
) -> ApiResult<Json<Rules>> {
    Ok(Json(Rules { rules: services.rule_editor.classify(&label, body.0).await? }))
}
