//! The one key that seals the store. It is never replaced while a row depends on it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Generate};
use derive_more::Display;
use gatepost_proto::{Error, ErrorCode, Result, system::System};
use sha2::{Digest as _, Sha256};
use tokio::sync::{Mutex, oneshot, watch};
use zeroize::Zeroizing;

use super::{Store, keyring};
use crate::domain::Digest;

const SHORTEST_KEY: usize = 32;

type Material = Zeroizing<Vec<u8>>;
type Fetching = oneshot::Receiver<Result<Option<Material>>>;

#[derive(Debug, Clone, PartialEq, Display)]
pub enum KeySource {
    #[display("the keyring")]
    Keyring,
    #[display("{}", _0.display())]
    File(PathBuf),
}

/// Whether a key that was loaded before will do.
#[derive(PartialEq)]
enum Memory {
    Trusted,
    Doubted,
}

pub struct KeyHolder {
    source: parking_lot::Mutex<KeySource>,
    cipher: watch::Sender<Option<Arc<XChaCha20Poly1305>>>,
    /// Held while the key is fetched. It keeps a fetch that outlived its deadline, so that the
    /// person gets one unlock prompt and not one for each caller.
    fetch: Mutex<Option<(KeySource, Fetching)>>,
}

impl KeyHolder {
    pub fn new(source: KeySource) -> Self {
        Self { source: source.into(), cipher: watch::Sender::new(None), fetch: Mutex::default() }
    }
}

impl Store {
    /// Says whether that is a change.
    pub fn set_key_source(&self, source: KeySource) -> bool {
        let mut current = self.key.source.lock();
        let is_new = *current != source;
        if is_new {
            *current = source;
            self.key.cipher.send_replace(None);
        }
        is_new
    }

    /// Checks that the store can be sealed under this source, and makes the key if it needs one.
    pub async fn try_key_source(&self, source: &KeySource) -> Result<()> {
        self.load(source, Memory::Trusted).await.map(drop)
    }

    /// The key in memory would seal rows that nothing could open after a restart.
    pub(super) async fn check_key_is_kept(&self) -> Result<()> {
        let source = self.key.source.lock().clone();
        if self.key.cipher.borrow().is_none() {
            return Ok(());
        }
        match self.load(&source, Memory::Doubted).await {
            // A keyring that is locked or away still has it.
            Err(error)
                if source == KeySource::Keyring && error.code != ErrorCode::StoreKeyMissing =>
            {
                Ok(())
            }
            loaded => loaded.map(drop),
        }
    }

    /// Waits until something has needed the key.
    pub async fn key_in_use(&self) {
        let _ = self.key.cipher.subscribe().wait_for(Option::is_some).await;
    }

    /// Forgets every sealed row, which frees the store to take a new key.
    pub async fn reset(&self) -> Result<()> {
        self.database.run(|db| db.execute("DELETE FROM sealed", [])).await?;
        self.key.cipher.send_replace(None);
        Ok(())
    }

    pub(super) async fn cipher(&self) -> Result<Arc<XChaCha20Poly1305>> {
        if let Some(cipher) = self.key.cipher.borrow().clone() {
            return Ok(cipher);
        }
        let source = self.key.source.lock().clone();
        self.load(&source, Memory::Trusted).await
    }

    async fn load(&self, source: &KeySource, memory: Memory) -> Result<Arc<XChaCha20Poly1305>> {
        let load = async {
            let mut fetch = self.key.fetch.lock().await;
            let is_current = || *self.key.source.lock() == *source;
            let is_good = |_: &_| memory == Memory::Trusted && is_current();
            if let Some(cipher) = self.key.cipher.borrow().clone().filter(is_good) {
                return Ok(cipher);
            }
            let query = "SELECT id, iif(EXISTS (SELECT 1 FROM sealed), key_check, NULL) FROM store";
            let read = self.database.run(|db| db.query_row(query, [], |row| row.try_into()));
            let (store_id, needed): (String, Option<String>) = read.await?;

            // What a fetch found some time ago says nothing about now.
            fetch.take_if(|(from, result)| from != source || !result.is_empty());
            let (_, result) = fetch
                .get_or_insert_with(|| (source.clone(), source.fetch(store_id, needed.is_none())));
            let result = result.await;
            *fetch = None;
            let material =
                result.map_err(Error::internal)??.ok_or_else(|| source.lost("is not"))?;

            let key = Zeroizing::new(<[u8; 32]>::from(Sha256::digest(material.trim_ascii())));
            let check = Digest::of([b"key check", &key[..]]).to_string();
            let set = "UPDATE store SET key_check = ?1";
            match needed {
                Some(needed) if needed != check => return Err(source.lost("is not the one")),
                Some(_) => {}
                None => _ = self.database.run(move |db| db.execute(set, [check])).await?,
            }
            let cipher = Arc::new(XChaCha20Poly1305::new(&(*key).into()));
            // After a trial of another source, the next use checks the current one again.
            self.key.cipher.send_replace(is_current().then(|| cipher.clone()));
            Ok(cipher)
        };
        let system = System::current();
        // A key that is in memory is only being checked, and a new token waits to be stored.
        let awaits_person = *source == KeySource::Keyring && memory == Memory::Trusted;
        let deadline = keyring::deadline(system, awaits_person);
        tokio::time::timeout(deadline, load).await.map_err(|_| keyring::late(system, deadline))?
    }
}

impl KeySource {
    /// On a thread of its own: one that hangs must not keep the runtime from stopping.
    fn fetch(&self, store_id: String, may_create: bool) -> Fetching {
        let (source, (sender, receiver)) = (self.clone(), oneshot::channel());
        let work = move || {
            let new_key =
                may_create.then(|| Zeroizing::new(BASE64_STANDARD.encode(<[u8; 32]>::generate())));
            let new_key = new_key.as_deref().map(String::as_str);
            let _ = sender.send(match &source {
                Self::Keyring => keyring::fetch(&store_id, new_key),
                Self::File(path) => fetch_file(path, new_key).map_err(|cause| {
                    let message = format!("cannot use the key file {}: {cause}", path.display());
                    let hint = "mend it, or name another with gatepost store key-file";
                    error!(StoreUnavailable, message, hint)
                }),
            });
        };
        // If no thread can be had, the dropped sender reports it.
        let _ = std::thread::Builder::new().name("store key".into()).spawn(work);
        receiver
    }

    fn lost(&self, fault: &str) -> Error {
        let message = format!(
            "the store holds sign-ins or secrets, but their key is missing: it {fault} in {self}"
        );
        let hint = "restore the key, or forget them all with gatepost store reset; nothing has been changed";
        error!(StoreKeyMissing, message, hint)
    }
}

fn fetch_file(path: &Path, new_key: Option<&str>) -> io::Result<Option<Material>> {
    let found = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Material::default(),
        other => other?.into(),
    };
    match (found.len(), new_key) {
        (SHORTEST_KEY.., _) => Ok(Some(found)),
        (1.., _) => Err(io::Error::other(format!("a key has at least {SHORTEST_KEY} bytes"))),
        (0, None) => Ok(None),
        (0, Some(new_key)) => {
            let directory = path.parent().unwrap_or(path);
            fs::create_dir_all(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            writeln!(file, "{new_key}")?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            #[cfg(unix)]
            fs::File::open(directory)?.sync_all()?;
            fs::read(path).map(|read| Some(read.into()))
        }
    }
}
