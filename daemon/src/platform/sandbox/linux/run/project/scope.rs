//! Where a run could leave what another program runs, and what kinds of file that is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use crate::platform::links;
use crate::platform::sandbox::linux::directory;

/// The end of the name of a file that Gatepost itself has in the project. No program runs it.
pub const OWN_ENDING: &str = ".set-aside";

#[derive(Clone, Serialize, Deserialize)]
pub struct Scope {
    /// The directories that the run can write. None lies in another.
    pub roots: Vec<PathBuf>,
    /// The paths that the person has granted for writing. One that names a guarded path opens it.
    pub granted: Vec<PathBuf>,
    /// The paths that are guarded since a setting or a link leads to them.
    pub named: Vec<PathBuf>,
    /// Gatepost's own, which the run cannot see even under a root.
    pub own_files: Vec<PathBuf>,
    /// The directory of the private homes, which runs can write and nothing guards.
    pub homes: PathBuf,
    pub started: SystemTime,
}

/// Why a file is guarded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// It lies in the `hooks` of a git directory.
    Hook,
    /// An agent, an editor or a hook takes commands from it.
    Settings,
    GitConfig,
    /// A `.git` that is a file or a link.
    GitPointer,
    CommonDirectory,
    /// It says how a rebase or a cherry-pick that has stopped is to go on.
    Sequence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Guard {
    pub kind: Kind,
    /// How many parts the path of the project or git directory has that the file belongs to.
    depth: usize,
}

impl Guard {
    pub fn new(kind: Kind, holder: &Path) -> Self {
        Self { kind, depth: holder.components().count() }
    }

    /// The directory that the file belongs to, and its path from there.
    pub fn split(self, path: &Path) -> (PathBuf, PathBuf) {
        let mut parts = path.components();
        (parts.by_ref().take(self.depth).collect(), parts.collect())
    }

    pub fn is_as_deep_as(self, other: Self) -> bool {
        self.depth >= other.depth
    }
}

impl Scope {
    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| path.starts_with(root))
    }

    /// Whether a grant names this guarded path, or a directory between it and its holder.
    pub fn is_opened(&self, path: &Path, guard: Guard) -> bool {
        let is_above = |grant: &&PathBuf| path.starts_with(grant);
        self.granted.iter().filter(is_above).any(|it| it.components().count() > guard.depth)
    }

    /// Where a path leads, if the run can write there.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        links::resolve(path).ok().filter(|real| self.root_of(real).is_some())
    }

    /// Whether the run may have left a repository there that no survey finds.
    pub fn is_unguarded(&self, path: &Path) -> bool {
        let Ok(real) = links::resolve(path) else { return true };
        let below = self.root_of(&real).and_then(|root| real.strip_prefix(root).ok());
        real.starts_with(&self.homes)
            || path.starts_with("/proc")
            || below.is_some_and(|it| it.iter().any(directory::holds_dependencies))
    }

    /// No program can set the time of a change back.
    pub fn has_changed(&self, status: &Stat) -> bool {
        let started = self.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        time_of_change(status) >= started
    }
}

pub fn time_of_change(status: &Stat) -> Duration {
    let seconds = Duration::from_secs(status.st_ctime.try_into().unwrap_or_default());
    seconds + Duration::new(0, status.st_ctime_nsec as u32)
}

/// The path in a `.git` file or a `commondir`, as git reads it.
pub fn path_in<'a>(content: &'a [u8], start: &str) -> Option<&'a Path> {
    let rest = content.strip_prefix(start.as_bytes())?;
    let end = rest.iter().rposition(|it| !b"\r\n".contains(it)).map_or(0, |it| it + 1);
    Some(Path::new(OsStr::from_bytes(rest[..end].split(|it| *it == 0).next()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_a_file_ends_where_git_takes_it_to_end() {
        for content in ["gitdir: a b\r\n", "gitdir: a b\0/../c"] {
            assert_eq!(path_in(content.as_bytes(), "gitdir: "), Some(Path::new("a b")));
        }
        assert_eq!(path_in(b"", "gitdir: "), None);
    }

    #[test]
    fn a_grant_opens_a_guarded_path_only_by_naming_it() {
        let is_opened_by = |grant: &str| {
            let scope = Scope {
                roots: vec!["/work".into()],
                granted: vec![grant.into()],
                named: Vec::new(),
                own_files: Vec::new(),
                homes: "/homes".into(),
                started: SystemTime::UNIX_EPOCH,
            };
            let guard = Guard::new(Kind::Hook, Path::new("/work/.git"));
            scope.is_opened(Path::new("/work/.git/hooks/pre-push"), guard)
        };
        assert_eq!(
            ["/work", "/work/.git", "/work/.git/hooks"].map(is_opened_by),
            [false, false, true]
        );
    }
}
