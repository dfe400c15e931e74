//! Hiding the files that the person has protected, or making them read-only.

mod search;
mod stand_ins;

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{io, os::unix::fs::MetadataExt};

use gatepost_proto::Result;

use super::layout::{Layout, Mount};
use crate::domain::Protection;
use crate::platform::files;

/// Each is a mount. Bubblewrap needs about a second for this many, and takes a few thousand at most.
const MAX_COVERED: usize = 600;

/// A new file may get the number of one that has just been deleted, but not its time of birth.
pub type FileId = (u64, Option<SystemTime>);

pub fn id_at(path: &Path) -> Option<FileId> {
    path.symlink_metadata().ok().map(|it| (it.ino(), it.created().ok()))
}

/// What the protections have made of a layout.
#[derive(Default)]
pub struct Covered {
    /// The files and directories that a mount lies on, each with what it was then.
    pub paths: Vec<(PathBuf, Option<FileId>)>,
    /// Those of them that are hidden in a repository, each from the top of that repository.
    pub in_repositories: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// Covers all that the layout shows and a protection names. A protection that covers one of the
/// `grants` does not hold in that path. `directory` takes the stand-ins.
pub fn cover(
    layout: &mut Layout,
    protections: &[Protection],
    grants: &[PathBuf],
    directory: &Path,
) -> Result<Covered> {
    let mut covered = Covered::default();
    if protections.is_empty() {
        return Ok(covered);
    }
    let found = search::find(layout, protections, grants, &mut covered.notes);
    if let Some(last) = found.keys().nth(MAX_COVERED) {
        let message = format!(
            "the sandbox cannot hide over {MAX_COVERED} protected files, such as {}",
            last.display()
        );
        bail!(InvalidRequest, message, "protect the directory that holds them, or grant less");
    }
    let mut hidden = Vec::new();
    for (path, cover) in &found {
        let is_granted =
            |it: &Path| grants.iter().any(|grant| it.starts_with(grant) && grant.starts_with(path));
        let below = layout.mounts().filter(|(it, mount)| {
            it.starts_with(path) && mount.shows_the_machine() && !is_granted(it)
        });
        for below in Vec::from_iter(below.map(|(it, _)| it.to_owned())) {
            if !cover.writes_only {
                layout.remove(&below);
            } else if layout.is_writable(&below) {
                layout.insert_movable(below, Mount::Protected);
            }
        }
        covered.paths.push((path.clone(), id_at(path)));
        if !cover.writes_only {
            hidden.push(path.clone());
        } else if cover.is_by_name {
            layout.insert_movable(path.clone(), Mount::Protected);
        } else {
            layout.insert(path.clone(), Mount::Protected);
        }
    }
    let unwritable = |cause: io::Error| files::unwritable(directory, &cause);
    let made = stand_ins::make(&hidden, layout, directory).map_err(unwritable)?;
    for (path, source) in hidden.into_iter().zip(made.sources) {
        // The mounts that remain below it need something to lie on.
        let has_mounts = layout.mounts().any(|(it, _)| it.starts_with(&path));
        let bound = Mount::Bound { source, is_writable: false };
        let mount = if has_mounts && path.is_dir() { Mount::HiddenDirectory } else { bound };
        if found[&path].is_by_name {
            layout.insert_movable(path, mount);
        } else {
            layout.insert(path, mount);
        }
    }
    covered.in_repositories = made.in_repositories;
    covered.notes.extend(made.notes);
    Ok(covered)
}
