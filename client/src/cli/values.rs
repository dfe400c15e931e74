//! Reading the values of flags.

use std::path::{self, Path, PathBuf};

use gatepost_proto::{Error, Result};
use http::{HeaderName, HeaderValue};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

/// Reads a flag's value as the config reads the same word.
pub fn word<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.into_deserializer())
}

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

pub fn absolute(path: &Path) -> Result<PathBuf> {
    path::absolute(path).map_err(|cause| {
        Error::invalid(format!("cannot use \"{}\": {cause}", path.display()), "give the whole path")
    })
}

/// A session's workspace is compared with its links resolved.
pub fn resolved(path: &PathBuf) -> Result<PathBuf> {
    dunce::canonicalize(path).map_err(|cause| {
        Error::invalid(
            format!("cannot use the directory {}: {cause}", path.display()),
            "name a directory that exists",
        )
    })
}
