//! Finding the files in a run's writable directories that other programs run.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::FileType;

use super::scope::{self, Guard, Kind, OWN_ENDING, Scope};
use super::visit::{OF_GIT, Role, Visit, is_git};
use crate::platform::sandbox::linux::directory::{self, Directory, DirectoryOpener, Entry};
use crate::platform::sandbox::linux::{git::index, run_by_others};

const MAX_POINTER_BYTES: usize = 1 << 20;
const MAX_QUEUED: usize = 500_000;
/// A larger index is read for its submodules only if the run has changed it.
const MAX_INDEX_BYTES_ALWAYS_READ: i64 = 1 << 20;

/// How far a survey goes.
pub struct Bounds {
    pub time: Duration,
    /// The most files that it notes in guarded directories.
    pub files: usize,
    /// How long it looks into directories of dependencies that seem unchanged. With nothing, it
    /// does not enter even the changed ones.
    pub time_for_dependencies: Option<Duration>,
}

#[derive(Default)]
pub struct Survey {
    /// The guarded files and links. A directory is among them only where it counts as a whole.
    pub files: BTreeMap<PathBuf, Guard>,
    /// The highest guarded paths, which are files or directories.
    pub tops: BTreeMap<PathBuf, Guard>,
    pub git_directories: BTreeSet<PathBuf>,
    /// The directories that have a `.git`.
    pub worktrees: BTreeSet<PathBuf>,
    /// The directories of dependencies, of which not all was seen.
    pub dependencies: Vec<PathBuf>,
    /// The directories that a bound or an error has left out.
    pub left_out: Vec<PathBuf>,
}

pub struct Surveyor<'a> {
    pub scope: &'a Scope,
    pub opener: &'a mut DirectoryOpener,
    pub bounds: Bounds,
    /// The guarded paths that the run cannot have changed.
    pub unchanged: &'a [PathBuf],
    /// It is told of each directory before that is listed, and again if that has a guarded file.
    pub observer: &'a mut dyn FnMut(&Directory, &Visit, bool),
}

/// A survey that is under way.
struct Walk<'a> {
    by: Surveyor<'a>,
    found: Survey,
    queue: VecDeque<Visit>,
    /// These are looked at if time is left.
    unchanged_dependencies: VecDeque<PathBuf>,
}

impl Surveyor<'_> {
    /// Makes these visits, and looks at the paths that the scope names.
    pub fn survey(self, visits: Vec<Visit>) -> Survey {
        let end = Instant::now() + self.bounds.time;
        let mut walk = Walk {
            by: self,
            found: Survey::default(),
            queue: visits.into(),
            unchanged_dependencies: VecDeque::new(),
        };
        walk.by.scope.named.iter().for_each(|path| walk.note_named(path));
        let mut end_for_dependencies = None;
        loop {
            let visit = walk.queue.pop_front().or_else(|| {
                let time = walk.by.bounds.time_for_dependencies?;
                let has_time =
                    Instant::now() < *end_for_dependencies.get_or_insert(Instant::now() + time);
                Some(Visit::new(
                    walk.unchanged_dependencies.pop_front().filter(|_| has_time)?,
                    Role::Dependencies,
                ))
            });
            match visit {
                None => return walk.found,
                Some(visit) if Instant::now() > end || walk.queue.len() > MAX_QUEUED => {
                    walk.found.left_out.push(visit.path);
                }
                Some(visit) => walk.visit(visit),
            }
        }
    }
}

impl Walk<'_> {
    fn visit(&mut self, visit: Visit) {
        let path = &visit.path;
        match visit.role {
            _ if self.by.scope.own_files.contains(path) => return,
            Role::Git if !self.found.git_directories.insert(path.clone()) => return,
            Role::Dependencies if self.by.bounds.time_for_dependencies.is_none() => {
                return self.found.dependencies.push(visit.path);
            }
            Role::Guarded(_) if self.found.files.len() > self.by.bounds.files => {
                return self.found.left_out.push(visit.path);
            }
            _ => {}
        }
        let listed = self.by.opener.open(path).and_then(|directory| {
            (self.by.observer)(&directory, &visit, false);
            Ok((directory.entries()?, directory))
        });
        let (entries, directory) = match listed {
            Ok(listed) => listed,
            // What the person cannot read, the run could not write.
            Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => return,
            Err(cause) if directory::is_absent(&cause) => return,
            Err(_) => return self.found.left_out.push(visit.path),
        };
        let known = self.found.files.len();
        match visit.role {
            Role::Git => self.in_git_directory(path, &directory, &entries),
            Role::GitHolder => self.in_git_holder(path, &entries),
            Role::Guarded(guard) => entries.iter().for_each(|it| self.note(path, it, guard)),
            _ => self.in_ordinary_directory(&visit, &directory, &entries),
        }
        if self.found.files.len() > known {
            (self.by.observer)(&directory, &visit, true);
        }
    }

    fn in_ordinary_directory(&mut self, visit: &Visit, directory: &Directory, entries: &[Entry]) {
        let path = &visit.path;
        let has = |name: &str| entries.iter().any(|it| it.name == name);
        // Git takes any such directory for a repository, once a command starts in it.
        let is_bare = has("HEAD") && (has("commondir") || has("objects") && has("refs"));
        self.queue.extend(is_bare.then(|| Visit::new(path, Role::Git)));
        for entry in entries {
            if is_git(&entry.name) {
                self.note_repository(path, directory, entry);
            } else if visit.role == Role::Dependencies {
                self.in_dependencies(path, directory, entry);
            } else if run_by_others::is_run_unasked(path, &entry.name) {
                let holder = path.parent().filter(|_| path.ends_with(".github")).unwrap_or(path);
                self.note_top(path, entry, Guard::new(Kind::Settings, holder));
            } else if entry.name == ".github" && entry.kind == FileType::Symlink {
                self.note_top(path, entry, Guard::new(Kind::Settings, path));
            } else if entry.kind == FileType::Directory
                && visit.role == Role::Tree
                && !(is_bare && entry.name == "objects")
            {
                self.queue.push_back(Visit::of_directory(path.join(&entry.name)));
            }
        }
    }

    fn in_dependencies(&mut self, path: &Path, directory: &Directory, entry: &Entry) {
        if entry.kind != FileType::Directory {
            return;
        }
        let below = path.join(&entry.name);
        if directory.status_of(&entry.name).is_ok_and(|it| self.by.scope.has_changed(&it)) {
            self.queue.push_back(Visit::new(below, Role::Dependencies));
        } else if self.unchanged_dependencies.len() < MAX_QUEUED {
            self.unchanged_dependencies.push_back(below);
        }
    }

    /// `entry` is the `.git` in a worktree.
    fn note_repository(&mut self, top: &Path, directory: &Directory, entry: &Entry) {
        let path = top.join(&entry.name);
        let git_directory = if entry.kind == FileType::Directory {
            Some(path)
        } else {
            self.note_top(top, entry, Guard::new(Kind::GitPointer, top));
            let content = directory.read(&entry.name, MAX_POINTER_BYTES).unwrap_or_default();
            let named = scope::path_in(&content, "gitdir: ").map(Path::to_owned);
            let target = named.or_else(|| fs::read_link(&path).ok());
            let real = target.and_then(|it| self.by.scope.resolve(&top.join(it)));
            real.filter(|it| self.by.opener.open(it).is_ok_and(|it| it.kind_of("HEAD").is_some()))
        };
        let Some(git_directory) = git_directory else { return };
        if self.found.worktrees.insert(top.to_owned()) {
            self.queue_submodules(top, &git_directory);
        }
        self.queue.push_front(Visit::new(git_directory, Role::Git));
    }

    /// `git status` runs in each submodule that the index lists, wherever that lies.
    fn queue_submodules(&mut self, top: &Path, git_directory: &Path) {
        let status = self.by.opener.open(git_directory).and_then(|it| it.status_of("index"));
        let is_due = |it: rustix::fs::Stat| {
            it.st_size <= MAX_INDEX_BYTES_ALWAYS_READ || self.by.scope.has_changed(&it)
        };
        if self.by.bounds.time_for_dependencies.is_none() || !status.is_ok_and(is_due) {
            return;
        }
        let is_read = index::each_entry(git_directory, |entry| {
            if !entry.is_submodule() {
                return;
            }
            let path = top.join(entry.path);
            match self.by.scope.resolve(&path) {
                Some(real) if real != top => {
                    self.queue.push_back(Visit::new(real, Role::Dependencies))
                }
                _ if self.by.scope.is_unguarded(&path) => self.found.left_out.push(path),
                _ => {}
            }
        });
        self.found.left_out.extend((!is_read).then(|| git_directory.join("index")));
    }

    fn in_git_directory(&mut self, path: &Path, directory: &Directory, entries: &[Entry]) {
        for entry in entries {
            let name = entry.name.to_ascii_lowercase();
            let is_holder = name == "modules" || name == "worktrees";
            if is_holder && entry.kind == FileType::Directory {
                self.queue.push_back(Visit::new(path.join(&entry.name), Role::GitHolder));
            } else if is_holder {
                self.note_top(path, entry, Guard::new(Kind::Hook, path));
            }
            for (file, kind) in OF_GIT.iter().filter(|it| Path::new(it.0).starts_with(&name)) {
                match (kind, entry.kind) {
                    (Kind::Sequence, FileType::Directory) => {
                        self.note_path(&path.join(file), Guard::new(*kind, path));
                    }
                    _ => self.note_top(path, entry, Guard::new(*kind, path)),
                }
            }
        }
        // The run has only the git directory of the main worktree, and so its index.
        if let Some(top) = path.parent().filter(|it| self.by.scope.root_of(it).is_none()) {
            self.queue_submodules(top, path);
        }
        let content = directory.read("commondir", MAX_POINTER_BYTES).unwrap_or_default();
        let is_listed = path.parent().is_some_and(|it| it.ends_with("worktrees"));
        let common = path.ancestors().nth(2).filter(|_| is_listed && !content.is_empty());
        let common = common.filter(|it| self.by.scope.root_of(it).is_some());
        self.queue.extend(common.map(|it| Visit::new(it, Role::Git)));
    }

    /// The name of a submodule may have slashes in it.
    fn in_git_holder(&mut self, path: &Path, entries: &[Entry]) {
        let is_git_directory = entries.iter().any(|it| it.name == "HEAD");
        let is_top = path.ends_with("modules") || path.ends_with("worktrees");
        self.queue.extend(is_git_directory.then(|| Visit::new(path, Role::Git)));
        for entry in entries.iter().filter(|_| is_top || !is_git_directory) {
            if entry.kind == FileType::Directory {
                self.queue.push_back(Visit::new(path.join(&entry.name), Role::GitHolder));
            } else if entry.kind == FileType::Symlink {
                self.note_top(path, entry, Guard::new(Kind::Hook, path));
            }
        }
    }

    /// A link in the place of a directory above the path would lead to files that nothing guards.
    fn note_named(&mut self, path: &Path) {
        let link = path.ancestors().skip(1).filter(|it| it.is_symlink()).last();
        let path = link.unwrap_or(path);
        if let Some(root) = self.by.scope.root_of(path) {
            self.note_path(path, Guard::new(Kind::Settings, root));
        }
    }

    fn note_path(&mut self, path: &Path, guard: Guard) {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        if let Some(kind) = self.by.opener.open(parent).ok().and_then(|it| it.kind_of(name)) {
            self.note_top(parent, &Entry { name: name.to_owned(), kind }, guard);
        }
    }

    fn note_top(&mut self, directory: &Path, entry: &Entry, guard: Guard) {
        let path = directory.join(&entry.name);
        if !self.by.unchanged.contains(&path) {
            self.found.tops.insert(path, guard);
            self.note(directory, entry, guard);
        }
    }

    fn note(&mut self, directory: &Path, entry: &Entry, guard: Guard) {
        let path = directory.join(&entry.name);
        let ends_with = |end: &str| entry.name.as_encoded_bytes().ends_with(end.as_bytes());
        let is_inert = ends_with(OWN_ENDING) || guard.kind == Kind::Hook && ends_with(".sample");
        if is_inert || self.by.scope.is_opened(&path, guard) || self.by.unchanged.contains(&path) {
            return;
        }
        let has_parts = entry.kind == FileType::Directory
            && matches!(guard.kind, Kind::Hook | Kind::Settings)
            && entry.name != "node_modules";
        if !has_parts {
            self.found.files.insert(path, guard);
        } else if is_for_worktrees(&path, guard) {
            self.queue.push_back(Visit::new(path, Role::Tree));
        } else {
            self.queue.push_back(Visit::new(path, Role::Guarded(guard)));
        }
    }
}

/// Agents keep worktrees beside their settings, and ordinary work is done there.
pub fn is_for_worktrees(path: &Path, guard: Guard) -> bool {
    guard.kind == Kind::Settings
        && path.ends_with("worktrees")
        && guard.split(path).1.components().count() == 2
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn what_others_run_is_found_in_every_kind_of_repository_and_ordinary_files_are_not() {
        let guarded = [
            ".claude/settings.json",
            ".claude/worktrees/fix/.mcp.json",
            ".git/config",
            ".git/hooks/pre-commit",
            ".git/modules/libs/kit/config",
            ".git/rebase-merge/git-rebase-todo",
            ".github/hooks/a.json",
            "a/b/c/d/e/f/.vscode -> ../g",
            "bare/config",
            "node_modules/kit/.git/config",
            "way -> elsewhere",
        ];
        let ordinary = [
            ".cargo/config.toml",
            ".claude/worktrees/fix/main.rs",
            ".git/hooks/pre-push.sample",
            ".git/modules/libs/kit/HEAD",
            ".github/workflows/ci.yml",
            ".idea/granted",
            "CLAUDE.md",
            "bare/HEAD",
            "bare/objects/a",
            "bare/refs/a",
            "node_modules/kit/.vscode/tasks.json",
            "src/hooks/config",
        ];
        let disk = Disk::with(&[&guarded[..], &ordinary].concat());
        let scope = Scope {
            roots: vec![disk.0.clone()],
            granted: vec![disk.0.clone(), disk.0.join(".idea")],
            named: vec![disk.0.join("way/hooks")],
            own_files: Vec::new(),
            homes: "/homes".into(),
            started: SystemTime::UNIX_EPOCH,
        };
        let time = Duration::from_secs(600);
        let surveyor = Surveyor {
            scope: &scope,
            opener: &mut DirectoryOpener::default(),
            bounds: Bounds { time, files: 100, time_for_dependencies: Some(Duration::ZERO) },
            unchanged: &[],
            observer: &mut |_, _, _| (),
        };
        let found = surveyor.survey(Visit::of_roots(&scope)).files;
        let expected = guarded.map(|it| disk.0.join(it.split(' ').next().unwrap()));
        assert_eq!(Vec::from_iter(found.into_keys()), expected);
    }
}
