use std::{fs, io};

use clap::Args;
use gatepost_proto::{self as proto, Error, ErrorCode, Name, Places, Result};

use super::output;
use crate::{Control, service::Manager};

#[derive(Args)]
pub struct Logs {
    /// A server [default: the daemon itself]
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
    Ok(Vec::from_iter(String::from_utf8_lossy(&bytes).lines().map(str::to_owned)).into())
}
