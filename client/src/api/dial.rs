//! Reaching a socket, and starting the daemon if nobody listens on it.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use gatepost_proto::entry::{AGENT_SOCKET, RUN_SOCKETS, RUN_VARIABLE};
use gatepost_proto::{Error, ErrorBody, ErrorCode, Hello, Name, Places, Result};
use http::HeaderMap;

use super::socket::Socket;
use crate::{programs, service::Manager};

/// Long enough for a daemon that is stopping to end its servers and give up the lock.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// launchd and the Task Scheduler return before the daemon is ready.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, Clone)]
pub struct Dialer {
    pub socket: PathBuf,
    /// The places of the daemon to start on demand.
    starts: Option<Places>,
    /// Whose socket it is, unless it is the owner's.
    profile: Option<Name>,
    /// Each request has these.
    pub headers: HeaderMap,
}

/// The socket of a client that was handed one, and so has no daemon of its own to start.
pub fn given_socket() -> Option<PathBuf> {
    let of_run = is_inside_sandbox().then(|| Path::new(RUN_SOCKETS).join(AGENT_SOCKET));
    of_run.or_else(|| env::var_os("GATEPOST_SOCKET").filter(|it| !it.is_empty()).map(PathBuf::from))
}

/// Only its variables tell of a run without a sandbox.
pub fn is_inside_run() -> bool {
    is_inside_sandbox() || env::var_os(RUN_VARIABLE).is_some() && given_socket().is_some()
}

/// No variable says this, since some agents pass none on to their servers and hooks.
fn is_inside_sandbox() -> bool {
    cfg!(target_os = "linux") && Path::new(RUN_SOCKETS).exists()
}

impl Dialer {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket, starts: None, profile: None, headers: HeaderMap::new() }
    }

    pub fn on_demand(profile: Option<&Name>) -> Result<Self> {
        let places = Places::from_env()?;
        let socket =
            profile.map_or_else(|| places.control_socket(), |name| places.agent_socket(name))?;
        Ok(Self {
            socket,
            starts: given_socket().is_none().then_some(places),
            profile: profile.cloned(),
            headers: HeaderMap::new(),
        })
    }

    pub fn connect(&self) -> Result<Socket> {
        let places = match (Socket::connect(&self.socket), &self.starts) {
            (Err(cause), Some(places)) if is_absent(&cause) => places,
            (connected, _) => return connected.map_err(|cause| self.unreachable(&cause)),
        };
        start(places)?;
        if self.profile.is_some() {
            // A service manager takes connections before its daemon has opened the other sockets.
            Self::at(places.control_socket()?).get::<Hello>("/v1/hello")?;
        }
        Socket::connect(&self.socket).map_err(|cause| match &self.profile {
            Some(profile) if cause.kind() == io::ErrorKind::NotFound => {
                let message = format!("there is no profile named {profile}");
                Error::new(ErrorCode::NotFound, message, "gatepost status lists them")
            }
            _ => self.unreachable(&cause),
        })
    }

    fn unreachable(&self, cause: &io::Error) -> Error {
        let message = format!("cannot reach the daemon at {}: {cause}", self.socket.display());
        if is_absent(cause) {
            let hint = "its owner starts it with gatepost daemon start";
            return Error::new(ErrorCode::DaemonUnavailable, message, hint).retryable();
        }
        let hint = "check GATEPOST_HOME and GATEPOST_SOCKET, and run as the daemon's own user";
        Error::new(ErrorCode::DaemonUnavailable, message, hint)
    }
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
}

/// Of several clients that try at once, one daemon gets the lock and all wait for that one.
fn start(places: &Places) -> Result<()> {
    let control = places.control_socket()?;
    let is_absent = || Socket::connect(&control).is_err();
    // If the service fails, a start of our own either works or says what is wrong.
    if is_absent() && Manager::installed(places).is_some_and(|manager| manager.start().is_ok()) {
        let deadline = Instant::now() + SERVICE_TIMEOUT;
        while is_absent() && Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
    }
    let deadline = Instant::now() + START_TIMEOUT;
    while is_absent() {
        match launch() {
            Err(held) if held.code == ErrorCode::AlreadyExists && Instant::now() < deadline => {
                thread::sleep(PAUSE);
            }
            Err(held) if held.code == ErrorCode::AlreadyExists => {
                let message = format!("{held}, but does not answer");
                let hint = "end the process whose id is in that file, then try again";
                return Err(Error::new(ErrorCode::DaemonUnavailable, message, hint).retryable());
            }
            launched => return launched,
        }
    }
    Ok(())
}

fn launch() -> Result<()> {
    let program = programs::daemon();
    let failed = |cause: String| {
        Error::new(
            ErrorCode::DaemonUnavailable,
            format!("cannot start {}: {cause}", program.display()),
            "install gatepostd beside gatepost or on the PATH",
        )
    };
    let output = Command::new(&program).arg("--background").stdin(Stdio::null()).output();
    let output = output.map_err(|cause| failed(cause.to_string()))?;
    if output.status.success() {
        return Ok(());
    }
    Err(serde_json::from_slice::<ErrorBody>(&output.stdout)
        .map_or_else(|_| failed(output.status.to_string()), |body| body.error))
}
