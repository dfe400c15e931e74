//! Starting a server's process, and ending all that it started.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io};

use gatepost_proto::{LabelSettings, Places, Secret, environment};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::os::tree::{InputGauge, NEEDED, Tree, Trees};

/// How long a server gets to leave after its input closes, and again after it is told to.
const GRACE: Duration = Duration::from_secs(1);

/// What any program may need. Whatever else the daemon inherited may be someone's key.
const INHERITED: [&str; 18] = [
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
    "__CF_USER_TEXT_ENCODING",
];

#[derive(Clone)]
pub struct Launch {
    pub command: String,
    pub args: Vec<Secret>,
    pub env: Vec<(String, Secret)>,
    pub cwd: Option<PathBuf>,
}

pub struct Spawner {
    trees: Trees,
    /// The `gatepostd` that is running, unless another program embeds the daemon.
    pub daemon: Option<PathBuf>,
}

pub struct Process {
    child: Child,
    tree: Tree,
}

pub struct Streams {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
    pub input: InputGauge,
}

/// Every child of the daemon starts from this. On Windows the daemon has no console, so a child would
/// otherwise open a window for its own.
pub fn command(program: impl AsRef<OsStr>) -> std::process::Command {
    #[cfg_attr(not(windows), expect(unused_mut, reason = "only Windows has a flag to set"))]
    let mut command = std::process::Command::new(program);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        &mut command,
        winsafe::co::CREATE::NO_WINDOW.raw(),
    );
    command
}

impl Launch {
    /// The file that the command names.
    pub fn locate(&self) -> io::Result<PathBuf> {
        which::which_in(&self.command, self.search_path(), self.directory())
            .map_err(|_| io::ErrorKind::NotFound.into())
    }

    /// The path whose file system a start depends on most.
    pub fn first_path(&self) -> PathBuf {
        self.cwd.clone().unwrap_or_else(|| self.command.clone().into())
    }

    pub fn search_path(&self) -> Option<OsString> {
        let own = self.env.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        own.map(|(_, path)| path.expose().into()).or_else(|| env::var_os("PATH"))
    }

    /// Its own variables come after those that it inherits, and so replace them.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let inherited = INHERITED.into_iter().chain(NEEDED).chain(environment::names());
        let inherited = inherited.filter_map(|name| Some((name, env::var_os(name)?)));
        // The daemon has the account of whichever agent or shell happened to start it.
        let inherited = inherited.filter(|(name, value)| {
            !environment::chooses_account(name)
                || environment::is_local_engine(name, &value.to_string_lossy())
                    && !self.names_engine()
        });
        let inherited = inherited.map(|(name, value)| (name.into(), value));
        inherited.chain(self.env.iter().map(|(name, value)| (name.into(), value.expose().into())))
    }

    /// The path that one of its variables holds. The name may be in any case.
    pub fn path_in(&self, variable: &str) -> Option<PathBuf> {
        let found = self.variables().filter(|(name, _)| name.eq_ignore_ascii_case(variable)).last();
        found.map(|(_, value)| value).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.path_in("HOME").or_else(env::home_dir)
    }

    /// Runs it to its end with no input, and gives what it printed.
    pub fn output(&self) -> io::Result<String> {
        let program = if cfg!(windows) { self.locate()? } else { self.command.clone().into() };
        let mut command = command(program);
        command.args(self.args.iter().map(Secret::expose)).env_clear().envs(self.variables());
        let output = command.current_dir(self.directory()).stdin(Stdio::null()).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(io::Error::other(output.status.to_string())),
        }
    }

    fn names_engine(&self) -> bool {
        self.env.iter().any(|(name, _)| environment::CONTAINER_ENGINE.contains(&name.as_str()))
    }

    pub fn directory(&self) -> PathBuf {
        let home = || env::home_dir().filter(|home| home.is_dir());
        self.cwd.clone().or_else(home).unwrap_or_else(|| "/".into())
    }
}

/// What the shell that added a program had, where that is to take the place of the daemon's own.
pub fn recorded_variables(settings: &LabelSettings) -> Vec<(String, Secret)> {
    let is_outdated =
        |name: &str| environment::DESKTOP.contains(&name) && env::var_os(name).is_some();
    let path = settings.path.iter().map(|path| ("PATH", path));
    let others = settings.inherited_env.iter().map(|(name, value)| (name.as_str(), value));
    let current = path.chain(others).filter(|(name, _)| !is_outdated(name));
    current.map(|(name, value)| (name.to_owned(), Secret::new(value))).collect()
}

impl Spawner {
    pub fn new(places: &Places, daemon: Option<PathBuf>) -> Self {
        Self { trees: Trees::new(places), daemon }
    }

    pub fn end_leftovers(&self) {
        self.trees.end_leftovers();
    }

    pub fn spawn(&self, launch: &Launch) -> io::Result<(Process, Streams)> {
        // A child that hung before its program began would hold every descriptor of the daemon
        // open, so the directory and the program are looked at from here first.
        let _ = launch.directory().read_dir();
        let located = launch.locate();
        // Windows itself looks only for .exe, and npx is npx.cmd.
        let program = if cfg!(windows) { located? } else { launch.command.clone().into() };
        let mut command = Command::from(command(program));
        command.args(launch.args.iter().map(Secret::expose)).env_clear().envs(launch.variables());
        command.current_dir(launch.directory()).stdin(Stdio::piped());
        self.start(command, None)
    }

    /// `stdin` is the way to its input, if the command has no pipe for that.
    pub(super) fn start(
        &self,
        mut command: Command,
        stdin: Option<ChildStdin>,
    ) -> io::Result<(Process, Streams)> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, tree) = self.trees.spawn(&mut command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (stdin.or(child.stdin.take()), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let input = InputGauge::of(&stdin)?;
        Ok((Process { child, tree }, Streams { stdin, stdout, stderr, input }))
    }
}

impl Process {
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Call this after closing its input. Gives the exit status if it left by itself.
    pub async fn end(mut self) -> Option<ExitStatus> {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(io::Result::ok);
        self.tree.end(&mut self.child, GRACE).await;
        status
    }
}
