//! A file in a directory that a sandbox writes. No link on the way to it is ever followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::{fd::OwnedFd, unix::ffi::OsStrExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const MAX_ENTRIES: usize = 50_000;
const MAX_DEPTH: usize = 8;

pub struct PrivateFile {
    /// The sandbox has this as a mount, and so cannot replace it.
    pub top: PathBuf,
    pub rest: PathBuf,
}

impl PrivateFile {
    pub fn join(&self, rest: &Path) -> Self {
        Self { top: self.top.clone(), rest: self.rest.join(rest) }
    }

    /// Fails for anything but a regular file.
    pub fn open(&self) -> io::Result<File> {
        let (directory, name) = self.open_parent(false)?;
        let file =
            File::from(fs::openat(directory, name, NO_LINK | OFlags::NONBLOCK, Mode::empty())?);
        match file.metadata()?.is_file() {
            true => Ok(file),
            false => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn read(&self, max_bytes: u64) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open()?.take(max_bytes + 1).read_to_end(&mut content)?;
        match content.len() as u64 > max_bytes {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(content),
        }
    }

    pub fn replace(&self, content: &[u8]) -> io::Result<()> {
        self.replace_with(|file| file.write_all(content))
    }

    /// A reader finds the old content or the new, and only the owner may read it.
    pub fn replace_with(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let (directory, name) = self.open_parent(true)?;
        let draft = format!(".{}", uuid::Uuid::new_v4());
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let mut file = File::from(fs::openat(&directory, &draft, flags, Mode::RUSR | Mode::WUSR)?);
        // A file cannot take a directory's place, so that gets another name.
        let found = fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW);
        if found.is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir()) {
            let _ = fs::renameat(&directory, name, &directory, format!("{draft}.directory"));
        }
        let done =
            write(&mut file).and_then(|()| Ok(fs::renameat(&directory, &draft, &directory, name)?));
        done.inspect_err(|_| _ = fs::unlinkat(&directory, &draft, AtFlags::empty()))
    }

    /// Removes anything but a directory.
    pub fn remove(&self) -> io::Result<()> {
        let (directory, name) = self.open_parent(false)?;
        Ok(fs::unlinkat(directory, name, AtFlags::empty())?)
    }

    /// All entries under this directory but the directories, each by its path from here. It also says
    /// whether it could look everywhere.
    pub fn files(&self) -> (Vec<(PathBuf, FileType)>, bool) {
        let mut found = Vec::new();
        let mut waiting = vec![PathBuf::new()];
        let mut budget = MAX_ENTRIES;
        let mut is_whole = true;
        while let Some(below) = waiting.pop() {
            let opened = self.enter(&self.rest.join(&below), false);
            let listed = opened.and_then(|it| Ok((Dir::read_from(&it)?, it)));
            let (entries, directory) = match listed {
                Ok(both) if below.components().count() < MAX_DEPTH => both,
                failed => {
                    is_whole &= failed.is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
                    continue;
                }
            };
            for entry in entries.map_while(Result::ok).take(budget) {
                budget -= 1;
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                let Ok(status) = fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW) else {
                    continue;
                };
                match FileType::from_raw_mode(status.st_mode) {
                    FileType::Directory if name == "." || name == ".." => {}
                    FileType::Directory => waiting.push(below.join(name)),
                    kind => found.push((below.join(name), kind)),
                }
            }
        }
        (found, is_whole && budget > 0)
    }

    /// Also gives the file's name in that directory.
    fn open_parent(&self, makes_directories: bool) -> io::Result<(OwnedFd, &Path)> {
        let name = self.rest.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        Ok((
            self.enter(self.rest.parent().unwrap_or(Path::new("")), makes_directories)?,
            Path::new(name),
        ))
    }

    fn enter(&self, path: &Path, makes_directories: bool) -> io::Result<OwnedFd> {
        let mut directory =
            fs::open(&self.top, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        for part in path.components() {
            let Component::Normal(name) = part else {
                return Err(io::ErrorKind::InvalidInput.into());
            };
            if makes_directories {
                // If this fails for any reason but that it is there, so does the opening.
                let _ = fs::mkdirat(&directory, name, Mode::RWXU);
            }
            directory = fs::openat(&directory, name, NO_LINK | OFlags::DIRECTORY, Mode::empty())?;
        }
        Ok(directory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn no_link_is_followed_to_read_to_write_or_to_list() {
        let disk = Disk::with(&["out/file", "top/link -> ../out/file", "top/way -> ../out"]);
        let file = |rest: &str| PrivateFile { top: disk.0.join("top"), rest: rest.into() };
        for rest in ["link", "way/file", "../out/file"] {
            assert!(file(rest).open().is_err(), "{rest}");
        }
        assert!(file("way/file").replace(b"new").is_err());
        file("link").replace(b"new").unwrap();
        assert_eq!(std::fs::read(disk.0.join("out/file")).unwrap(), b"");

        let (mut found, is_whole) = file("").files();
        found.sort_by(|one, other| one.0.cmp(&other.0));
        assert_eq!(
            found,
            [("link".into(), FileType::RegularFile), ("way".into(), FileType::Symlink)]
        );
        assert!(is_whole && file("link").read(2).is_err());
    }
}
