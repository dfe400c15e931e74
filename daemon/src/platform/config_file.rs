//! `config.toml` on disk.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use gatepost_proto::{Error, Places, Result, Settings};
use toml_edit::DocumentMut;

use super::{
    files::{self, Replacement},
    links,
};
use crate::domain::Config;

const MAX_ATTEMPTS: usize = 100;

#[derive(Clone)]
pub struct ConfigFile {
    path: PathBuf,
}

impl ConfigFile {
    /// A daemon started from cron or by an agent has no `XDG_CONFIG_HOME`, so where that last
    /// pointed is remembered.
    pub fn locate(places: &Places) -> Result<Self> {
        let file = Self::find(places);
        // A start must need no room on the disk, so only a new place is written.
        if is_chosen_by_variable(places) && remembered(places).as_ref() != Some(&file.path) {
            files::replace(&pointer(places), file.path.as_os_str().as_encoded_bytes())?;
        }
        Ok(file)
    }

    /// The same file, with nothing remembered.
    pub fn find(places: &Places) -> Self {
        let remembered =
            remembered(places).filter(|path| !is_chosen_by_variable(places) && path.exists());
        Self { path: remembered.unwrap_or_else(|| places.config_dir().join("config.toml")) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn load(&self) -> Result<Config> {
        self.parse(&self.read()?)
    }

    /// It is read from its own line, so that a fault in another does not hide it.
    pub fn named_key_file(&self) -> Option<PathBuf> {
        let named = |line: &str| {
            let setting: DocumentMut = line.parse().ok()?;
            setting.get("key_file")?.as_str().map(PathBuf::from)
        };
        self.read().ok()?.lines().find_map(named)
    }

    pub fn written_settings(&self) -> Result<Settings> {
        Config::written_settings(&self.read()?, links::home()).map_err(|fault| self.invalid(fault))
    }

    /// Edits the file as it is now, hand edits included. Nothing is written unless the result is
    /// sound. If the file is saved meanwhile, the edit is made again on what was saved.
    pub fn edit(
        &self,
        mut change: impl FnMut(&Config, &mut DocumentMut) -> Result<()>,
    ) -> Result<Config> {
        let mut on_disk = self.read()?;
        let mut base = on_disk.clone();
        for _ in 0..MAX_ATTEMPTS {
            let edited = self.edited(&base, &mut change);
            // A hand edit that was displaced goes back even if the change no longer fits it.
            let content = edited.as_ref().map_or(&base, |(text, _)| text);
            let replaced = match edited.is_err() && base == on_disk {
                true if self.read()? == on_disk => Replacement::Done,
                true => Replacement::Refused,
                false => {
                    files::replace_expected(&self.path, on_disk.as_bytes(), content.as_bytes())?
                }
            };
            (on_disk, base) = match replaced {
                Replacement::Done => return edited.map(|(_, config)| config),
                Replacement::Refused => self.read().map(|now| (now.clone(), now))?,
                Replacement::Displaced(saved) => {
                    (content.clone(), String::from_utf8_lossy(&saved).into_owned())
                }
            };
        }
        let message = format!("{} keeps changing, so it was not edited", self.path.display());
        Err(error!(Cancelled, message, "try again").retryable())
    }

    fn edited(
        &self,
        before: &str,
        change: &mut impl FnMut(&Config, &mut DocumentMut) -> Result<()>,
    ) -> Result<(String, Config)> {
        let config = self.parse(before)?;
        let mut document: DocumentMut =
            before.parse().map_err(|_| Error::internal("the config parsed only once"))?;
        // In a file of nothing but comments they would end up below what is added.
        let mut after = String::new();
        if document.is_empty() && !before.trim().is_empty() {
            after = format!("{}\n\n", before.trim_end());
            document = DocumentMut::new();
        }
        change(&config, &mut document)?;
        after += &document.to_string();
        if before.contains("\r\n") {
            after = after.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        self.parse(&after).map(|config| (after, config))
    }

    fn read(&self) -> Result<String> {
        match fs::read_to_string(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|cause| {
                let message = format!("cannot read {}: {cause}", self.path.display());
                error!(InvalidConfig, message, "make it readable, and save it as UTF-8")
            }),
        }
    }

    fn parse(&self, source: &str) -> Result<Config> {
        Config::parse_in(source, links::home()).map_err(|fault| self.invalid(fault))
    }

    fn invalid(&self, fault: impl fmt::Display) -> Error {
        let message = format!("{}, {fault}", self.path.display());
        error!(InvalidConfig, message, "mend that line, then run gatepost reload")
    }
}

fn is_chosen_by_variable(places: &Places) -> bool {
    env::var_os("XDG_CONFIG_HOME")
        .is_some_and(|home| !home.is_empty() && places.config_dir().starts_with(home))
}

fn pointer(places: &Places) -> PathBuf {
    places.state_dir().join("config-path")
}

fn remembered(places: &Places) -> Option<PathBuf> {
    fs::read_to_string(pointer(places)).ok().map(PathBuf::from)
}
