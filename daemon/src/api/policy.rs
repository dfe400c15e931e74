//! The owner's decisions, and the record of what came of them.

use std::{convert::Infallible, path::PathBuf};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    response::IntoResponse,
    routing::{delete, get, patch, post},
};
use futures::StreamExt;
use gatepost_proto::{
    AddProfile, Approve, AuditEntries, AuditFilter, Classes, Decider, Deny, Error, Layout, Name,
    NewRule, ProfileSettings, ProfileStatus, Profiles, Review, Rule, Rules,
};
use http::{StatusCode, header};
use serde::Deserialize;

use super::{
    control::{Daemon, Owner, to_the_end},
    shared::{self, done},
    wire::{Answer, Document, Parameters, Segment},
};
use crate::domain::json;

pub fn routes() -> Router<Owner> {
    Router::new()
        .route("/v1/approvals/{id}/layout", get(layout))
        .route("/v1/approvals/{id}/approve", post(approve))
        .route("/v1/approvals/{id}/deny", post(deny))
        .route("/v1/rules", get(rules).post(make_rule))
        .route("/v1/rules/{id}", delete(revoke))
        .route("/v1/labels/{label}/classes", get(review).post(classify))
        .route("/v1/profiles", get(profiles).post(add_profile))
        .route("/v1/profiles/{name}", patch(change_profile).delete(remove_profile))
        .route("/v1/audit", get(audit))
        .route("/v1/audit/follow", get(follow_audit))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InWorkspace {
    workspace: Option<PathBuf>,
}

pub async fn approve(
    State(services): Daemon,
    Segment(id): Segment<String>,
    Document(approve): Document<Approve>,
) -> Answer<StatusCode> {
    if approve.always && !approve.session {
        return to_the_end(async move { services.approve_always(&id).await })
            .await
            .map(|()| StatusCode::NO_CONTENT);
    }
    done(services.gate.answer(&id, shared::yes(approve)?, Decider::Owner))
}

pub async fn layout(State(services): Daemon, Segment(id): Segment<String>) -> Answer<Json<Layout>> {
    let (approval, _) = services.gate.waiting(&id)?;
    // Megabytes of arguments must not hold up the calls of others.
    let layout = tokio::task::spawn_blocking(move || approval.layout());
    Ok(Json(layout.await.map_err(Error::internal)?))
}

pub async fn deny(
    State(services): Daemon,
    Segment(id): Segment<String>,
    Document(deny): Document<Deny>,
) -> Answer<StatusCode> {
    done(services.gate.answer(&id, shared::no(deny)?, Decider::Owner))
}

pub async fn rules(State(services): Daemon) -> Answer<Json<Rules>> {
    Ok(Json(Rules { rules: services.list_rules().await? }))
}

async fn make_rule(
    State(services): Daemon,
    Document(request): Document<NewRule>,
) -> Answer<(StatusCode, Json<Rule>)> {
    Ok((
        StatusCode::CREATED,
        Json(to_the_end(async move { services.make_rule(request).await }).await?),
    ))
}

pub async fn revoke(State(services): Daemon, Segment(id): Segment<String>) -> Answer<StatusCode> {
    to_the_end(async move { services.revoke(&id).await }).await.map(|()| StatusCode::NO_CONTENT)
}

async fn review(
    State(services): Daemon,
    Segment(label): Segment<Name>,
    Parameters(query): Parameters<InWorkspace>,
) -> Answer<Json<Review>> {
    Ok(Json(services.review(&label, query.workspace).await?))
}

async fn classify(
    State(services): Daemon,
    Segment(label): Segment<Name>,
    Document(classes): Document<Classes>,
) -> Answer<Json<Rules>> {
    Ok(Json(Rules {
        rules: to_the_end(async move { services.classify(&label, classes).await }).await?,
    }))
}

async fn profiles(State(services): Daemon) -> Answer<Json<Profiles>> {
    services.glance_at_admin().await;
    Ok(Json(Profiles { profiles: services.profiles()? }))
}

async fn add_profile(
    State(Owner(listeners)): State<Owner>,
    Document(request): Document<AddProfile>,
) -> Answer<(StatusCode, Json<ProfileStatus>)> {
    let add = async move {
        let name = request.name.clone();
        listeners.services.add_profile(request).await?;
        listeners.open_profiles().await.and_then(|()| listeners.services.profile(&name))
    };
    Ok((StatusCode::CREATED, Json(to_the_end(add).await?)))
}

async fn change_profile(
    State(services): Daemon,
    Segment(name): Segment<Name>,
    Document(settings): Document<ProfileSettings>,
) -> Answer<Json<ProfileStatus>> {
    services.change_profile(&name, &settings).await?;
    Ok(Json(services.profile(&name)?))
}

async fn remove_profile(
    State(Owner(listeners)): State<Owner>,
    Segment(name): Segment<Name>,
) -> Answer<StatusCode> {
    let remove = async move {
        let removed = listeners.services.remove_profile(&name).await;
        listeners.open_profiles().await.and(removed)
    };
    to_the_end(remove).await.map(|()| StatusCode::NO_CONTENT)
}

pub async fn audit(
    State(services): Daemon,
    Parameters(filter): Parameters<AuditFilter>,
) -> Answer<Json<AuditEntries>> {
    Ok(Json(AuditEntries { entries: services.audit.read(&filter).await? }))
}

async fn follow_audit(
    State(services): Daemon,
    Parameters(filter): Parameters<AuditFilter>,
) -> Answer<impl IntoResponse> {
    let entries =
        services.audit.follow(&filter).await?.take_until(services.stop.clone().cancelled_owned());
    let lines = entries.map(|entry| {
        Ok::<_, Infallible>(json::raw(&entry).get().replace(['\r', '\n'], " ") + "\n")
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)))
}
