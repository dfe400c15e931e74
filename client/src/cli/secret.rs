use clap::Subcommand;
use gatepost_proto::{Name, Result};

use super::{output, store, terminal};
use crate::Control;

#[derive(Subcommand)]
pub enum Secret {
    /// Store the value on stdin, and restart the servers that use it
    Set { name: Name },
    /// List the names
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget a value
    Remove { name: Name },
}

impl Secret {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        match self {
            Self::Set { name } => {
                let value = terminal::read_secret("secret")?;
                store::with_key(&control, || {
                    terminal::waiting("Opening the store", || {
                        control.set_secret(&name, value.clone())
                    })
                })?;
                output::note(format!("Stored. Settings name it as ${{secret:{name}}}."));
                Ok(())
            }
            Self::List { json: true } => output::json(&control.secrets()?),
            Self::List { json: false } => {
                control.secrets()?.secrets.iter().try_for_each(output::say)
            }
            Self::Remove { name } => {
                control.remove_secret(&name).map(|()| output::note("Removed."))
            }
        }
    }
}
