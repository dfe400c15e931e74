use std::{
    fs::File,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use clap::Subcommand;
use gatepost_proto::{Error, ErrorCode, Places, Result};

use super::{output, terminal};
use crate::Control;

/// A refresh that is in flight is waited for, and it may take two requests.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Subcommand)]
pub enum Daemon {
    /// Start it in the background, unless it is running
    Start,
    /// Stop it, and wait until it and its servers have ended
    Stop,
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
            Self::Stop => stop(&Places::from_env()?),
        }
    }
}

fn stop(places: &Places) -> Result<()> {
    let (control, lock) = (Control::at(places.control_socket()?), places.lock_file());
    if !is_held(&lock) {
        output::note("The daemon is not running.");
        return Ok(());
    }
    let deadline = Instant::now() + STOP_TIMEOUT;
    terminal::waiting("Stopping the daemon", || {
        let mut asked = false;
        while is_held(&lock) {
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
            asked = asked || control.shut_down().is_ok();
            thread::sleep(PAUSE);
        }
        Ok(())
    })?;
    output::note("Stopped.");
    Ok(())
}

fn is_held(lock: &Path) -> bool {
    File::open(lock).is_ok_and(|file| file.try_lock_shared().is_err())
}
