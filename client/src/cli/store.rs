use std::{env, path::PathBuf};

use clap::Subcommand;
use gatepost_proto::{Error, KeyFile, Result, UseKeyFile};

use super::{output, terminal};
use crate::Control;

#[derive(Subcommand)]
pub enum Store {
    /// Keep the store's key in a file instead of the keyring
    KeyFile {
        /// Made if it is missing [default: store.key beside config.toml]
        path: Option<PathBuf>,
    },
    /// Forget every sign-in and secret, for a store whose key is lost
    Reset {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

impl Store {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        match self {
            Self::KeyFile { path } => choose_key_file(&control, path),
            Self::Reset { yes } => {
                let question = "Forget every sign-in and secret? This cannot be undone.";
                if !(yes || terminal::is_attended() && terminal::confirm(question)) {
                    let message = "nothing was forgotten, since that needs a yes";
                    return Err(Error::invalid(message, "gatepost store reset --yes"));
                }
                control.reset_store().map(|()| output::note("The store is empty."))
            }
        }
    }
}

/// What happens at a terminal when there is no keyring for the store's key.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutKeyring {
    OfferFile,
    /// The person has agreed to a plan that said so.
    UseFile,
}

/// Runs work that needs the store's key. A daemon that is already running has not seen this
/// command's `GATEPOST_KEY_FILE`, and a person without a keyring is offered a file.
pub fn with_key<T>(control: &Control, work: impl Fn() -> Result<T>) -> Result<T> {
    with_key_or(WithoutKeyring::OfferFile, control, work)
}

pub fn with_key_or<T>(
    without_keyring: WithoutKeyring,
    control: &Control,
    work: impl Fn() -> Result<T>,
) -> Result<T> {
    if let Some(path) = env::var_os("GATEPOST_KEY_FILE").filter(|path| !path.is_empty()) {
        use_key_file(control, Some(path.into()))?;
    }
    match work() {
        Err(error) if error.needs_key_file && terminal::is_attended() => {
            if without_keyring == WithoutKeyring::OfferFile {
                output::warn(&error.message);
                if !terminal::confirm("Keep the key in a file that only you can read?") {
                    return Err(error);
                }
            }
            choose_key_file(control, None)?;
            work()
        }
        done => done,
    }
}

fn choose_key_file(control: &Control, path: Option<PathBuf>) -> Result<()> {
    let path = use_key_file(control, path)?.path;
    output::note(format!("The store's key is kept in {}.", path.display()));
    Ok(())
}

fn use_key_file(control: &Control, path: Option<PathBuf>) -> Result<KeyFile> {
    let path = path.as_deref().map(super::values::absolute).transpose()?;
    control.use_key_file(&UseKeyFile::default().with_path(path))
}
