//! What a store holds, read without its key and without changing its format.

use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use gatepost_proto::{Error, Result};
use rusqlite::{Connection, OpenFlags};

use super::keyring;

/// The person may have to type the keyring's password.
const KEYRING_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Contents {
    id: String,
    /// Whether a key was ever made or taken for it.
    pub has_key: bool,
    pub sign_ins: Vec<String>,
    pub secrets: Vec<String>,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> rusqlite::Result<Self> {
            // A connection that may not write would leave the journal's files behind.
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let names = |kind: &str| -> rusqlite::Result<Vec<String>> {
                let sql = "SELECT name FROM sealed WHERE kind = ?1 ORDER BY name";
                db.prepare(sql)?.query_map([kind], |row| row.get(0))?.collect()
            };
            let sql = "SELECT id, key_check IS NOT NULL FROM store";
            let (id, has_key): (String, bool) = db.query_row(sql, [], |row| row.try_into())?;
            Ok(Self { id, has_key, sign_ins: names("tokens")?, secrets: names("secret")? })
        };
        read().map_err(|cause| {
            let message = format!("cannot read the store {}: {cause}", path.display());
            error!(StoreUnavailable, message, "revoke your sign-ins at their providers")
        })
    }

    /// Deletes the store's key from the keyring. It blocks, and the error says how to do that by hand.
    pub fn forget_keyring_key(&self, is_expected: bool) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        let id = self.id.clone();
        let forget = move || drop(sender.send(keyring::forget(&id, is_expected)));
        thread::Builder::new().spawn(forget).map_err(Error::internal)?;
        let late = |_| error!(StoreLocked, "the keyring did not answer", "unlock it");
        receiver.recv_timeout(KEYRING_PATIENCE).map_err(late).flatten().map_err(|cause| {
            let hint = format!(
                "it opens nothing now; delete the item store-key-{} of the service gatepost there",
                self.id
            );
            Error::new(cause.code, format!("the key stays in the keyring: {cause}"), hint)
        })
    }
}
