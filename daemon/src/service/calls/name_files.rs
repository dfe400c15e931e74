//! The files in which names outlast the daemon. They are not synced, since a bridge does not
//! outlast the machine, and a label's file is written again when its server next lists.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{domain::Holders, platform::files};

/// Of one profile's bridges. The quarter that was written longest ago gives way.
const MAX_FILES: usize = 1024;

/// A file that cannot be read is as good as none.
pub fn read(path: &Path) -> Option<Holders> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn all_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A failure costs only what a later daemon would have known, so it is logged and no more.
pub fn write(path: &Path, names: &Holders) {
    let write = || files::replace_unsynced(path, &[&serde_json::to_vec(names)?]);
    if let Err(cause) = write() {
        tracing::warn!(%cause, "cannot store which label each name belongs to");
    }
}

/// Makes room for a file that is not there yet.
pub fn make_room_for(path: &Path) {
    let mut files = if path.exists() { Vec::new() } else { all_in(path.parent().unwrap_or(path)) };
    if files.len() >= MAX_FILES {
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        files[..MAX_FILES / 4].iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bridges_leave_a_bounded_number_of_files() {
        let directory = tempfile::tempdir().unwrap();
        for bridge in 0..=MAX_FILES {
            let path = directory.path().join(bridge.to_string());
            make_room_for(&path);
            write(&path, &Holders::default());
        }
        assert_eq!(all_in(directory.path()).len(), MAX_FILES * 3 / 4 + 1);
    }
}
