//! The proxy of one run. A request under the root of an API is a fetch, and all else is a connection.

mod placeholder;
mod refusal;

use std::{sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use gatepost_proto::Result;
use http::{HeaderMap, Request, header, uri::Authority};
use hyper::body::Incoming;
use parking_lot::Mutex;
use rustls::ServerConfig;
use url::Url;

use super::fetch::{as_response, passed_on};
use super::shared::while_open;
use crate::domain::{Caller, Config, Definition, Destination, Outbound};
use crate::proxy::{Authorities, Opened, Opener, Origin, Purpose, names_websocket};
use crate::service::{Fetched, Hold, Network, OpenRun, Program, Services, Upload};

/// How long a program may go on sending a body that has been refused.
const DISCARD_TIME: Duration = Duration::from_secs(10 * 60);

pub struct RunProxy {
    network: Network,
    programs: Arc<Programs>,
}

/// The programs of one run, as callers of its APIs.
struct Programs {
    services: Arc<Services>,
    run: Arc<OpenRun>,
    caller: Arc<Caller>,
    /// It is held for the whole run, since the answers about hosts end with it too.
    session: Mutex<Option<Hold>>,
}

/// The origin of one or more APIs, as one connection has reached it.
struct ApiOrigin {
    programs: Arc<Programs>,
    destination: Destination,
    is_secure: bool,
    authorities: Authorities,
}

impl RunProxy {
    pub fn new(services: Arc<Services>, run: Arc<OpenRun>, network: Network) -> Self {
        let caller = network.caller.clone();
        let programs = Programs { services, run, caller, session: Mutex::default() };
        Self { network, programs: programs.into() }
    }
}

impl Opener for RunProxy {
    async fn open(&self, destination: Destination, purpose: Purpose) -> Result<Opened> {
        self.network.open(destination, purpose).await
    }

    fn authorities(&self) -> Option<&Authorities> {
        self.network.authorities()
    }

    fn origin(&self, destination: &Destination) -> Option<Arc<dyn Origin>> {
        let config = self.programs.services.config.get();
        let apis = self.programs.apis_at(&config, destination);
        let is_secure = apis.first()?.root()?.url().scheme() == "https";
        let own_authorities = apis.iter().filter_map(|api| api.settings.ca_file.clone());
        Some(Arc::new(ApiOrigin {
            programs: self.programs.clone(),
            destination: destination.clone(),
            is_secure,
            authorities: Authorities::new(own_authorities.collect()),
        }))
    }
}

impl Programs {
    /// The APIs there that the profile sees now, and for whose host the run has a certificate. Those
    /// that spell the host in the same way come first.
    fn apis_at<'a>(&self, config: &'a Config, destination: &Destination) -> Vec<&'a Definition> {
        let mut found = Vec::from_iter(config.labels.values().filter_map(|api| {
            let origin = Destination::of_url(api.root().filter(|_| api.is_api())?.url())?;
            let is_there = origin.spellings().contains(destination)
                && self.run.api_origins().contains(&origin);
            (is_there && config.shows(&self.caller, api)).then(|| (origin != *destination, &**api))
        }));
        found.sort_by_key(|&(is_spelled_otherwise, _)| is_spelled_otherwise);
        found.into_iter().map(|(_, api)| api).collect()
    }

    /// The run's session, which is opened anew if the owner has ended the last one.
    fn session(&self) -> Result<Hold> {
        let sessions = &self.services.sessions;
        let mut held = self.session.lock();
        if held.as_ref().is_none_or(|it| it.ended.is_cancelled()) {
            *held = Some(sessions.own(sessions.of_run(&self.caller)?));
        }
        sessions.of_run(&self.caller)
    }

    async fn answer(&self, url: Url, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        if names_websocket(&head.headers) {
            return refusal::of_websocket();
        }
        let body = Body::new(body).into_data_stream().map_err(|_| {
            error!(InvalidRequest, "the request's body broke off", "send the request again")
        });
        let budget = &self.services.sessions.limits_of(&self.caller.profile).bytes;
        let upload = Upload::new(body, budget);
        let headers = passed_on(&head.headers, header::AUTHORIZATION.as_str());
        let mut request = Outbound { method: head.method, headers, ..Outbound::get(url) };
        request.has_more = true;
        placeholder::remove(&mut request);
        match self.fetch(&mut request, &upload).await {
            Ok(answer) => as_response(answer),
            Err(error) => {
                self.run.note_failed_request(&error);
                tokio::spawn(tokio::time::timeout(DISCARD_TIME, upload.discard()));
                refusal::of(&request, &error)
            }
        }
    }

    async fn fetch(&self, request: &mut Outbound, body: &Upload) -> Result<Fetched> {
        let session = self.session()?;
        let program = Program { body, on_refusal: &|name| self.run.note_refused_request(name) };
        let fetching = self.services.fetches.fetch_for_program(&session, request, program);
        while_open(&session, fetching).await
    }
}

impl ApiOrigin {
    /// All names of the loopback lead to one address, so only `Host` tells which of them was meant.
    fn meant(&self, headers: &HeaderMap) -> Destination {
        let named = || {
            self.destination.loopback()?;
            let host = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
            Destination::new(host.host(), self.destination.port)
        };
        named().filter(|it| it.loopback().is_some()).unwrap_or_else(|| self.destination.clone())
    }
}

impl Origin for ApiOrigin {
    fn is_secure(&self) -> bool {
        self.is_secure
    }

    fn tls(&self) -> BoxFuture<'_, Result<Arc<ServerConfig>>> {
        self.programs.run.tls().boxed()
    }

    fn authorities(&self) -> &Authorities {
        &self.authorities
    }

    fn claim(&self, request: &Request<Incoming>) -> Option<Url> {
        let path = request.uri().path_and_query().filter(|it| it.path().starts_with('/'))?;
        let config = self.programs.services.config.get();
        let apis = self.programs.apis_at(&config, &self.meant(request.headers()));
        apis.into_iter().filter_map(Definition::root).find_map(|root| {
            let origin = root.url().origin().ascii_serialization();
            Url::parse(&format!("{origin}{path}")).ok().filter(|url| root.covers(url))
        })
    }

    fn answer(&self, url: Url, request: Request<Incoming>) -> BoxFuture<'_, Response> {
        self.programs.answer(url, request).boxed()
    }
}
