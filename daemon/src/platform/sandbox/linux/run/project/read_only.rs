//! The guarded paths that get a read-only mount.
//!
//! A mount cannot be replaced or removed, and costs time at each start. So only what belongs to the
//! project itself gets one, and only if ordinary work never changes it. The rest is watched.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::scope::{Guard, Kind, Scope};
use super::survey::{self, Survey};
use crate::platform::sandbox::linux::git::{branches::Branches, index, repository};
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::linux::mount_guard;
use crate::platform::sandbox::linux::run::workspace::Workspace;

const MAX_MOUNTS: usize = 24;
/// A larger index takes too long to read at each start.
const MAX_INDEX_BYTES: u64 = 4 << 20;
const MAX_WORKTREES: usize = 256;

/// Mounts them, and returns them.
pub fn mount(
    layout: &mut Layout,
    scope: &Scope,
    survey: &Survey,
    workspace: &Workspace,
    branches: Option<&Branches>,
) -> Vec<PathBuf> {
    let mut candidates = Vec::from_iter(survey.tops.iter().flat_map(|(path, guard)| {
        let is_due =
            belongs_to_project(path, *guard, scope, workspace) && !scope.is_opened(path, *guard);
        let parts = if is_due { parts_of(path) } else { Vec::new() };
        parts.into_iter().map(move |it| (it, *guard))
    }));
    candidates.retain(|(path, _)| layout.is_writable(path) && can_be_mounted(path));
    candidates.sort_by_key(|(path, _)| path.components().count());
    candidates.truncate(MAX_MOUNTS);

    // `git checkout` and `git stash` fail on a file that they cannot replace.
    let settings = candidates.iter().filter(|(_, guard)| guard.kind == Kind::Settings);
    let in_workspace =
        Vec::from_iter(settings.filter_map(|it| it.0.strip_prefix(&workspace.top).ok()));
    let differing = branches.map(|it| it.differing(&in_workspace)).unwrap_or_default();
    let changing = differing.into_iter().chain(uncommitted(&in_workspace, workspace));
    let changing = BTreeSet::from_iter(changing.map(|it| workspace.top.join(it)));
    let mut mounted = Vec::new();
    for (path, guard) in candidates {
        // Settings that git may change stay writable. Their packages are untracked and too many to
        // watch, so those still get the mount.
        let path = if changing.contains(&path) { path.join("node_modules") } else { path };
        let worktrees = path.join("worktrees");
        if survey::is_for_worktrees(&worktrees, guard) && can_be_mounted(&worktrees) {
            layout.insert_movable(worktrees, Mount::Write);
        }
        mounted.extend(can_be_mounted(&path).then_some(path));
    }
    for path in mounted.iter().cloned().chain(worktrees_outside(layout, survey)) {
        layout.insert_movable(path, Mount::Protected);
    }
    // This keeps the directory from being renamed, and so from being replaced.
    for git in scope.roots.iter().map(|it| it.join(".git")) {
        if git.is_dir() && layout.is_writable(&git) && can_be_mounted(&git) {
            layout.insert(git, Mount::Write);
        }
    }
    mounted
}

/// Those of these paths from the top that have a tracked file with changes that are not staged.
fn uncommitted<'a>(paths: &[&'a Path], workspace: &Workspace) -> Vec<&'a Path> {
    let is_small =
        |own: &&PathBuf| own.join("index").metadata().is_ok_and(|it| it.len() <= MAX_INDEX_BYTES);
    let own = workspace.git.as_ref().map(|it| &it.own).filter(|_| !paths.is_empty());
    let Some(own) = own.filter(is_small) else { return Vec::new() };
    let mut found = Vec::new();
    index::each_entry(own, |entry| {
        let Some(path) = paths.iter().find(|it| entry.path.starts_with(it)) else { return };
        let now = workspace.top.join(entry.path).symlink_metadata();
        let is_same =
            |it: fs::Metadata| (it.len() as u32, it.mtime() as u32) == (entry.size, entry.modified);
        found.extend((!now.is_ok_and(is_same)).then_some(*path));
    });
    found
}

fn belongs_to_project(path: &Path, guard: Guard, scope: &Scope, workspace: &Workspace) -> bool {
    let holder = guard.split(path).0;
    match guard.kind {
        Kind::Settings => scope.roots.contains(&holder) || holder == workspace.directory,
        Kind::Hook => {
            scope.roots.iter().any(|it| holder == *it || holder.starts_with(it.join(".git")))
                || workspace.git.as_ref().is_some_and(|it| holder.starts_with(&it.common))
        }
        Kind::GitPointer => scope.roots.contains(&holder),
        Kind::CommonDirectory => workspace.git.as_ref().is_some_and(|it| it.own == holder),
        Kind::GitConfig | Kind::Sequence => false,
    }
}

/// Husky writes `.husky/_` anew at each `npm install`, which fails if it cannot.
fn parts_of(path: &Path) -> Vec<PathBuf> {
    if !path.ends_with(".husky") || path.is_symlink() {
        return vec![path.to_owned()];
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten().take(MAX_MOUNTS);
    entries.map(|it| it.path()).filter(|it| !it.ends_with("_")).collect()
}

/// A server's placeholder may be gone by the time that the sandbox is made.
fn can_be_mounted(path: &Path) -> bool {
    let is_fit = |it: fs::Metadata| {
        (it.is_dir() || it.is_file()) && it.mode() & mount_guard::PLACEHOLDER_MARK == 0
    };
    path.to_str().is_some() && path.symlink_metadata().is_ok_and(is_fit)
}

/// The directories that git keeps for worktrees that the sandbox does not have. `git worktree prune`
/// would delete them, with their indexes.
fn worktrees_outside(layout: &Layout, survey: &Survey) -> Vec<PathBuf> {
    let listed =
        survey.git_directories.iter().filter(|it| it.with_file_name("").ends_with("worktrees"));
    let is_outside =
        |own: &&PathBuf| repository::worktree_of(own).is_some_and(|it| !layout.is_writable(&it));
    let open = listed.filter(|it| layout.is_writable(it) && can_be_mounted(it));
    open.filter(is_outside).take(MAX_WORKTREES).cloned().collect()
}
