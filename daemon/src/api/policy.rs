//! The owner's decisions, and the record of what came of them.

use std::path::PathBuf;

use axum::{Json, extract::State, response::NoContent};
use futures::StreamExt;
use gatepost_proto::{
    AddProfile, Approve, AuditEntries, AuditFilter, Classes, Decider, Deny, Error, Layout, Name,
    NewRule, ProfileSettings, ProfileStatus, Profiles, Review, Rule, Rules,
};
use serde::Deserialize;

use super::{
    control::{Daemon, Owner},
    replies::{AuditLines, Created},
    shared::{self, done},
    wire::{Answer, Document, Parameters, Segment},
};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct InWorkspace {
    /// Where the tools of a server that is not shared by all are looked up.
    workspace: Option<PathBuf>,
}

pub async fn approve(
    State(services): Daemon,
    Segment(id): Segment<String>,
    Document(approve): Document<Approve>,
) -> Answer<NoContent> {
    if approve.always && !approve.session {
        return done(services.approve_always(&id).await);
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
) -> Answer<NoContent> {
    done(services.gate.answer(&id, shared::no(deny)?, Decider::Owner))
}

pub async fn rules(State(services): Daemon) -> Answer<Json<Rules>> {
    Ok(Json(Rules { rules: services.list_rules().await? }))
}

pub async fn make_rule(
    State(services): Daemon,
    Document(request): Document<NewRule>,
) -> Answer<Created<Rule>> {
    Ok(Created(services.make_rule(request).await?))
}

pub async fn revoke_rule(
    State(services): Daemon,
    Segment(id): Segment<String>,
) -> Answer<NoContent> {
    done(services.revoke(&id).await)
}

pub async fn review(
    State(services): Daemon,
    Segment(label): Segment<Name>,
    Parameters(query): Parameters<InWorkspace>,
) -> Answer<Json<Review>> {
    Ok(Json(services.review(&label, query.workspace).await?))
}

pub async fn classify(
    State(services): Daemon,
    Segment(label): Segment<Name>,
    Document(classes): Document<Classes>,
) -> Answer<Json<Rules>> {
    Ok(Json(Rules { rules: services.classify(&label, classes).await? }))
}

pub async fn profiles(State(services): Daemon) -> Answer<Json<Profiles>> {
    services.glance_at_admin().await;
    Ok(Json(Profiles { profiles: services.profiles()? }))
}

pub async fn add_profile(
    State(Owner(listeners)): State<Owner>,
    Document(request): Document<AddProfile>,
) -> Answer<Created<ProfileStatus>> {
    let name = request.name.clone();
    listeners.services.add_profile(request).await?;
    listeners.open_profiles().await?;
    Ok(Created(listeners.services.profile(&name)?))
}

pub async fn change_profile(
    State(services): Daemon,
    Segment(name): Segment<Name>,
    Document(settings): Document<ProfileSettings>,
) -> Answer<Json<ProfileStatus>> {
    services.change_profile(&name, &settings).await?;
    Ok(Json(services.profile(&name)?))
}

pub async fn remove_profile(
    State(Owner(listeners)): State<Owner>,
    Segment(name): Segment<Name>,
) -> Answer<NoContent> {
    let removed = listeners.services.remove_profile(&name).await;
    done(listeners.open_profiles().await.and(removed))
}

pub async fn audit(
    State(services): Daemon,
    Parameters(filter): Parameters<AuditFilter>,
) -> Answer<Json<AuditEntries>> {
    Ok(Json(AuditEntries { entries: services.audit.read(&filter).await? }))
}

pub async fn follow_audit(
    State(services): Daemon,
    Parameters(filter): Parameters<AuditFilter>,
) -> Answer<AuditLines> {
    let entries = services.audit.follow(&filter).await?;
    Ok(AuditLines(entries.take_until(services.stop.clone().cancelled_owned()).boxed()))
}
