//! Files and directories that only their owner can open. On Windows they have the access list of
//! the user's profile, under which they lie.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gatepost_proto::{Error, Result};
use tempfile::NamedTempFile;

const DRAFT: &str = ".gatepost-draft";

/// Makes the directory, or takes other users' access away from it.
pub fn private_dir(path: &Path) -> Result<()> {
    make_private_dir(path).map_err(|cause| unwritable(path, &cause))
}

pub(super) fn make_private_dir(path: &Path) -> io::Result<()> {
    directory_builder().create(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Tells a file from another that has taken its name. On Windows a file in use keeps its name.
pub fn id_of(metadata: &fs::Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    return u64::from(metadata.is_file());
}

pub fn id_at(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| id_of(&metadata))
}

/// A crash leaves the old content or the new. A symbolic link stays a link.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let (draft, target) = draft_for(path, content)?;
        draft.persist(&target)?;
        sync_directory_of(&target)
    };
    write().map_err(|cause| unwritable(path, &cause))
}

/// Writes the pieces as one file in a private directory. A reader finds the old content or the new,
/// but nothing is synced, so it is only for what may be lost when the machine stops.
pub fn replace_unsynced(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    private_dir(directory).map_err(io::Error::other)?;
    let mut draft = NamedTempFile::new_in(directory)?;
    pieces.iter().try_for_each(|piece| draft.write_all(piece))?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

/// What became of a file that others may be writing too.
pub enum Replacement {
    Done,
    /// It no longer held what was expected, and was left alone.
    Refused,
    /// It was replaced, but had been given this content in the very last instant.
    Displaced(Vec<u8>),
}

/// The same as [`replace`], for a file that should hold `expected`. One that is absent holds nothing.
pub fn replace_expected(path: &Path, expected: &[u8], content: &[u8]) -> Result<Replacement> {
    let write = || {
        let (draft, target) = draft_for(path, content)?;
        if fs::read(&target).unwrap_or_default() != expected {
            return Ok(Replacement::Refused);
        }
        if !exchange(draft.path(), &target) {
            draft.persist(&target)?;
            return sync_directory_of(&target).map(|()| Replacement::Done);
        }
        sync_directory_of(&target)?;
        let old = fs::read(draft.path())?;
        Ok(if old == expected { Replacement::Done } else { Replacement::Displaced(old) })
    };
    write().map_err(|cause| unwritable(path, &cause))
}

/// Gives each of two files the other's name in one step, where the system and the disk can.
fn exchange(one: &Path, other: &Path) -> bool {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        let _ = (one, other);
        false
    }
}

/// The content on the disk under another name, and the name that it is to get.
fn draft_for(path: &Path, content: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let dangling = |_| fs::read_link(path).map(|target| path.with_file_name(target));
    let target = fs::canonicalize(path).or_else(dangling).unwrap_or_else(|_| path.to_owned());
    let directory = target.parent().unwrap_or(&target);
    directory_builder().create(directory)?;
    // Only the lock's holder writes, so one name will do, and kills leave no heap of copies.
    let _ = fs::remove_file(directory.join(DRAFT));
    let mut file = tempfile::Builder::new().prefix(DRAFT).rand_bytes(0).tempfile_in(directory)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok((file, target))
}

pub(super) fn sync_directory_of(file: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(file.parent().unwrap_or(file))?.sync_all() } else { Ok(()) }
}

fn directory_builder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    let hint = "check that its disk has room and that it is yours to write, or set GATEPOST_HOME";
    error!(InvalidConfig, format!("cannot write {}: {cause}", path.display()), hint)
}

/// Reads a file that the owner or the administrator named, which may be a device or a pipe.
pub fn read_text(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > gatepost_proto::MAX_DOCUMENT_BYTES as u64 {
        return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
    }
    fs::read_to_string(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unsynced_write_makes_its_directory_and_leaves_only_the_new_content() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("kept/a");
        replace_unsynced(&path, &[b"the old content"]).unwrap();
        replace_unsynced(&path, &[b"one", b"two"]).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"onetwo");
        assert_eq!(fs::read_dir(home.path().join("kept")).unwrap().count(), 1);
    }
}
