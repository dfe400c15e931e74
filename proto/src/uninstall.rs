//! What `gatepostd` tells `gatepost uninstall`. Only that program can read the store and the
//! keyring, and it does this work without starting a daemon, which a broken config would prevent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Error;

/// With this option `gatepostd` prints an [`Inventory`], and changes nothing.
pub const LIST_OPTION: &str = "--list-own-files";
/// With this option `gatepostd` removes what that lists, and prints a [`Removal`].
pub const REMOVE_OPTION: &str = "--remove-own-files";

/// What Gatepost has on this machine for one user.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// Whether there is a store, even one that cannot be read.
    pub has_store: bool,
    /// Why the sign-ins and secrets could not be listed.
    pub store_error: Option<Error>,
    /// Why no daemon could start from the config.
    pub config_error: Option<Error>,
    /// The labels that have tokens.
    pub sign_ins: Vec<String>,
    /// The names of the stored secrets.
    pub secrets: Vec<String>,
    /// Whether the store's key is in the keyring.
    pub has_keyring_key: bool,
    /// What would be removed. Of a directory, that is only what Gatepost put there.
    pub removed: Vec<Item>,
    /// What would stay.
    pub kept: Vec<Item>,
}

/// How the removal went.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Removal {
    /// What stays on purpose.
    pub kept: Vec<Item>,
    /// Why the key may still be in the keyring.
    pub keyring_error: Option<Error>,
    /// One for each file or install that could not be removed.
    pub failures: Vec<Error>,
}

/// A file or a directory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Where it is.
    pub path: PathBuf,
    /// What it is, in a few words.
    pub description: String,
}
