//! Which of the machine's files a sandbox holds, and how.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use gatepost_proto::{Name, Result};

use super::run_by_others;
use crate::platform::links::MAX_LINKS;
use crate::platform::{files, sandbox::Description};

/// Where a desktop keeps the sockets of its bus, its display and its agents.
const SOCKET_DIRECTORIES: [&str; 4] =
    ["/run/user", "/run/dbus", "/tmp/.X11-unix", "/tmp/.ICE-unix"];

#[derive(Debug, Clone, PartialEq)]
pub enum Mount {
    /// A grant.
    Read,
    /// A grant, or the workspace.
    Write,
    /// A part of the workspace or of a grant that other programs run, which is read-only.
    Protected,
    /// A part of the system, the runtime or the install, which is read-only.
    Program,
    /// With the place where it really lies.
    PrivateHome(PathBuf),
    Scratch,
    HiddenDirectory,
    HiddenFile,
    /// An empty one, for the server to start in.
    Directory,
    Processes,
    Devices,
    Link(PathBuf),
}

/// The sandbox's mounts by their paths, which have no links in them. A path sorts after those above
/// it, so a deeper mount lies over a higher one.
pub struct Layout {
    mounts: BTreeMap<PathBuf, Mount>,
    real_home: PathBuf,
    /// Where the sandbox has its private home.
    home: PathBuf,
    /// Gatepost's own files, with their links resolved.
    hidden: Vec<PathBuf>,
    /// The workspace, if it is writable.
    workspace: Option<PathBuf>,
    /// The protected paths that need not exist.
    reserved: Vec<PathBuf>,
}

/// A path with its links followed.
pub struct Resolved {
    pub real: PathBuf,
    /// Each link on the way, with its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Mount {
    fn shows_the_machine(&self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Protected | Self::Program)
    }
}

impl Layout {
    pub fn of_grants(description: &Description) -> Result<Self> {
        let Description { label, grants, workspace, private_home, hidden, .. } = description;
        files::private_dir(private_home)?;
        let private_home =
            private_home.canonicalize().map_err(|it| files::unwritable(private_home, &it))?;
        let real_home =
            env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
        let hidden = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let own = [("/tmp", Mount::Scratch), ("/proc", Mount::Processes), ("/dev", Mount::Devices)];
        let mounts = own.map(|(path, mount)| (path.into(), mount)).into();
        let mut layout = Self {
            mounts,
            home: real_home.clone(),
            real_home,
            hidden,
            workspace: None,
            reserved: Vec::new(),
        };

        // An agent that was started in the home has not thereby given it away.
        let is_project =
            |path: &&PathBuf| !layout.real_home.starts_with(path) && !grants.read.contains(path);
        let workspace = workspace.as_ref().filter(is_project);
        for (paths, mount) in [
            (Vec::from_iter(&grants.read), Mount::Read),
            (grants.write.iter().chain(workspace).collect(), Mount::Write),
        ] {
            for path in paths {
                layout.check_grant(label, path)?;
                layout.mounts.insert(path.clone(), mount.clone());
            }
        }
        layout.workspace = workspace.cloned();
        // The private home stands in the real one's place, so that `~` leads to what is granted there.
        if layout.shows(&layout.home)
            || layout.home.parent().is_none()
            || layout.mounts.contains_key(&layout.home)
        {
            layout.home.clone_from(&private_home);
        }
        layout.mounts.insert(layout.home.clone(), Mount::PrivateHome(private_home));
        Ok(layout)
    }

    /// A server that may write above a grant could put a link in its place, for its next start.
    fn check_grant(&self, label: &Name, path: &Path) -> Result<()> {
        let fault = match path.canonicalize() {
            Err(cause) => format!("cannot be used: {cause}"),
            Ok(real) if real != path => format!("is now a link to {}", real.display()),
            _ if self.is_reserved(path) => "is Gatepost's own or the kernel's".to_owned(),
            _ => return Ok(()),
        };
        let message =
            format!("{label} was not started, since {} in its sandbox {fault}", path.display());
        Err(error!(
            InvalidConfig,
            message, "put the directory back, or change the sandbox of {label} in the config"
        ))
    }

    /// Adds what depends on all else: the install, what hides Gatepost and the sockets, and the start directory.
    pub fn finish(&mut self, description: &Description, directory: &Path) {
        self.mounts.retain(|path, mount| {
            *mount != Mount::Program || !self.hidden.iter().any(|it| path.starts_with(it))
        });
        // An edit replaces the config, which would come out from under a mount on the file itself.
        let config = &description.config_file;
        let real_config = config.canonicalize().ok();
        let directories = [
            config.parent().and_then(|it| it.canonicalize().ok()),
            real_config.as_ref().and_then(|it| Some(it.parent()?.to_owned())),
        ];
        let of_config = directories
            .into_iter()
            .flatten()
            .filter(|it| !self.mounts.contains_key(it))
            .chain(real_config);
        self.hidden.extend(Vec::from_iter(of_config));
        for path in self.hidden.clone() {
            self.hide(path);
        }
        for path in sockets() {
            // What is granted by its very name is meant.
            if self.shows(&path)
                && !self.mounts.contains_key(&path)
                && is_socket_or_directory(&path)
            {
                self.hide(path);
            }
        }
        self.mounts.extend(
            description
                .install
                .iter()
                .filter_map(|it| Some((it.canonicalize().ok()?, Mount::Program))),
        );
        if let Some(start) = self.resolve(directory) {
            self.add_links(&start);
            self.mounts.entry(start.real).or_insert(Mount::Directory);
        }
        let is_needless = |(path, mount): &(&PathBuf, &Mount)| {
            matches!(mount, Mount::Program | Mount::Link(_) | Mount::Directory)
                && path.parent().is_none_or(|it| self.shows(it))
        };
        for path in
            Vec::from_iter(self.mounts.iter().filter(is_needless).map(|(path, _)| path.clone()))
        {
            self.mounts.remove(&path);
        }
        self.protect(&description.grants.write);
        self.bind_directories_above_mounts();
    }

    /// Makes what other programs run from a writable directory read-only, unless a grant names it.
    fn protect(&mut self, granted: &[PathBuf]) {
        let is_real = |it: &Path| it.is_dir() && it.canonicalize().is_ok_and(|real| real == it);
        let workspace = self.workspace.clone();
        for top in workspace.iter().chain(granted) {
            let is_project = Some(top) == workspace.as_ref() || top.join(".git").exists();
            let reserved =
                run_by_others::RESERVED.iter().filter(|_| is_project).map(|it| top.join(it));
            let reserved = Vec::from_iter(reserved);
            let absent = reserved.iter().filter(|path| {
                path.symlink_metadata().is_err() && path.parent().is_some_and(is_real)
            });
            let is_named = |path: &Path| {
                granted
                    .iter()
                    .any(|it| path.starts_with(it) && run_by_others::is_within_one(it, top))
            };
            for path in run_by_others::find(top).into_iter().chain(absent.cloned()) {
                if self.is_writable(&path) && !is_named(&path) && !granted.contains(&path) {
                    self.mounts.insert(path, Mount::Protected);
                }
            }
            self.reserved.extend(reserved);
        }
    }

    pub fn protected_paths(&self) -> impl Iterator<Item = &Path> {
        self.mounts().filter(|(_, mount)| **mount == Mount::Protected).map(|(path, _)| path)
    }

    /// The protected paths that need not exist.
    pub fn reserved_paths(&self) -> Vec<PathBuf> {
        let is_protected = |path: &&PathBuf| self.mounts.get(*path) == Some(&Mount::Protected);
        self.reserved.iter().filter(is_protected).cloned().collect()
    }

    pub fn unprotect(&mut self, path: &Path) {
        self.mounts.remove(path);
    }

    fn hide(&mut self, path: PathBuf) {
        if self.shows(&path) {
            let mount = if path.is_dir() { Mount::HiddenDirectory } else { Mount::HiddenFile };
            self.mounts.insert(path, mount);
        }
    }

    /// Renaming a directory would take a mount below it along, and leave what that hides in the open
    /// for the next start. A directory that is a mount itself cannot be renamed.
    fn bind_directories_above_mounts(&mut self) {
        // No file can be renamed across a mount, so of the workspace only a repository's own directory is one.
        let above = self.mounts.iter().flat_map(|(path, mount)| {
            let is_bound = move |it: &&Path| *mount != Mount::Protected || it.ends_with(".git");
            path.ancestors().skip(1).filter(is_bound)
        });
        for path in Vec::from_iter(above.filter(|it| self.is_writable(it)).map(Path::to_owned)) {
            self.mounts.insert(path, Mount::Write);
        }
    }

    /// Shows a part of the system or the runtime, with the links that lead to it.
    pub fn show_program(&mut self, path: &Path) -> Option<PathBuf> {
        let resolved = self.resolve(path).filter(|it| !self.real_home.starts_with(&it.real))?;
        self.add_links(&resolved);
        self.mounts.entry(resolved.real.clone()).or_insert(Mount::Program);
        Some(resolved.real)
    }

    /// Lets a path that goes through links lead to what the sandbox holds anyway.
    pub fn show_way_to(&mut self, path: &Path) {
        let (real, links) = self.follow(path);
        if let Some(real) = real.filter(|real| self.shows(real) || *real == self.home) {
            self.add_links(&Resolved { real, links });
        }
    }

    fn add_links(&mut self, resolved: &Resolved) {
        for (link, target) in &resolved.links {
            self.mounts.entry(link.clone()).or_insert_with(|| Mount::Link(target.clone()));
        }
    }

    /// Nothing if the path does not exist, or if the server could have changed where it leads.
    pub fn resolve(&self, path: &Path) -> Option<Resolved> {
        let (real, links) = self.follow(path);
        real.filter(|real| !self.is_writable(real)).map(|real| Resolved { real, links })
    }

    /// Follows a path's links, and stops where it enters a directory that the server may write.
    fn follow(&self, path: &Path) -> (Option<PathBuf>, Vec<(PathBuf, PathBuf)>) {
        let (mut real, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), Vec::new());
        while let Some(part) = rest.components().next().filter(|_| !self.is_writable(&real)) {
            let mut after = PathBuf::from_iter(rest.components().skip(1));
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(part),
            }
            match (real.symlink_metadata(), fs::read_link(&real)) {
                (Ok(_), Err(_)) => {}
                (Ok(_), Ok(target)) if links.len() < MAX_LINKS => {
                    after = target.join(after);
                    links.push((real.clone(), target));
                    real.pop();
                }
                _ => return (None, links),
            }
            rest = after;
        }
        (Some(real), links)
    }

    pub fn mounts(&self) -> impl Iterator<Item = (&Path, &Mount)> {
        self.mounts.iter().map(|(path, mount)| (&**path, mount))
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn holds_real_home(&self, path: &Path) -> bool {
        self.real_home.starts_with(path)
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.mount_of(path).is_some_and(|(_, mount)| *mount == Mount::Write)
    }

    pub fn could_grant(&self, real: &Path) -> bool {
        let is_own = matches!(self.mounts.get(real), Some(Mount::Scratch | Mount::PrivateHome(_)));
        let is_hidden =
            matches!(self.mount_of(real), Some((_, Mount::HiddenDirectory | Mount::HiddenFile)));
        !self.shows(real)
            && !self.is_reserved(real)
            && !is_own
            && !is_hidden
            && !self.holds_real_home(real)
    }

    pub fn read_grant_of(&self, path: &Path) -> Option<PathBuf> {
        self.mount_of(path)
            .filter(|(_, mount)| **mount == Mount::Read)
            .map(|(grant, _)| grant.to_owned())
    }

    pub fn granted_sockets(&self) -> Vec<PathBuf> {
        let grants = self.mounts().filter(|(_, mount)| matches!(mount, Mount::Read | Mount::Write));
        let sockets =
            grants.filter(|(path, _)| path.metadata().is_ok_and(|it| it.file_type().is_socket()));
        sockets.map(|(path, _)| path.to_owned()).collect()
    }

    /// For a mount whose place lies in the private home, where that home really is and the rest of the path.
    pub fn in_private_home<'a>(&'a self, path: &'a Path) -> Option<(&'a Path, &'a Path)> {
        match self.mount_of(path.parent()?)? {
            (home, Mount::PrivateHome(source)) => Some((source, path.strip_prefix(home).ok()?)),
            _ => None,
        }
    }

    fn is_reserved(&self, path: &Path) -> bool {
        self.hidden.iter().any(|it| path.starts_with(it))
            || path.starts_with("/proc")
            || path.starts_with("/dev")
    }

    fn shows(&self, path: &Path) -> bool {
        self.mount_of(path).is_some_and(|(_, mount)| mount.shows_the_machine())
    }

    /// The mount that decides what the sandbox has at a path.
    fn mount_of(&self, path: &Path) -> Option<(&Path, &Mount)> {
        let mut above = path.ancestors().filter_map(|it| self.mounts.get_key_value(it));
        above
            .find(|(_, mount)| !matches!(mount, Mount::Link(_) | Mount::Directory))
            .map(|(path, mount)| (&**path, mount))
    }
}

/// The sockets that are open on the machine, and the directories in which new ones usually appear.
/// A read-only mount does not keep anyone from connecting to them.
fn sockets() -> Vec<PathBuf> {
    let named = ["XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"].into_iter().filter_map(env::var_os);
    let named = named.filter_map(|path| Path::new(&path).canonicalize().ok());
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let open = table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])));
    SOCKET_DIRECTORIES.map(PathBuf::from).into_iter().chain(named).chain(open).collect()
}

/// The table of sockets keeps a path whose file has gone, or has become something else.
fn is_socket_or_directory(path: &Path) -> bool {
    let is_real = path.canonicalize().is_ok_and(|real| real == path);
    is_real && path.metadata().is_ok_and(|it| it.is_dir() || it.file_type().is_socket())
}

#[cfg(test)]
pub(super) mod tests {
    use std::os::unix::{fs::symlink, net::UnixListener};

    use gatepost_proto::Sandbox;

    use super::*;

    /// A scratch directory with these files, in which Gatepost's own are under `user/.own`.
    pub struct Disk(
        pub PathBuf,
        #[expect(dead_code, reason = "it is only kept")] tempfile::TempDir,
    );

    impl Disk {
        pub fn with(files: &[&str]) -> Self {
            let directory = tempfile::tempdir().unwrap();
            let disk = Self(directory.path().canonicalize().unwrap(), directory);
            for file in ["user/.own/config/config.toml", "user/.own/state/store.db", "user/key"]
                .iter()
                .chain(files)
            {
                let (file, target) =
                    file.split_once(" -> ").map_or((*file, None), |it| (it.0, Some(it.1)));
                fs::create_dir_all(disk.0.join(file).parent().unwrap()).unwrap();
                match target {
                    Some(target) => symlink(target, disk.0.join(file)).unwrap(),
                    None => fs::write(disk.0.join(file), "").unwrap(),
                }
            }
            disk
        }

        pub fn description(&self, read: &[&str], write: &[&str]) -> Description {
            let whole = |paths: &[&str]| Vec::from_iter(paths.iter().map(|it| self.0.join(it)));
            Description {
                label: "kit".parse().unwrap(),
                grants: Sandbox::default().with_read(whole(read)).with_write(whole(write)),
                workspace: None,
                private_home: self.0.join("private"),
                own_variables: Vec::new(),
                install: None,
                config_file: self.0.join("user/.own/config/config.toml"),
                hidden: whole(&["user/.own/state", "user/key"]),
                daemon: None,
            }
        }

        /// The mounts under the scratch directory.
        pub fn listed(&self, layout: &Layout) -> Vec<String> {
            let line = |(path, mount): (&Path, &Mount)| {
                Some(format!("{} {mount:?}", path.strip_prefix(&self.0).ok()?.display()))
            };
            layout.mounts().filter_map(line).collect()
        }
    }

    #[test]
    fn under_a_grant_gateposts_files_and_the_open_sockets_are_hidden_and_cannot_be_moved_away() {
        let disk = Disk::with(&["user/a/b/file"]);
        let _open = UnixListener::bind(disk.0.join("user/a/b/agent")).unwrap();
        let description = disk.description(&[], &["user"]);
        let mut layout = Layout::of_grants(&description).unwrap();
        layout.finish(&description, Path::new("/"));
        let expected = [
            "user Write",
            "user/.own Write",
            "user/.own/config HiddenDirectory",
            "user/.own/state HiddenDirectory",
            "user/a Write",
            "user/a/b Write",
            "user/a/b/agent HiddenFile",
            "user/key HiddenFile",
        ];
        assert_eq!(disk.listed(&layout), expected);
    }

    #[test]
    fn a_grant_that_is_a_link_is_missing_or_is_gateposts_own_is_refused() {
        let disk = Disk::with(&["notes -> user"]);
        for (grant, cause) in [
            ("notes", "is now a link"),
            ("none", "cannot be used"),
            ("user/.own/state/store.db", "own"),
        ] {
            let refusal = Layout::of_grants(&disk.description(&[grant], &[])).err().unwrap();
            assert!(refusal.message.contains(cause), "{refusal}");
        }
    }

    #[test]
    fn a_link_that_the_server_could_have_made_shows_nothing() {
        let disk = Disk::with(&[
            "secret",
            "work/run -> ../secret",
            "way -> work/run",
            "tool",
            "near -> tool",
        ]);
        let mut layout = Layout::of_grants(&disk.description(&[], &["work"])).unwrap();
        for path in ["work/run", "way", "near"] {
            layout.show_program(&disk.0.join(path));
        }
        assert_eq!(disk.listed(&layout), [r#"near Link("tool")"#, "tool Program", "work Write"]);
    }
}
