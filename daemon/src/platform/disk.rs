//! The real file system, as the finding of a call's effects asks about it.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use gatepost_proto::system::System;

use super::{firmlinks, links, spelling::resolve_leniently, trees, worktrees};
use crate::domain::{
    Guards,
    effects::{
        Contents, Disk, Narrowing,
        path::{self, Place},
    },
};

const MAX_NAMES: usize = 10_000;
/// The most entries of directories that are looked at for one call.
const MAX_ENTRIES: usize = 250_000;

/// It serves one call, and remembers what it has seen.
pub struct RealDisk<'a> {
    guards: &'a Guards,
    workspace: Option<&'a Path>,
    moved: OnceCell<Vec<Moved>>,
    worktrees: OnceCell<Vec<PathBuf>>,
    parents: RefCell<HashMap<PathBuf, Option<PathBuf>>>,
    entries_left: Cell<usize>,
}

/// A directory that a rule guards, and the other place that it leads to now.
struct Moved {
    named: PathBuf,
    now: PathBuf,
}

/// The directories for temporary files, with their links resolved. The first is the one that programs choose.
pub fn temporary_directories() -> &'static [PathBuf] {
    static ALL: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let usual = ["/tmp", "/var/tmp"].map(PathBuf::from).into_iter().filter(|_| cfg!(unix));
        let all = [std::env::temp_dir()]
            .into_iter()
            .chain(usual)
            .filter_map(|it| links::resolve(&it).ok());
        all.filter(|it| it.parent().is_some()).collect()
    });
    &ALL
}

impl<'a> RealDisk<'a> {
    pub fn new(guards: &'a Guards, workspace: Option<&'a Path>) -> Self {
        Self {
            guards,
            workspace,
            moved: OnceCell::new(),
            worktrees: OnceCell::new(),
            parents: RefCell::default(),
            entries_left: Cell::new(MAX_ENTRIES),
        }
    }

    /// Many paths lie side by side, and one look at their parent then serves them all. It gives
    /// nothing for a path that needs more care, such as a link.
    fn resolve_by_parent(&self, path: &Path) -> Option<PathBuf> {
        let is_plain = |it: &Path| it.to_str().is_some_and(|text| !path::has_look_alikes(text));
        let name =
            path.file_name().filter(|_| System::current() == System::Linux && is_plain(path))?;
        let mut parents = self.parents.borrow_mut();
        let parent = parents
            .entry(path.parent()?.to_owned())
            .or_insert_with_key(|it| links::resolve(it).ok());
        // What lies directly in these may be a directory that no path is followed into.
        let own = parent
            .as_ref()
            .filter(|it| it.parent().is_some() && *it != Path::new("/dev"))?
            .join(name);
        (!own.is_symlink()).then_some(own)
    }

    /// Each file that some program would take the path to mean.
    fn readings(&self, path: &Path, lexical: &Path) -> Option<Vec<PathBuf>> {
        let mut readings = Vec::new();
        for spelt in [path].into_iter().chain((lexical != path).then_some(lexical)) {
            if let Some(real) = self.resolve_by_parent(spelt) {
                readings.push(real);
                continue;
            }
            let exact = links::resolve(spelt).ok()?;
            let lenient = resolve_leniently(spelt).ok()?;
            let is_elsewhere = path::as_composed(&exact) != path::as_composed(&lenient);
            readings.extend([lenient].into_iter().chain(is_elsewhere.then_some(exact)));
        }
        readings.dedup();
        Some(readings)
    }

    /// A directory that cannot be followed is still guarded by its name, and where it led before.
    fn moved(&self) -> &[Moved] {
        self.moved.get_or_init(|| {
            let follow = |named: &Path| {
                self.resolve_by_parent(named).or_else(|| resolve_leniently(named).ok())
            };
            let moved = |named: PathBuf| {
                follow(&named).filter(|now| *now != named).map(|now| Moved { named, now })
            };
            self.guards.directories().into_iter().filter_map(moved).collect()
        })
    }

    /// The same path in the workspace, if it lies in another worktree of that repository.
    fn in_workspace(&self, real: &Path) -> PathBuf {
        let twin = self.workspace.and_then(|workspace| {
            let others = self.worktrees.get_or_init(|| worktrees::twins_of(workspace));
            let nearest = others
                .iter()
                .map(|it| &**it)
                .chain([workspace])
                .filter(|it| real.starts_with(it))
                .max_by_key(|it| it.as_os_str().len())?;
            let rest = real.strip_prefix(nearest).ok()?;
            Some(workspace.components().chain(rest.components()).collect())
        });
        twin.unwrap_or_else(|| real.to_owned())
    }
}

impl Disk for RealDisk<'_> {
    fn place(&self, path: &Path) -> Option<Place> {
        path::check_local(path).ok()?;
        let lexical = path::lexical(path);
        let readings = self.readings(path, &lexical)?;
        let as_guarded = |reading: &PathBuf| {
            let within = self
                .moved()
                .iter()
                .filter_map(|it| Some((it, reading.strip_prefix(&it.now).ok()?)));
            Vec::from_iter(within.map(|(moved, rest)| moved.named.join(rest)))
        };
        let mut names = Vec::from_iter(readings.iter().flat_map(as_guarded));
        names.push(lexical);
        let found = readings[0].metadata().ok();
        Some(Place {
            exists: found.is_some(),
            is_directory: found.is_some_and(|it| it.is_dir()),
            in_workspace: readings.iter().map(|it| self.in_workspace(it)).collect(),
            readings,
            names,
        })
    }

    fn names_in(&self, directory: &Path) -> Option<Vec<String>> {
        path::check_local(directory).ok()?;
        let entries = directory.read_dir().into_iter().flatten().flatten().take(MAX_NAMES + 1);
        let names = Vec::from_iter(entries.map(|it| it.file_name().to_string_lossy().into_owned()));
        self.entries_left.set(self.entries_left.get().checked_sub(names.len() + 1)?);
        (names.len() <= MAX_NAMES).then_some(names)
    }

    fn repository_of(&self, path: &Path) -> Option<PathBuf> {
        worktrees::top_of(path).map(Path::to_owned)
    }

    fn reveals_secret_below(&self, directory: &Place, narrowing: &Narrowing) -> bool {
        trees::reveals_secret(&directory.readings[0], narrowing, &self.entries_left)
    }

    fn guarded_below(&self, directory: &Place, narrowing: &Narrowing) -> Contents {
        // No rule names a file by its path in there, so a look through it would find none.
        let has_other_names = System::current() == System::MacOs
            && directory.readings.iter().any(|it| firmlinks::holds_data_volume(it));
        if has_other_names && !self.guards.is_empty() {
            return Contents { is_cut_short: true, ..Contents::default() };
        }
        trees::guarded_below(directory, narrowing, self.guards, self, &self.entries_left)
    }
}
