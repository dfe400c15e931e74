//! The git repository that a directory lies in.
//!
//! A sandbox may have written any `.git` file. So such a file leads to another directory only if
//! that directory names the way back.

use std::path::{Path, PathBuf};

use super::config;
use crate::platform::files;

#[derive(Debug, PartialEq)]
pub struct Repository {
    /// The top of the worktree.
    pub top: PathBuf,
    /// Nothing if its `.git` leads to a directory that does not name the way back.
    pub git: Option<GitDirectories>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct GitDirectories {
    /// The one with this worktree's `HEAD` and index.
    pub own: PathBuf,
    /// The one with the objects and the config. It is or holds `own`.
    pub common: PathBuf,
}

impl Repository {
    /// `directory` has no links in it.
    pub fn around(directory: &Path) -> Option<Self> {
        let top = directory.ancestors().find(|it| it.join(".git").symlink_metadata().is_ok())?;
        // Git would look further up, so a sandbox could gain a larger workspace by emptying its `.git`.
        if top.join(".git").is_dir() && !top.join(".git/HEAD").exists() {
            return None;
        }
        Some(Self { top: top.to_owned(), git: git_directories(top) })
    }

    /// The git directory that a sandbox needs beside the worktree.
    pub fn directory_outside(&self) -> Option<&Path> {
        self.git.as_ref().map(|it| &*it.common).filter(|it| !it.starts_with(&self.top))
    }
}

fn git_directories(top: &Path) -> Option<GitDirectories> {
    let entry = top.join(".git");
    let own = if entry.is_dir() { entry.canonicalize().ok() } else { named_in(&entry, "gitdir:") }?;
    if own.starts_with(top) {
        return Some(GitDirectories { common: own.clone(), own });
    }
    if let Some(common) = named_in(&own.join("commondir"), "").filter(|it| *it != own) {
        let is_listed = own.parent() == Some(&common.join("worktrees"));
        let leads_back = worktree_of(&own).is_some_and(|it| it == top);
        return (is_listed && leads_back).then_some(GitDirectories { own, common });
    }
    // The directory of a submodule names its worktree in its config.
    let settings = config::parse(files::read_text(&own.join("config")).ok()?.as_bytes())?;
    let worktree = config::value_of(&settings, "core.worktree")?;
    let leads_back = own.join(worktree).canonicalize().is_ok_and(|it| it == top);
    leads_back.then(|| GitDirectories { common: own.clone(), own })
}

/// The top of the linked worktree that a directory under `worktrees` belongs to.
pub fn worktree_of(own: &Path) -> Option<PathBuf> {
    let text = files::read_text(&own.join("gitdir")).ok()?;
    own.join(text.trim_end()).parent()?.canonicalize().ok()
}

/// Where the path in a file leads, which may be relative to that file.
fn named_in(file: &Path, start: &str) -> Option<PathBuf> {
    let text = files::read_text(file).ok()?;
    file.with_file_name(text.strip_prefix(start)?.trim()).canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn a_git_directory_elsewhere_counts_only_if_it_names_the_way_back() {
        let disk = Disk::with(&["main/.git/HEAD", "main/src/a", "linked/.git -> ../main/.git"]);
        for (file, text) in [
            ("main/.git/worktrees/fix/gitdir", "../../../../fix/.git\n"),
            ("main/.git/worktrees/fix/commondir", "../..\n"),
            ("fix/.git", "gitdir: ../main/.git/worktrees/fix\n"),
            ("main/.git/modules/kit/config", "[core]\nworktree = ../../../kit\n"),
            ("main/kit/.git", "gitdir: ../.git/modules/kit\n"),
            ("claims/.git", "gitdir: ../main/.git/worktrees/fix\n"),
            ("takes/.git", "gitdir: ../main/.git\n"),
            ("forges/sub/.git", "gitdir: ../own\n"),
            ("forges/own/gitdir", "../sub/.git\n"),
            ("forges/own/commondir", "../../main/.git\n"),
        ] {
            fs::create_dir_all(disk.0.join(file).parent().unwrap()).unwrap();
            fs::write(disk.0.join(file), text).unwrap();
        }
        let common = |directory: &str| {
            Repository::around(&disk.0.join(directory)).unwrap().git.map(|it| it.common)
        };
        assert_eq!(common("main/src"), Some(disk.0.join("main/.git")));
        assert_eq!(common("fix"), Some(disk.0.join("main/.git")));
        assert_eq!(common("main/kit"), Some(disk.0.join("main/.git/modules/kit")));
        for directory in ["claims", "takes", "forges/sub", "linked"] {
            assert_eq!(common(directory), None, "{directory}");
        }
    }
}
