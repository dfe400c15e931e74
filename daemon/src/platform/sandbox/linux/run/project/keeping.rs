//! Moving a run's changes out of the project, and listing them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use gatepost_proto::{RunReport, SetAside};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, renameat};
use rustix::io::Errno;

use super::scope::OWN_ENDING;
use super::version::Content;
use crate::platform::files;
use crate::platform::sandbox::linux::directory::Directory;

const KEPT: &str = "set-aside";
const LIST: &str = "set-aside.jsonl";
const MAX_LIST_BYTES: u64 = 256 << 10;
/// A larger file is not copied to another disk. It gets a name that no program runs.
const MAX_COPIED_BYTES: u64 = 64 << 20;
const NEW_FILE: OFlags =
    OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::EXCL).union(OFlags::CLOEXEC);

/// The place for one run's changes. Each gets a numbered directory, so that none lies under a link.
pub struct Keeper {
    directory: PathBuf,
    last_number: u64,
}

impl Keeper {
    pub fn of(record: &Path) -> Self {
        Self { directory: record.join(KEPT), last_number: 0 }
    }

    /// Takes a file of any kind out of the project. Returns where it is now.
    pub fn take(&mut self, directory: &Directory, path: &Path) -> io::Result<PathBuf> {
        let name = path.file_name().unwrap_or_default();
        if let Ok(place) = self.place_for(name) {
            let moved = renameat(directory, name, CWD, &place).map_err(io::Error::from);
            if moved.or_else(|_| move_by_copy(directory, name, &place)).is_ok() {
                return Ok(place);
            }
            Self::discard(&place);
        }
        let inert = inert_name();
        renameat(directory, name, directory, &inert)?;
        Ok(path.with_file_name(inert))
    }

    /// Keeps what a file held, which stays where it is.
    pub fn copy(&mut self, name: &OsStr, content: &[u8]) -> io::Result<PathBuf> {
        let place = self.place_for(name)?;
        fs::write(&place, content).map(|()| place)
    }

    /// Removes a copy that is not needed after all.
    pub fn discard(place: &Path) {
        let _ = fs::remove_dir_all(place.with_file_name(""));
    }

    fn place_for(&mut self, name: &OsStr) -> io::Result<PathBuf> {
        files::make_private_dir(&self.directory)?;
        loop {
            self.last_number += 1;
            let numbered = self.directory.join(self.last_number.to_string());
            match fs::create_dir(&numbered) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| numbered.join(name)),
            }
        }
    }
}

/// A new name that no program runs.
fn inert_name() -> OsString {
    format!("{}{OWN_ENDING}", uuid::Uuid::new_v4().simple()).into()
}

fn move_by_copy(directory: &Directory, name: &OsStr, place: &Path) -> io::Result<()> {
    if let Ok(target) = rustix::fs::readlinkat(directory, name, []) {
        rustix::fs::symlink(target, place)?;
    } else if directory.kind_of(name) == Some(FileType::Fifo) {
        rustix::fs::mkfifoat(CWD, place, Mode::RUSR | Mode::WUSR)?;
    } else {
        let mut source = directory.open_file(name)?.take(MAX_COPIED_BYTES + 1);
        if io::copy(&mut source, &mut File::create_new(place)?)? > MAX_COPIED_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
    }
    Ok(rustix::fs::unlinkat(directory, name, AtFlags::empty())?)
}

/// Gives a name this content in one step, whatever file or link has that name now.
pub fn put(directory: &Directory, name: &OsStr, content: &Content) -> io::Result<()> {
    with_draft(directory, content, |draft| Ok(renameat(directory, draft, directory, name)?))
}

/// The same for a git config, under git's own lock. If the name no longer holds what was judged, this
/// changes nothing and fails with `Interrupted`, so that git's newer settings are not lost.
///
/// A run could leave a lock in place to keep its change, so one that outlasts `patience` is ignored.
pub fn put_config(
    directory: &Directory,
    name: &OsStr,
    judged: &[u8],
    content: &Content,
    patience: Duration,
) -> io::Result<()> {
    let lock = Path::new(name).with_added_extension("lock").into_os_string();
    // Git fails at once when it finds a lock, so the draft is written before that is taken.
    with_draft(directory, content, |draft| {
        let _held = take_lock(directory, &lock, patience).then(|| {
            scopeguard::guard((), |()| _ = rustix::fs::unlinkat(directory, &lock, AtFlags::empty()))
        });
        if !directory.read(name, judged.len()).is_ok_and(|it| it == judged) {
            return Err(ErrorKind::Interrupted.into());
        }
        Ok(renameat(directory, draft, directory, name)?)
    })
}

fn take_lock(directory: &Directory, lock: &OsStr, patience: Duration) -> bool {
    let end = Instant::now() + patience;
    loop {
        match rustix::fs::openat(directory, lock, NEW_FILE, Mode::RUSR) {
            Err(Errno::EXIST) if Instant::now() < end => thread::sleep(Duration::from_millis(1)),
            made => return made.is_ok(),
        }
    }
}

/// Lends `place` the name of a new file with this content. What has that name afterwards is removed.
fn with_draft(
    directory: &Directory,
    content: &Content,
    place: impl FnOnce(&OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let draft = inert_name();
    let placed = create(directory, &draft, content).and_then(|()| place(&draft));
    let _ = rustix::fs::unlinkat(directory, &draft, AtFlags::empty());
    placed
}

fn create(directory: &Directory, name: &OsStr, content: &Content) -> io::Result<()> {
    match content {
        Content::Link(target) => rustix::fs::symlinkat(target, directory, name)?,
        Content::File { bytes, mode } => {
            let mut file = File::from(rustix::fs::openat(directory, name, NEW_FILE, Mode::RUSR)?);
            file.write_all(bytes)?;
            // Some file systems have no modes.
            let _ = rustix::fs::fchmod(&file, Mode::from_raw_mode(*mode));
        }
    }
    Ok(())
}

/// Adds to the list in a run's record.
pub fn list(record: &Path, set_aside: &[SetAside]) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).create(true).open(record.join(LIST))?;
    let mut size = file.metadata()?.len();
    for entry in set_aside {
        if size < MAX_LIST_BYTES {
            let line = serde_json::to_string(entry)? + "\n";
            file.write_all(line.as_bytes())?;
            size += line.len() as u64;
        }
    }
    Ok(())
}

/// All that is listed in a run's record.
pub fn report(record: &Path) -> RunReport {
    let text = fs::read_to_string(record.join(LIST)).unwrap_or_default();
    let set_aside = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let is_full = text.len() as u64 >= MAX_LIST_BYTES;
    let more = format!("more was set aside than is listed; see {}", record.join(KEPT).display());
    RunReport { set_aside, notes: Vec::from_iter(is_full.then_some(more)), ..RunReport::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::directory::DirectoryOpener;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn a_copy_to_another_disk_takes_a_link_as_a_link() {
        let disk = Disk::with(&["work/link -> ../user/key"]);
        let work = DirectoryOpener::default().open(&disk.0.join("work")).unwrap();
        move_by_copy(&work, "link".as_ref(), &disk.0.join("kept")).unwrap();
        assert_eq!(fs::read_link(disk.0.join("kept")).unwrap(), Path::new("../user/key"));
        assert!(work.kind_of("link").is_none());
    }

    #[test]
    fn a_config_is_replaced_only_as_it_was_judged_and_no_lock_is_left_or_taken_away() {
        for files in [&["work/config"][..], &["work/config", "work/config.lock"]] {
            let disk = Disk::with(files);
            let work = DirectoryOpener::default().open(&disk.0.join("work")).unwrap();
            let path = disk.0.join("work/config");
            let mended = Content::File { bytes: b"mended".into(), mode: 0o644 };
            let put =
                |judged| put_config(&work, "config".as_ref(), judged, &mended, Duration::ZERO);
            fs::write(&path, "newer").unwrap();

            assert_eq!(put(b"older").unwrap_err().kind(), ErrorKind::Interrupted);
            assert_eq!(fs::read(&path).unwrap(), b"newer");
            put(b"newer").unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"mended");
            assert_eq!(fs::read_dir(disk.0.join("work")).unwrap().count(), files.len());
        }
    }

    #[test]
    fn what_cannot_be_moved_gets_a_name_that_nothing_runs() {
        let disk = Disk::with(&["work/pre-commit", "record"]);
        let work = DirectoryOpener::default().open(&disk.0.join("work")).unwrap();
        let kept = Keeper::of(&disk.0.join("record")).take(&work, &disk.0.join("work/pre-commit"));
        assert!(kept.unwrap().is_file() && work.kind_of("pre-commit").is_none());
    }
}
