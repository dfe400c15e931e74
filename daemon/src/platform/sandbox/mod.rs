//! The sandbox of a server or of a run. Where none can be enforced, nothing is started.

mod git_remotes;
mod git_setting;
#[cfg(target_os = "linux")]
mod linux;
mod trust;
mod unconfined;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::path::PathBuf;

use gatepost_proto::{Name, NewRun, Sandbox, SetAside};
#[cfg(target_os = "linux")]
pub use linux::{
    MountGuard, Plan, ProjectWatch, ProxySocket, enter, finish_agent, keep_sign_ins_alike,
    listening_on_loopback, plan_run, probe,
};
pub use trust::named_authorities;
pub use unconfined::plan_unconfined;
#[cfg(not(target_os = "linux"))]
pub use unsupported::*;
use url::Url;

use super::installs::ServerFiles;
use crate::domain::Protection;

/// The option of `gatepostd` that makes it the first program in a sandbox.
pub const ENTRY_OPTION: &str = "--sandbox-entry";

/// What the daemon knows of the sandbox that one start of a server is to have.
pub struct Description {
    pub label: Name,
    pub grants: Sandbox,
    pub workspace: Option<PathBuf>,
    /// The names in the server's own `env`.
    pub own_variables: Vec<String>,
    pub files: ServerFiles,
    /// The id of its pinned install.
    pub install: Option<Name>,
    pub config_file: PathBuf,
    /// Gatepost's other files and directories, which no grant can show.
    pub hidden: Vec<PathBuf>,
    /// The `gatepostd` that is running, unless another program embeds the daemon.
    pub daemon: Option<PathBuf>,
    /// Those that bind every profile, since all may share the server.
    pub protections: Vec<Protection>,
}

/// What the daemon knows of the sandbox that a run is to have.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct RunDescription {
    pub request: NewRun,
    pub private_home: PathBuf,
    /// The run's own directory, which exists.
    pub record: PathBuf,
    /// The directory of the run's sockets, which exists.
    pub sockets: PathBuf,
    pub config_file: PathBuf,
    /// Gatepost's other files and directories, which no grant can show.
    pub hidden: Vec<PathBuf>,
    /// The `gatepostd` that is running, unless another program embeds the daemon.
    pub daemon: Option<PathBuf>,
    /// Those that bind the run's profile.
    pub protections: Vec<Protection>,
    /// The scheme, host and port of each API that the run's profile sees.
    pub api_origins: Vec<Url>,
    /// The certificate of the run's own authority as PEM, if it has one.
    pub authority: Option<String>,
}

impl RunDescription {
    /// Where the command starts, with its links resolved.
    fn start_directory(&self) -> gatepost_proto::Result<PathBuf> {
        let given = &self.request.directory;
        dunce::canonicalize(given).map_err(|cause| {
            let message = format!("cannot start in {}: {cause}", given.display());
            error!(InvalidRequest, message, "change to your project's directory")
        })
    }
}

/// What has happened in a project while a run lasts.
#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum ProjectChange {
    SetAside(Vec<SetAside>),
    /// A protected file was replaced from outside, so its mount is gone and the run must end.
    Exposed(PathBuf),
}

/// How much of a sandbox this machine allows.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub enum Support {
    Whole,
    /// Only the proxy variables lead out, for this reason.
    OnlyProxy(String),
    /// Bubblewrap could not make one, and said this.
    Refused(String),
    NotInstalled(gatepost_proto::Error),
}

/// `said` is what bubblewrap gave as the cause.
pub fn not_enforced(label: &Name, said: &str) -> gatepost_proto::Error {
    let message =
        format!("{label} was not started, since bubblewrap could not make its sandbox: {said}");
    let hint =
        format!("allow unprivileged user namespaces on this machine, or see gatepost logs {label}");
    error!(InvalidConfig, message, hint)
}
