//! The daemon as a service of the user's: systemd, launchd or a Windows logon task.

mod launchd;
mod units;

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use gatepost_proto::{Places, Result, text};
pub use units::Unit;

use crate::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
    LogonTask,
}

/// What went wrong in talking to a manager.
pub type Complaint = String;

impl Manager {
    pub const NATIVE: Self = match (cfg!(windows), cfg!(target_os = "macos")) {
        (true, _) => Self::LogonTask,
        (_, true) => Self::Launchd,
        _ => Self::Systemd,
    };

    /// A user has one service, so a daemon in another `GATEPOST_HOME` is not it.
    pub fn installed(places: &Places) -> Option<Self> {
        let unit = PathBuf::from(fs::read_to_string(places.service_file()).ok()?);
        let is_ours = match Self::NATIVE {
            Self::LogonTask => unit.exists(),
            native => fs::read_to_string(unit).ok()?.contains(&native.mark(places).ok()?),
        };
        is_ours.then_some(Self::NATIVE)
    }

    /// Whether the user's one service is there, and is that of another `GATEPOST_HOME`.
    pub fn is_anothers(self, places: &Places) -> Result<bool> {
        let (unit, mark) = (fs::read_to_string(&self.paths(places)?[0]), self.mark(places)?);
        Ok(unit.is_ok_and(|unit| !unit.contains(&mark)))
    }

    pub fn write(self, places: &Places) -> Result<Vec<Unit>> {
        let units = self.units(places)?;
        for unit in &units {
            // A proxy's URL may hold a password, so an older file's permissions are not kept.
            files::remove(&unit.path)?;
            files::replace(&unit.path, &self.encode(&unit.text))?;
        }
        files::replace(&places.service_file(), units[0].path.as_os_str().as_encoded_bytes())?;
        Ok(units)
    }

    /// Says whether there was anything to remove.
    pub fn erase(self, places: &Places) -> Result<bool> {
        let mut found = files::remove(&places.service_file())?;
        for path in self.paths(places)? {
            found |= files::remove(&path)?;
        }
        if self == Self::Systemd {
            // These are left if the manager could not be asked to disable the units.
            let directory = self.directory(places)?;
            files::remove(&directory.join("default.target.wants/gatepost.service"))?;
            files::remove(&directory.join("sockets.target.wants/gatepost.socket"))?;
            let _ = systemctl(&["daemon-reload"]);
        }
        Ok(found)
    }

    /// Makes the manager read the units, and start the daemon at each login.
    pub fn enable(self, units: &[Unit]) -> Result<(), Complaint> {
        let unit = units[0].path.to_string_lossy();
        match self {
            Self::Systemd => systemctl(&["daemon-reload"])
                .and_then(|()| systemctl(&["enable", "gatepost.service"])),
            Self::Launchd => launchd_job().load(&unit),
            Self::LogonTask => {
                run("schtasks", &["/Create", "/F", "/TN", &task(), "/XML", &unit]).map(drop)
            }
        }
    }

    pub fn disable(self) -> Result<(), Complaint> {
        match self {
            Self::Systemd => {
                systemctl(&["disable", "--now", "gatepost.service", "gatepost.socket"])
            }
            Self::Launchd => launchd_job().unload(),
            Self::LogonTask => run("schtasks", &["/Delete", "/F", "/TN", &task()]).map(drop),
        }
    }

    pub fn start(self) -> Result<(), Complaint> {
        match self {
            Self::Systemd => {
                // After a few failed starts systemd refuses more, even once the cause is mended.
                let _ = systemctl(&["reset-failed", "gatepost.socket", "gatepost.service"]);
                // Left open, the sockets would take connections that no daemon answers.
                systemctl(&["start", "gatepost.service"])
                    .inspect_err(|_| drop(self.close_sockets()))
            }
            Self::Launchd => launchd_job().start(),
            Self::LogonTask => run("schtasks", &["/Run", "/TN", &task()]).map(drop),
        }
    }

    /// Without this, the next client that looks for a stopped daemon would start it.
    pub fn close_sockets(self) -> Result<(), Complaint> {
        match self {
            Self::Systemd => systemctl(&["stop", "gatepost.socket", "gatepost.service"]),
            Self::Launchd | Self::LogonTask => Ok(()),
        }
    }

    /// What the person should know if the service has other permissions than their terminal.
    pub fn privacy_warning(self) -> Option<&'static str> {
        (self == Self::Launchd).then_some(
            "the service has none of your terminal's access to Documents and other protected folders; run gatepost doctor, and say yes where macOS asks about gatepostd",
        )
    }

    /// What the person should know if the service ends with their last login.
    pub fn logout_warning(self) -> Option<&'static str> {
        if self != Self::Systemd {
            return Some(
                "the service stops when you log out; a command over SSH then starts a daemon of its own",
            );
        }
        let linger = run("loginctl", &["show-user", &user_id(), "--property=Linger", "--value"]);
        (!linger.is_ok_and(|linger| linger.trim() == "yes")).then_some(
            "the service will stop when you log out; to keep it, run: loginctl enable-linger",
        )
    }

    fn directory(self, places: &Places) -> Result<PathBuf> {
        let base = crate::files::user_directories()?;
        Ok(match self {
            Self::Systemd => base.config_dir().join("systemd/user"),
            Self::Launchd => base.home_dir().join("Library/LaunchAgents"),
            Self::LogonTask => places.state_dir(),
        })
    }

    fn paths(self, places: &Places) -> Result<Vec<PathBuf>> {
        let names: &[&str] = match self {
            Self::Systemd => &["gatepost.socket", "gatepost.service"],
            Self::Launchd => &["gatepost.plist"],
            Self::LogonTask => &["gatepost.xml"],
        };
        let directory = self.directory(places)?;
        Ok(names.iter().map(|name| directory.join(name)).collect())
    }

    /// schtasks reads only UTF-16.
    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::LogonTask => {
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Self::Systemd | Self::Launchd => text.into(),
        }
    }
}

fn systemctl(arguments: &[&str]) -> Result<(), Complaint> {
    run("systemctl", &[&["--user"], arguments].concat()).map(drop)
}

fn run(program: &str, arguments: &[&str]) -> Result<String, Complaint> {
    let mut command = Command::new(program);
    // Cron and an agent's scrubbed environment lack it, and systemctl finds its manager by it.
    if cfg!(target_os = "linux") && env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", user_id()));
    }
    let output = command.args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| format!("cannot run {program}: {cause}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(format!(
        "{program} says: {}",
        text::excerpt(String::from_utf8_lossy(&output.stderr).trim(), 300)
    ))
}

fn launchd_job() -> launchd::Job<impl FnMut(&[&str]) -> Result<(), Complaint>> {
    launchd::Job::new(&user_id(), |arguments: &[&str]| run("launchctl", arguments).map(drop))
}

/// The tasks of all users share one list.
fn task() -> String {
    format!("Gatepost for {}", user_id().replace('\\', " "))
}

#[cfg(unix)]
fn user_id() -> String {
    rustix::process::geteuid().as_raw().to_string()
}

#[cfg(windows)]
fn user_id() -> String {
    ["USERDOMAIN", "USERNAME"].map(|name| env::var(name).unwrap_or_default()).join("\\")
}
