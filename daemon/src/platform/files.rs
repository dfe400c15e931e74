//! Files and directories that only their owner can open. On Windows they have the access list of
//! the user's profile, under which they lie.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    path::Path,
};

use gatepost_proto::{Error, ErrorCode, Result};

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

/// A crash leaves the old content or the new. A symbolic link stays a link.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let dangling = |_| fs::read_link(path).map(|target| path.with_file_name(target));
        let target = fs::canonicalize(path).or_else(dangling).unwrap_or_else(|_| path.to_owned());
        let directory = target.parent().unwrap_or(&target);
        directory_builder().create(directory)?;
        // Only the lock's holder writes, so one name will do, and kills leave no heap of copies.
        let _ = fs::remove_file(directory.join(DRAFT));
        let mut file =
            tempfile::Builder::new().prefix(DRAFT).rand_bytes(0).tempfile_in(directory)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
    };
    write().map_err(|cause| unwritable(path, &cause))
}

fn directory_builder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(
        ErrorCode::InvalidConfig,
        format!("cannot write {}: {cause}", path.display()),
        "check that its disk has room and that it is yours to write, or set GATEPOST_HOME",
    )
}
