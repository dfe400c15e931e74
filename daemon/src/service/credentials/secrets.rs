//! Filling in the settings that name a secret. They are read at each use, so a rotated file or a
//! new value needs no reload.

use std::{env, io, path::Path, sync::Arc};

use gatepost_proto::{Error, Name, Result, Secret, SecretCommand, text};
use serde::{Deserialize, Serialize};

use super::secret_commands::SecretCommands;
use crate::domain::template::{self, Piece};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::store::{Row, Store};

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
}

impl Secrets {
    pub fn new(store: Arc<Store>, commands: Arc<SecretCommands>) -> Self {
        Self { store, commands }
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
            let value = match piece {
                Piece::Text(text) => {
                    filled.push_str(text);
                    continue;
                }
                Piece::Secret(name) => self.stored(&name).await?,
                Piece::File(path) => in_file(path).await?,
                Piece::Env(name) => in_environment(name)?,
            };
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
