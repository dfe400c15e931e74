//! The owner's socket. `table` lists its routes, and each other file has the handlers of one resource.

mod approvals;
mod audit;
mod confinement;
mod daemon;
mod labels;
mod phone;
mod ports;
mod profiles;
mod report;
mod rules;
mod runs;
mod secrets;
mod sessions;
mod sign_ins;
mod table;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRef, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use gatepost_proto::header;
#[cfg(test)]
pub use table::described;
pub use table::page_routes;

use super::Listeners;
use crate::service::{Services, TRIAL_ACCOUNT};

/// What the handlers share. The page has only the services, so it cannot be given a handler that needs more.
#[derive(Clone, derive_more::Deref)]
pub struct Owner(Arc<Listeners>);

impl FromRef<Owner> for Arc<Services> {
    fn from_ref(owner: &Owner) -> Self {
        owner.0.services.clone()
    }
}

pub fn router(listeners: Arc<Listeners>) -> Router {
    table::routes()
        .layer(from_fn(in_owners_account))
        .layer(from_fn(super::shared::finish_changes))
        .with_state(Owner(listeners))
}

/// Many routes try a server, and it may not start outside the account of the owner's shell.
async fn in_owners_account(request: Request, next: Next) -> Response {
    let form = request.headers().get(header::ACCOUNT);
    let account =
        form.map(|form| url::form_urlencoded::parse(form.as_bytes()).into_owned().collect());
    TRIAL_ACCOUNT.scope(account, next.run(request)).await
}
