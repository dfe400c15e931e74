//! The config in force: the last good one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gatepost_proto::{Error, Name, Result, Settings};
use parking_lot::Mutex;
use toml_edit::DocumentMut;

use crate::domain::{Admin, Config, Definition};
use crate::platform::config_file::ConfigFile;
use crate::runtime::use_path;
use crate::store::KeySource;

/// An edit waits until it is on the disk, which a busy one takes long over.
const FILE_DEADLINE: Duration = Duration::from_secs(30);

/// The config in force. The file is read and written on another thread, one change at a time.
pub struct Configuration {
    file: ConfigFile,
    embedded: Vec<Name>,
    /// From the environment, which outranks the file.
    key_file: Option<PathBuf>,
    current: Mutex<Arc<Config>>,
    error: Mutex<Option<Error>>,
    changing: tokio::sync::Mutex<()>,
}

impl Configuration {
    pub fn load(file: ConfigFile, embedded: Vec<Name>, key_file: Option<PathBuf>) -> Result<Self> {
        let current = with_embedded(file.load()?, &embedded).into();
        Ok(Self {
            file,
            embedded,
            key_file,
            current,
            error: Default::default(),
            changing: Default::default(),
        })
    }

    pub fn get(&self) -> Arc<Config> {
        self.current.lock().clone()
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Why the last reload failed.
    pub fn error(&self) -> Option<Error> {
        self.error.lock().clone()
    }

    pub fn key_source(&self) -> KeySource {
        let file = self.key_file.clone().or_else(|| self.get().key_file.clone());
        file.map_or(KeySource::Keyring, KeySource::File)
    }

    /// The file as it is now, without applying it.
    pub async fn on_disk(&self) -> Result<Config> {
        self.with_file(|file| file.load()).await
    }

    /// The labels and profiles of the file as it is now, with nothing filled in.
    pub async fn written_settings(&self) -> Result<Settings> {
        self.with_file(|file| file.written_settings()).await
    }

    /// Gives the config that was replaced, unless the file is as it was.
    pub async fn reload(&self) -> Result<Option<Arc<Config>>> {
        let _changing = self.changing.lock().await;
        let read =
            self.on_disk().await.inspect_err(|error| *self.error.lock() = Some(error.clone()));
        Ok(self.set(read?))
    }

    /// Gives the config that was replaced, unless the file is as it was.
    pub async fn edit(
        &self,
        change: impl FnMut(&Config, &mut DocumentMut) -> Result<()> + Send + 'static,
    ) -> Result<Option<Arc<Config>>> {
        let _changing = self.changing.lock().await;
        Ok(self.set(self.with_file(|file| file.edit(change)).await?))
    }

    pub fn set_admin(&self, admin: Admin) {
        Arc::make_mut(&mut self.current.lock()).set_admin(Arc::new(admin));
    }

    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(ConfigFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.file.clone();
        use_path(self.path(), FILE_DEADLINE, |_| work(file)).await.map_err(|cause| {
            let message = format!("cannot use {}: {cause}", self.path().display());
            error!(InvalidConfig, message, "mend its mount, then run gatepost reload")
        })?
    }

    fn set(&self, mut new: Config) -> Option<Arc<Config>> {
        *self.error.lock() = None;
        let mut current = self.current.lock();
        new.set_admin(current.last_known_admin().clone());
        (new.source != current.source)
            .then(|| std::mem::replace(&mut *current, with_embedded(new, &self.embedded)))
    }
}

fn with_embedded(mut config: Config, embedded: &[Name]) -> Arc<Config> {
    let entry = |label: &Name| (label.clone(), Arc::new(Definition::embedded(label.clone())));
    config.labels.extend(embedded.iter().map(entry));
    Arc::new(config)
}

#[cfg(test)]
mod tests {
    use crate::service::testing::*;

    #[tokio::test]
    async fn the_written_settings_are_those_on_disk_with_their_references_and_no_defaults() {
        let rig = Rig::new("");
        let edited = "apis.crm = { url = 'https://crm.example.test', bearer = '${secret:crm}' }";
        std::fs::write(rig.config.path(), edited).unwrap();
        let settings = rig.config.written_settings().await.unwrap();
        assert_eq!(settings.apis[&name("crm")].bearer.as_ref().unwrap().expose(), "${secret:crm}");
        assert!(settings.servers.is_empty() && settings.profiles.is_empty());
    }

    #[tokio::test]
    async fn the_last_good_config_stays_and_the_error_goes_when_the_file_is_as_it_was() {
        let rig = Rig::new("notifications = false");
        std::fs::write(rig.config.path(), "notifications = 3").unwrap();
        assert!(
            rig.config.reload().await.is_err()
                && rig.config.error().is_some()
                && !rig.config.get().notifications
        );
        std::fs::write(rig.config.path(), "notifications = false").unwrap();
        assert!(rig.config.reload().await.unwrap().is_none() && rig.config.error().is_none());
    }
}
