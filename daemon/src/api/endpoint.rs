//! The loopback MCP endpoint, for hosts that take only a URL.

use std::{collections::HashMap, sync::Arc};

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use gatepost_proto::Name;
use http::{Uri, header};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{budget::counted, loopback, wire::ApiResult};
use crate::mcp::HttpEndpoint;
use crate::service::{ProfileRelays, Services};

pub const PATH: &str = "/mcp";
const HINT: &str = "use the URL from gatepost endpoint";

pub struct McpEndpoint {
    services: Arc<Services>,
    port: u16,
    stop: CancellationToken,
    /// Each profile has its own endpoint, so that one profile's session id means nothing to another.
    profiles: Mutex<HashMap<Name, (HttpEndpoint, CancellationToken)>>,
}

impl McpEndpoint {
    pub fn new(services: Arc<Services>, port: u16, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self { services, port, stop, profiles: Mutex::default() })
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().fallback(serve).with_state(self)
    }

    /// Ends the sessions and streams that were opened with a profile's old secret.
    pub fn evict(&self, profile: &Name) {
        self.profiles.lock().remove(profile).inspect(|(_, stop)| stop.cancel());
    }
}

async fn serve(State(mcp): State<Arc<McpEndpoint>>, mut request: Request) -> ApiResult<Response> {
    loopback::check_addressed(request.headers(), &["127.0.0.1", "localhost"], mcp.port, HINT)?;
    let secret = match request.uri().path().trim_end_matches('/').strip_prefix(PATH) {
        Some("") => loopback::bearer(request.headers()).unwrap_or_default().to_owned(),
        Some(rest) if rest.starts_with('/') => rest[1..].to_owned(),
        _ => {
            bail!(NotFound, "there is nothing here", HINT);
        }
    };
    let Some(profile) = mcp.services.endpoint_secrets.profile_of(&secret).await? else {
        return Ok(loopback::unauthorized(
            "the endpoint's secret is missing or wrong",
            "its owner gets it with gatepost endpoint",
        ));
    };
    // Nothing further in sees the secret, so nothing can log it.
    *request.uri_mut() = Uri::from_static(PATH);
    request.headers_mut().remove(header::AUTHORIZATION);
    let Services { calls, lists, sessions, .. } = &*mcp.services;
    let budget = sessions.limits_of(&profile).bytes.clone();
    let open = || {
        let calls = calls.clone();
        let lists = lists.clone();
        let sessions = sessions.clone();
        let relays = Arc::new(ProfileRelays { calls, lists, sessions, profile: profile.clone() });
        let stop = mcp.stop.child_token();
        (HttpEndpoint::new(relays, budget.clone(), stop.clone()), stop)
    };
    let endpoint = mcp.profiles.lock().entry(profile.clone()).or_insert_with(open).0.clone();
    Ok(counted(&budget, endpoint.handle(request).await)?)
}
