//! The owner's routes for pins and sandboxes.

use axum::{Json, response::NoContent};
use futures::StreamExt;
use gatepost_proto::{Confinements, InstallStep, Name, NewInstall, Sandbox, UseInstall};

use super::replies::Lines;
use super::shared::{Daemon, done};
use super::wire::{Answer, Document, Segment};

pub async fn confinements(services: Daemon) -> Json<Confinements> {
    Json(services.sandboxes.confinements().await.into())
}

pub async fn set_sandbox(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Sandbox>,
) -> Answer<NoContent> {
    done(services.sandboxes.set(label.0, Some(body.0)).await)
}

pub async fn remove_sandbox(services: Daemon, label: Segment<Name>) -> Answer<NoContent> {
    done(services.sandboxes.set(label.0, None).await)
}

pub async fn install(
    services: Daemon,
    label: Segment<Name>,
    body: Document<NewInstall>,
) -> Answer<Lines<InstallStep>> {
    let steps = services.installs.clone().install(label.0, body.0).await?;
    Ok(Lines(steps.take_until(services.stop.clone().cancelled_owned()).boxed()))
}

pub async fn remove_unused_installs(services: Daemon, label: Segment<Name>) -> Answer<NoContent> {
    done(services.installs.remove_unused(&label, None).await)
}

pub async fn discard_install(
    services: Daemon,
    Segment((label, id)): Segment<(Name, Name)>,
) -> Answer<NoContent> {
    done(services.installs.remove_unused(&label, Some(&id)).await)
}

pub async fn pin(
    services: Daemon,
    label: Segment<Name>,
    body: Document<UseInstall>,
) -> Answer<NoContent> {
    done(services.installs.pin(label.0, body.0.install).await)
}

pub async fn unpin(services: Daemon, label: Segment<Name>) -> Answer<NoContent> {
    done(services.installs.unpin(label.0).await)
}
