use std::{
    fs::File,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use clap::Subcommand;
use gatepost_proto::{Error, ErrorCode, Places, Result, Stopped};

use super::{output, terminal};
use crate::{Control, programs, service::Manager};

/// A refresh that is in flight is waited for, and it may take two requests.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Subcommand)]
pub enum Daemon {
    /// Start it in the background, unless it is running
    Start,
    /// Stop it, and wait until it and its servers have ended
    Stop,
    /// Run it as a service of yours, from each login on
    Install {
        /// Print the service's files and change nothing
        #[arg(long)]
        dry_run: bool,
        /// With --dry-run, the files for another system
        #[arg(long, requires = "dry_run")]
        manager: Option<Manager>,
    },
    /// Remove the service; commands then start the daemon on demand
    Uninstall,
}

impl Daemon {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Start => {
                let daemon = Control::from_env()?.status()?.daemon;
                output::note(format!(
                    "gatepostd {} is running, pid {}.",
                    daemon.version, daemon.pid
                ));
                Ok(())
            }
            Self::Stop => {
                let stopped = stop(&Places::from_env()?)?;
                let said =
                    if stopped.is_some() { "Stopped." } else { "The daemon is not running." };
                stopped.as_ref().and_then(loss).map_or(Ok(()), Err).map(|()| output::note(said))
            }
            Self::Install { dry_run: true, manager } => {
                let units = manager.unwrap_or(Manager::NATIVE).units(&Places::from_env()?)?;
                units.iter().try_for_each(|unit| {
                    output::note(format!("# {}", unit.path.display()));
                    output::say(&unit.text)
                })
            }
            Self::Install { .. } => install(&Places::from_env()?),
            Self::Uninstall => uninstall(&Places::from_env()?),
        }
    }
}

pub fn install(places: &Places) -> Result<()> {
    keep_programs()?;
    let manager = Manager::NATIVE;
    if manager.is_anothers(places)? {
        output::warn("this takes the place of the service of another GATEPOST_HOME");
    }
    let units = manager.write(places)?;
    units.iter().for_each(|unit| output::note(format!("Wrote {}", unit.path.display())));
    let mut started = manager.enable(&units);
    if started.is_ok() {
        // A daemon that is running has neither the new settings nor the manager's eye on it.
        stop(places)?.as_ref().and_then(loss).inspect(|loss| output::report("warning", loss));
        started = terminal::waiting("Starting the service", || manager.start());
    }
    match started {
        Ok(()) => output::note("The service is running, and starts at each login."),
        Err(complaint) => {
            let message =
                format!("the service's files are in place, but it is not running: {complaint}");
            let hint = "run gatepost daemon install again from a login session; until then the daemon starts on demand";
            output::report("warning", &Error::new(ErrorCode::DaemonUnavailable, message, hint));
        }
    }
    manager.privacy_warning().into_iter().for_each(output::warn);
    manager.logout_warning().into_iter().for_each(output::warn);
    Ok(())
}

/// This comes before anything is written that names the programs.
pub fn keep_programs() -> Result<()> {
    if let Some(directory) = programs::keep_copies()? {
        output::note(format!(
            "Copied the programs to {}, where they outlast a cleaned cache. With that on your PATH, gatepost runs them.",
            directory.display()
        ));
    }
    Ok(())
}

pub fn uninstall(places: &Places) -> Result<()> {
    if Manager::NATIVE.is_anothers(places)? {
        let message = "the installed service is that of another GATEPOST_HOME, so it stays";
        let hint = "run this with the GATEPOST_HOME that it was installed with";
        return Err(Error::new(ErrorCode::NotFound, message, hint));
    }
    let disabled = terminal::waiting("Stopping the service", || Manager::NATIVE.disable());
    if !Manager::NATIVE.erase(places)? {
        output::note("No service is installed.");
        return Ok(());
    }
    output::note("The service is removed. Commands start the daemon on demand.");
    disabled
        .err()
        .iter()
        .for_each(|complaint| output::warn(&format!("its manager was not told: {complaint}")));
    Ok(())
}

/// Nothing if it was not running.
pub fn stop(places: &Places) -> Result<Option<Stopped>> {
    let (control, lock) = (Control::at(places.control_socket()?), places.lock_file());
    // Either lock may have been deleted a moment ago.
    let is_running = || is_held(&lock) || is_held(&places.store_lock_file());
    let mut stopped = is_running().then(Stopped::default);
    let deadline = Instant::now() + STOP_TIMEOUT;
    terminal::waiting("Stopping the daemon", || {
        let mut asked = false;
        if let Some(manager) = Manager::installed(places) {
            // The manager would end it by a signal, and nobody would hear which tokens were lost.
            if is_running()
                && let Ok(answer) = control.stop()
            {
                (asked, stopped) = (true, Some(answer));
            }
            // A manager that cannot be reached has no sockets open.
            let _ = manager.close_sockets();
        }
        while is_running() {
            if Instant::now() > deadline {
                let message = format!("the daemon has not stopped in {} s", STOP_TIMEOUT.as_secs());
                let hint = format!("end the process whose id is in {}", lock.display());
                return Err(Error::new(ErrorCode::DaemonUnavailable, message, hint).retryable());
            }
            // One that answers after it was asked is a new one, which an agent has started.
            if asked && control.hello().is_ok() {
                break;
            }
            // One that is still starting has the lock but no socket yet.
            if !asked && let Ok(answer) = control.stop() {
                (asked, stopped) = (true, Some(answer));
            }
            thread::sleep(PAUSE);
        }
        Ok(stopped)
    })
}

fn loss(stopped: &Stopped) -> Option<Error> {
    let cause = &stopped.lost.first()?.error;
    let labels = Vec::from_iter(stopped.lost.iter().map(|lost| &*lost.label));
    let message = format!(
        "the daemon has stopped, and the newest token of {} is lost: {cause}",
        labels.join(", ")
    );
    let logins = Vec::from_iter(labels.iter().map(|label| format!("gatepost login {label}")));
    Some(Error::new(
        cause.code,
        message,
        format!("{}; then run {}", cause.hint, logins.join(" and ")),
    ))
}

fn is_held(lock: &Path) -> bool {
    File::open(lock).is_ok_and(|file| file.try_lock_shared().is_err())
}
