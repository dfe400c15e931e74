//! `disable`, `enable` and `restart`.

use clap::Args;
use gatepost_proto::{Name, Result};

use super::{candidates, logs, output, terminal};
use crate::Control;

#[derive(Args)]
pub struct OneLabel {
    #[arg(add = candidates::labels())]
    label: Name,
}

impl OneLabel {
    pub fn disable(self) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        terminal::waiting(&format!("Stopping {label}"), || control.set_disabled(label, true))?;
        output::note(format!(
            "Disabled {label}. Its rules and sign-in stay, and gatepost enable {label} brings it back."
        ));
        Ok(())
    }

    pub fn enable(self) -> Result<()> {
        Control::from_env()?.set_disabled(&self.label, false)?;
        output::note(format!("Enabled {}.", self.label));
        Ok(())
    }

    pub fn restart(self) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        let status = terminal::waiting(&format!("Restarting {label}"), || control.restart(label))?;
        if let Some(error) = status.error {
            logs::show_last(&control, label, &[]);
            return Err(error);
        }
        output::note(format!(
            "Restarted {label}, with {}.",
            output::counted(status.tools.len(), "tool")
        ));
        Ok(())
    }
}
