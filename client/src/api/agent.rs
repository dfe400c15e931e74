use std::{
    env,
    hash::{BuildHasher, RandomState},
    io::BufReader,
    path::PathBuf,
    process,
    sync::LazyLock,
};

use gatepost_proto::{
    Acquire, Approve, Deny, Error, ErrorCode, Hello, HostCall, Name, NewSession, Result, Session,
    Tighten, Token, TokenRequest, ToolCall, Tools, header,
};
use http::{HeaderMap, HeaderValue, Method, Response};
use serde_json::value::RawValue;

use super::{
    Body, Consents, Events,
    dial::{Dialer, given_socket},
    exchange::{escaped, refusal},
    socket::Socket,
};

/// A client of one profile's socket.
#[derive(Debug, Clone)]
pub struct Agent(Dialer);

/// A request that the daemon sends with a label's credential.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Fetch {
    /// `GET` by default.
    pub method: Method,
    /// A URL under the root of an API, or `LABEL/PATH` with the API's label in the place of that root.
    pub url: String,
    /// The credential is added to these.
    pub headers: HeaderMap,
    /// At most 64 MiB.
    pub body: Vec<u8>,
    /// Needed only where several labels cover the URL.
    pub label: Option<Name>,
    /// Absent for a session that lasts as long as the request.
    pub session: Option<String>,
}

impl Fetch {
    /// With no headers and no body.
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), ..Self::default() }
    }
}

impl Agent {
    /// The socket in `GATEPOST_SOCKET`, or else that of `GATEPOST_PROFILE` or the default profile.
    pub fn from_env() -> Result<Self> {
        let profile = env::var("GATEPOST_PROFILE").ok().filter(|name| !name.is_empty());
        Self::of_profile(&profile.map_or_else(|| Ok(Name::default_profile()), |name| name.parse())?)
    }

    /// Starts the daemon on demand. `GATEPOST_SOCKET` outranks the profile, and starts nothing.
    pub fn of_profile(profile: &Name) -> Result<Self> {
        if let Some(socket) = given_socket() {
            return Ok(Self::at(socket));
        }
        Dialer::on_demand(Some(profile)).map(Self)
    }

    /// A client of this very socket, which never starts a daemon.
    pub fn at(socket: impl Into<PathBuf>) -> Self {
        Self(Dialer::at(socket.into()))
    }

    /// The daemon's version, the caller's profile, and what the socket offers.
    pub fn hello(&self) -> Result<Hello> {
        self.0.get("/v1/hello")
    }

    /// The label's access token, refreshed first if it is stale or is the one that was rejected.
    pub fn token(&self, request: &TokenRequest) -> Result<Token> {
        self.0.post("/v1/token", request)
    }

    /// A token for a request that the caller sent itself and that was refused.
    pub fn acquire(&self, request: &Acquire) -> Result<Token> {
        self.0.post("/v1/acquire", request)
    }

    /// The sign-ins that the profile may see.
    pub fn consents(&self) -> Consents<'_> {
        Consents(&self.0)
    }

    /// A session lasts until it is ended, or has been idle for too long.
    pub fn open_session(&self, options: &NewSession) -> Result<Session> {
        self.0.post("/v1/sessions", options)
    }

    /// A session in the current directory.
    pub(crate) fn open_session_here(&self, options: NewSession) -> Result<Session> {
        self.open_session_in(workspace(), options)
    }

    /// If the profile was not granted the directory, or the daemon cannot see it from outside a
    /// container, the session has no workspace.
    pub(crate) fn open_session_in(
        &self,
        directory: Option<PathBuf>,
        options: NewSession,
    ) -> Result<Session> {
        match self.open_session(&options.clone().with_workspace(directory)) {
            Err(error)
                if matches!(error.code, ErrorCode::Forbidden | ErrorCode::InvalidRequest) =>
            {
                self.open_session(&options)
            }
            opened => opened,
        }
    }

    /// The session as it is now.
    pub fn session(&self, id: &str) -> Result<Session> {
        self.0.get(format!("/v1/sessions/{}", escaped(id)))
    }

    /// Makes the session stricter. Nothing makes it looser again.
    pub fn tighten(&self, session: &str, by: &Tighten) -> Result<Session> {
        self.0
            .request(Method::PATCH, format!("/v1/sessions/{}", escaped(session)))
            .json(by)?
            .answer()
    }

    /// Asks the gate about one of the host's own tools. The host may run it if this succeeds.
    pub fn check(&self, session: &str, call: &HostCall) -> Result<()> {
        self.0
            .request(Method::POST, format!("/v1/sessions/{}/checks", escaped(session)))
            .json(call)?
            .patient()
            .answer()
    }

    /// Passes on the person's yes to one of the session's own calls, if the profile may.
    pub fn forward_approve(&self, session: &str, approval: &str, answer: &Approve) -> Result<()> {
        self.0.post(
            format!("/v1/sessions/{}/approvals/{}/approve", escaped(session), escaped(approval)),
            answer,
        )
    }

    /// Passes on the person's no, in the same way.
    pub fn forward_deny(&self, session: &str, approval: &str, answer: &Deny) -> Result<()> {
        self.0.post(
            format!("/v1/sessions/{}/approvals/{}/deny", escaped(session), escaped(approval)),
            answer,
        )
    }

    /// Withdraws the session's approvals and releases its servers.
    pub fn end_session(&self, id: &str) -> Result<()> {
        self.0.delete(format!("/v1/sessions/{}", escaped(id)))
    }

    /// Waits until each server is attached or skipped.
    pub fn tools(&self, session: Option<&str>) -> Result<Tools> {
        self.0.request(Method::GET, format!("/v1/tools{}", in_session(session))).patient().answer()
    }

    /// The tools that match these words best, in that order.
    pub fn search_tools(&self, session: Option<&str>, words: &str) -> Result<Tools> {
        let query = serde_urlencoded::to_string([("session", session), ("search", Some(words))])
            .map_err(Error::internal)?;
        self.0.request(Method::GET, format!("/v1/tools?{query}")).patient().answer()
    }

    /// Waits for a person's answer if the call must ask. Gives the result as the server wrote it.
    pub fn call(&self, call: &ToolCall) -> Result<Box<RawValue>> {
        self.0.request(Method::POST, "/v1/calls").json(call)?.patient().answer()
    }

    /// The service's answer, whatever its status. An error is the daemon's own refusal.
    pub fn fetch(&self, fetch: Fetch) -> Result<Response<Body>> {
        let mut request = self.0.request(fetch.method, "/v1/fetch").patient();
        request.headers = fetch.headers;
        request.body = fetch.body;
        for (name, value) in [
            (header::URL, Some(fetch.url.trim())),
            (header::LABEL, fetch.label.as_deref()),
            (header::SESSION, fetch.session.as_deref()),
        ] {
            if let Some(value) = value {
                let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
                    Error::invalid("the URL or session holds a control character", "leave it out")
                })?;
                request.headers.insert(name, value);
            }
        }
        let mut response = request.send()?;
        if response.headers_mut().remove(header::UPSTREAM).is_some() {
            return Ok(response);
        }
        // An answer to HEAD has no body to hold the error.
        let told = response.headers().get(header::ERROR);
        let told = told.and_then(|error| serde_json::from_slice(error.as_bytes()).ok());
        Err(told.unwrap_or_else(|| refusal(response)))
    }

    /// With a session, also that session's approvals. The session lasts while this is open.
    pub fn events(&self, session: Option<&str>) -> Result<Events> {
        Events::open(&self.0, &in_session(session))
    }

    /// A new session as a stream of MCP lines. The session ends with the stream.
    pub(crate) fn mcp(&self, options: NewSession) -> Result<BufReader<Socket>> {
        let path = format!("/v1/sessions/{}/mcp", escaped(&self.open_session_here(options)?.id));
        let mut request = self.0.request(Method::GET, path);
        request.headers.insert(header::BRIDGE, bridge_id());
        request.upgrade(header::MCP_UPGRADE)
    }

    /// A client of the same daemon, which leaves it stopped if it is.
    #[must_use]
    pub fn without_starting(&self) -> Self {
        Self::at(&self.0.socket)
    }
}

/// The same for all of this program's connections, and different from any other program's.
fn bridge_id() -> HeaderValue {
    static ID: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(process::id()));
    HeaderValue::from(*ID)
}

fn in_session(session: Option<&str>) -> String {
    session.map(|id| format!("?session={}", escaped(id))).unwrap_or_default()
}

/// The directory that this program runs in.
pub fn workspace() -> Option<PathBuf> {
    env::current_dir().ok().filter(|path| path.to_str().is_some())
}
