//! Profiles and their sockets.

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use gatepost_proto::{AddProfile, Name, ProfileSettings, ProfileStatus, Profiles};

use super::Owner;
use crate::api::replies::Created;
use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};
use crate::service::Freshness;

pub async fn profiles(services: Daemon) -> ApiResult<Json<Profiles>> {
    services.admin.refresh(Freshness::FilesOnly).await;
    Ok(Json(Profiles { profiles: services.profiles.all()? }))
}

pub async fn add_profile(
    owner: State<Owner>,
    body: Document<AddProfile>,
) -> ApiResult<Created<ProfileStatus>> {
    let name = body.0.name.clone();
    owner.services.profiles.add(body.0).await?;
    owner.open_profiles().await?;
    Ok(Created(owner.services.profiles.get(&name)?))
}

pub async fn change_profile(
    services: Daemon,
    name: Segment<Name>,
    body: Document<ProfileSettings>,
) -> ApiResult<Json<ProfileStatus>> {
    services.profiles.change(name.clone(), body.0).await?;
    Ok(Json(services.profiles.get(&name)?))
}

pub async fn remove_profile(owner: State<Owner>, name: Segment<Name>) -> ApiResult<NoContent> {
    let removed = owner.services.profiles.remove(&name).await;
    done(owner.open_profiles().await.and(removed))
}
