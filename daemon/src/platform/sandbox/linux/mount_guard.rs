//! Keeping the read-only parts of a workspace read-only for as long as a process runs.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use super::layout::{Layout, Mount};
use super::protected_files::{Covered, FileId, id_at};
use super::run_by_others::{self, COMMON_DIR};
use crate::platform::{deletions::Deletions, installs::DataDirectories};
use crate::runtime::{PATH_DEADLINE, use_path};

/// The sticky bit tells a placeholder from a directory of the person's, also after a daemon was killed.
pub const PLACEHOLDER_MARK: u32 = 0o1000;
const MAX_ATTEMPTS: usize = 3;

/// The files that a server's mounts lie on or come from, which must last while its process runs.
pub struct MountedFiles {
    /// The read-only paths that need not exist.
    pub reserved: Vec<PathBuf>,
    pub covered: Covered,
    pub data: Option<DataDirectories>,
    /// The directory of the files that were made for this sandbox.
    pub made: TempDir,
}

/// Holds the files under one process's read-only mounts, and notices when one is replaced.
/// Dropping it removes the placeholders.
pub struct MountGuard {
    mounted: MountedFiles,
    /// The directory whose file system may hang.
    workspace: PathBuf,
    _placeholders: Vec<Placeholder>,
    files: Vec<(PathBuf, Option<FileId>)>,
    deletions: Deletions,
}

/// An empty directory, or a file that changes nothing, for a mount to lie on. Each sandbox that
/// needs it holds a shared lock on it.
struct Placeholder {
    path: PathBuf,
    file: File,
}

/// Makes what other programs run from a writable directory read-only, unless a grant names it.
/// Returns those of the paths that need not exist.
pub fn make_read_only(
    layout: &mut Layout,
    workspace: Option<&Path>,
    granted: &[PathBuf],
    git_directories: &[&Path],
) -> Vec<PathBuf> {
    // Each has the directory that it was found under, the paths that exist, and those that need not.
    let mut found = Vec::new();
    for top in workspace.into_iter().chain(granted.iter().map(PathBuf::as_path)) {
        let is_project = Some(top) == workspace || top.join(".git").exists();
        let reserved = run_by_others::RESERVED.iter().filter(|_| is_project).map(|it| top.join(it));
        found.push((top, run_by_others::find(top), Vec::from_iter(reserved)));
    }
    for git in git_directories {
        let reserved = vec![git.join(COMMON_DIR), git.join("hooks")];
        found.push((
            git.parent().unwrap_or(git),
            run_by_others::find_in_git_directory(git),
            reserved,
        ));
    }
    let is_real = |it: &Path| it.is_dir() && it.canonicalize().is_ok_and(|real| real == it);
    let mut all_reserved = Vec::new();
    for (top, existing, reserved) in found {
        let absent = reserved
            .iter()
            .filter(|path| path.symlink_metadata().is_err() && path.parent().is_some_and(is_real));
        let is_named = |path: &Path| {
            granted.iter().any(|it| path.starts_with(it) && run_by_others::is_within_one(it, top))
        };
        for path in existing.into_iter().chain(absent.cloned()) {
            if layout.is_writable(&path) && !is_named(&path) && !granted.contains(&path) {
                all_reserved.extend(reserved.contains(&path).then(|| path.clone()));
                layout.insert_movable(path, Mount::Protected);
            }
        }
    }
    all_reserved
}

fn protected_paths(layout: &Layout) -> impl Iterator<Item = &Path> {
    layout.mounts().filter(|(_, mount)| **mount == Mount::Protected).map(|(path, _)| path)
}

impl MountGuard {
    /// Makes the placeholders that the layout needs, and clears the install of code that is not its own.
    pub(super) fn new(layout: &mut Layout, mounted: MountedFiles) -> io::Result<Self> {
        mounted.data.iter().try_for_each(DataDirectories::move_out_code)?;
        let mut placeholders = Vec::new();
        for path in &mounted.reserved {
            if layout.mount_of(path) != Some((path, &Mount::Protected)) {
                continue;
            }
            match Placeholder::take(path) {
                Ok(placeholder) => placeholders.extend(placeholder),
                // The server cannot make it either.
                Err(cause)
                    if cause.kind() == ErrorKind::ReadOnlyFilesystem
                        || cause.kind() == ErrorKind::PermissionDenied =>
                {
                    layout.remove(path)
                }
                Err(cause) => {
                    return Err(io::Error::other(format!(
                        "cannot make {}: {cause}",
                        path.display()
                    )));
                }
            }
        }
        let read_only = protected_paths(layout).map(|path| (path.to_owned(), id_at(path)));
        let files = Vec::from_iter(read_only.chain(mounted.covered.paths.clone()));
        let workspace = files.first().map_or(mounted.made.path(), |it| &it.0).with_file_name("");
        let mut deletions = Deletions::default();
        deletions.watch(&Vec::from_iter(
            files.iter().filter_map(|(path, _)| Some(path.parent()?.into())),
        ));
        Ok(Self { mounted, workspace, _placeholders: placeholders, files, deletions })
    }

    /// Waits until one of the files has been replaced from outside, as git replaces its config at
    /// each change. Linux then takes the mount away, so the process must not go on.
    pub async fn lost(&self) -> PathBuf {
        if self.files.is_empty() {
            return std::future::pending().await;
        }
        loop {
            self.deletions.next().await;
            let files = self.files.clone();
            let find = |_: &Path| files.into_iter().find(|(path, id)| id_at(path) != *id);
            if let Ok(Some((path, _))) = use_path(&self.workspace, PATH_DEADLINE, find).await {
                return path;
            }
        }
    }

    /// Drops it on a thread that may hang.
    pub async fn end(self) {
        let workspace = self.workspace.clone();
        let end = move |_: &Path| {
            // If this fails, the next start tries again.
            let _ = self.mounted.data.iter().try_for_each(DataDirectories::move_out_code);
            drop(self);
        };
        let _ = use_path(&workspace, PATH_DEADLINE, end).await;
    }
}

impl Placeholder {
    /// Nothing if the person has a file or a directory there.
    fn take(path: &Path) -> io::Result<Option<Self>> {
        // Another sandbox that ends may remove the directory between any two of these steps.
        for _ in 0..MAX_ATTEMPTS {
            let is_new = match Self::make(path) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                made => made.is_ok(),
            };
            let Ok(found) = path.symlink_metadata() else { continue };
            // The placeholder for `commondir` is a file, and all others are directories.
            let is_of_other_kind =
                found.is_symlink() || found.is_dir() == path.ends_with(COMMON_DIR);
            if is_of_other_kind || !is_new && found.mode() & PLACEHOLDER_MARK == 0 {
                return Ok(None);
            }
            let Ok(file) = File::open(path) else { continue };
            // A file system without locks still gets its placeholder.
            let _ = file.lock_shared();
            if id_at(path).map(|(number, _)| number) == Some(file.metadata()?.ino()) {
                return Ok(Some(Self { path: path.to_owned(), file }));
            }
        }
        Err(io::Error::other("it keeps being removed"))
    }

    fn make(path: &Path) -> io::Result<()> {
        if !path.ends_with(COMMON_DIR) {
            return DirBuilder::new().mode(PLACEHOLDER_MARK | 0o755).create(path);
        }
        // Git stops at an empty file, so this one appears with its content.
        let mut draft = NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(b".\n")?;
        draft.as_file().set_permissions(Permissions::from_mode(PLACEHOLDER_MARK | 0o644))?;
        draft.persist_noclobber(path).map(drop).map_err(|it| it.error)
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let _ = self.file.unlock();
        let Ok(own) = self.file.metadata() else { return };
        let is_needed = matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        let is_there = id_at(&self.path).is_some_and(|(number, _)| number == own.ino());
        let remove =
            || if own.is_dir() { fs::remove_dir(&self.path) } else { fs::remove_file(&self.path) };
        if !is_needed && is_there && remove().is_err() {
            // The person has put files in it, so it is theirs from now on.
            let _ =
                self.file.set_permissions(Permissions::from_mode(own.mode() & !PLACEHOLDER_MARK));
        }
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_goes_with_its_last_holder_unless_the_person_has_filled_it() {
        let project = tempfile::tempdir().unwrap();
        let path = project.path().join(".claude");
        let take = || Placeholder::take(&path).unwrap();
        let (first, second) = (take(), take());
        drop(first);
        assert!(path.exists());
        drop(second);
        assert!(!path.exists());

        let held = take();
        fs::write(path.join("settings.json"), "{}").unwrap();
        drop(held);
        assert!(path.exists() && take().is_none());
    }
}
