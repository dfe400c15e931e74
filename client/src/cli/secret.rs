use std::{env, path::Path};

use clap::Subcommand;
use gatepost_proto::{Name, Period, Places, Result, SecretCommand};

use super::{candidates, output, store, terminal};
use crate::{Control, adopt::Ledger, api::workspace, environment};

#[derive(Subcommand)]
pub enum Secret {
    /// Store the value on stdin, or a command that prints it; the servers that use it restart
    Set {
        #[arg(add = candidates::secrets())]
        name: Name,
        /// How long the command may take [default: 30s]
        #[arg(long, value_name = "TIME", requires = "command")]
        timeout: Option<Period>,
        /// A program that prints the secret, such as: pass show work/crm
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// List the names
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget a value
    Remove {
        #[arg(add = candidates::secrets())]
        name: Name,
    },
}

impl Secret {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        match self {
            Self::Set { name, timeout, command } if !command.is_empty() => {
                let command = as_in_this_shell(command).with_timeout(timeout);
                keep_from_undo(&name)?;
                store::with_key(&control, || control.set_secret_command(&name, &command))?;
                output::note(format!(
                    "Settings name it as ${{secret:{name}}}. The command runs each time that it is needed, and gatepost doctor tries it."
                ));
                Ok(())
            }
            Self::Set { name, .. } => {
                let value = terminal::read_secret("secret")?;
                keep_from_undo(&name)?;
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

/// A secret that an import stored is the person's own once they set it.
fn keep_from_undo(name: &Name) -> Result<()> {
    let places = Places::from_env()?;
    // Nothing can be undone by a ledger that cannot be read.
    let labels = Ledger::read(&places).map(|ledger| ledger.made.labels).unwrap_or_default();
    if !labels.iter().any(|imported| imported.has_stored(name)) {
        return Ok(());
    }
    let mut ledger = Ledger::open(&places)?;
    ledger.made.labels.iter_mut().for_each(|imported| imported.note_secret_set(name));
    ledger.save()
}

/// The command as this shell would run it, since the daemon may be started by another.
fn as_in_this_shell(command: Vec<String>) -> SecretCommand {
    let is_relative = |word: &String| Path::new(word).is_relative() && Path::new(word).is_file();
    let cwd = workspace().filter(|_| command.iter().any(is_relative));
    let path = env::var("PATH").map(|path| ("PATH".to_owned(), path));
    let variables = path.into_iter().chain(environment::of_password_managers());
    let mut command = SecretCommand::new(command).with_cwd(cwd);
    command.env =
        variables.map(|(name, value)| (name, gatepost_proto::Secret::new(value))).collect();
    command
}
