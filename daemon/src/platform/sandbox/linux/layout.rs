//! Which of the machine's files a sandbox holds, and how.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};

use gatepost_proto::{Result, Sandbox};

use super::open_sockets;
use crate::platform::files;
use crate::platform::links::MAX_LINKS;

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
    /// A file or directory that lies elsewhere on the machine. It is no grant.
    Bound { source: PathBuf, is_writable: bool },
    /// An empty, writable directory that does not last.
    Scratch,
    /// An empty, read-only directory over the machine's.
    HiddenDirectory,
    /// `/dev/null` over the machine's file.
    HiddenFile,
    /// An empty one, for the server to start in.
    Directory,
    /// The sandbox's own `/proc`.
    Processes,
    /// The sandbox's own `/dev`.
    Devices,
    /// A symbolic link to this target.
    Link(PathBuf),
}

/// What the sandboxes of servers and of runs both start from.
pub struct Outline<'a> {
    /// The server or the command, as an error names it.
    pub what: &'a str,
    /// What the person can do about a grant that cannot be used.
    pub hint: &'a str,
    pub grants: &'a Sandbox,
    /// It is writable, unless it is granted for reading or holds the home.
    pub workspace: Option<&'a Path>,
    /// The person's home.
    pub home: Option<PathBuf>,
    pub private_home: &'a Path,
    pub config_file: &'a Path,
    /// Gatepost's other files and directories, which no grant can show.
    pub hidden: &'a [PathBuf],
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
    config_file: PathBuf,
    /// The mounts above which a directory may be renamed.
    movable: BTreeSet<PathBuf>,
}

/// A path with its links followed.
pub struct Resolved {
    pub real: PathBuf,
    /// Each link on the way, with its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Mount {
    pub fn shows_the_machine(&self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Protected | Self::Program)
    }
}

impl Layout {
    pub fn new(outline: &Outline) -> Result<Self> {
        let Outline { grants, private_home, .. } = outline;
        files::private_dir(private_home)?;
        let private_home =
            private_home.canonicalize().map_err(|it| files::unwritable(private_home, &it))?;
        let real_home = outline.home.as_ref().and_then(|home| home.canonicalize().ok());
        let real_home = real_home.unwrap_or_else(|| "/".into());
        let own = [("/tmp", Mount::Scratch), ("/proc", Mount::Processes), ("/dev", Mount::Devices)];
        let mut layout = Self {
            mounts: own.map(|(path, mount)| (path.into(), mount)).into(),
            home: real_home.clone(),
            real_home,
            hidden: outline.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            config_file: outline.config_file.to_owned(),
            movable: BTreeSet::new(),
        };

        // An agent that was started in the home has not thereby given it away.
        let is_project = |path: &&Path| {
            !layout.holds_real_home(path) && !grants.read.iter().any(|it| it == path)
        };
        let workspace = outline.workspace.filter(is_project);
        let read = grants.read.iter().map(|path| (&**path, Mount::Read));
        let written = grants.write.iter().map(PathBuf::as_path).chain(workspace);
        for (path, mount) in read.chain(written.map(|path| (path, Mount::Write))) {
            layout.check_grant(outline, path)?;
            layout.mounts.insert(path.to_owned(), mount);
        }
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

    /// A sandbox that may write above a grant could put a link in its place, for its next start.
    fn check_grant(&self, outline: &Outline, path: &Path) -> Result<()> {
        let fault = match path.canonicalize() {
            Err(cause) => format!("cannot be used: {cause}"),
            Ok(real) if real != path => format!("is now a link to {}", real.display()),
            _ if self.is_reserved(path) => "is Gatepost's own or the kernel's".to_owned(),
            _ => return Ok(()),
        };
        let what = outline.what;
        let message =
            format!("{what} was not started, since {} in its sandbox {fault}", path.display());
        Err(error!(InvalidConfig, message, outline.hint))
    }

    /// Puts a mount at a path that has no links in it, in the place of any that is there.
    pub fn insert(&mut self, path: PathBuf, mount: Mount) {
        self.movable.remove(&path);
        self.mounts.insert(path, mount);
    }

    /// The same for a mount that is as good in any directory. No file can be renamed across a
    /// mount, so the directories above this one do not become mounts.
    pub fn insert_movable(&mut self, path: PathBuf, mount: Mount) {
        self.movable.insert(path.clone());
        self.mounts.insert(path, mount);
    }

    pub fn remove(&mut self, path: &Path) {
        self.mounts.remove(path);
    }

    /// Hides Gatepost's files and the machine's sockets, wherever the mounts so far would show them.
    pub fn hide_own_files(&mut self) {
        self.mounts.retain(|path, mount| {
            *mount != Mount::Program || !self.hidden.iter().any(|it| path.starts_with(it))
        });
        // An edit replaces the config, which would come out from under a mount on the file itself.
        let config = &self.config_file;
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
        for path in open_sockets::paths() {
            // A socket that a grant names exactly stays open.
            if self.shows(&path)
                && !self.mounts.contains_key(&path)
                && open_sockets::is_socket_or_directory(&path)
            {
                self.hide(path);
            }
        }
    }

    /// Adds the start directory, drops the mounts that add nothing, and keeps the others in their places.
    pub fn finish(&mut self, directory: &Path) {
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
        self.bind_directories_above_mounts();
    }

    pub fn hide(&mut self, path: PathBuf) {
        if self.shows(&path) {
            let mount = if path.is_dir() { Mount::HiddenDirectory } else { Mount::HiddenFile };
            self.mounts.insert(path, mount);
        }
    }

    /// Renaming a directory would take a mount below it along, and leave what that hides in the open
    /// for the next start. A directory that is a mount itself cannot be renamed.
    fn bind_directories_above_mounts(&mut self) {
        let above = self.mounts.keys().flat_map(|path| {
            let is_movable = self.movable.contains(path);
            let is_bound = move |it: &&Path| !is_movable || it.ends_with(".git");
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
        let mut real = PathBuf::from("/");
        let mut rest = path.to_owned();
        let mut links = Vec::new();
        while let Some(part) = rest.components().next().filter(|_| !self.is_writable(&real)) {
            let mut after = PathBuf::from_iter(rest.components().skip(1));
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(part),
            }
            match real.symlink_metadata().map(|it| it.is_symlink().then(|| fs::read_link(&real))) {
                Ok(None) => {}
                Ok(Some(Ok(target))) if links.len() < MAX_LINKS => {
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

    /// Gatepost's own files and directories.
    pub fn own_files(&self) -> &[PathBuf] {
        &self.hidden
    }

    pub fn real_home(&self) -> &Path {
        &self.real_home
    }

    pub fn holds_real_home(&self, path: &Path) -> bool {
        self.real_home.starts_with(path)
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.mount_of(path).is_some_and(|(_, mount)| *mount == Mount::Write)
    }

    /// The writable directories of the machine, without those that lie in another.
    pub fn writable_directories(&self) -> Vec<PathBuf> {
        let is_top = |path: &Path| !path.parent().is_some_and(|it| self.is_writable(it));
        let written = self.mounts().filter(|(path, mount)| **mount == Mount::Write && is_top(path));
        written.map(|(path, _)| path.to_owned()).filter(|it| it.is_dir()).collect()
    }

    /// Whether the sandbox lacks this path, and a grant of it would be accepted.
    pub fn could_grant(&self, real: &Path) -> bool {
        let is_own = matches!(self.mounts.get(real), Some(Mount::Scratch | Mount::PrivateHome(_)));
        let is_hidden = matches!(
            self.mount_of(real),
            Some((_, Mount::HiddenDirectory | Mount::HiddenFile | Mount::Bound { .. }))
        );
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

    /// Whether it is Gatepost's own or the kernel's, which no grant can show.
    pub fn is_reserved(&self, path: &Path) -> bool {
        self.hidden.iter().any(|it| path.starts_with(it))
            || path.starts_with("/proc")
            || path.starts_with("/dev")
    }

    /// Whether the sandbox has what the machine has at this path.
    pub fn shows(&self, path: &Path) -> bool {
        self.mount_of(path).is_some_and(|(_, mount)| mount.shows_the_machine())
    }

    /// The mount that decides what the sandbox has at a path.
    pub fn mount_of(&self, path: &Path) -> Option<(&Path, &Mount)> {
        let mut above = path.ancestors().filter_map(|it| self.mounts.get_key_value(it));
        above
            .find(|(_, mount)| !matches!(mount, Mount::Link(_) | Mount::Directory))
            .map(|(path, mount)| (&**path, mount))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::os::unix::{fs::symlink, net::UnixListener};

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
            fs::create_dir(disk.0.join("home")).unwrap();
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

        pub fn layout(&self, read: &[&str], write: &[&str]) -> Result<Layout> {
            let whole = |paths: &[&str]| Vec::from_iter(paths.iter().map(|it| self.0.join(it)));
            Layout::new(&Outline {
                what: "kit",
                hint: "mend it",
                grants: &Sandbox::default().with_read(whole(read)).with_write(whole(write)),
                workspace: None,
                home: Some(self.0.join("home")),
                private_home: &self.0.join("private"),
                config_file: &self.0.join("user/.own/config/config.toml"),
                hidden: &whole(&["user/.own/state", "user/key"]),
            })
        }

        /// The mounts under the scratch directory, but for the private home.
        pub fn listed(&self, layout: &Layout) -> Vec<String> {
            let line = |(path, mount): (&Path, &Mount)| {
                Some(format!("{} {mount:?}", path.strip_prefix(&self.0).ok()?.display()))
            };
            layout.mounts().filter(|(path, _)| *path != layout.home()).filter_map(line).collect()
        }
    }

    #[test]
    fn under_a_grant_gateposts_files_and_the_open_sockets_are_hidden_and_cannot_be_moved_away() {
        let disk = Disk::with(&["user/a/b/file"]);
        let _open = UnixListener::bind(disk.0.join("user/a/b/agent")).unwrap();
        let mut layout = disk.layout(&[], &["user"]).unwrap();
        layout.hide_own_files();
        layout.finish(Path::new("/"));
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
            let refusal = disk.layout(&[grant], &[]).err().unwrap();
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
        let mut layout = disk.layout(&[], &["work"]).unwrap();
        for path in ["work/run", "way", "near"] {
            layout.show_program(&disk.0.join(path));
        }
        assert_eq!(disk.listed(&layout), [r#"near Link("tool")"#, "tool Program", "work Write"]);
    }
}
