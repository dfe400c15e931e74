//! The person's directories, from which each agent's files are found.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use gatepost_proto::Result;

pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub local: PathBuf,
}

impl Folders {
    pub fn from_env() -> Result<Self> {
        let base = crate::files::user_directories()?;
        let [home, config, local] =
            [base.home_dir(), base.config_dir(), base.data_local_dir()].map(Path::to_owned);
        Ok(Self { home, config, local })
    }

    /// A directory in the home, unless this variable moves it.
    pub fn in_home(&self, name: &str, variable: &str) -> PathBuf {
        moved(variable).unwrap_or_else(|| self.home.join(name))
    }

    /// `~/.config` on every system, as programs from Unix have it.
    pub fn dot_config(&self) -> PathBuf {
        self.in_home(".config", "XDG_CONFIG_HOME")
    }

    /// A path as a person would write it.
    pub fn shown(&self, path: &Path) -> String {
        let short = path.strip_prefix(&self.home).map(|rest| Path::new("~").join(rest));
        short.as_deref().unwrap_or(path).display().to_string()
    }

    pub fn expand(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }
}

/// The path in a variable, if it is a whole one.
pub fn moved(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).is_ok_and(|one| fs::canonicalize(other).is_ok_and(|other| one == other))
}
