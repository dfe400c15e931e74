//! Linux: bubblewrap, with every namespace of its own.

mod entry;
mod layout;
mod private_home;
mod protection;
mod run_by_others;
mod runtime;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Stdio};
use std::{env, io};

pub use entry::enter;
use entry::{Handover, Start};
use gatepost_proto::{Name, Result, Secret, environment, text};
use layout::{Layout, Mount};
pub use protection::Protection;

use super::{Description, ENTRY_OPTION};
use crate::platform::process::{Launch, Process, Spawner, Streams};

/// Where the sandbox has `gatepostd`. No grant can lie over `/dev`.
const ENTRY: &str = "/dev/gatepost/entry";

/// `--die-with-parent` is left out, since it would end the sandbox with the thread that started it.
const ISOLATION: [&str; 5] =
    ["--unshare-all", "--unshare-user", "--new-session", "--cap-drop", "ALL"];

/// One start of a server in its sandbox, worked out from the disk as it is now.
pub struct Plan {
    label: Name,
    bubblewrap: PathBuf,
    entry: PathBuf,
    layout: Layout,
    start: Start,
    notes: Vec<String>,
}

impl Plan {
    /// Any step of this may hang with the file system that it touches.
    pub fn new(description: &Description, launch: &Launch) -> Result<Self> {
        let (label, directory) = (&description.label, launch.directory());
        let mut layout = Layout::of_grants(description)?;
        let variables = variables(launch, &description.own_variables, layout.home());
        runtime::show(&mut layout, launch, &variables);
        layout.finish(description, &directory);

        let search_path = [env::var_os("PATH"), launch.search_path()];
        let bubblewrap = trusted_program("bwrap", &search_path, &layout).ok_or_else(|| {
            let message = format!(
                "{label} is to run in a sandbox, and bubblewrap (bwrap) is not on the daemon's PATH"
            );
            error!(
                InvalidConfig,
                message, "install the package bubblewrap; see gatepost logs {label}"
            )
        })?;
        let entry = description.daemon.clone().filter(|own| own.is_file());
        let entry = entry
            .or_else(|| trusted_program("gatepostd", &search_path, &layout))
            .ok_or_else(|| {
                error!(
                    InvalidConfig,
                    "the sandbox of {label} needs gatepostd, which was not found",
                    "put it on the PATH"
                )
            })?;
        let withheld = description.workspace.iter().filter(|it| !layout.is_writable(it));
        let notes = withheld.map(|it| {
            format!("its workspace {} holds your whole home, so it is left out", it.display())
        });
        let start = Start {
            program: launch.command.clone(),
            arguments: launch.args.clone(),
            variables,
            directory: launch.cwd.as_ref().map_or_else(|| layout.home().to_owned(), |_| directory),
            sockets: layout.granted_sockets(),
        };
        Ok(Self { label: label.clone(), bubblewrap, entry, notes: notes.collect(), layout, start })
    }

    /// What the owner may not expect of this sandbox.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// The grant that would show a file that the machine has and the sandbox does not.
    pub fn lacks(&self, path: &Path) -> Option<PathBuf> {
        self.start
            .directory
            .join(path)
            .canonicalize()
            .ok()
            .filter(|real| self.layout.could_grant(real))
    }

    /// The grant under which the sandbox can read a path and not write it.
    pub fn only_reads(&self, path: &Path) -> Option<PathBuf> {
        self.layout.read_grant_of(path)
    }

    /// Makes an empty sandbox, to see that this machine allows one.
    pub fn probe(&self) -> Result<()> {
        let mut command = std::process::Command::new(&self.bubblewrap);
        command.env_clear().args(ISOLATION).args(["--ro-bind", "/", "/", "--proc", "/proc", "--"]);
        let said = match command.arg(&self.entry).arg("--version").stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(cause) => cause.to_string(),
        };
        Err(super::not_enforced(&self.label, &text::excerpt(said.trim(), 300)))
    }

    /// The server is not started until the handover is completed.
    pub fn spawn(
        mut self,
        spawner: &Spawner,
    ) -> io::Result<(Process, Streams, (Handover, Protection))> {
        let protection = Protection::new(&mut self.layout)?;
        private_home::prepare(&self.layout)?;
        let (input, stdin) = io::pipe()?;
        let (handover, channel) = Handover::new(self.start, input.into())?;
        // The server's variables could make bubblewrap load its code outside, so it has none of them.
        let mut command = tokio::process::Command::new(&self.bubblewrap);
        command.env_clear().current_dir("/").stdin(channel).args(ISOLATION);
        command.args(mounts(&self.layout)).arg("--ro-bind").arg(&self.entry).arg(ENTRY);
        command.args(["--", ENTRY, ENTRY_OPTION]);
        let stdin = tokio::process::ChildStdin::from_std(ChildStdin::from(OwnedFd::from(stdin)))?;
        let (process, streams) = spawner.start(command, Some(stdin))?;
        Ok((process, streams, (handover, protection)))
    }
}

fn mounts(layout: &Layout) -> Vec<OsString> {
    let (mut words, mut sealed) = (Vec::<OsString>::new(), Vec::new());
    sealed.extend(layout.mounts().all(|(path, _)| path != "/").then_some(Path::new("/")));
    for (path, mount) in layout.mounts() {
        let (option, source) = match mount {
            Mount::Read | Mount::Protected | Mount::Program => ("--ro-bind", Some(path)),
            Mount::Write => ("--bind", Some(path)),
            Mount::PrivateHome(source) => ("--bind", Some(source.as_path())),
            Mount::Scratch | Mount::HiddenDirectory => ("--tmpfs", None),
            Mount::HiddenFile => ("--ro-bind", Some(Path::new("/dev/null"))),
            Mount::Directory => ("--dir", None),
            Mount::Processes => ("--proc", None),
            Mount::Devices => ("--dev", None),
            Mount::Link(_) if layout.in_private_home(path).is_some() => continue,
            Mount::Link(target) => ("--symlink", Some(target.as_path())),
        };
        words
            .extend([option.into()].into_iter().chain(source.map(Into::into)).chain([path.into()]));
        sealed.extend((*mount == Mount::HiddenDirectory).then_some(path));
    }
    // A write that nothing keeps should fail, and not seem to succeed.
    words.extend(sealed.into_iter().flat_map(|path| ["--remount-ro".into(), path.into()]));
    words
}

/// The server's variables, less those that it only inherits and that lead out of the sandbox.
fn variables(launch: &Launch, own: &[String], home: &Path) -> BTreeMap<String, Secret> {
    let leads_out = |name: &str| {
        environment::DESKTOP.contains(&name)
            || ["XDG_", "DOCKER_", "CONTAINER_"].iter().any(|start| name.starts_with(start))
            || ["KUBECONFIG", "TMPDIR", "UV_CACHE_DIR", "UV_TOOL_DIR", "DENO_DIR"].contains(&name)
    };
    let as_text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, Secret::new(value.into_string().ok()?)))
    };
    // Without the account that the owner chose, the server would act in the default one.
    let is_chosen = |name: &String| environment::chooses_account(name) && own.contains(name);
    let given = launch.variables().filter_map(as_text);
    let mut all =
        BTreeMap::from_iter(given.filter(|(name, _)| !leads_out(name) || is_chosen(name)));
    if !launch.env.iter().any(|(name, _)| name == "HOME") {
        all.insert("HOME".to_owned(), Secret::new(home.to_string_lossy()));
    }
    all
}

/// A program on one of these paths, unless the server could have put it there.
fn trusted_program(
    name: &str,
    search_paths: &[Option<OsString>],
    layout: &Layout,
) -> Option<PathBuf> {
    let directories =
        search_paths.iter().flatten().flat_map(env::split_paths).filter(|it| it.is_absolute());
    let mut found = directories.filter_map(|directory| which::which(directory.join(name)).ok());
    found.find_map(|program| layout.resolve(&program).map(|it| it.real))
}
