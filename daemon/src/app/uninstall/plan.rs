//! Which files go and which stay. A file goes by its own name, and a directory only once it is
//! empty, so nothing that Gatepost does not know is ever lost with what lies around it.

use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use gatepost_proto::{Error, Name, Places, uninstall::Item};

use super::own_paths::{Kind, kind_of};
use crate::platform::installs::ServerFiles;

const FOREIGN: &str = "not Gatepost's";
const LINK: &str = "a link, which Gatepost did not make";
const KEY_FILE: &str = "a key file";
const SERVER_DATA: &str = "what servers wrote";
/// A private home that is deeper than this holds more than the places of mounts.
const MAX_BLANK_DEPTH: usize = 32;

/// All that is in the config directory and the data directory, each path with its fate.
#[derive(Default)]
pub struct Plan {
    files: Vec<PathBuf>,
    installs: Vec<(ServerFiles, Name)>,
    /// Each comes after those in it.
    directories: Vec<PathBuf>,
    /// The files and installs that are worth naming to the person.
    named: Vec<Item>,
    kept: Vec<Item>,
}

struct Walk<'a> {
    places: &'a Places,
    config: &'a Path,
    is_config_ours: bool,
    key_file: Option<&'a Path>,
    plan: Plan,
}

impl Plan {
    pub fn make(
        places: &Places,
        config: &Path,
        is_config_ours: bool,
        key_file: Option<&Path>,
    ) -> Self {
        let mut walk = Walk { places, config, is_config_ours, key_file, plan: Self::default() };
        let data = places.data_dir();
        for root in config.parent().filter(|it| *it != data).into_iter().chain([data]) {
            walk.enter(root);
        }
        let mut plan = walk.plan;
        let is_named = |path: &Path| plan.kept.iter().any(|item| item.path == path);
        if let Some(key_file) = key_file.filter(|it| it.exists() && !is_named(it)) {
            plan.keep(key_file, KEY_FILE);
        }
        if plan.files.iter().any(|file| file != config && file.starts_with(data)) {
            plan.named.push(item(data, "Gatepost's logs, caches and sockets there"));
        }
        // No daemon can start while the locks are there and held.
        let locks = [places.lock_file(), places.store_lock_file()];
        plan.files.sort_by_key(|file| locks.contains(file));
        plan
    }

    pub fn removed(&self) -> Vec<Item> {
        self.named.clone()
    }

    pub fn kept(&self) -> Vec<Item> {
        self.kept.clone()
    }

    /// One failure does not keep the rest.
    pub fn remove_files(&self) -> Vec<Error> {
        let mut failures = Vec::new();
        for (server, id) in &self.installs {
            let directory = server.install(id);
            match server.remove_install(id) {
                Err(error) => failures.push(error),
                Ok(()) if directory.exists() => {
                    failures.push(stays(&directory, "a part of it cannot be deleted"));
                }
                Ok(()) => {}
            }
        }
        for file in &self.files {
            match fs::remove_file(file) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    failures.push(stays(file, &cause.to_string()));
                }
                _ => {}
            }
        }
        failures
    }

    pub fn remove_empty_directories(&self) {
        // One that holds something is meant to stay.
        self.directories.iter().for_each(|directory| drop(fs::remove_dir(directory)));
    }

    fn keep(&mut self, path: &Path, description: &str) {
        if !self.kept.iter().any(|kept| kept.path == path) {
            self.kept.push(item(path, description));
        }
    }

    fn remove_named(&mut self, path: &Path, description: &str) {
        self.files.push(path.to_owned());
        self.named.push(item(path, description));
    }
}

impl Walk<'_> {
    /// A link is entered only here, where the person has put a directory of Gatepost's on another disk.
    fn enter(&mut self, directory: &Path) {
        match entries(directory) {
            Ok(entries) => entries.iter().for_each(|(path, kind)| self.visit(path, *kind)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => self.plan.keep(directory, &format!("it cannot be read: {cause}")),
        }
        match directory.is_symlink() {
            true => self.plan.keep(directory, LINK),
            false => self.plan.directories.push(directory.to_owned()),
        }
    }

    fn visit(&mut self, path: &Path, file_type: FileType) {
        let relative = path.strip_prefix(self.places.data_dir()).ok();
        let kind = relative.and_then(kind_of);
        if Some(path) == self.key_file || path == self.config.with_file_name("store.key") {
            return self.plan.keep(path, KEY_FILE);
        }
        if file_type.is_symlink() {
            let movable =
                [self.places.state_dir(), self.places.run_dir(), self.places.servers_dir()];
            return match path.is_dir() && movable.iter().any(|it| it == path) {
                true => self.enter(path),
                false => self.plan.keep(path, LINK),
            };
        }
        match (kind, file_type.is_dir()) {
            (_, false) if path == self.config && self.is_config_ours => {
                self.plan.remove_named(path, "your servers and profiles")
            }
            (Some(Kind::Store), false) => {
                self.plan.remove_named(path, "the store, with your rules and the audit log")
            }
            (Some(Kind::WorkingFile), false) => self.plan.files.push(path.to_owned()),
            (Some(Kind::ProgramCopy), false) if path.ends_with("version") => {
                self.plan.files.push(path.to_owned())
            }
            (Some(Kind::ProgramCopy), false) => {
                self.plan.remove_named(path, "a copy of the program")
            }
            // The programs may be installed there, if GATEPOST_HOME is a prefix such as ~/.local.
            (Some(Kind::Parent), true)
                if path == self.places.programs_dir() && !has_copies(path) =>
            {
                self.plan.keep(path, FOREIGN)
            }
            (Some(Kind::Parent), true) => self.enter(path),
            (Some(Kind::Install), true) => self.visit_install(path),
            (Some(Kind::ServerData), true) => self.keep_unless_empty(path, SERVER_DATA),
            (Some(Kind::Backups), true) => self.keep_unless_empty(
                path,
                "agents' files as they were, which were not restored; they may hold keys",
            ),
            (Some(Kind::ServerHome), true) => self.keep_unless_blank(path, "what a server wrote"),
            (Some(Kind::StandIns), true) => self.keep_unless_blank(path, "a sandbox's own files"),
            (Some(Kind::Run), true) => self.keep_unless_blank(path, "what a run set aside"),
            (Some(Kind::RunHome), true) => self.keep_unless_blank(
                path,
                "what commands wrote in runs; it may hold a copy of an agent's sign-in",
            ),
            _ => self.plan.keep(path, FOREIGN),
        }
    }

    fn visit_install(&mut self, path: &Path) {
        let mut names = path.iter().rev().map(|name| name.to_str()?.parse::<Name>().ok());
        let id = names.next().flatten();
        let label = names.nth(1).flatten();
        let Some((label, id)) = label.zip(id) else { return self.plan.keep(path, FOREIGN) };
        let server = ServerFiles::of(self.places, &label);
        let Ok(manifest) = server.manifest(&id) else {
            return self.plan.keep(path, "not an install that Gatepost can read");
        };
        match server.holds_written(&id) {
            Ok(true) => self.plan.keep(&self.places.servers_dir().join(".kept"), SERVER_DATA),
            Ok(false) => {}
            Err(error) => return self.plan.keep(path, &error.message),
        }
        let description = format!("{} {}", manifest.contents.package, manifest.contents.version);
        self.plan.named.push(item(path, &description));
        self.plan.installs.push((server, id));
    }

    fn keep_unless_empty(&mut self, directory: &Path, description: &str) {
        match Blank::of(directory).filter(|blank| blank.files.is_empty()) {
            Some(blank) => self.plan.directories.extend(blank.directories),
            None => self.plan.keep(directory, description),
        }
    }

    /// Locks, and the places of a sandbox's mounts, are empty files.
    fn keep_unless_blank(&mut self, directory: &Path, description: &str) {
        let Some(blank) = Blank::of(directory) else {
            return self.plan.keep(directory, description);
        };
        self.plan.files.extend(blank.files);
        self.plan.directories.extend(blank.directories);
    }
}

/// A directory that holds only directories and empty files.
#[derive(Default)]
struct Blank {
    files: Vec<PathBuf>,
    directories: Vec<PathBuf>,
}

impl Blank {
    fn of(directory: &Path) -> Option<Self> {
        let mut blank = Self::default();
        blank.add(directory, MAX_BLANK_DEPTH).map(|()| blank)
    }

    fn add(&mut self, directory: &Path, depth_left: usize) -> Option<()> {
        for (path, file_type) in entries(directory).ok()? {
            if file_type.is_dir() {
                self.add(&path, depth_left.checked_sub(1)?)?;
            } else if file_type.is_file() && path.metadata().ok()?.len() == 0 {
                self.files.push(path);
            } else {
                return None;
            }
        }
        self.directories.push(directory.to_owned());
        Some(())
    }
}

/// `setup` writes the version beside its copies.
fn has_copies(directory: &Path) -> bool {
    let version = fs::read_to_string(directory.join("version")).unwrap_or_default();
    version.starts_with(|c: char| c.is_ascii_digit())
}

fn entries(directory: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        all.push((entry.path(), entry.file_type()?));
    }
    all.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(all)
}

/// JSON cannot hold a name that is not UTF-8.
fn item(path: &Path, description: &str) -> Item {
    Item { path: path.to_string_lossy().into_owned().into(), description: description.to_owned() }
}

fn stays(path: &Path, cause: &str) -> Error {
    error!(
        InvalidConfig,
        format!("cannot remove {}: {cause}", path.display()),
        "delete it yourself"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Removes all that it may from a home with these files, and gives what it names as kept.
    fn kept_of(files: &[(&str, &str)]) -> Vec<String> {
        let home = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = home.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let config = home.path().join("config.toml");
        let plan = Plan::make(&Places::under(home.path()), &config, true, None);
        assert!(plan.remove_files().is_empty());
        plan.remove_empty_directories();
        for (name, _) in files {
            let path = home.path().join(name);
            let is_named = plan.kept.iter().any(|kept| path.starts_with(&kept.path));
            assert_eq!(path.exists(), is_named, "{name}");
        }
        let names = plan.kept.iter().map(|kept| kept.path.strip_prefix(home.path()).unwrap());
        names.map(|name| name.to_string_lossy().replace('\\', "/")).collect()
    }

    #[test]
    fn programs_are_copies_only_beside_the_file_with_their_version() {
        assert_eq!(kept_of(&[("bin/gatepost", "x")]), ["bin"]);
        let copies = [("bin/gatepost", "x"), ("bin/version", "0.4.0"), ("bin/rg", "x")];
        assert_eq!(kept_of(&copies), ["bin/rg"]);
    }

    #[test]
    fn a_private_home_or_a_runs_directory_stays_whole_if_anything_was_written_there() {
        let files = [
            ("homes/a/.cache/mount", ""),
            ("homes/b/.cache/mount", ""),
            ("homes/b/notes", "x"),
            ("servers/kit/installs/cut/data", "x"),
            ("servers/kit/sandbox-a1/hidden/file", ""),
            ("state/runs/a/lock", ""),
            ("state/runs/b/set-aside/1/hook", "x"),
        ];
        assert_eq!(kept_of(&files), ["homes/b", "servers/kit/installs/cut", "state/runs/b"]);
    }
}
