use std::{
    fs, io,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use clap::Args;
use gatepost_proto::{self as proto, Error, ErrorCode, Name, Places, Result};

use super::{candidates, output, terminal};
use crate::{Control, service::Manager};

#[derive(Args)]
pub struct Logs {
    /// A server [default: the daemon itself]
    #[arg(add = candidates::labels())]
    label: Option<Name>,
    /// How many of the latest lines to show
    #[arg(short = 'n', long, default_value_t = 500)]
    lines: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Logs {
    pub fn run(self) -> Result<()> {
        let mut logs = match &self.label {
            Some(label) => Control::from_env()?.logs(label)?,
            None => of_daemon(&Places::from_env()?)?,
        };
        logs.lines.drain(..logs.lines.len().saturating_sub(self.lines));
        if self.json {
            return output::json(&logs);
        }
        if logs.lines.is_empty() {
            output::note("Nothing has been logged.");
        }
        logs.lines.iter().try_for_each(output::say)
    }
}

/// Read from its file, since the daemon may be what fails to start.
fn of_daemon(places: &Places) -> Result<proto::Logs> {
    if Manager::installed(places) == Some(Manager::Systemd) {
        output::note("The service logs to the journal: journalctl --user --unit gatepost");
    }
    let path = places.log_file();
    let bytes = match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|cause| {
            let message = format!("cannot read {}: {cause}", path.display());
            Error::new(ErrorCode::InvalidConfig, message, "run this as the daemon's own user")
        })?,
    };
    Ok(proto::Logs { lines: String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect() })
}

/// Shows the end of a server's log, which often says why it did not start, less the lines `shown`.
pub fn show_last(control: &Control, label: &Name, shown: &[String]) -> Vec<String> {
    const LAST: usize = 10;
    let lines = control.logs(label).map(|logs| logs.lines).unwrap_or_default();
    let last = &lines[lines.len().saturating_sub(LAST)..];
    for line in last.iter().filter(|line| !shown.contains(line)) {
        terminal::interject(&format!("  {label} says: {line}"));
    }
    lines
}

/// Runs `work`, and shows what the server writes if that takes long. It may be waiting for the person.
pub fn relaying<T>(control: &Control, label: &Name, work: impl FnOnce() -> T) -> (T, Vec<String>) {
    const SLOW_START: Duration = Duration::from_secs(3);
    const PAUSE: Duration = Duration::from_millis(500);
    let (done, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let relay = scope.spawn(move || {
            let mut pause = SLOW_START;
            let mut shown = Vec::new();
            while is_done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = PAUSE;
                shown = show_last(control, label, &shown);
            }
            shown
        });
        let outcome = work();
        drop(done);
        (outcome, relay.join().unwrap_or_default())
    })
}
