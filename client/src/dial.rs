//! Reaching a socket, and starting the daemon if nobody listens on it.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use gatepost_proto::{Error, ErrorBody, ErrorCode, Places, Result};

use crate::socket::Socket;

/// Long enough for a daemon that is stopping to end its servers and give up the lock.
const START_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, Clone)]
pub struct Dialer {
    pub socket: PathBuf,
    /// The control socket of the daemon to start on demand.
    pub starts: Option<PathBuf>,
}

/// The socket of a client that was handed one, and so has no daemon of its own to start.
pub fn given_socket() -> Option<PathBuf> {
    env::var_os("GATEPOST_SOCKET").filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl Dialer {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket, starts: None }
    }

    pub fn on_demand(socket: PathBuf, places: &Places) -> Result<Self> {
        let control = places.control_socket()?;
        Ok(Self { socket, starts: given_socket().is_none().then_some(control) })
    }

    pub fn connect(&self) -> Result<Socket> {
        let control = match (Socket::connect(&self.socket), &self.starts) {
            (Err(cause), Some(control)) if is_absent(&cause) => control,
            (connected, _) => return connected.map_err(|cause| self.unreachable(&cause)),
        };
        start(control)?;
        Socket::connect(&self.socket).map_err(|cause| {
            if cause.kind() != io::ErrorKind::NotFound || self.socket == *control {
                return self.unreachable(&cause);
            }
            let profile = self.socket.parent().and_then(Path::file_name).unwrap_or_default();
            let message = format!("there is no profile named {}", profile.display());
            Error::new(ErrorCode::NotFound, message, "gatepost status lists them")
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
fn start(control: &Path) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    while Socket::connect(control).is_err() {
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
    let name = format!("gatepostd{}", env::consts::EXE_SUFFIX);
    let beside = env::current_exe().ok().map(|own| own.with_file_name(&name));
    let program = beside.filter(|program| program.is_file()).unwrap_or_else(|| name.into());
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
