//! One directory that a survey looks into.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::scope::{Guard, Kind, Scope};
use crate::platform::sandbox::linux::{directory, run_by_others};

/// The files of a git directory that may name a program, or lead to other such files.
pub const OF_GIT: [(&str, Kind); 8] = [
    ("commondir", Kind::CommonDirectory),
    ("config", Kind::GitConfig),
    ("config.worktree", Kind::GitConfig),
    ("hooks", Kind::Hook),
    ("rebase-apply/strategy", Kind::Sequence),
    ("rebase-merge/git-rebase-todo", Kind::Sequence),
    ("rebase-merge/strategy", Kind::Sequence),
    ("sequencer/opts", Kind::Sequence),
];

/// A directory, and what is sought in it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    pub path: PathBuf,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// An ordinary directory with all below it.
    Tree,
    /// The same without its subdirectories.
    Top,
    Git,
    /// It may be or hold the git directory of a submodule or a worktree.
    GitHolder,
    /// All that it holds is guarded.
    Guarded(Guard),
    /// Only repositories are sought in it.
    Dependencies,
}

impl Visit {
    pub fn new(path: impl Into<PathBuf>, role: Role) -> Self {
        Self { path: path.into(), role }
    }

    /// The visit of a directory that has appeared in an ordinary one, unless the visit of that one
    /// leads there.
    pub fn of_new_directory(parent: &Path, name: &OsStr) -> Option<Self> {
        let is_guarded = is_git(name) || run_by_others::is_run_unasked(parent, name);
        (!is_guarded).then(|| Self::of_directory(parent.join(name)))
    }

    pub fn of_directory(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default();
        let role = match directory::holds_dependencies(name) {
            true => Role::Dependencies,
            false => Role::Tree,
        };
        Self { path, role }
    }

    pub fn of_roots(scope: &Scope) -> Vec<Self> {
        let role = |root: &Path| if root.ends_with(".git") { Role::Git } else { Role::Tree };
        scope.roots.iter().map(|root| Self::new(root, role(root))).collect()
    }

    /// Whether a new or changed entry of this name may change what the visit finds.
    pub fn depends_on(&self, name: &OsStr) -> bool {
        match self.role {
            Role::Guarded(_) | Role::GitHolder => true,
            Role::Git => {
                OF_GIT.iter().any(|it| name == it.0) || name == "modules" || name == "worktrees"
            }
            Role::Tree | Role::Top | Role::Dependencies => {
                is_git(name)
                    || ["HEAD", "commondir", "objects", "refs"].iter().any(|it| name == *it)
                    || run_by_others::is_run_unasked(&self.path, name)
            }
        }
    }
}

/// Some file systems ignore case.
pub fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}
