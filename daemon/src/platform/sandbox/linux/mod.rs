//! Linux: bubblewrap, with every namespace of its own.

mod bubblewrap;
mod descriptors;
mod directory;
mod entry;
mod entry_channel;
mod git;
mod layout;
mod mount_guard;
mod mounts;
mod netlink;
mod open_sockets;
mod ports;
mod private_home;
mod probe;
mod protected_files;
mod run;
mod run_by_others;
mod runtime;
mod server_files;
mod system;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::{env, io, iter};

use bubblewrap::Bubblewrap;
pub use entry::enter;
use entry_channel::EntryChannel;
pub use entry_channel::ProxySocket;
use gatepost_proto::{Name, Result, Secret, entry::Start, environment};
use layout::Layout;
pub use mount_guard::MountGuard;
use mount_guard::MountedFiles;
pub use ports::listening_on_loopback;
pub use probe::probe;
pub use run::{ProjectWatch, finish_agent, keep_sign_ins_alike, plan_run};

use super::{Description, Support};
use crate::platform::process::{Launch, Process, Spawner, Streams};

/// One start of a server in its sandbox, worked out from the disk as it is now.
pub struct Plan {
    label: Name,
    bubblewrap: Bubblewrap,
    layout: Layout,
    mounted: MountedFiles,
    start: Start,
    notes: Vec<String>,
}

impl Plan {
    /// Any step of this may hang with the file system that it touches.
    pub fn new(description: &Description, launch: &Launch) -> Result<Self> {
        let label = &description.label;
        let directory = launch.directory();
        let mut layout = server_files::outline(description)?;
        let mut variables = variables(launch, &description.own_variables, layout.home());
        let mounted = server_files::complete(&mut layout, description, launch, &mut variables)?;

        let search_path = [env::var_os("PATH"), launch.search_path()];
        let daemon = description.daemon.as_deref();
        let bubblewrap =
            Bubblewrap::find(label, daemon, &search_path, &layout).map_err(|mut error| {
                error.hint = format!("{}; see gatepost logs {label}", error.hint);
                error
            })?;
        let withheld = description.workspace.iter().filter(|it| !layout.is_writable(it));
        let notes = withheld.map(|it| {
            format!("its workspace {} holds your whole home, so it is left out", it.display())
        });
        let arguments = launch.args.iter().map(Secret::expose);
        let start = Start {
            command: iter::once(&*launch.command).chain(arguments).map(Into::into).collect(),
            variables: variables
                .iter()
                .map(|(name, it)| (name.clone(), it.expose().into()))
                .collect(),
            directory: launch.cwd.as_ref().map_or_else(|| layout.home().to_owned(), |_| directory),
            sockets: layout.granted_sockets(),
            ..Start::default()
        };
        Ok(Self {
            label: label.clone(),
            bubblewrap,
            notes: notes.chain(mounted.covered.notes.clone()).collect(),
            layout,
            mounted,
            start,
        })
    }

    /// What the owner may not expect of this sandbox.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// The grant that would show a file that the machine has and the sandbox does not.
    pub fn missing_grant_for(&self, path: &Path) -> Option<PathBuf> {
        self.start
            .directory
            .join(path)
            .canonicalize()
            .ok()
            .filter(|real| self.layout.could_grant(real))
    }

    /// The grant under which the sandbox can read a path and not write it.
    pub fn read_grant_of(&self, path: &Path) -> Option<PathBuf> {
        self.layout.read_grant_of(path)
    }

    /// Makes an empty sandbox, to see that this machine allows one.
    pub fn probe(&self) -> Result<()> {
        match probe::probe_with(&self.bubblewrap) {
            Support::Whole | Support::OnlyProxy(_) => Ok(()),
            Support::Refused(said) => Err(super::not_enforced(&self.label, &said)),
            Support::NotInstalled(missing) => Err(missing),
        }
    }

    /// The server is not started until `EntryChannel::complete` is called.
    pub fn spawn(
        mut self,
        spawner: &Spawner,
    ) -> io::Result<(Process, Streams, (EntryChannel, MountGuard))> {
        let mount_guard = MountGuard::new(&mut self.layout, self.mounted)?;
        private_home::prepare(&self.layout)?;
        let (input, stdin) = io::pipe()?;
        let (channel, far_end) = EntryChannel::new(self.start, input.into())?;
        // The server's variables could make bubblewrap load its code outside, so it has none of them.
        let mut command = tokio::process::Command::new(&self.bubblewrap.program);
        command.env_clear().current_dir("/").stdin(far_end).arg("--new-session");
        command.args(self.bubblewrap.arguments(&self.layout));
        let stdin = tokio::process::ChildStdin::from_std(ChildStdin::from(OwnedFd::from(stdin)))?;
        let (process, streams) = spawner.start(command, Some(stdin))?;
        Ok((process, streams, (channel, mount_guard)))
    }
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
