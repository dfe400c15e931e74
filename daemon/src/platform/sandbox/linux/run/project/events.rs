//! Hearing from Linux what changes in a project's directories.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::{fd::OwnedFd, unix::ffi::OsStrExt};
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::net::unix::pipe::Receiver;

use super::visit::{Role, Visit};
use crate::platform::sandbox::linux::directory::Directory;

/// The person's editor needs watches too, and old kernels give a user 8,192 in all.
const MAX_WATCHES: usize = 4096;
const HEADER_BYTES: usize = 16;

const ARRIVALS: WatchFlags =
    WatchFlags::CREATE.union(WatchFlags::MOVED_TO).union(WatchFlags::MASK_ADD);
const WRITES: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::ATTRIB);

/// The directories that are watched. It goes to another thread with each survey.
pub struct Watches {
    inotify: OwnedFd,
    /// Each has its path, and the roles in which it was visited.
    directories: HashMap<i32, (PathBuf, BTreeSet<Role>)>,
    /// Whether some directory could not be watched.
    pub is_partial: bool,
}

/// What is to be looked at again.
#[derive(Default)]
pub struct Due {
    pub visits: BTreeSet<Visit>,
    /// Whether one of the single paths may have changed. Each survey looks at those.
    pub has_path: bool,
    pub is_all: bool,
}

impl Due {
    pub fn is_any(&self) -> bool {
        self.has_path || self.is_all || !self.visits.is_empty()
    }
}

/// The events are read as from a pipe, since `AsyncFd` has no safe constructor.
pub fn start() -> io::Result<(Watches, Receiver)> {
    let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    let events = Receiver::from_owned_fd_unchecked(inotify.try_clone()?)?;
    Ok((Watches { inotify, directories: HashMap::new(), is_partial: false }, events))
}

impl Watches {
    /// A directory that has guarded files is also watched for writes, and even past `MAX_WATCHES`.
    pub fn add(&mut self, directory: &Directory, visit: &Visit, has_guarded: bool) {
        let role = if visit.role == Role::Top { Role::Tree } else { visit.role };
        if role == Role::Tree && !has_guarded && self.directories.len() >= MAX_WATCHES {
            self.is_partial = true;
        } else if let Some(roles) = self.watch(&directory.path(), &visit.path, has_guarded) {
            roles.insert(role);
        }
    }

    /// Watches for the arrival of this path, and of each directory above it.
    pub fn add_way_to(&mut self, path: &Path) {
        for (steps, directory) in path.ancestors().skip(1).enumerate() {
            if directory.is_dir() && !directory.is_symlink() {
                self.watch(directory, directory, steps == 0);
            }
        }
    }

    fn watch(
        &mut self,
        target: &Path,
        path: &Path,
        for_writes: bool,
    ) -> Option<&mut BTreeSet<Role>> {
        let flags = if for_writes { ARRIVALS | WRITES } else { ARRIVALS };
        let has_room = self.directories.len() < 2 * MAX_WATCHES;
        let added = has_room.then(|| inotify::add_watch(&self.inotify, target, flags));
        self.is_partial |= matches!(added, None | Some(Err(rustix::io::Errno::NOSPC)));
        let known = self.directories.entry(added?.ok()?).or_default();
        if known.0 != path {
            *known = (path.to_owned(), BTreeSet::new());
        }
        Some(&mut known.1)
    }

    /// Adds what the events that are waiting make due. `paths` are the single paths that matter.
    pub fn read(&mut self, events: &Receiver, paths: &[PathBuf], due: &mut Due) {
        let mut buffer = [0; 32 * 1024];
        let count = match events.try_read(&mut buffer) {
            Ok(count) => count,
            Err(cause) => {
                due.is_all |= cause.kind() != ErrorKind::WouldBlock;
                return;
            }
        };
        let mut rest = &buffer[..count];
        while let Some((header, after)) = rest.split_first_chunk::<HEADER_BYTES>() {
            let [watch, mask, _, length] = [0, 1, 2, 3].map(|at| header.as_chunks().0[at]);
            let Some((name, after)) = after.split_at_checked(u32::from_ne_bytes(length) as usize)
            else {
                return;
            };
            let name = OsStr::from_bytes(name.split(|it| *it == 0).next().unwrap_or_default());
            let flags = ReadFlags::from_bits_retain(u32::from_ne_bytes(mask));
            self.note(i32::from_ne_bytes(watch), flags, name, paths, due);
            rest = after;
        }
    }

    fn note(
        &mut self,
        watch: i32,
        flags: ReadFlags,
        name: &OsStr,
        paths: &[PathBuf],
        due: &mut Due,
    ) {
        due.is_all |= flags.contains(ReadFlags::QUEUE_OVERFLOW) || due.visits.len() > MAX_WATCHES;
        if flags.contains(ReadFlags::IGNORED) {
            self.directories.remove(&watch);
        }
        let found = self.directories.get(&watch).filter(|_| !name.is_empty() && !due.is_all);
        let Some((directory, roles)) = found else { return };
        // A survey changes the mode of a directory that it could not read otherwise.
        if flags.contains(ReadFlags::ISDIR | ReadFlags::ATTRIB) {
            return;
        }
        let path = directory.join(name);
        due.has_path |= paths.iter().any(|it| it.starts_with(&path));
        for role in roles {
            let again = Visit::new(directory, if *role == Role::Tree { Role::Top } else { *role });
            if again.depends_on(name) {
                due.visits.insert(again);
            }
            if *role == Role::Tree && flags.contains(ReadFlags::ISDIR) {
                due.visits.extend(Visit::of_new_directory(directory, name));
            }
        }
    }
}
