use std::{
    env,
    path::{self, Path, PathBuf},
};

use directories::BaseDirs;

use crate::{Error, ErrorCode, Name, Result, entry::AGENT_SOCKET};

/// The room in a socket address, less its terminator.
const MAX_SOCKET_PATH: usize = if cfg!(windows) {
    256
} else if cfg!(target_os = "linux") {
    107
} else {
    103
};

/// Where one user's Gatepost keeps its files and sockets.
#[derive(Debug, Clone)]
pub struct Places {
    config: PathBuf,
    data: PathBuf,
}

impl Places {
    /// Everything under one directory, as with `GATEPOST_HOME`.
    pub fn under(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self { config: home.clone(), data: home }
    }

    /// `GATEPOST_HOME`, or the usual places of the OS.
    ///
    /// Sockets and state follow from the home directory alone. Agents, cron and SSH run with
    /// different `XDG_*` variables, and all of them must find the same daemon.
    pub fn from_env() -> Result<Self> {
        let no_home = || {
            Error::new(
                ErrorCode::InvalidConfig,
                "cannot tell where your home directory is",
                "set HOME, or GATEPOST_HOME to an absolute path",
            )
        };
        if let Some(home) = env::var_os("GATEPOST_HOME").filter(|home| !home.is_empty()) {
            return path::absolute(home).map(Self::under).map_err(|_| no_home());
        }
        let base = BaseDirs::new().ok_or_else(no_home)?;
        let data = if cfg!(target_os = "linux") {
            base.home_dir().join(".local/state")
        } else {
            base.data_local_dir().to_owned()
        };
        Ok(Self { config: base.config_dir().join("gatepost"), data: data.join("gatepost") })
    }

    /// The directory of `config.toml`, as this process's environment has it.
    #[doc(hidden)]
    pub fn config_dir(&self) -> &Path {
        &self.config
    }

    /// The directory that holds all but the config. The person may keep other files there.
    #[doc(hidden)]
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// The directory of the store and the log.
    #[doc(hidden)]
    pub fn state_dir(&self) -> PathBuf {
        self.data.join("state")
    }

    /// The directory of the lock and the sockets.
    #[doc(hidden)]
    pub fn run_dir(&self) -> PathBuf {
        self.data.join("run")
    }

    /// The directory of the servers' installs and private homes.
    #[doc(hidden)]
    pub fn servers_dir(&self) -> PathBuf {
        self.data.join("servers")
    }

    /// The directory of what a server wrote in installs and private homes that have been removed.
    #[doc(hidden)]
    pub fn kept_dir(&self, label: &Name) -> PathBuf {
        self.servers_dir().join(".kept").join(&**label)
    }

    /// The directory with a directory for each run that lasts, or that had something set aside.
    #[doc(hidden)]
    pub fn runs_dir(&self) -> PathBuf {
        self.state_dir().join("runs")
    }

    /// The file that is locked for as long as a run lasts.
    #[doc(hidden)]
    pub fn run_lock_file(&self, run: &Name) -> PathBuf {
        self.runs_dir().join(&**run).join("lock")
    }

    /// One of a run's sockets. They are alone in their directory, which its sandbox is given.
    #[doc(hidden)]
    pub fn run_socket(&self, run: &Name, name: &str) -> Result<PathBuf> {
        fit_for_socket(self.run_sockets_dir(run).join(name))
    }

    /// The directory of a run's sockets.
    #[doc(hidden)]
    pub fn run_sockets_dir(&self, run: &Name) -> PathBuf {
        self.run_dir().join(format!(".{run}"))
    }

    /// The directory of the private homes of runs.
    #[doc(hidden)]
    pub fn homes_dir(&self) -> PathBuf {
        self.data.join("homes")
    }

    /// The directory of the programs' lasting copies, if Gatepost was set up from a cache.
    #[doc(hidden)]
    pub fn programs_dir(&self) -> PathBuf {
        self.data.join("bin")
    }

    /// The file that the running daemon holds locked.
    #[doc(hidden)]
    pub fn lock_file(&self) -> PathBuf {
        self.run_dir().join("daemon.lock")
    }

    /// A second such file, which lies beside the store and so outlasts the directory of the sockets.
    #[doc(hidden)]
    pub fn store_lock_file(&self) -> PathBuf {
        self.state_dir().join("store.lock")
    }

    /// The store.
    #[doc(hidden)]
    pub fn store_file(&self) -> PathBuf {
        self.state_dir().join("store.db")
    }

    /// The file that tells a hook whether a rule may stop a call while no daemon answers.
    #[doc(hidden)]
    pub fn host_blocks_file(&self) -> PathBuf {
        self.state_dir().join("host-blocks")
    }

    /// The log of a daemon that was started on demand.
    #[doc(hidden)]
    pub fn log_file(&self) -> PathBuf {
        self.state_dir().join("daemon.log")
    }

    /// The file that is there while a service is installed for these places.
    #[doc(hidden)]
    pub fn service_file(&self) -> PathBuf {
        self.state_dir().join("service")
    }

    /// The owner's socket. On Windows each socket is a named pipe.
    pub fn control_socket(&self) -> Result<PathBuf> {
        fit_for_socket(self.run_dir().join("control.sock"))
    }

    /// A profile's socket, alone in its directory so that a sandbox can be given just that.
    pub fn agent_socket(&self, profile: &Name) -> Result<PathBuf> {
        fit_for_socket(self.run_dir().join(&**profile).join(AGENT_SOCKET))
    }
}

fn fit_for_socket(mut path: PathBuf) -> Result<PathBuf> {
    if cfg!(windows) {
        // Pipes have one flat namespace, so the name holds the whole path.
        path =
            format!(r"\\.\pipe\gatepost+{}", path.to_string_lossy().replace(['\\', '/', ':'], "+"))
                .into();
    }
    let length = path.as_os_str().len();
    if length <= MAX_SOCKET_PATH {
        return Ok(path);
    }
    Err(Error::new(
        ErrorCode::InvalidConfig,
        format!(
            "the socket path {} is {length} bytes long, and the limit is {MAX_SOCKET_PATH}",
            path.display()
        ),
        "set GATEPOST_HOME to a shorter path",
    ))
}
