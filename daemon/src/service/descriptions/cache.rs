//! The files in which descriptions are kept. Each has a head, and then the description's bytes.
//!
//! They are not synced, since one that is lost or damaged is only fetched again.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;

use crate::domain::{Digest, description::Source};
use crate::platform::files;

/// The key, the time in seconds, and the length of the rest.
const HEAD_BYTES: usize = 32 + 8 + 8;

/// What was learnt of a service at one time. It stays readable if its file is replaced or removed.
pub struct Kept {
    pub fetched_at: Timestamp,
    content: Content,
}

enum Content {
    /// The service has no such document.
    Nothing,
    OnDisk(parking_lot::Mutex<File>),
    /// For those who waited for the fetch.
    InMemory(Vec<u8>),
}

impl Kept {
    pub fn new(bytes: Option<Vec<u8>>) -> Self {
        Self {
            fetched_at: Timestamp::now(),
            content: bytes.map_or(Content::Nothing, Content::InMemory),
        }
    }

    /// A file that cannot be read, or that has another key, is as good as none.
    pub fn open(path: &Path, key: Digest) -> Option<Self> {
        let mut file = File::open(path).ok()?;
        let mut head = [0; HEAD_BYTES];
        file.read_exact(&mut head).ok()?;
        let numbers = head.strip_prefix(key.as_ref())?;
        let fetched_at =
            Timestamp::from_second(i64::from_le_bytes(*numbers.first_chunk()?)).ok()?;
        let length = u64::from_le_bytes(*numbers.last_chunk()?);
        if file.metadata().ok()?.len().checked_sub(HEAD_BYTES as u64) != Some(length) {
            return None;
        }
        let content = if length == 0 { Content::Nothing } else { Content::OnDisk(file.into()) };
        Some(Self { fetched_at, content })
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self.content, Content::Nothing)
    }

    /// Writes what was just fetched.
    pub fn write(&self, path: &Path, key: Digest) -> io::Result<()> {
        let bytes = match &self.content {
            Content::Nothing => &[][..],
            Content::InMemory(bytes) => bytes,
            Content::OnDisk(_) => return Ok(()),
        };
        let time = self.fetched_at.as_second().to_le_bytes();
        let length = (bytes.len() as u64).to_le_bytes();
        files::replace_unsynced(path, &[key.as_ref(), &time, &length, bytes])
    }
}

impl Source for Kept {
    fn read(&self, start: usize, length: usize) -> Option<Vec<u8>> {
        match &self.content {
            Content::Nothing => None,
            Content::InMemory(bytes) => Source::read(bytes, start, length),
            Content::OnDisk(file) => {
                let mut file = file.lock();
                let mut bytes = vec![0; length];
                file.seek(SeekFrom::Start(start.checked_add(HEAD_BYTES)? as u64)).ok()?;
                file.read_exact(&mut bytes).ok().map(|()| bytes)
            }
        }
    }
}

pub fn remove_all_in(directory: &Path) {
    match fs::remove_dir_all(directory) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            tracing::warn!(%cause, "cannot remove a stored description");
        }
        _ => {}
    }
}
