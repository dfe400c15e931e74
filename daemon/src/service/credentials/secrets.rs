//! Filling in the settings that name a secret. They are read at each use, so a rotated file or a
//! new value needs no reload.

use std::{env, io, path::Path, sync::Arc, time::Duration};

use gatepost_proto::{Error, Name, Result, Secret, SecretCommand, text};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::secret_commands::SecretCommands;
use crate::domain::template::{self, Piece};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::service::state::Audit;
use crate::store::{Row, Store};

/// A keyring that is locked must not hold up the first call for long.
const LEARNING_WAIT: Duration = Duration::from_secs(1);

/// What the store has under a secret's name.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredSecret {
    Value(Secret),
    Command(SecretCommand),
}

/// Reads the values that settings name, from the store, a command, a file or the environment.
#[derive(Clone)]
pub struct Secrets {
    store: Arc<Store>,
    commands: Arc<SecretCommands>,
    audit: Arc<Audit>,
    learnt: Arc<OnceCell<()>>,
}

impl Secrets {
    pub fn new(store: Arc<Store>, commands: Arc<SecretCommands>, audit: Arc<Audit>) -> Self {
        Self { store, commands, audit, learnt: Arc::default() }
    }

    /// Tells the audit log, once, of the stored values that it must hide. Any other is learnt when it is used.
    pub async fn learn_stored(&self) {
        let learn = async {
            for name in self.store.secret_names().await.ok()? {
                let name: Name = name.parse().ok()?;
                if let Ok(Some(StoredSecret::Value(value))) =
                    self.store.get(&Row::secret(&name)).await
                {
                    self.audit.known_secrets.add(&name, value.expose());
                }
            }
            Some(())
        };
        let in_time = async || drop(Box::pin(tokio::time::timeout(LEARNING_WAIT, learn)).await);
        self.learnt.get_or_init(in_time).await;
    }

    pub async fn fill(&self, setting: &Secret) -> Result<Secret> {
        self.fill_noting(setting, &mut Vec::new()).await
    }

    pub async fn fill_optional(&self, setting: &Option<Secret>) -> Result<Option<Secret>> {
        match setting {
            Some(setting) => self.fill(setting).await.map(Some),
            None => Ok(None),
        }
    }

    /// Also adds each value that was filled in to `used`.
    pub async fn fill_noting(&self, setting: &Secret, used: &mut Vec<Secret>) -> Result<Secret> {
        let mut filled = String::new();
        for piece in template::pieces(setting.expose())? {
            let (name, value) = match piece {
                Piece::Text(text) => {
                    filled.push_str(text);
                    continue;
                }
                Piece::Secret(name) => (name.to_string(), self.stored(&name).await?),
                Piece::File(path) => (String::new(), in_file(path).await?),
                Piece::Env(name) => (name.to_owned(), in_environment(name)?),
            };
            self.audit.known_secrets.add(&name, value.expose());
            filled.push_str(value.expose());
            used.push(value);
        }
        Ok(Secret::new(filled))
    }

    async fn stored(&self, name: &Name) -> Result<Secret> {
        match self.store.get(&Row::secret(name)).await? {
            Some(StoredSecret::Value(value)) => Ok(value),
            Some(StoredSecret::Command(source)) => self.commands.value(name, source).await,
            None => {
                let hint = format!("gatepost secret set {name}");
                Err(missing(format!("there is no secret named {name}"), &hint))
            }
        }
    }
}

fn in_environment(name: &str) -> Result<Secret> {
    env::var(name).ok().filter(|value| !value.is_empty()).map(Secret::new).ok_or_else(|| {
        let name = text::excerpt(name, 64);
        missing(
            format!("{name} is not set in the daemon's environment"),
            "set it and run gatepost daemon stop, or keep the value with gatepost secret set",
        )
    })
}

async fn in_file(path: &Path) -> Result<Secret> {
    use_path(path, PATH_DEADLINE, read_file).await.flatten().map_err(|cause| {
        let message = format!("cannot read {}: {cause}", path.display());
        missing(message, "put the credential there, as UTF-8 text")
    })
}

fn read_file(path: &Path) -> io::Result<Secret> {
    let content = Secret::new(crate::platform::files::read_text(path)?);
    let value = text::without_mark(content.expose()).trim();
    if value.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(Secret::new(value)) }
}

fn missing(message: String, hint: &str) -> Error {
    error!(SecretMissing, message, hint)
}
