//! Reading the values of flags.

use std::{
    fs::Metadata,
    path::{self, Path, PathBuf},
};

use gatepost_proto::{Error, Result};
use http::{HeaderName, HeaderValue};

pub use gatepost_proto::spelling::word;

use crate::agents::Folders;

/// What a flag and its opposite say, if one of them is given.
pub fn either(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}

pub fn split_pair<'a>(flag: &str, pair: &'a str) -> Result<(&'a str, &'a str)> {
    pair.split_once('=').ok_or_else(|| {
        Error::invalid(format!("a value of {flag} has no ="), "write it as NAME=VALUE")
    })
}

/// The error does not quote the header, which may hold a key.
pub fn split_header(line: &str) -> Result<(HeaderName, HeaderValue)> {
    let parse = |(name, value): (&str, &str)| {
        Some((name.trim().parse().ok()?, HeaderValue::from_bytes(value.trim().as_bytes()).ok()?))
    };
    line.split_once(':').and_then(parse).ok_or_else(|| {
        Error::invalid("a header is not understood", "write it as 'Name: value', on one line")
    })
}

/// A shell leaves the `~` of `--cwd=~/notes` as it is, and so does an agent that starts a program.
pub fn in_home(path: &Path) -> Result<PathBuf> {
    match ["~", "$HOME", "${HOME}"].iter().find_map(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Ok(Folders::from_env()?.home.join(rest).components().collect()),
        None => Ok(path.to_owned()),
    }
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    path::absolute(in_home(path)?).map_err(|cause| {
        Error::invalid(format!("cannot use \"{}\": {cause}", path.display()), "give the whole path")
    })
}

/// Whether the daemon can read this file later. A stream of this process's is none that it could.
pub fn is_regular_file(path: &Path, metadata: &Metadata) -> bool {
    metadata.is_file() && !path.starts_with("/dev/fd") && path != Path::new("/dev/stdin")
}

/// A session's workspace is compared with its links resolved.
pub fn resolved(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = in_home(path.as_ref())?;
    dunce::canonicalize(&path).map_err(|cause| {
        Error::invalid(
            format!("cannot use the directory {}: {cause}", path.display()),
            "name a directory that exists",
        )
    })
}
