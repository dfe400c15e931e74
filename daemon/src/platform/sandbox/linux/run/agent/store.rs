//! Where an agent's private directories lie. Each profile has a set of them for each project, beside
//! its private home, so that no other command and no run in another project finds them.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use gatepost_proto::{AgentNeeds, Error};
use parking_lot::{Mutex, MutexGuard};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::private_file::PrivateFile;
use crate::platform::files;

#[derive(Clone)]
pub struct AgentStore {
    top: PathBuf,
    directories: Vec<PathBuf>,
}

impl AgentStore {
    pub fn new(needs: &AgentNeeds, private_home: &Path) -> Self {
        let mut name = name_for(&needs.project);
        if !needs.replaced_keys.is_empty() {
            let keys = Vec::from_iter(needs.replaced_keys.iter().map(String::as_str)).join(" ");
            name = format!("{name}-{}", digest(keys.as_bytes()));
        }
        let top = private_home.with_added_extension("agent").join(name);
        Self { top, directories: needs.directories.clone() }
    }

    /// What stands in for one of the agent's directories.
    pub fn directory(&self, outside: &Path) -> PathBuf {
        self.top.join(name_for(outside))
    }

    /// What the sandbox has at a path in one of those.
    pub fn file(&self, outside: &Path) -> io::Result<PrivateFile> {
        let holders =
            self.directories.iter().filter_map(|it| Some((it, outside.strip_prefix(it).ok()?)));
        let (holder, rest) = holders
            .max_by_key(|(holder, _)| holder.components().count())
            .ok_or_else(|| io::Error::other("it is in none of the agent's directories"))?;
        Ok(PrivateFile { top: self.directory(holder), rest: rest.to_owned() })
    }

    /// What the daemon has noted about a path, where no sandbox can change it.
    pub fn recall<T: DeserializeOwned + Default>(&self, about: &Path) -> T {
        let content = fs::read(self.record(about)).unwrap_or_default();
        serde_json::from_slice(&content).unwrap_or_default()
    }

    pub fn note(&self, about: &Path, record: &impl Serialize) -> io::Result<()> {
        files::replace(&self.record(about), &serde_json::to_vec(record)?).map_err(io::Error::other)
    }

    pub fn unusable(&self, outside: &Path, cause: &io::Error) -> Error {
        let message = format!("cannot give the sandbox a copy of {}: {cause}", outside.display());
        let top = self.top.display();
        error!(InvalidConfig, message, "check that file, or remove {top}")
    }

    fn record(&self, about: &Path) -> PathBuf {
        self.top.join(name_for(about) + ".json")
    }
}

/// Several runs may share a store, and all share the person's files. A run whose file system
/// hangs must not hold up the others for ever.
pub fn take_turn() -> io::Result<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let late = || io::Error::new(io::ErrorKind::TimedOut, "another run is still copying its files");
    TURN.try_lock_for(Duration::from_secs(60)).ok_or_else(late)
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", base16ct::HexDisplay(&Sha256::digest(bytes)[..12]))
}

/// Its start lets a person tell the directories apart.
fn name_for(path: &Path) -> String {
    let last = path.file_name().unwrap_or_default().to_string_lossy();
    let start = String::from_iter(last.chars().filter(char::is_ascii_alphanumeric).take(20));
    format!("{start}-{}", digest(path.as_os_str().as_encoded_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_in_the_deepest_directory_that_holds_it_and_each_project_has_its_own() {
        let needs = AgentNeeds::new("kit".parse().unwrap());
        let needs = needs.with_directories(vec!["/data/kit".into(), "/data".into()]);
        let of = |project: &str| {
            AgentStore::new(&needs.clone().with_project(project), "/homes/a".as_ref())
        };
        let file = of("/one/app").file("/data/kit/a".as_ref()).unwrap();
        assert_eq!(file.rest, Path::new("a"));
        assert!(file.top.starts_with("/homes/a.agent"));
        assert_ne!(file.top, of("/other/app").directory("/data/kit".as_ref()));
        assert!(of("/one/app").file("/elsewhere".as_ref()).is_err());
    }
}
