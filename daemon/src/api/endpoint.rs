//! The loopback MCP endpoint, for hosts that take only a URL. Any local user and any web page can
//! reach the port, so each request must name this host, come from no foreign page, and hold a secret.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use gatepost_proto::{Error, ErrorBody, ErrorCode, Name};
use http::{HeaderMap, StatusCode, Uri, header};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::wire::Answer;
use crate::{
    mcp::downstream::HttpEndpoint,
    service::{ProfileRelays, Services},
};

pub const PATH: &str = "/mcp";

pub struct Front {
    services: Arc<Services>,
    port: u16,
    stop: CancellationToken,
    /// Apart, so that one profile's session id means nothing to another.
    profiles: Mutex<HashMap<Name, (HttpEndpoint, CancellationToken)>>,
}

impl Front {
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

    fn is_addressed_here(&self, headers: &HeaderMap) -> bool {
        let is_own = |authority: &[u8]| {
            ["127.0.0.1", "localhost"].iter().any(|host| {
                authority.eq_ignore_ascii_case(format!("{host}:{}", self.port).as_bytes())
            })
        };
        let mut origins = headers.get_all(header::ORIGIN).iter();
        headers.get(header::HOST).is_some_and(|host| is_own(host.as_bytes()))
            && origins.all(|origin| origin.as_bytes().strip_prefix(b"http://").is_some_and(is_own))
    }
}

async fn serve(State(front): State<Arc<Front>>, mut request: Request) -> Answer<Response> {
    if !front.is_addressed_here(request.headers()) {
        return Err(Error::new(
            ErrorCode::Forbidden,
            "the Host or Origin header names another site",
            "use the URL from gatepost endpoint",
        )
        .into());
    }
    let secret = match request.uri().path().trim_end_matches('/').strip_prefix(PATH) {
        Some("") => bearer(request.headers()).unwrap_or_default().to_owned(),
        Some(rest) if rest.starts_with('/') => rest[1..].to_owned(),
        _ => {
            return Err(Error::new(
                ErrorCode::NotFound,
                "there is nothing here",
                "use the URL from gatepost endpoint",
            )
            .into());
        }
    };
    let Some(profile) = front.services.profile_of_secret(&secret).await? else {
        let error = Error::new(
            ErrorCode::Forbidden,
            "the endpoint's secret is missing or wrong",
            "its owner gets it with gatepost endpoint",
        );
        return Ok((StatusCode::UNAUTHORIZED, Json(ErrorBody { error })).into_response());
    };
    // Nothing further in sees the secret, so nothing can log it.
    *request.uri_mut() = Uri::from_static(PATH);
    request.headers_mut().remove(header::AUTHORIZATION);
    let open = || {
        let (relays, stop) = (
            ProfileRelays { services: front.services.clone(), profile: profile.clone() },
            front.stop.child_token(),
        );
        (HttpEndpoint::new(Arc::new(relays), stop.clone()), stop)
    };
    let endpoint = front.profiles.lock().entry(profile.clone()).or_insert_with(open).0.clone();
    Ok(endpoint.handle(request).await)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
