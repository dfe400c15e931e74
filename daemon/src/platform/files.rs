//! Files and directories that only their owner can open.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use gatepost_proto::{Error, ErrorCode, Result};

/// Makes the directory, or takes other users' access away from it.
pub fn private_dir(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o700)))
        .map_err(|cause| unwritable(path, &cause))
}

pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// A crash leaves the old content or the new. A symbolic link stays a link.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let directory = target.parent().unwrap_or(&target);
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(|cause| unwritable(path, &cause))
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::new(
        ErrorCode::InvalidConfig,
        format!("cannot write {}: {cause}", path.display()),
        "check that its disk has room and that it is yours to write, or set GATEPOST_HOME",
    )
}
