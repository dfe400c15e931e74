//! Where the user's files are, and writing one so that a crash leaves the old content or the new.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use directories::BaseDirs;
use gatepost_proto::{Error, ErrorCode, Result};

pub fn user_directories() -> Result<BaseDirs> {
    BaseDirs::new().ok_or_else(|| {
        Error::new(ErrorCode::InvalidConfig, "cannot tell where your home directory is", "set HOME")
    })
}

/// A link stays a link, and a file keeps its permissions. A new one is for its owner alone.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let dangling = |_| fs::read_link(path).map(|target| path.with_file_name(target));
        let target =
            dunce::canonicalize(path).or_else(dangling).unwrap_or_else(|_| path.to_owned());
        let directory = target.parent().unwrap_or(&target);
        make_directory(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        if let Ok(old) = fs::metadata(&target) {
            if old.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&file, Some(old.uid()), Some(old.gid()))?;
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(io::Error::from)
    };
    write().map_err(|cause| failed("write", path, &cause))
}

/// For its owner alone, as are any that it is in and that are missing.
pub fn make_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Says whether it was there.
pub fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).map_err(|cause| failed("remove", path, &cause)),
    }
}

fn failed(verb: &str, path: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot {verb} {}: {cause}", path.display());
    Error::new(
        ErrorCode::InvalidConfig,
        message,
        "check that its disk has room and that it is yours to change",
    )
}
