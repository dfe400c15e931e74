//! The audit entries that are not in the database yet, in files that outlive a kill of the daemon.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use gatepost_proto::AuditEntry;

use super::database::{file_id, id_of};

/// Each file keeps this much of the disk, so that some hundred calls are on record after it fills.
const RESERVED_BYTES: u64 = 128 * 1024;

/// Two files of lines, each line a serial number and an entry. Entries go to one file while those of
/// the other are put in the database, so a file is only ever erased whole. Nothing is synced.
pub struct Spool {
    current: Part,
    earlier: Part,
    last_serial: u64,
}

/// One file. All that follows its lines is zeros.
struct Part {
    path: PathBuf,
    /// Its position is the end of the lines.
    file: Option<File>,
    used_bytes: u64,
}

impl Spool {
    /// Also gives the last state of each entry that an earlier daemon left.
    pub fn open(directory: &Path) -> (Self, Vec<AuditEntry>) {
        let mut left = BTreeMap::new();
        let current = Part::read(directory.join("audit-1.spool"), &mut left);
        let earlier = Part::read(directory.join("audit-2.spool"), &mut left);
        let last_serial = left.last_key_value().map_or(0, |(serial, _)| *serial);
        let latest = BTreeMap::from_iter(left.into_values().map(|entry| (entry.id, entry)));
        (Self { current, earlier, last_serial }, latest.into_values().collect())
    }

    pub fn add(&mut self, entry: &AuditEntry) -> io::Result<()> {
        self.last_serial += 1;
        // The first line break ends whatever a kill or a full disk has cut short.
        let mut line = Vec::with_capacity(1024);
        line.push(b'\n');
        serde_json::to_writer(&mut line, &(self.last_serial, entry))?;
        // Arguments keep their white space.
        line[1..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        line.push(b'\n');
        self.current.append(&line)
    }

    /// Call this when all entries so far are about to be put in the database.
    pub fn begin_batch(&mut self) {
        if self.earlier.used_bytes == 0 {
            std::mem::swap(&mut self.current, &mut self.earlier);
        }
    }

    /// Call this when they are there. `is_all` says that none has been added meanwhile.
    pub fn end_batch(&mut self, is_all: bool) -> io::Result<()> {
        self.earlier.erase()?;
        if is_all { self.current.erase() } else { Ok(()) }
    }
}

impl Part {
    fn read(path: PathBuf, entries: &mut BTreeMap<u64, AuditEntry>) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let lines = bytes[..used].split(|&byte| byte == b'\n');
        entries.extend(lines.filter_map(|line| serde_json::from_slice::<(_, _)>(line).ok()));
        Self { path, file: None, used_bytes: used as u64 }
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let file = self.file()?;
        let written = file.write_all(line);
        self.used_bytes = match written {
            Ok(()) => self.used_bytes + line.len() as u64,
            Err(_) => self.file()?.stream_position()?,
        };
        written
    }

    fn erase(&mut self) -> io::Result<()> {
        let used = self.used_bytes;
        if used == 0 {
            return Ok(());
        }
        let file = self.file()?;
        file.rewind()?;
        let erased = write_zeros(file, used.min(RESERVED_BYTES)).and_then(|()| {
            if used > RESERVED_BYTES { file.set_len(RESERVED_BYTES) } else { Ok(()) }
        });
        let id = file.metadata().ok().map(|metadata| id_of(&metadata));
        if erased.and_then(|()| file.rewind()).is_err() || id != file_id(&self.path) {
            // A file that was deleted, or that cannot be overwritten, is made anew at its next use.
            self.file = None;
            fs::remove_file(&self.path).or_else(ignore_absence)?;
        }
        self.used_bytes = 0;
        Ok(())
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        Ok(self.file.insert(file))
    }

    fn open(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create(true).truncate(false).open(&self.path)?;
        let length = file.seek(io::SeekFrom::End(0))?;
        // On a disk that is full already, the file has what room it could get.
        let _ = write_zeros(&mut file, RESERVED_BYTES.saturating_sub(length));
        file.seek(io::SeekFrom::Start(self.used_bytes))?;
        Ok(file)
    }
}

fn write_zeros(file: &mut File, count: u64) -> io::Result<()> {
    io::copy(&mut io::repeat(0).take(count), file).map(drop)
}

fn ignore_absence(cause: io::Error) -> io::Result<()> {
    if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) }
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    fn add(spool: &mut Spool, id: i64, outcome: &str) {
        let entry = AuditEntry {
            id,
            outcome: Some(outcome.to_owned()),
            arguments: RawValue::from_string("{\n}".to_owned()).ok().map(Into::into),
            ..AuditEntry::default()
        };
        spool.add(&entry).unwrap();
    }

    fn left_in(directory: &Path) -> Vec<String> {
        let shown = |entry: AuditEntry| format!("{} {}", entry.id, entry.outcome.unwrap());
        Spool::open(directory).1.into_iter().map(shown).collect()
    }

    #[test]
    fn the_next_daemon_finds_the_last_state_of_each_entry_that_is_not_in_the_database() {
        let directory = tempfile::tempdir().unwrap();
        let (mut spool, _) = Spool::open(directory.path());
        add(&mut spool, 1, "stored");
        spool.begin_batch();
        add(&mut spool, 2, "begun");
        spool.end_batch(false).unwrap();
        spool.begin_batch();
        add(&mut spool, 2, "ended");
        assert_eq!(left_in(directory.path()), ["2 ended"]);

        let (mut spool, _) = Spool::open(directory.path());
        spool.current.append(b"\n[9,{\"cut").unwrap();
        (3..2000).for_each(|id| add(&mut spool, id, "ended"));
        assert_eq!(left_in(directory.path()).len(), 1998);
        spool.begin_batch();
        spool.end_batch(true).unwrap();
        assert_eq!(left_in(directory.path()), [""; 0]);
        assert_eq!(spool.current.path.metadata().unwrap().len(), RESERVED_BYTES);
    }
}
