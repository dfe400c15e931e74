use clap::Args;
use gatepost_proto::{Name, Places, ProfileSettings, Result};

use super::output;
use crate::{
    Control,
    adopt::{Hookup, Ledger, Survey, unless_gone},
    agents::{Folders, Host},
};

#[derive(Args)]
pub struct Disconnect {
    #[arg(ignore_case = true)]
    agent: Host,
    /// Has no effect, since nothing is asked
    #[arg(long, short, hide = true)]
    yes: bool,
}

impl Disconnect {
    pub fn run(self) -> Result<()> {
        let host = self.agent;
        let folders = Folders::from_env()?;
        let mut ledger = Ledger::open(&Places::from_env()?)?;
        let was_connected = ledger.hosts().contains(&host);
        restore_files(host, &mut ledger, &folders)?;
        retire_profile(host, &mut ledger, &Control::from_env()?, &folders)?;
        output::note(match was_connected {
            true => format!(
                "Disconnected {host}. Gatepost keeps the servers; gatepost remove takes one out."
            ),
            false => format!("gatepost connect has changed no file of {host}."),
        });
        Ok(())
    }
}

/// This needs no daemon, so it works when the daemon does not.
pub fn restore_files(host: Host, ledger: &mut Ledger, folders: &Folders) -> Result<()> {
    let files = Vec::from_iter(ledger.steps(host).map(|(change, _)| change.file.clone()));
    let undone = undo_changes(host, ledger, folders);
    host.after_undo(&files, folders).and(undone)?;
    ledger.forget_agent(host)
}

fn undo_changes(host: Host, ledger: &mut Ledger, folders: &Folders) -> Result<()> {
    while let Some(change) = ledger.undo_last(host, folders)? {
        let file = folders.shown(&change.file);
        match change.backup {
            None if change.file.exists() => output::note(format!("Restored {file}")),
            None => output::note(format!("Removed {file}")),
            Some(backup) => output::warn(&format!(
                "an entry of {file} has been replaced or removed since, and is left so; {} has its earlier form",
                folders.shown(&backup)
            )),
        }
    }
    Ok(())
}

/// Revokes the rules that `connect` made. Its profile goes too, unless the person has put it to use.
pub fn retire_profile(
    host: Host,
    ledger: &mut Ledger,
    control: &Control,
    folders: &Folders,
) -> Result<()> {
    for (_, id) in ledger.made.rules.iter().filter(|(whose, _)| *whose == host) {
        unless_gone(control.revoke_rule(id))?;
    }
    ledger.made.rules.retain(|(whose, _)| *whose != host);
    ledger.made.restrictions.retain(|(whose, _)| *whose != host);
    if ledger.made.profiles.contains(&host) {
        let name = host.profile()?;
        let survey = Survey::of_hosts(Host::all(), folders);
        let is_used =
            Hookup::all_in(&survey).iter().any(|hookup| hookup.profile.as_deref() == Some(&name))
                || control
                    .rules()?
                    .rules
                    .iter()
                    .any(|rule| rule.session.is_none() && rule.profile.as_ref() == Some(&name))
                || has_settings(&name, control)?;
        match is_used {
            true => output::note(format!(
                "Profile {name} has settings, rules or entries of yours, so it stays."
            )),
            false => unless_gone(control.remove_profile(&name))?,
        }
        ledger.made.profiles.retain(|made| *made != host);
    }
    ledger.save()
}

fn has_settings(profile: &Name, control: &Control) -> Result<bool> {
    Ok(control
        .settings()?
        .profiles
        .get(profile)
        .is_some_and(|it| *it != ProfileSettings::default()))
}
