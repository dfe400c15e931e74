//! The owner's page: its files, its way in and its events. All its other routes are those that the
//! control socket's table marks for it.

mod assets;
mod events;

use std::sync::Arc;

use axum::extract::{FromRef, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use gatepost_proto::Secret;
use http::{HeaderName, HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};

use super::page_access::Access;
use super::page_port::KeptPort;
use super::wire::{ApiError, Document};
use super::{control, loopback, shared, wire};
use crate::service::Services;

const HINT: &str = "run gatepost ui for a new link";

const CLEAR: [(&str, &str); 1] = [("clear-site-data", r#""cache", "storage""#)];

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
struct Site {
    services: Arc<Services>,
    access: Arc<Access>,
}

impl FromRef<Site> for Arc<Services> {
    fn from_ref(site: &Site) -> Self {
        site.services.clone()
    }
}

/// A link's secret on the way in, and a bearer on the way out.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Exchanged {
    secret: Secret,
}

pub fn router(services: Arc<Services>, access: Arc<Access>) -> Router {
    let site = Site { services, access };
    control::page_routes()
        .route("/v1/events", get(events::follow))
        .fallback(wire::no_such_route)
        .method_not_allowed_fallback(wire::no_such_method)
        .layer(middleware::from_fn(shared::finish_changes))
        .layer(middleware::from_fn_with_state(site.clone(), require_bearer))
        .route("/v1/bearer", post(exchange))
        .merge(assets::routes())
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        // Its caller has another origin, and proves itself by a link's secret.
        .route("/v1/clearing", post(clear))
        .with_state(site)
}

async fn guard(State(site): State<Site>, request: Request, next: Next) -> Response {
    let checked =
        loopback::check_addressed(request.headers(), &["127.0.0.1"], site.access.port, HINT);
    let mut response = match checked {
        Ok(()) if request.headers().contains_key("service-worker") => leave_port(&site),
        Ok(()) => next.run(request).await,
        Err(error) => ApiError::from(error).into_response(),
    };
    let header = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    response.headers_mut().extend(HEADERS.map(header));
    response
}

/// The page has no service worker. A browser that asks for one's update has run another program's.
fn leave_port(site: &Site) -> Response {
    let port = site.access.port;
    tracing::warn!(port, "closed the page, since a browser has a foreign service worker for it");
    KeptPort::note_taken(&site.services.places, port);
    site.access.stop.cancel();
    (StatusCode::GONE, CLEAR).into_response()
}

async fn clear(State(site): State<Site>, Document(link): Document<Exchanged, 1024>) -> Response {
    match site.access.finish_clearing(&link.secret) {
        true => (StatusCode::NO_CONTENT, CLEAR).into_response(),
        false => loopback::unauthorized("this link has been used", HINT),
    }
}

async fn require_bearer(State(site): State<Site>, request: Request, next: Next) -> Response {
    match loopback::bearer(request.headers()).or_else(|| events::bearer(request.headers())) {
        Some(bearer) if site.access.admits(bearer) => next.run(request).await,
        _ => loopback::unauthorized("the page's bearer is missing or no longer good", HINT),
    }
}

async fn exchange(State(site): State<Site>, Document(link): Document<Exchanged, 1024>) -> Response {
    match site.access.exchange(&link.secret) {
        Some(secret) => Json(Exchanged { secret }).into_response(),
        None => loopback::unauthorized("this link has been used, or has expired", HINT),
    }
}
