//! The programs that make a sandbox, and how they are started.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use rustix::fs::Mode;
use rustix::process::{getgid, getuid};

use super::entry::name_files;
use super::layout::{Layout, Mount};
use super::mounts;
use crate::platform::sandbox::ENTRY_OPTION;

/// Where the sandbox has `gatepostd`. No grant can lie over `/dev`.
pub const ENTRY: &str = "/dev/gatepost/entry";
const TUN: &str = "/dev/net/tun";

/// The entry ends the sandbox when its starter has gone, which `--die-with-parent` would do already
/// when a thread has. A run shares the person's terminal, so `--new-session` is for servers alone.
const ISOLATION: [&str; 5] = ["--unshare-all", "--unshare-user", "--as-pid-1", "--cap-drop", "ALL"];

/// The entry makes the network with these, and gives them up before it starts the command.
const CAPABILITIES: [&str; 3] = ["CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_SETPCAP"];

pub struct Bubblewrap {
    pub program: PathBuf,
    entry: PathBuf,
}

impl Bubblewrap {
    /// `what` names the server or the command. `daemon` is the `gatepostd` that is running.
    pub fn find(
        what: &str,
        daemon: Option<&Path>,
        search_paths: &[Option<OsString>],
        layout: &Layout,
    ) -> Result<Self> {
        Self::find_by(what, daemon, |name| trusted_program(name, search_paths, layout))
    }

    /// For a sandbox in which nothing can be written.
    pub fn on_own_path(daemon: Option<&Path>) -> Result<Self> {
        let search_paths = [env::var_os("PATH")];
        Self::find_by("its command", daemon, |name| programs(name, &search_paths).next())
    }

    fn find_by(
        what: &str,
        daemon: Option<&Path>,
        find: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Self> {
        let program = find("bwrap").ok_or_else(|| {
            let message =
                format!("{what} is to run in a sandbox, and bubblewrap (bwrap) is not on the PATH");
            error!(InvalidConfig, message, "install the package bubblewrap")
        })?;
        let entry = daemon.filter(|own| own.is_file()).map(Path::to_owned);
        let entry = entry.or_else(|| find("gatepostd")).ok_or_else(|| {
            let message = format!("the sandbox of {what} needs gatepostd, which was not found");
            error!(InvalidConfig, message, "put it on the PATH")
        })?;
        Ok(Self { program, entry })
    }

    /// All that follows the program on its command line.
    pub fn arguments(&self, layout: &Layout) -> Vec<OsString> {
        self.around(links_to_name_files(layout).chain(mounts::options(layout)))
    }

    /// The same for a sandbox that has all files, read-only.
    pub fn arguments_for_probe(&self) -> Vec<OsString> {
        self.around(["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"].map(OsString::from))
    }

    fn around(&self, mounts: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
        let mut words = Vec::from(ISOLATION.map(OsString::from));
        words
            .extend(self.capabilities().into_iter().flat_map(|it| ["--cap-add".into(), it.into()]));
        words.extend(mounts);
        words.extend(["--dev-bind-try", TUN, TUN].map(OsString::from));
        words.extend(["--ro-bind".into(), self.entry.clone().into(), ENTRY.into()]);
        words.extend(["--", ENTRY, ENTRY_OPTION].map(OsString::from));
        words
    }

    fn capabilities(&self) -> Vec<&'static str> {
        let is_setuid = self.program.metadata().is_ok_and(|it| it.mode() & Mode::SUID.bits() != 0);
        if getuid().is_root() && getgid().is_root() {
            CAPABILITIES.into()
        } else if is_setuid {
            // Such a bubblewrap ends when it is asked for one.
            Vec::new()
        } else {
            // The entry then needs a network namespace of its own. This gives it no power over the
            // mounts, which belong to the user namespace above, as bubblewrap's network does.
            [&CAPABILITIES[..], &["CAP_SYS_ADMIN"]].concat()
        }
    }
}

/// A grant that shows the machine's own file comes first, and look-ups still work with that one.
fn links_to_name_files(layout: &Layout) -> impl Iterator<Item = OsString> {
    let links = name_files::NAMES.into_iter().filter_map(|name| {
        let link = Path::new("/etc").join(name);
        let is_taken = layout
            .mounts()
            .any(|(path, mount)| link.starts_with(path) && *mount != Mount::Directory);
        let target = Path::new(name_files::DIRECTORY).join(name);
        (!is_taken).then(|| ["--symlink".into(), target.into(), link.into()])
    });
    links.flatten()
}

/// A program on one of these paths, unless the sandbox could have put it there.
fn trusted_program(
    name: &str,
    search_paths: &[Option<OsString>],
    layout: &Layout,
) -> Option<PathBuf> {
    programs(name, search_paths).find_map(|program| layout.resolve(&program).map(|it| it.real))
}

fn programs(name: &str, search_paths: &[Option<OsString>]) -> impl Iterator<Item = PathBuf> {
    let directories =
        search_paths.iter().flatten().flat_map(env::split_paths).filter(|it| it.is_absolute());
    directories.filter_map(move |directory| which::which(directory.join(name)).ok())
}
