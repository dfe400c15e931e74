//! A server's sandbox, installs and pin.

use axum::response::NoContent;
use futures::StreamExt;
use gatepost_proto::{InstallStep, Name, NewInstall, Sandbox, UseInstall};

use crate::api::replies::Lines;
use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};

pub async fn set_sandbox(
    services: Daemon,
    label: Segment<Name>,
    body: Document<Sandbox>,
) -> ApiResult<NoContent> {
    done(services.sandboxes.set(label.0, Some(body.0)).await)
}

pub async fn remove_sandbox(services: Daemon, label: Segment<Name>) -> ApiResult<NoContent> {
    done(services.sandboxes.set(label.0, None).await)
}

pub async fn install(
    services: Daemon,
    label: Segment<Name>,
    body: Document<NewInstall>,
) -> ApiResult<Lines<InstallStep>> {
    let steps = services.installs.clone().install(label.0, body.0).await?;
    Ok(Lines(steps.take_until(services.stop.clone().cancelled_owned()).boxed()))
}

pub async fn remove_unused_installs(
    services: Daemon,
    label: Segment<Name>,
) -> ApiResult<NoContent> {
    done(services.installs.remove_unused(&label, None).await)
}

pub async fn discard_install(
    services: Daemon,
    Segment((label, id)): Segment<(Name, Name)>,
) -> ApiResult<NoContent> {
    done(services.installs.remove_unused(&label, Some(&id)).await)
}

pub async fn pin(
    services: Daemon,
    label: Segment<Name>,
    body: Document<UseInstall>,
) -> ApiResult<NoContent> {
    done(services.installs.pin(label.0, body.0.install).await)
}

pub async fn unpin(services: Daemon, label: Segment<Name>) -> ApiResult<NoContent> {
    done(services.installs.unpin(label.0).await)
}
