//! The part of `gatepost uninstall` that needs the store, the keyring and the installs. It runs in
//! the place of a daemon, and never beside one.

mod own_paths;
mod plan;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gatepost_proto::uninstall::{Inventory, Removal};
use gatepost_proto::{Error, Places, Result};
use plan::Plan;
use serde::Serialize;

use crate::platform::config_file::ConfigFile;
use crate::service::open_runs;
use crate::store::Contents;

/// One user's Gatepost, as the disk has it now.
pub struct Installation {
    places: Places,
    config: PathBuf,
    config_error: Option<Error>,
    key_file: Option<PathBuf>,
    /// Nothing if there is no store.
    store: Option<Result<Contents>>,
}

impl Installation {
    /// `key_file` is that of the environment, which outranks the config's.
    pub fn find(places: Places, key_file: Option<PathBuf>) -> Result<Self> {
        if let Some(run) = open_runs(&places).first() {
            let message = format!("a gatepost run is still open: it holds {}", run.display());
            bail!(AlreadyExists, message, "end it, then run this again");
        }
        let config = ConfigFile::find(&places);
        let store = places.store_file();
        Ok(Self {
            config: config.path().to_owned(),
            key_file: key_file.or_else(|| config.named_key_file()),
            config_error: config.load().err(),
            store: store.exists().then(|| Contents::read(&store)),
            places,
        })
    }

    pub fn inventory(self) -> Inventory {
        let plan = self.plan();
        let has_store = self.store.is_some();
        let has_keyring_key = self.expects_keyring_key();
        let store_error = self.store.as_ref().and_then(|it| it.as_ref().err().cloned());
        let contents = self.store.and_then(Result::ok).unwrap_or_default();
        Inventory {
            has_store,
            store_error,
            config_error: self.config_error,
            sign_ins: contents.sign_ins,
            secrets: contents.secrets,
            has_keyring_key,
            removed: plan.removed(),
            kept: plan.kept(),
        }
    }

    pub fn remove(self) -> Result<Removal> {
        let locks = [self.places.store_lock_file(), self.places.lock_file()];
        let held = [hold(&locks[0])?, hold(&locks[1])?];
        let plan = self.plan();
        // Only the store knows the key's name, so the key goes first.
        let keyring_error = self.forget_key().err();
        let failures = plan.remove_files();
        // Windows keeps a directory for as long as a deleted file in it is open.
        drop(held);
        plan.remove_empty_directories();
        Ok(Removal { kept: plan.kept(), keyring_error, failures })
    }

    fn plan(&self) -> Plan {
        // GATEPOST_HOME may name the directory of another program, which has a config.toml too.
        let is_config_ours = self.config_error.is_none()
            || self.store.is_some()
            || self.places.store_lock_file().exists();
        Plan::make(&self.places, &self.config, is_config_ours, self.key_file.as_deref())
    }

    fn expects_keyring_key(&self) -> bool {
        self.key_file.is_none() && matches!(&self.store, Some(Ok(contents)) if contents.has_key)
    }

    fn forget_key(&self) -> Result<()> {
        match &self.store {
            Some(Ok(contents)) if self.expects_keyring_key() => contents.forget_keyring_key(true),
            // It may have had its key in the keyring before it got a file, and most such stores never did.
            Some(Ok(contents)) if contents.has_key => contents.forget_keyring_key(false).or(Ok(())),
            Some(Err(_)) if self.key_file.is_none() => bail!(
                StoreUnavailable,
                "the store cannot be read, so its key was not looked for in the keyring",
                "delete the item of the service gatepost there, if it has one"
            ),
            _ => Ok(()),
        }
    }
}

/// Keeps a daemon from starting. A lock that is not there is not made.
fn hold(path: &Path) -> Result<Option<File>> {
    let Ok(file) = File::open(path) else { return Ok(None) };
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(cause) => bail!(
            AlreadyExists,
            format!("a daemon has started again, so no file was removed: {cause}"),
            "close the agents that still use Gatepost, then run this again"
        ),
    }
}

/// The command reads a failure from the same JSON.
pub fn print(outcome: Result<impl Serialize>) -> ExitCode {
    let text = serde_json::to_vec(&outcome).map_err(io::Error::from);
    match text.and_then(|text| io::stdout().write_all(&text)).and_then(|()| io::stdout().flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}
