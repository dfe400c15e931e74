use clap::Args;
use gatepost_proto::{Name, Result};

use super::{logout, terminal};
use crate::Control;

#[derive(Args)]
pub struct Remove {
    label: Name,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let done = terminal::waiting("Removing it", || control.remove(&self.label))?;
        logout::report(&format!("Removed {}.", self.label), &done);
        Ok(())
    }
}
