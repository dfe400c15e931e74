//! The owner's socket.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRef, State},
    response::Response,
    routing::{delete, get, post, put},
};
use gatepost_proto::{
    AddLabel, Added, Checkup, Consent, Endpoint, Error, Hello, KeyFile, LabelSettings, LoggedOut,
    Logs, Match, Name, OpenEndpoint, OpenPage, Page, PastedRedirect, Pending, Projects,
    SecretNames, SecretValue, SlotStatus, StartConsent, Status,
};
use http::StatusCode;

use super::{
    Listeners, policy,
    shared::{self, done},
    wire::{self, Answer, Document, Segment},
};
use crate::service::{Audience, Services};

const CAPABILITIES: [&str; 14] = [
    "status",
    "labels",
    "approvals",
    "consents",
    "rules",
    "profiles",
    "audit",
    "secrets",
    "store",
    "endpoint",
    "pages",
    "matches",
    "checkup",
    "events",
];

#[derive(Clone)]
pub struct Owner(pub Arc<Listeners>);

impl FromRef<Owner> for Arc<Services> {
    fn from_ref(owner: &Owner) -> Self {
        owner.0.services.clone()
    }
}

pub type Daemon = State<Arc<Services>>;

pub fn router(listeners: Arc<Listeners>) -> Router {
    Router::new()
        .route("/v1/hello", get(hello))
        .route("/v1/status", get(status))
        .route("/v1/events", get(events))
        .route("/v1/labels", post(add))
        .route("/v1/labels/{label}", delete(remove))
        .route("/v1/labels/{label}/logs", get(logs))
        .route("/v1/labels/{label}/projects", put(set_projects))
        .route("/v1/matches", post(find_match))
        .route("/v1/checkup", post(checkup))
        .route("/v1/slots/{label}", delete(logout))
        .route("/v1/slots/{label}/grant", post(run_grant))
        .route("/v1/consents", post(start_consent))
        .route("/v1/consents/{id}/redirect", post(paste))
        .merge(shared::consent_routes())
        .route("/v1/pending", get(pending))
        .merge(policy::routes())
        .route("/v1/secrets", get(secrets))
        .route("/v1/secrets/{name}", put(set_secret).delete(remove_secret))
        .route("/v1/store/key-file", put(use_key_file))
        .route("/v1/store/reset", post(reset_store))
        .route("/v1/endpoint", post(open_endpoint).delete(close_endpoint))
        .route("/v1/pages", post(open_page).delete(close_pages))
        .route("/v1/reload", post(reload))
        .route("/v1/shutdown", post(shutdown))
        .fallback(wire::no_such_route)
        .method_not_allowed_fallback(wire::no_such_method)
        .with_state(Owner(listeners))
}

/// A change of several steps runs to its end even if the caller hangs up.
pub async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = gatepost_proto::Result<T>> + Send + 'static,
) -> Answer<T> {
    Ok(tokio::spawn(change).await.map_err(Error::internal)??)
}

async fn hello() -> Json<Hello> {
    shared::hello(None, &CAPABILITIES)
}

pub async fn status(State(services): Daemon) -> Answer<Json<Status>> {
    Ok(Json(services.status().await?))
}

async fn events(State(services): Daemon) -> Response {
    shared::events(services, Audience::Owner, None)
}

async fn add(
    State(services): Daemon,
    Document(request): Document<AddLabel>,
) -> Answer<(StatusCode, Json<Added>)> {
    Ok((StatusCode::CREATED, Json(to_the_end(async move { services.add(request).await }).await?)))
}

async fn remove(State(services): Daemon, Segment(label): Segment<Name>) -> Answer<Json<LoggedOut>> {
    to_the_end(async move { services.remove(&label).await }).await.map(Json)
}

async fn set_projects(
    State(services): Daemon,
    Segment(label): Segment<Name>,
    Document(body): Document<Projects>,
) -> Answer<StatusCode> {
    done(services.set_projects(&label, &body.projects).await)
}

async fn find_match(
    State(services): Daemon,
    Document(settings): Document<LabelSettings>,
) -> Answer<Json<Match>> {
    Ok(Json(services.find_match(settings).await?))
}

async fn checkup(State(services): Daemon) -> Json<Checkup> {
    Json(services.checkup().await)
}

async fn logs(State(services): Daemon, Segment(label): Segment<Name>) -> Answer<Json<Logs>> {
    Ok(Json(Logs { lines: services.servers.log(&label)? }))
}

pub async fn logout(
    State(services): Daemon,
    Segment(label): Segment<Name>,
) -> Answer<Json<LoggedOut>> {
    Ok(Json(services.slots.of(services.config.get().label(&label)?)?.logout().await?))
}

/// Makes sure that the slot has a token, without handing it out.
async fn run_grant(
    State(services): Daemon,
    Segment(label): Segment<Name>,
) -> Answer<Json<SlotStatus>> {
    services.check_owners_sign_in(&label).await?;
    let definition = services.config.get().label(&label)?.clone();
    services.slots.of(&definition)?.token(&definition, None).await?;
    shared::slot_status(&services, &label).await
}

async fn start_consent(
    State(services): Daemon,
    Document(request): Document<StartConsent>,
) -> Answer<(StatusCode, Json<Consent>)> {
    services.check_owners_sign_in(&request.label).await?;
    shared::start_consent(&services, request, true).await
}

async fn paste(
    State(services): Daemon,
    Segment(id): Segment<String>,
    Document(pasted): Document<PastedRedirect>,
) -> Answer<StatusCode> {
    done(services.slots.paste(&id, pasted.url).await)
}

async fn pending(State(services): Daemon) -> Json<Pending> {
    Json(services.pending())
}

async fn secrets(State(services): Daemon) -> Answer<Json<SecretNames>> {
    Ok(Json(SecretNames { secrets: services.store.secret_names().await? }))
}

async fn set_secret(
    State(services): Daemon,
    Segment(name): Segment<Name>,
    Document(body): Document<SecretValue>,
) -> Answer<StatusCode> {
    done(services.set_secret(&name, Some(&body.value)).await)
}

async fn remove_secret(
    State(services): Daemon,
    Segment(name): Segment<Name>,
) -> Answer<StatusCode> {
    done(services.set_secret(&name, None).await)
}

async fn use_key_file(
    State(services): Daemon,
    Document(choice): Document<KeyFile>,
) -> Answer<Json<KeyFile>> {
    Ok(Json(KeyFile { path: Some(services.use_key_file(choice.path).await?) }))
}

async fn reset_store(State(services): Daemon) -> Answer<StatusCode> {
    done(services.reset_store().await)
}

async fn open_endpoint(
    State(Owner(listeners)): State<Owner>,
    Document(request): Document<OpenEndpoint>,
) -> Answer<Json<Endpoint>> {
    Ok(Json(listeners.open_endpoint(request).await?))
}

async fn close_endpoint(State(Owner(listeners)): State<Owner>) -> Answer<StatusCode> {
    listeners.services.set_top_level("endpoint_port", None).await?;
    done(listeners.follow_config().await)
}

async fn open_page(
    State(Owner(listeners)): State<Owner>,
    Document(request): Document<OpenPage>,
) -> Answer<(StatusCode, Json<Page>)> {
    Ok((StatusCode::CREATED, Json(listeners.open_page(request).await?)))
}

async fn close_pages(State(Owner(listeners)): State<Owner>) -> StatusCode {
    listeners.close_pages().await;
    StatusCode::NO_CONTENT
}

async fn reload(State(Owner(listeners)): State<Owner>) -> Answer<StatusCode> {
    done(listeners.reload().await)
}

async fn shutdown(State(services): Daemon) -> StatusCode {
    services.stop.cancel();
    StatusCode::ACCEPTED
}
