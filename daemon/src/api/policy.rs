//! The owner's decisions and the record of what came of them, which the page shares in part.

use std::path::PathBuf;

use axum::Json;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{NoContent, Response};
use futures::StreamExt;
use gatepost_proto::{
    Approve, AuditEntries, AuditEntry, AuditFilter, Classes, Decider, Deny, Error, Explain,
    Explanation, Layout, LoggedOut, Name, NewRule, Offer, ProfileSettings, ProfileStatus, Profiles,
    Review, Rule, Rules, Status, header,
};
use serde::Deserialize;

use super::replies::{Created, Lines};
use super::shared;
use super::shared::{Daemon, done};
use super::wire::{Answer, Document, Parameters, Segment};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct InWorkspace {
    /// Where the tools of a server that is not shared by all are looked up.
    workspace: Option<PathBuf>,
}

pub async fn approve(
    services: Daemon,
    id: Segment<String>,
    body: Document<Approve>,
) -> Answer<NoContent> {
    done(match body.0 {
        Approve { session: false, always: true, similar: false, conditions: None, .. } => {
            services.rule_editor.approve_always(&id).await
        }
        Approve { session: false, always: false, similar: true, conditions, .. } => {
            services.rule_editor.approve_similar(&id, conditions).await
        }
        other => services.gate.answer(&id, shared::yes(other)?, Decider::Owner),
    })
}

pub async fn offer(services: Daemon, id: Segment<String>) -> Answer<Json<Offer>> {
    Ok(Json(services.rule_editor.offer(&id).await?))
}

pub async fn explain(services: Daemon, body: Document<Explain>) -> Answer<Json<Explanation>> {
    Ok(Json(services.rule_editor.explain(body.0).await?))
}

pub async fn layout(services: Daemon, id: Segment<String>) -> Answer<Json<Layout>> {
    let (approval, _) = services.gate.waiting(&id)?;
    // Megabytes of arguments must not hold up the calls of others.
    let layout = tokio::task::spawn_blocking(move || approval.layout());
    Ok(Json(layout.await.map_err(Error::internal)?))
}

pub async fn deny(
    services: Daemon,
    id: Segment<String>,
    body: Document<Deny>,
) -> Answer<NoContent> {
    done(services.gate.answer(&id, shared::no(body.0)?, Decider::Owner))
}

pub async fn rules(services: Daemon) -> Answer<Json<Rules>> {
    Ok(Json(Rules { rules: services.rule_editor.list().await? }))
}

pub async fn make_rule(services: Daemon, body: Document<NewRule>) -> Answer<Created<Rule>> {
    Ok(Created(services.rule_editor.make(body.0).await?))
}

pub async fn revoke_rule(services: Daemon, id: Segment<String>) -> Answer<NoContent> {
    done(services.rule_editor.revoke(&id).await)
}

pub async fn review(
    services: Daemon,
    label: Segment<Name>,
    query: Parameters<InWorkspace>,
) -> Answer<Json<Review>> {
    Ok(Json(services.rule_editor.review(&label, query.0.workspace).await?))
}

pub async fn classify(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Classes>,
) -> Answer<Json<Rules>> {
    Ok(Json(Rules { rules: services.rule_editor.classify(&label, body.0).await? }))
}

pub async fn profiles(services: Daemon) -> Answer<Json<Profiles>> {
    services.admin.reload_policy_files().await;
    Ok(Json(Profiles { profiles: services.profiles.all()? }))
}

pub async fn change_profile(
    services: Daemon,
    name: Segment<Name>,
    body: Document<ProfileSettings>,
) -> Answer<Json<ProfileStatus>> {
    services.profiles.change(name.clone(), body.0).await?;
    Ok(Json(services.profiles.get(&name)?))
}

pub async fn audit(services: Daemon, query: Parameters<AuditFilter>) -> Answer<Json<AuditEntries>> {
    Ok(Json(AuditEntries { entries: services.audit.read(&query.0).await? }))
}

pub async fn follow_audit(
    services: Daemon,
    query: Parameters<AuditFilter>,
) -> Answer<Lines<AuditEntry>> {
    let entries = services.audit.follow(&query.0).await?;
    Ok(Lines(entries.take_until(services.stop.clone().cancelled_owned()).boxed()))
}

/// A change has several steps, and runs to its end even if the caller hangs up.
pub async fn finish_changes(request: Request, next: Next) -> Answer<Response> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    Ok(tokio::spawn(next.run(request)).await.map_err(Error::internal)?)
}

/// Many routes try a server, and it may not start outside the account of the owner's shell.
pub async fn in_owners_account(request: Request, next: Next) -> Response {
    let form = request.headers().get(header::ACCOUNT);
    let account =
        form.map(|form| url::form_urlencoded::parse(form.as_bytes()).into_owned().collect());
    crate::service::TRIAL_ACCOUNT.scope(account, next.run(request)).await
}

pub async fn status(services: Daemon) -> Answer<Json<Status>> {
    Ok(Json(services.overview.status().await?))
}

pub async fn logout(services: Daemon, label: Segment<Name>) -> Answer<Json<LoggedOut>> {
    Ok(Json(services.labels.logout(&label).await?))
}
