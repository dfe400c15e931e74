use clap::Args;
use gatepost_proto::{LoggedOut, Name, Result};

use super::{candidates, output, terminal};
use crate::Control;

#[derive(Args)]
pub struct Logout {
    #[arg(add = candidates::labels())]
    label: Name,
}

impl Logout {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let done = terminal::waiting("Revoking the sign-in", || control.logout(&self.label))?;
        report(&format!("Signed out of {}.", self.label), &done);
        let label = &self.label;
        if control
            .status()?
            .slots
            .iter()
            .any(|it| it.label == *label && it.signs_in_itself && !it.disabled)
        {
            output::note(format!(
                "{label} needs no person to sign in, so it signs in again when an agent next uses it. \
                 To keep agents from it, run gatepost disable {label}."
            ));
        }
        Ok(())
    }
}

pub fn report(headline: &str, done: &LoggedOut) {
    output::note(headline);
    if let Some(warning) = &done.warning {
        output::warn(&format!("the token is forgotten here, but may still be valid: {warning}"));
    }
}
