//! `pin` and `unpin`, and the install that they share with `upgrade`.

use std::{collections::BTreeSet, env, path::Path};

use clap::Args;
use gatepost_proto::{
    Confinement, Error, ErrorCode, Install, Installed, Name, NewInstall, Places, Result, Secret,
    UseInstall,
};
use indexmap::IndexMap;

use super::{candidates, output, terminal};
use crate::{Control, api::workspace, environment::as_text};

#[derive(Args)]
pub struct Pin {
    /// A server that npx, uvx or the like starts
    #[arg(add = candidates::labels())]
    label: Name,
    #[command(flatten)]
    flags: InstallFlags,
}

#[derive(Args)]
pub struct Unpin {
    /// A pinned server
    #[arg(add = candidates::labels())]
    label: Name,
}

#[derive(Args, Default, Clone)]
pub struct InstallFlags {
    /// The version to install, or latest [default: the newest that its command allows]
    #[arg(long, value_name = "VERSION")]
    pub to: Option<String>,
    /// Let the packages' install scripts and builds run, as you and outside any sandbox
    #[arg(long)]
    pub allow_scripts: bool,
    /// Ask nothing; install scripts still need --allow-scripts
    #[arg(long, short)]
    pub yes: bool,
    /// Whether the version that is in use is installed again.
    #[arg(skip)]
    pub same_version: bool,
}

impl Pin {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        match confinement(&control, label)?.and_then(|it| it.install) {
            // Pinning twice must not be an upgrade that nobody has looked at.
            Some(install) if self.flags.to.as_ref().is_some_and(|to| *to != install.version) => {
                let message = format!("{label} is already pinned to {}", named(&install));
                Err(Error::invalid(message, format!("gatepost upgrade {label} --to VERSION")))
            }
            Some(_) if self.flags.allow_scripts => pin(
                &control,
                label,
                &InstallFlags { to: None, same_version: true, ..self.flags.clone() },
            ),
            Some(install) => {
                output::note(format!(
                    "{label} is already pinned to {}.\n  hint: gatepost upgrade {label}",
                    named(&install)
                ));
                Ok(())
            }
            _ => pin(&control, label, &self.flags),
        }
    }
}

impl Unpin {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        noting_kept(label, || terminal::waiting("Unpinning it", || control.unpin(label)))?;
        output::note(format!("{label} is not pinned, and starts by its command."));
        Ok(())
    }
}

/// Leaves the server as it was if it does not start from the install.
fn pin(control: &Control, label: &Name, flags: &InstallFlags) -> Result<()> {
    let installed = install(control, label, flags)?;
    check_started(control, label, &installed)?;
    switch(control, label, &installed.install)
}

/// Pins a server with no question. One that has install scripts is left as it is, since it may
/// start without them and still fail at a call.
pub fn pin_as_planned(control: &Control, label: &Name) -> Result<()> {
    let installed =
        install(control, label, &InstallFlags { yes: true, ..InstallFlags::default() })?;
    if !installed.skipped_scripts.is_empty() {
        control.discard_install(label, &installed.install.id)?;
        let hint = format!("gatepost pin {label} asks whether they may run");
        return Err(Error::invalid("it has install scripts", hint));
    }
    check_started(control, label, &installed)?;
    let install = UseInstall::new(installed.install.id.clone());
    noting_kept(label, || control.pin(label, &install)).map(drop)
}

/// Whether it is worth asking the daemon to pin this command.
pub fn is_runner(command: &str) -> bool {
    Path::new(command).file_stem().is_some_and(|name| name == "npx" || name == "uvx")
}

/// Makes an install that is not yet in use. At a terminal it asks whether its scripts may run.
pub fn install(control: &Control, label: &Name, flags: &InstallFlags) -> Result<Installed> {
    let variables = env::vars_os().filter_map(as_text).map(|(name, it)| (name, Secret::new(it)));
    let request = NewInstall::default()
        .with_version(flags.to.clone())
        .with_same_version(flags.same_version)
        .with_environment(IndexMap::from_iter(variables))
        .with_workspace(workspace());
    let run = |scripts: bool| {
        terminal::with_progress(&format!("Installing {label}"), |show| {
            control.install(label, &request.clone().with_scripts(scripts), show)
        })
    };
    let installed = run(flags.allow_scripts)?;
    if installed.skipped_scripts.is_empty()
        || has_same_packages(&installed) && installed.error.is_none()
    {
        return Ok(installed);
    }
    let outcome = if installed.error.is_some() { "does not start" } else { "starts" };
    let packages = installed.skipped_scripts.join(", ");
    output::warn(&format!(
        "the install scripts of {packages} did not run, and {label} {outcome} without them"
    ));
    if !flags.yes
        && terminal::is_attended()
        && terminal::confirm("Run them, as you and outside any sandbox?")
    {
        control.discard_install(label, &installed.install.id)?;
        return run(true);
    }
    Ok(installed)
}

pub fn has_same_packages(installed: &Installed) -> bool {
    installed.current.is_some()
        && installed.added_packages.is_empty()
        && installed.removed_packages.is_empty()
}

/// Removes an install from which the server did not start.
pub fn check_started(control: &Control, label: &Name, installed: &Installed) -> Result<()> {
    let Some(error) = &installed.error else { return Ok(()) };
    installed.log.iter().for_each(|line| output::note(format!("  {label} says: {line}")));
    control.discard_install(label, &installed.install.id)?;
    let hint = match error.code {
        ErrorCode::ServerUnavailable if !installed.skipped_scripts.is_empty() => {
            "it may need its install scripts, which --allow-scripts lets run"
        }
        ErrorCode::ServerUnavailable => "see what it said, or choose another version with --to",
        _ => &error.hint,
    };
    let message = format!(
        "{label} was left as it is, since {} does not work: {error}",
        named(&installed.install)
    );
    Err(Error::new(ErrorCode::ServerUnavailable, message, hint))
}

pub fn switch(control: &Control, label: &Name, install: &Install) -> Result<()> {
    noting_kept(label, || control.pin(label, &UseInstall::new(install.id.clone())))?;
    output::note(format!("Pinned {label} to {}.", named(install)));
    Ok(())
}

/// Does what may remove an install or a private home, and says where the server's data from there went.
pub fn noting_kept<T>(label: &Name, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let directory = Places::from_env()?.kept_dir(label);
    let listed = || {
        let entries = directory.read_dir().into_iter().flatten().flatten();
        BTreeSet::from_iter(entries.map(|entry| entry.path()))
    };
    let before = listed();
    let done = work();
    for kept in listed().difference(&before) {
        output::note(format!("A copy of what {label} wrote is kept in {}.", kept.display()));
    }
    done
}

/// Nothing for a label that is not a program.
pub fn confinement(control: &Control, label: &Name) -> Result<Option<Confinement>> {
    Ok(confinements(control)?.swap_remove(label))
}

/// Those of the servers that are programs, in the config's order.
pub fn confinements(control: &Control) -> Result<IndexMap<Name, Confinement>> {
    let servers = control.status()?.servers.into_iter();
    Ok(servers.filter_map(|server| Some((server.label, *server.confinement?))).collect())
}

pub fn named(install: &Install) -> String {
    format!("{} {}", install.package, install.version)
}
