use clap::Args;
use gatepost_proto::{Name, Result};

use super::{candidates, connect, logout, output, pin, terminal};
use crate::Control;

#[derive(Args)]
pub struct Remove {
    #[arg(add = candidates::labels())]
    label: Name,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let remove = || terminal::waiting("Removing it", || control.remove(&self.label));
        let done = pin::noting_kept(&self.label, remove)?;
        logout::report(&format!("Removed {}.", self.label), &done);
        connect::take_from_agents(&self.label)
            .unwrap_or_else(|error| output::report("warning", &error));
        Ok(())
    }
}
