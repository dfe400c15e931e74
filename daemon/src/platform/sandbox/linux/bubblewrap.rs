//! The programs that make a sandbox, and how they are started.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gatepost_proto::{Result, text};

use super::{layout::Layout, mounts};
use crate::platform::sandbox::ENTRY_OPTION;

/// Where the sandbox has `gatepostd`. No grant can lie over `/dev`.
const ENTRY: &str = "/dev/gatepost/entry";

/// The entry ends the sandbox when its starter has gone, which `--die-with-parent` would do already
/// when a thread has. A run shares the person's terminal, so `--new-session` is for servers alone.
const ISOLATION: [&str; 5] = ["--unshare-all", "--unshare-user", "--as-pid-1", "--cap-drop", "ALL"];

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
        let program = trusted_program("bwrap", search_paths, layout).ok_or_else(|| {
            let message =
                format!("{what} is to run in a sandbox, and bubblewrap (bwrap) is not on the PATH");
            error!(InvalidConfig, message, "install the package bubblewrap")
        })?;
        let entry = daemon.filter(|own| own.is_file()).map(Path::to_owned);
        let entry = entry.or_else(|| trusted_program("gatepostd", search_paths, layout));
        let entry = entry.ok_or_else(|| {
            let message = format!("the sandbox of {what} needs gatepostd, which was not found");
            error!(InvalidConfig, message, "put it on the PATH")
        })?;
        Ok(Self { program, entry })
    }

    /// All that follows the program on its command line.
    pub fn arguments(&self, layout: &Layout) -> Vec<OsString> {
        let mut words = Vec::from(ISOLATION.map(OsString::from));
        words.extend(mounts::options(layout));
        words.extend(["--ro-bind".into(), self.entry.clone().into(), ENTRY.into()]);
        words.extend(["--", ENTRY, ENTRY_OPTION].map(OsString::from));
        words
    }

    /// Makes an empty sandbox, to see that this machine allows one. The error is what bubblewrap said.
    pub fn probe(&self) -> Result<(), String> {
        let mut command = Command::new(&self.program);
        command.env_clear().args(ISOLATION).args(["--ro-bind", "/", "/", "--proc", "/proc", "--"]);
        let said = match command.arg(&self.entry).arg("--version").stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(cause) => cause.to_string(),
        };
        Err(text::excerpt(said.trim(), 300))
    }
}

/// A program on one of these paths, unless the sandbox could have put it there.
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
