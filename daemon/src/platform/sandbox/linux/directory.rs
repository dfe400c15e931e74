//! Reading and changing directories that a sandbox can write. No link is followed, and no pipe is
//! waited for.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, Stat};
use rustix::io::Errno;

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A directory with more than this is taken to be unreadable.
const MAX_ENTRIES: usize = 1_000_000;
/// Each keeps a descriptor. Any further directory stays open to its owner.
const MAX_MODES_RESTORED: usize = 128;

/// These hold other people's packages or a build's output, and often tens of thousands of files.
const DEPENDENCIES: [&str; 16] = [
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".pnpm-store",
    ".ruff_cache",
    ".terraform",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
    "site-packages",
    "target",
    "venv",
];

pub fn holds_dependencies(name: &OsStr) -> bool {
    DEPENDENCIES.iter().any(|it| name == *it)
}

pub struct Directory(OwnedFd);

pub struct Entry {
    pub name: OsString,
    pub kind: FileType,
}

/// Opens directories whose owner has taken its own rights away, as a sandbox may do to hide what
/// it has left there. Their modes are restored when this is dropped.
#[derive(Default)]
pub struct DirectoryOpener {
    /// No mode is changed outside these.
    writable: Vec<PathBuf>,
    modes: Vec<(OwnedFd, u32)>,
}

impl DirectoryOpener {
    pub fn within(writable: Vec<PathBuf>) -> Self {
        Self { writable, modes: Vec::new() }
    }

    /// `path` is whole. It fails if any part of it is a link.
    pub fn open(&mut self, path: &Path) -> io::Result<Directory> {
        self.open_with(path, 0o500)
    }

    pub fn open_to_change(&mut self, path: &Path) -> io::Result<Directory> {
        self.open_with(path, 0o700)
    }

    fn open_with(&mut self, path: &Path, rights: u32) -> io::Result<Directory> {
        match rustix::fs::openat2(CWD, path, DIRECTORY, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(found) if rustix::fs::fstat(&found)?.st_mode & rights == rights => {
                return Ok(Directory(found));
            }
            Err(cause @ (Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => return Err(cause.into()),
            // The kernel is old, the path is very long, or a right is missing.
            _ => {}
        }
        let step = |from: BorrowedFd, name: &OsStr| {
            rustix::fs::openat(from, name, DIRECTORY | OFlags::PATH, Mode::empty())
        };
        let mut reached = PathBuf::from("/");
        let mut place = step(CWD, reached.as_os_str())?;
        for part in path.components().skip(1) {
            let Component::Normal(name) = part else { return Err(Errno::INVAL.into()) };
            place = step(place.as_fd(), name)?;
            reached.push(name);
            if self.writable.iter().any(|it| reached.starts_with(it)) {
                self.give_rights(&place, if reached == path { rights } else { 0o100 })?;
            }
        }
        Ok(Directory(rustix::fs::openat(&place, ".", DIRECTORY, Mode::empty())?))
    }

    fn give_rights(&mut self, place: &OwnedFd, rights: u32) -> io::Result<()> {
        let found = rustix::fs::fstat(place)?;
        let mode = found.st_mode & 0o7777;
        if mode & rights != rights && found.st_uid == rustix::process::geteuid().as_raw() {
            fs::set_permissions(path_of(place), Permissions::from_mode(mode | rights))?;
            if self.modes.len() < MAX_MODES_RESTORED {
                self.modes.push((place.try_clone()?, mode));
            }
        }
        Ok(())
    }
}

impl Drop for DirectoryOpener {
    fn drop(&mut self) {
        for (place, mode) in self.modes.drain(..).rev() {
            let _ = fs::set_permissions(path_of(&place), Permissions::from_mode(mode));
        }
    }
}

/// A path that leads to the very file that is open, whatever has become of its name.
fn path_of(descriptor: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

/// Whether the error says that no directory is at a path, and not that one cannot be read.
pub fn is_absent(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

impl Directory {
    pub fn path(&self) -> PathBuf {
        path_of(&self.0)
    }

    /// Call this only once, since it reads the descriptor to its end.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut buffer = [MaybeUninit::uninit(); 32 * 1024];
        let mut listing = RawDir::new(&self.0, &mut buffer);
        let mut entries = Vec::new();
        while let Some(entry) = listing.next() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if entries.len() == MAX_ENTRIES {
                return Err(io::Error::other(format!("it has over {MAX_ENTRIES} entries")));
            }
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::Unknown => self.kind_of(name).unwrap_or(FileType::Unknown),
                kind => kind,
            };
            entries.push(Entry { name: name.to_owned(), kind });
        }
        Ok(entries)
    }

    pub fn status_of(&self, name: impl AsRef<OsStr>) -> io::Result<Stat> {
        Ok(rustix::fs::statat(&self.0, name.as_ref(), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn kind_of(&self, name: impl AsRef<OsStr>) -> Option<FileType> {
        self.status_of(name).ok().map(|it| FileType::from_raw_mode(it.st_mode))
    }

    /// Fails for anything but a regular file.
    pub fn open_file(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(&self.0, name.as_ref(), flags, Mode::empty())?);
        let is_regular = file.metadata()?.is_file();
        is_regular.then_some(file).ok_or_else(|| io::Error::other("it is no regular file"))
    }

    /// Fails for anything but a regular file of at most this size.
    pub fn read(&self, name: impl AsRef<OsStr>, max_bytes: usize) -> io::Result<Vec<u8>> {
        let file = self.open_file(name)?;
        let too_large = || io::Error::other(format!("it has over {max_bytes} bytes"));
        let size = usize::try_from(file.metadata()?.len()).ok().filter(|it| *it <= max_bytes);
        let mut content = Vec::with_capacity(size.ok_or_else(too_large)? + 1);
        file.take(max_bytes as u64 + 1).read_to_end(&mut content)?;
        Some(content).filter(|it| it.len() <= max_bytes).ok_or_else(too_large)
    }
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Reads a regular file whose whole path has no link in it.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let directory = DirectoryOpener::default().open(path.parent().unwrap_or(path))?;
    directory.read(path.file_name().unwrap_or_default(), max_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn no_link_is_followed_and_no_pipe_is_waited_for() {
        let disk = Disk::with(&["a/file", "a/link -> file", "way -> a"]);
        rustix::fs::mkfifoat(CWD, disk.0.join("a/pipe"), Mode::RWXU).unwrap();
        assert!(read(&disk.0.join("a/file"), 0).is_ok());
        for path in ["a/link", "way/file", "a/pipe"] {
            assert!(read(&disk.0.join(path), 10).is_err(), "{path}");
        }
    }

    #[test]
    fn a_directory_without_rights_is_opened_and_gets_its_mode_back() {
        let disk = Disk::with(&["shut/inner/file"]);
        let paths = ["shut/inner", "shut"].map(|it| disk.0.join(it));
        paths.iter().for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o0)).unwrap());
        let mode = || paths[1].metadata().unwrap().permissions().mode() & 0o777;
        let mut opener = DirectoryOpener::within(vec![disk.0.clone()]);
        assert!(opener.open(&paths[0]).unwrap().read("file", 0).is_ok());
        assert_eq!(mode(), 0o100);
        drop(opener);
        assert_eq!(mode(), 0);
        for path in paths.iter().rev() {
            fs::set_permissions(path, Permissions::from_mode(0o700)).unwrap();
        }
    }
}
