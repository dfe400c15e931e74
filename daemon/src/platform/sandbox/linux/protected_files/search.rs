//! Finding the protected files among those that a sandbox would hold.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::FileType;

use crate::domain::Protection;
use crate::platform::sandbox::linux::directory::{self, DirectoryOpener};
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::linux::system::SYSTEM;
use crate::platform::worktrees;

/// A server has five seconds for all of its start.
const DEADLINE: Duration = Duration::from_secs(2);
/// How many entries are looked at in all the directories of dependencies, the highest first.
const MAX_ENTRIES_OF_DEPENDENCIES: usize = 3000;

/// These are the public lists of authorities, without which no program can use TLS.
const AUTHORITIES: [&str; 3] = ["certifi/cacert.pem", "ssl/cacert.pem", "ssl/cert.pem"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cover {
    pub writes_only: bool,
    /// Whether it would be protected in any other directory too.
    pub is_by_name: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Area {
    /// The workspace or a grant.
    Granted,
    Dependencies,
    /// Only its own entries are looked at.
    Toolchain,
}

struct Search<'a> {
    layout: &'a Layout,
    protections: Vec<Protection>,
    grants: &'a [PathBuf],
    opener: DirectoryOpener,
    found: BTreeMap<PathBuf, Cover>,
}

/// The highest paths that a protection covers, with no links in them.
pub fn find(
    layout: &Layout,
    protections: &[Protection],
    grants: &[PathBuf],
    notes: &mut Vec<String>,
) -> BTreeMap<PathBuf, Cover> {
    let mut search = Search {
        layout,
        grants,
        protections: with_those_of_other_worktrees(protections, layout),
        opener: DirectoryOpener::within(layout.writable_directories()),
        found: BTreeMap::new(),
    };
    let starts = search.look_at_named_paths();
    let unsearched = search.walk(starts);
    if let Some(first) = unsearched.first() {
        let first = first.display();
        let more = match unsearched.len() {
            1 => String::new(),
            count => format!(" and {} other directories", count - 1),
        };
        notes.push(format!(
            "not all of {first}{more} could be searched, so a protected file deep in there is hidden \
             only if you protect it by its path"
        ));
    }
    let Search { mut found, .. } = search;
    let all = found.clone();
    found.retain(|path, cover| {
        let mut above = path.ancestors().skip(1).filter_map(|it| all.get(it));
        !above.any(|it| !it.writes_only || cover.writes_only)
    });
    found
}

/// A path in one worktree is also protected in the others that the sandbox holds.
fn with_those_of_other_worktrees(protections: &[Protection], layout: &Layout) -> Vec<Protection> {
    let mut all = protections.to_vec();
    let granted = layout.mounts().filter(|(_, mount)| matches!(mount, Mount::Read | Mount::Write));
    for top in granted.filter_map(|(path, _)| worktrees::top_of(path)) {
        let tops = [vec![top.to_owned()], worktrees::twins_of(top)].concat();
        for protection in protections.iter().filter(|_| tops.len() > 1) {
            let starts = protection.directories();
            for below in
                starts.flat_map(|it| tops.iter().filter_map(|top| it.strip_prefix(top).ok()))
            {
                let twins = tops.iter().map(|top| top.join(below)).filter(|it| it.exists());
                all.extend(twins.map(|start| protection.starting_at(start)));
            }
        }
    }
    all
}

impl Search<'_> {
    /// Looks at the mounts, and at the paths that protections name. Returns where globs may match.
    fn look_at_named_paths(&mut self) -> BTreeMap<PathBuf, Area> {
        let layout = self.layout;
        let mut starts = BTreeMap::new();
        let globs = Vec::from_iter(self.protections.iter().filter(|it| it.has_glob()).cloned());
        let is_anywhere = globs.iter().any(|it| it.directories().next().is_none());
        for (path, mount) in layout.mounts().filter(|(_, mount)| mount.shows_the_machine()) {
            let is_toolchain = *mount == Mount::Program;
            let is_systems = SYSTEM.iter().chain(&["/etc"]).any(|it| path.starts_with(it));
            // A single file of a toolchain is there since a variable or the command names it.
            if is_toolchain && (is_systems || !path.is_dir()) {
                let mut with_path =
                    self.protections.iter().filter(|it| it.directories().next().is_some());
                if !with_path.any(|it| it.may_cover(path)) {
                    continue;
                }
            }
            let is_below_glob =
                globs.iter().flat_map(Protection::directories).any(|it| path.starts_with(it));
            if !self.look_at(path) && (is_below_glob || is_anywhere) {
                let is_shallow = is_toolchain && !is_below_glob;
                starts.insert(
                    path.to_owned(),
                    if is_shallow { Area::Toolchain } else { Area::Granted },
                );
            }
        }
        for protection in self.protections.clone() {
            for real in protection.directories().filter_map(|it| it.canonicalize().ok()) {
                self.protections.push(protection.starting_at(real.clone()));
                if layout.shows(&real) && !self.look_at(&real) && protection.has_glob() {
                    starts.insert(real, Area::Granted);
                }
            }
        }
        starts
    }

    /// Returns the directories that a bound has left unsearched, in whole or in part.
    fn walk(&mut self, starts: BTreeMap<PathBuf, Area>) -> Vec<PathBuf> {
        let end = Instant::now() + DEADLINE;
        let mut first = VecDeque::from_iter(starts.clone());
        let mut later = VecDeque::new();
        let mut entries_left = MAX_ENTRIES_OF_DEPENDENCIES;
        let mut unsearched = Vec::new();
        while let Some((path, area)) = first.pop_front().or_else(|| later.pop_front()) {
            if Instant::now() > end || area == Area::Dependencies && entries_left == 0 {
                unsearched.push(top_of_dependencies(&path).unwrap_or(&path).to_owned());
                continue;
            }
            let entries = match self.opener.open(&path).and_then(|it| it.entries()) {
                Ok(entries) => entries,
                Err(cause) => {
                    unsearched.extend((!directory::is_absent(&cause)).then_some(path));
                    continue;
                }
            };
            if area == Area::Dependencies {
                entries_left = entries_left.saturating_sub(entries.len());
            }
            for entry in entries {
                let below = path.join(&entry.name);
                let is_exempt =
                    area != Area::Granted && AUTHORITIES.iter().any(|it| below.ends_with(it));
                if is_exempt || self.look_at(&below) || entry.kind != FileType::Directory {
                    continue;
                }
                let is_searched_anyway = starts.get(&below) == Some(&Area::Granted);
                if is_searched_anyway || area == Area::Toolchain || entry.name == ".git" {
                    continue;
                } else if area == Area::Dependencies || directory::holds_dependencies(&entry.name) {
                    later.push_back((below, Area::Dependencies));
                } else if self.layout.shows(&below) {
                    first.push_back((below, area));
                }
            }
        }
        unsearched.sort();
        unsearched.dedup();
        unsearched
    }

    /// Notes the path if it is protected. It is true if it is hidden, with all below it.
    fn look_at(&mut self, path: &Path) -> bool {
        let is_lifted = |protection: &Protection| {
            self.grants.iter().any(|grant| path.starts_with(grant) && protection.may_cover(grant))
        };
        let covering = self.protections.iter().filter(|it| it.may_cover(path) && !is_lifted(it));
        let covering = Vec::from_iter(covering);
        if covering.is_empty() {
            return false;
        }
        let writes_only = covering.iter().all(|it| it.writes_only);
        let is_by_name = covering.iter().all(|it| it.is_of_name()) && !path.is_symlink();
        // A link cannot be mounted on, so what it leads to is covered, unless that holds the link.
        let real = match path.is_symlink() {
            true => path.canonicalize().ok().filter(|real| !path.starts_with(real)),
            false => Some(path.to_owned()),
        };
        let is_granted = |real: &PathBuf| {
            let mount = self.layout.mount_of(real).map(|it| it.1);
            real == path || matches!(mount, Some(Mount::Read | Mount::Write))
        };
        let is_open = |real: &PathBuf| match writes_only {
            true => self.layout.is_writable(real),
            false => self.layout.shows(real),
        };
        if let Some(real) = real.filter(is_granted).filter(is_open) {
            let cover = self.found.entry(real).or_insert(Cover { writes_only, is_by_name });
            cover.writes_only &= writes_only;
            cover.is_by_name &= is_by_name;
        }
        !writes_only
    }
}

fn top_of_dependencies(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.file_name().is_some_and(directory::holds_dependencies)).last()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    fn found(disk: &Disk, typed: &[&str]) -> (Vec<String>, Vec<String>) {
        let work = disk.0.join("work");
        let protection = |it: &&str| Protection::typed(it, Some(&work), &disk.0).unwrap();
        let protections = Vec::from_iter(typed.iter().map(protection));
        let mut notes = Vec::new();
        let found =
            find(&disk.layout(&["read"], &["work"]).unwrap(), &protections, &[], &mut notes);
        let short = |it: &PathBuf| it.strip_prefix(&disk.0).unwrap().display().to_string();
        (found.keys().map(short).collect(), notes)
    }

    #[test]
    fn names_globs_and_paths_are_found_at_any_depth_and_behind_links() {
        let disk = Disk::with(&[
            "read/a.pem",
            "ungranted/.env",
            "work/.env -> real",
            "work/real",
            "work/.a/b/c/d/e/f/g/.env",
            "work/.env.example",
            "work/node_modules/kit/.env",
            "work/.venv/certifi/cacert.pem",
            "work/config/prod.yml",
            "work/secrets/a.pem",
        ]);
        let expected = [
            "read/a.pem",
            "work/.a/b/c/d/e/f/g/.env",
            "work/config/prod.yml",
            "work/node_modules/kit/.env",
            "work/real",
            "work/secrets",
        ];
        let (paths, notes) = found(&disk, &[".env", "*.pem", "config/*.yml", "./secrets"]);
        assert_eq!((paths, notes.len()), (expected.map(String::from).into(), 0));
    }

    #[test]
    fn a_search_that_is_cut_short_says_so() {
        let disk = Disk::with(&["read/a", "work/node_modules/kit/a"]);
        let modules = disk.0.join("work/node_modules");
        for number in 0..MAX_ENTRIES_OF_DEPENDENCIES {
            fs::hard_link(modules.join("kit/a"), modules.join(number.to_string())).unwrap();
        }
        assert!(found(&disk, &[".env"]).1[0].contains(modules.to_str().unwrap()));
    }
}
