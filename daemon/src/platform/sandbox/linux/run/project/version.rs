//! What a guarded file held at one moment.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::scope;
use crate::platform::sandbox::linux::directory::DirectoryOpener;

pub const MAX_CONTENT_BYTES: usize = 1 << 20;
/// The owner's right to run a file.
const EXECUTABLE: u32 = 0o100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// The file's number, and the time of its last change.
    stamp: (u64, Duration),
    /// Whether another name leads to it, by which it could be written in spite of a mount.
    pub has_other_names: bool,
    /// Nothing for what is too large, cannot be read, or is neither a file nor a link.
    pub content: Option<Content>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Content {
    File {
        #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(OsString),
}

impl Version {
    /// Nothing if there is no such file. A file with more than `max_bytes` is not read.
    pub fn at(opener: &mut DirectoryOpener, path: &Path, max_bytes: usize) -> Option<(Self, Stat)> {
        let directory = opener.open(path.parent()?).ok()?;
        let name = path.file_name()?;
        let status = directory.status_of(name).ok()?;
        let kind = FileType::from_raw_mode(status.st_mode);
        let content = match kind {
            FileType::RegularFile => {
                let bytes = directory.read(name, max_bytes.min(MAX_CONTENT_BYTES)).ok();
                bytes.map(|bytes| Content::File { bytes, mode: status.st_mode & 0o777 })
            }
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(&directory, name, []).ok();
                target.map(|it| Content::Link(OsString::from_vec(it.into_bytes())))
            }
            _ => None,
        };
        let stamp = (status.st_ino, scope::time_of_change(&status));
        let has_other_names = kind == FileType::RegularFile && status.st_nlink > 1;
        Some((Self { stamp, has_other_names, content }, status))
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.content {
            Some(Content::File { bytes, .. }) => Some(bytes),
            _ => None,
        }
    }

    /// Whether a program that runs either would do the same.
    pub fn is_like(&self, other: &Self) -> bool {
        match (&self.content, &other.content) {
            (
                Some(Content::File { bytes, mode }),
                Some(Content::File { bytes: other_bytes, mode: other_mode }),
            ) => bytes == other_bytes && mode & EXECUTABLE == other_mode & EXECUTABLE,
            (Some(own), Some(other)) => own == other,
            _ => self.stamp == other.stamp,
        }
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
