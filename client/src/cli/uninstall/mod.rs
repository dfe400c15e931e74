//! `uninstall`, which takes away all that Gatepost made but the programs.

mod agents;

use std::process::{Command, Stdio};

use clap::Args;
use gatepost_proto::uninstall::{Inventory, Item, LIST_OPTION, REMOVE_OPTION, Removal};
use gatepost_proto::{Error, ErrorCode, Places, Result};
use serde::de::DeserializeOwned;

use super::{browser, daemon, output, terminal};
use crate::{Control, agents::Folders, programs, service::Manager};

const REVOKE_BY_HAND: &str = "revoke it in your account at the provider";

#[derive(Args)]
pub struct Uninstall {
    /// Show what would go and what would stay, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let places = Places::from_env()?;
        let folders = Folders::from_env()?;
        agents::check_none_is_connected(&places, &folders)?;
        // This program may be one of the copies that are about to go.
        let last_step = programs::how_to_remove();
        let inventory: Inventory =
            terminal::waiting("Looking at Gatepost's files", || ask_gatepostd(LIST_OPTION))?;
        let has_service = has_service(&places)?;
        let steps = steps(&inventory, has_service, &folders);
        if steps.is_empty() {
            output::say("Gatepost has nothing here to remove.")?;
            say_kept("This stays:", &inventory.kept, &folders)?;
            return output::say(last_step);
        }
        output::say(steps.join("\n"))?;
        // A daemon that is running goes by the last good config.
        let config_error = inventory.config_error.as_ref().filter(|_| {
            !inventory.sign_ins.is_empty() && control.without_starting().hello().is_err()
        });
        if let Some(error) = config_error {
            output::warn(&format!("no sign-in can be revoked while the config is broken: {error}"));
        }
        inventory.store_error.iter().for_each(|error| output::report("warning", error));
        if self.dry_run || !self.yes {
            say_kept("This stays:", &inventory.kept, &folders)?;
        }
        if self.dry_run || !self.is_confirmed()? {
            output::note("Nothing was changed.");
            return Ok(());
        }

        if inventory.has_store {
            sign_out(&control, &inventory.sign_ins);
        }
        if has_service {
            remove_service(&places)?;
        }
        daemon::stop(&places)?;
        let removal: Removal =
            terminal::waiting("Removing the key and the files", || ask_gatepostd(REMOVE_OPTION))?;
        browser::remove_links();
        removal.keyring_error.iter().for_each(|error| output::report("warning", error));
        if removal.failures.is_empty() {
            output::say("Gatepost's data is removed.")?;
        }
        say_kept("This was kept, and is yours to delete:", &removal.kept, &folders)?;
        output::say(last_step)?;
        output::fail_with_last(removal.failures)
    }

    fn is_confirmed(&self) -> Result<bool> {
        if !self.yes && !terminal::is_attended() {
            let message = "nothing was removed, since that needs a yes";
            return Err(Error::invalid(message, "run this at a terminal, or add --yes"));
        }
        Ok(self.yes || terminal::confirm("Go ahead? This cannot be undone."))
    }
}

fn steps(inventory: &Inventory, has_service: bool, folders: &Folders) -> Vec<String> {
    let listed = |start: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!("{start} {}", names.join(", ")))
    };
    let steps = [
        listed("Sign out of", &inventory.sign_ins),
        listed("Forget the secrets", &inventory.secrets),
        has_service.then(|| "Remove the service".to_owned()),
        inventory.has_keyring_key.then(|| "Remove the store's key from the keyring".to_owned()),
        (!inventory.removed.is_empty()).then(|| {
            format!("Stop the daemon, and remove:\n{}", table(&inventory.removed, folders))
        }),
    ];
    steps.into_iter().flatten().collect()
}

fn say_kept(heading: &str, kept: &[Item], folders: &Folders) -> Result<()> {
    match kept.is_empty() {
        true => Ok(()),
        false => output::say(format!("{heading}\n{}", table(kept, folders))),
    }
}

fn table(items: &[Item], folders: &Folders) -> String {
    let row = |item: &Item| vec![folders.shown(&item.path), item.description.clone()];
    output::table(&Vec::from_iter(items.iter().map(row)), "  ")
}

/// No failure here stops the removal, so each is told.
fn sign_out(control: &Control, labels: &[String]) {
    // A daemon that starts also ends the servers which a killed one left running.
    let mut obstacle = control.hello().err();
    for label in labels {
        let revoke = || control.logout(&label.parse()?);
        let outcome = match &obstacle {
            Some(error) => Err(error.clone()),
            None => terminal::waiting(&format!("Signing out of {label}"), revoke),
        };
        // Each further label would wait for the keyring as long.
        if let Err(error) = &outcome
            && error.code == ErrorCode::StoreLocked
        {
            obstacle = Some(error.clone());
        }
        match outcome.map_or_else(|error| Some(error.message), |done| done.warning) {
            None => output::note(format!("Signed out of {label}.")),
            Some(cause) => {
                let message = format!("the sign-in of {label} may still be valid: {cause}");
                let warning = Error::new(ErrorCode::ServerUnavailable, message, REVOKE_BY_HAND);
                output::report("warning", &warning);
            }
        }
    }
}

/// The user's one service may be that of another `GATEPOST_HOME`.
fn has_service(places: &Places) -> Result<bool> {
    let manager = Manager::NATIVE;
    let has_units = manager.units(places).is_ok_and(|all| all.iter().any(|it| it.path.exists()));
    Ok(has_units && !manager.is_anothers(places)?)
}

fn remove_service(places: &Places) -> Result<()> {
    let disabled = terminal::waiting("Stopping the service", || Manager::NATIVE.disable());
    Manager::NATIVE.erase(places)?;
    output::note("Removed the service.");
    if let Err(complaint) = disabled {
        output::warn(&format!("the service's manager was not told: {complaint}"));
    }
    Ok(())
}

fn ask_gatepostd<T: DeserializeOwned>(option: &str) -> Result<T> {
    let program = programs::daemon_of_this_version();
    let failed = |cause: String| {
        let message = format!("cannot run {}: {cause}", program.display());
        let hint = "install the gatepostd of this version beside gatepost";
        Error::new(ErrorCode::DaemonUnavailable, message, hint)
    };
    let output = Command::new(&program).arg(option).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| failed(cause.to_string()))?;
    serde_json::from_slice::<Result<T>>(&output.stdout)
        .map_err(|_| failed(format!("it gave no answer ({})", output.status)))?
}
