//! Secrets, and the store that keeps them.

use axum::Json;
use axum::response::NoContent;
use gatepost_proto::{KeyFile, Name, SecretCommand, SecretNames, SecretValue, UseKeyFile};

use crate::api::shared::{Daemon, done};
use crate::api::wire::{ApiResult, Document, Segment};
use crate::service::StoredSecret;

pub async fn secrets(services: Daemon) -> ApiResult<Json<SecretNames>> {
    Ok(Json(SecretNames { secrets: services.store.secret_names().await? }))
}

pub async fn set_secret(
    services: Daemon,
    name: Segment<Name>,
    body: Document<SecretValue>,
) -> ApiResult<NoContent> {
    done(services.secret_editor.set(&name, Some(&StoredSecret::Value(body.0.value))).await)
}

pub async fn set_secret_command(
    services: Daemon,
    name: Segment<Name>,
    body: Document<SecretCommand>,
) -> ApiResult<NoContent> {
    done(services.secret_editor.set(&name, Some(&StoredSecret::Command(body.0))).await)
}

pub async fn remove_secret(services: Daemon, name: Segment<Name>) -> ApiResult<NoContent> {
    done(services.secret_editor.set(&name, None).await)
}

pub async fn use_key_file(
    services: Daemon,
    body: Document<UseKeyFile>,
) -> ApiResult<Json<KeyFile>> {
    Ok(Json(KeyFile { path: services.editor.use_key_file(body.0.path).await? }))
}

pub async fn reset_store(services: Daemon) -> ApiResult<NoContent> {
    done(services.secret_editor.reset_store().await)
}
