//! What a project held when a run began. It is stored in the run's record, so that a daemon that
//! starts anew can still put the project back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::scope::{Guard, Scope};
use super::version::Version;
use super::visit::{Role, Visit};
use crate::platform::sandbox::linux::directory::DirectoryOpener;
use crate::platform::sandbox::linux::git::branches::Branches;
use crate::platform::sandbox::linux::protected_files::{FileId, id_at};

const FILE: &str = "project.json";
const MAX_RECORDS: usize = 10_000;

/// A stored record, so fields are only ever added.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub scope: Scope,
    #[serde(serialize_with = "to_pairs", deserialize_with = "from_pairs")]
    pub files: BTreeMap<PathBuf, (Guard, Version)>,
    /// The guarded paths that the run cannot change while they are these very files.
    pub read_only: Vec<(PathBuf, FileId)>,
    /// The directories in those that are writable all the same.
    pub for_worktrees: Vec<PathBuf>,
    /// The protected paths that a mount lies on.
    pub covered: Vec<(PathBuf, Option<FileId>)>,
    pub git_directories: BTreeSet<PathBuf>,
    pub worktrees: BTreeSet<PathBuf>,
    /// The directories in which there may be guarded files that `files` lacks.
    pub unsurveyed: BTreeSet<PathBuf>,
    /// The top of the workspace, with what its branches held.
    pub branches: Option<(PathBuf, Branches)>,
}

/// The part of a baseline that says whether the rest is of interest.
#[derive(Deserialize)]
struct OnlyScope {
    scope: Scope,
}

impl Baseline {
    pub fn load(record: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(record.join(FILE))?)?)
    }

    /// It is not synced, since the run does not outlast the machine.
    pub fn store(&self, record: &Path) -> io::Result<()> {
        let draft = record.join("project.draft");
        fs::write(&draft, serde_json::to_vec(self)?)?;
        fs::rename(draft, record.join(FILE))
    }

    /// From here on, other runs take no account of this one.
    pub fn remove(record: &Path) {
        let _ = fs::remove_file(record.join(FILE));
    }

    /// The records of the other runs that can write some of the same directories.
    pub fn records_sharing(scope: &Scope, record: &Path) -> Vec<PathBuf> {
        let all = record.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let shares = |other: &PathBuf| {
            let content = fs::read(other.join(FILE)).unwrap_or_default();
            serde_json::from_slice(&content).is_ok_and(|OnlyScope { scope: theirs }| {
                theirs.roots.iter().any(|it| scope.root_of(it).is_some())
                    || scope.roots.iter().any(|it| theirs.root_of(it).is_some())
            })
        };
        all.take(MAX_RECORDS).map(|it| it.path()).filter(|it| it != record).filter(shares).collect()
    }

    /// The visits that find all that it knows of, and all that is new.
    pub fn all_visits(&self) -> Vec<Visit> {
        let known = self.git_directories.iter().map(|it| Visit::new(it, Role::Git));
        let within = self.for_worktrees.iter().map(|it| Visit::new(it, Role::Tree));
        known.chain(within).chain(Visit::of_roots(&self.scope)).collect()
    }

    /// The read-only paths that still have their mounts.
    pub fn unchanged(&self) -> Vec<PathBuf> {
        let intact = self.read_only.iter().filter(|(path, id)| id_at(path) == Some(*id));
        intact.map(|(path, _)| path.clone()).collect()
    }

    /// The protected paths at which there is now a file without a mount.
    pub fn exposed(&self) -> Vec<PathBuf> {
        let replaced = |(path, id): &&(PathBuf, _)| id_at(path).is_some_and(|it| Some(it) != *id);
        self.covered.iter().filter(replaced).map(|(path, _)| path.clone()).collect()
    }

    /// Takes over what an earlier run that still lasts has found. That run may have just planted a
    /// file, which this one would otherwise defend as the person's.
    pub fn inherit(&mut self, earlier: Self, opener: &mut DirectoryOpener) {
        let unchanged = earlier.unchanged();
        let is_watched_by_earlier = |path: &Path, guard: Guard| {
            earlier.scope.root_of(path).is_some()
                && !earlier.scope.is_opened(path, guard)
                && !unchanged.iter().any(|it| path.starts_with(it))
        };
        self.files.retain(|path, (guard, _)| {
            let mut is_new =
                || Version::at(opener, path, 0).is_some_and(|it| earlier.scope.has_changed(&it.1));
            !is_watched_by_earlier(path, *guard) || !is_new()
        });
        for (path, (guard, version)) in &earlier.files {
            let is_own = self.scope.root_of(path).is_some() && !self.scope.is_opened(path, *guard);
            if is_own && is_watched_by_earlier(path, *guard) {
                self.files.entry(path.clone()).or_insert((*guard, version.clone()));
            }
        }
    }
}

/// JSON takes only text for a key or a path, and a file's name may be any bytes.
fn to_pairs<S: Serializer>(
    files: &BTreeMap<PathBuf, (Guard, Version)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(files.iter().map(|(path, known)| (path.as_os_str(), known)))
}

fn from_pairs<'a, D: Deserializer<'a>>(
    deserializer: D,
) -> Result<BTreeMap<PathBuf, (Guard, Version)>, D::Error> {
    let pairs = Vec::<(OsString, _)>::deserialize(deserializer)?;
    Ok(pairs.into_iter().map(|(path, known)| (path.into(), known)).collect())
}
