//! Starting a server's process, and ending all that it started.

use std::{
    env, io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use gatepost_proto::Secret;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::timeout,
};
use uuid::Uuid;

use super::tree;
use crate::domain::Digest;

/// How long a server gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// What any program may need. Whatever else the daemon inherited may be someone's key.
const INHERITED: [&str; 21] = [
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

pub struct Launch {
    pub command: String,
    pub args: Vec<Secret>,
    pub env: Vec<(String, Secret)>,
    pub cwd: Option<PathBuf>,
}

/// Starts processes marked as this daemon's.
pub struct Spawner {
    mark: String,
    groups: PathBuf,
}

pub struct Process {
    child: Child,
    group: Pid,
    mark: String,
    _record: tree::Record,
}

pub struct Streams {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
    pub input: InputGauge,
}

/// Tells a program that is still starting from one that read its input and says nothing. It keeps
/// that input open until it is dropped.
pub struct InputGauge(OwnedFd);

impl InputGauge {
    pub fn has_unread(&self) -> bool {
        rustix::io::ioctl_fionread(&self.0).is_ok_and(|unread| unread > 0)
    }
}

impl Spawner {
    /// `home` tells this daemon's processes from those of the user's other daemons.
    pub fn new(home: &Path) -> Self {
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        Self {
            mark: format!("{:.16}.", Digest::of([home.as_os_str().as_encoded_bytes()]).to_string()),
            groups: home.join("groups.d"),
        }
    }

    pub fn end_leftovers(&self) {
        if tree::kill_recorded(&self.groups) | tree::signal(&self.mark, Signal::KILL) {
            tracing::info!("ended servers that a killed daemon left running");
        }
    }

    pub fn spawn(&self, launch: &Launch) -> io::Result<(Process, Streams)> {
        let mark = format!("{}{}", self.mark, Uuid::new_v4().simple());
        let cwd = launch.cwd.clone().or_else(|| env::home_dir().filter(|home| home.is_dir()));
        let mut child = Command::new(&launch.command)
            .args(launch.args.iter().map(Secret::expose))
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .envs(launch.env.iter().map(|(name, value)| (name, value.expose())))
            .env(tree::VARIABLE, &mark)
            .current_dir(cwd.unwrap_or_else(|| "/".into()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(group), Some(stdin), Some(stdout), Some(stderr)) =
            (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let input = InputGauge(stdin.as_fd().try_clone_to_owned()?);
        Ok((
            Process { child, group, mark, _record: tree::Record::new(&self.groups, group) },
            Streams { stdin, stdout, stderr, input },
        ))
    }
}

impl Process {
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Call this after closing its input. Gives the exit status if it left by itself.
    pub async fn end(mut self) -> Option<ExitStatus> {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(io::Result::ok);
        if self.signal(Signal::TERM).await {
            let _ = timeout(GRACE, self.child.wait()).await;
            // Descendants cannot be waited for, so they get a moment of their own.
            tokio::time::sleep(GRACE / 10).await;
            self.signal(Signal::KILL).await;
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        status
    }

    async fn signal(&self, signal: Signal) -> bool {
        let in_group = kill_process_group(self.group, signal).is_ok();
        let mark = self.mark.clone();
        tokio::task::spawn_blocking(move || tree::signal(&mark, signal)).await.unwrap_or(true)
            || in_group
    }
}
