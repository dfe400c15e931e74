//! What the finding of effects needs to know of the machine.

use std::path::{Path, PathBuf};

use super::{Lines, path::Place};

/// The file system as it is when a call is judged.
pub trait Disk {
    /// Nothing if its links cannot be followed.
    fn place(&self, path: &Path) -> Option<Place>;

    /// The names in a directory, which are none if it cannot be listed. Nothing if there are too many.
    fn names_in(&self, directory: &Path) -> Option<Vec<String>>;

    /// The top of the repository that a path lies in.
    fn repository_of(&self, path: &Path) -> Option<PathBuf>;

    /// The files below a directory that a rule guards, and that a program with this narrowing reaches.
    fn guarded_below(&self, directory: &Place, narrowing: &Narrowing) -> Contents;

    /// Whether a program with this narrowing gives away some of a secret that lies below a directory.
    fn reveals_secret_below(&self, directory: &Place, narrowing: &Narrowing) -> bool;
}

/// Which files below a directory a program keeps to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Narrowing {
    /// Globs. If there are any, a file must match one.
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
    /// The file types of ripgrep.
    pub types: Vec<String>,
    pub skips_hidden: bool,
    /// Whether it skips what git ignores.
    pub skips_ignored: bool,
    /// What it prints or packs of each file.
    pub lines: Lines,
}

#[derive(Debug, Clone, Default)]
pub struct Contents {
    pub guarded: Vec<Place>,
    /// Whether the directory was too large to look through.
    pub is_cut_short: bool,
}

/// Where a call is made. All of its paths have their links resolved.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub disk: &'a dyn Disk,
    pub home: &'a Path,
    pub workspace: Option<&'a Path>,
    /// The directories for temporary files. The first is the one that programs choose.
    pub temporary: &'a [PathBuf],
}

/// From the place where a mistake costs least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Temporary,
    /// The workspace, or another worktree of its repository.
    Project,
    Elsewhere,
}

impl Site<'_> {
    /// An agent names its own workspace, and must not gain the whole home by that.
    pub fn project(&self) -> Option<&Path> {
        self.workspace.filter(|it| !self.home.starts_with(it))
    }

    /// Also gives the rest of the path, below the directory that makes the zone.
    pub(super) fn zone_of<'p>(&self, path: &'p Path) -> (Zone, &'p Path) {
        let below = |directory: &Path| path.strip_prefix(directory).ok();
        if let Some(rest) = self.project().and_then(below) {
            return (Zone::Project, rest);
        }
        if let Some(rest) = below(self.home) {
            return (Zone::Elsewhere, rest);
        }
        let temporary = self.temporary.iter().find_map(|directory| below(directory));
        temporary.map_or((Zone::Elsewhere, path), |rest| (Zone::Temporary, rest))
    }
}

impl Narrowing {
    /// Whether a file of this name is among those that its globs let in. Case is ignored, since some
    /// programs ignore it.
    pub fn includes_name(&self, name: &str) -> bool {
        let matches = |glob: &String| {
            let last = glob.rsplit('/').next().unwrap_or_default();
            let built = globset::GlobBuilder::new(last).case_insensitive(true).build();
            // Compiling panics on a pattern that is too large or too deeply nested.
            let is_small = last.len() <= 256 && last.matches('{').count() <= 8;
            !is_small || built.map_or(true, |it| it.compile_matcher().is_match(name))
        };
        self.includes.is_empty() || self.includes.iter().any(matches)
    }
}
