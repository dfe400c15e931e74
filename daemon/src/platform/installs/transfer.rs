//! Copying what a server wrote in one tree to the same places in another.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gatepost_proto::Result;
use tempfile::NamedTempFile;

use super::tree::{Digests, Scan, Tree, key, unless_gone};
use super::uv;
use crate::platform::files;

/// A changed file of these kinds would put the old version's code into the new one.
const CODE: [&str; 10] = ["cjs", "dll", "js", "mjs", "node", "pth", "py", "pyd", "so", "wasm"];

pub const MOVE_IT_OUT: &str =
    "move that file out of the install, and tell the server where it is, then try again";

/// What it takes to give one tree the written files of another. Making it changes nothing.
pub struct Transfer<'a> {
    from: &'a Tree,
    to: &'a Tree,
    /// Each file's path in the first tree, and in the second.
    copies: Vec<(PathBuf, PathBuf)>,
    /// Spare files of the second tree, which the server has deleted since or never had.
    stale: Vec<PathBuf>,
    /// The files that both trees have afterwards, by their paths in the first.
    pub sent: Digests,
    /// The same, by their paths in the second.
    received: Digests,
}

impl<'a> Transfer<'a> {
    /// It fails if a file has no place in the second tree, or would replace one that exists nowhere else.
    pub fn new(from: &'a Tree, ours: &Scan, to: &'a Tree) -> Result<Self> {
        let mut transfer = Self {
            from,
            to,
            copies: Vec::new(),
            stale: Vec::new(),
            sent: Digests::new(),
            received: Digests::new(),
        };
        let mut theirs = to.scan()?.written;
        let spare = to.spare();
        let is_spare = |place: &Path, digest: &String| spare.get(&key(place)) == Some(digest);
        // In a tree that was copied without its times, the installer's files look like written ones.
        let is_unsure = ours.written.keys().any(|path| is_record(path) && !from.is_listed(path))
            && ours.written.len() > ours.shipped_directories.len();
        for (path, digest) in &ours.written {
            let place = uv::same_place_in(&to.root, path);
            let (source, target) = (from.root.join(path), to.root.join(&place));
            let is_there = match theirs.remove(&place) {
                Some(other) if other == *digest => true,
                Some(other) if is_spare(&place, &other) => false,
                Some(_) => {
                    let (source, target) = (source.display(), target.display());
                    bail!(
                        InvalidRequest,
                        "the server's data is in both {source} and {target}, and they differ",
                        "move away the one that you do not want, then try again"
                    );
                }
                None if target.symlink_metadata().is_ok() => {
                    if is_unsure || is_code(path) {
                        continue;
                    }
                    to.digest(&place).is_ok_and(|shipped| shipped == *digest)
                }
                None if is_unsure && is_code(path) => continue,
                None => {
                    check_place(from, ours, to, path)?;
                    false
                }
            };
            transfer.sent.insert(key(path), digest.clone());
            transfer.received.insert(key(&place), digest.clone());
            transfer.copies.extend((!is_there).then(|| (path.clone(), place)));
        }
        let is_stale = |(place, digest): &(PathBuf, String)| {
            let source = from.root.join(uv::same_place_in(&from.root, place));
            is_spare(place, digest) && !to.is_listed(place) && source.symlink_metadata().is_err()
        };
        transfer.stale.extend(theirs.into_iter().filter(is_stale).map(|(place, _)| place));
        Ok(transfer)
    }

    pub fn changes_nothing(&self) -> bool {
        self.copies.is_empty() && self.stale.is_empty()
    }

    /// The copies count as spare afterwards, since the first tree still has them.
    pub fn carry_out(&self) -> Result<()> {
        let mut spare = self.to.spare();
        for (path, place) in &self.copies {
            let target = self.to.root.join(place);
            let copied = unless_gone(self.copy(path, &target))
                .and_then(|_| unless_gone(self.to.digest(place)));
            // The server may have written the file again since it was scanned.
            match copied {
                Ok(digest) => spare.extend(digest.map(|digest| (key(place), digest))),
                Err(cause) => {
                    let _ = self.to.set_spare(&spare);
                    return Err(files::unwritable(&target, &cause));
                }
            }
        }
        for target in self.stale.iter().map(|place| self.to.root.join(place)) {
            fs::remove_file(&target).map_err(|cause| files::unwritable(&target, &cause))?;
        }
        let copied = Digests::from_iter(
            self.copies.iter().filter_map(|(_, place)| spare.remove_entry(&key(place))),
        );
        self.to.set_spare(&self.received.clone().into_iter().chain(copied).collect())
    }

    fn copy(&self, path: &Path, target: &Path) -> io::Result<()> {
        let directory = target.parent().unwrap_or(target);
        let existing = directory.ancestors().find(|it| it.exists()).unwrap_or(directory);
        if !dunce::canonicalize(existing)?.starts_with(&self.to.root) {
            return Err(io::Error::other("a link on the way leads elsewhere"));
        }
        fs::create_dir_all(directory)?;
        #[cfg(unix)]
        if let Ok(link) = fs::read_link(self.from.root.join(path)) {
            unless_gone(fs::remove_file(target))?;
            return std::os::unix::fs::symlink(link, target);
        }
        let mut source = self.from.open(path)?;
        let mut draft = NamedTempFile::new_in(directory)?;
        io::copy(&mut source, &mut draft)?;
        draft.as_file().set_permissions(source.metadata()?.permissions())?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        files::sync_directory_of(target)
    }
}

/// A server finds its data from its program's directory, so that directory must be in both trees.
fn check_place(from: &Tree, ours: &Scan, to: &Tree, path: &Path) -> Result<()> {
    let beside = path.ancestors().skip(1).find(|it| ours.shipped_directories.contains(*it));
    match beside.filter(|it| !to.root.join(uv::same_place_in(&to.root, it)).is_dir()) {
        None => Ok(()),
        Some(directory) => {
            let (file, directory) = (from.root.join(path), directory.display());
            let message = format!(
                "the server has written {}, and the other version has no {directory} to hold it",
                file.display()
            );
            Err(error!(InvalidRequest, message, MOVE_IT_OUT))
        }
    }
}

/// Whether an installer writes this file for each package.
fn is_record(path: &Path) -> bool {
    path.ends_with("package.json") || path.ends_with("RECORD")
}

fn is_code(path: &Path) -> bool {
    is_record(path) || path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::installs::tree::Shipped;

    /// A tree with these files of the installer's, and then these written ones. Each is `PATH=TEXT`.
    fn tree(root: &Path, shipped: &[&str], written: &[&str]) -> Tree {
        let write = |files: &[&str]| {
            for (path, text) in files.iter().filter_map(|file| file.split_once('=')) {
                fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
                fs::write(root.join(path), text).unwrap();
            }
        };
        write(shipped);
        let mut tree = Tree {
            root: dunce::canonicalize(root).unwrap(),
            shipped: Shipped::Listed(Digests::new()),
            own: &["spare"],
            spare_list: root.join("spare"),
        };
        tree.shipped = Shipped::Listed(tree.scan().unwrap().digests());
        write(written);
        tree
    }

    fn transfer(from: &Tree, to: &Tree) -> Result<()> {
        Transfer::new(from, &from.scan()?, to)?.carry_out()
    }

    #[test]
    fn data_and_changed_settings_follow_and_changed_code_and_stale_files_do_not() {
        let home = tempfile::tempdir().unwrap();
        let written = ["kit/data/db=notes", "kit/settings=mine", "kit/main.js=patched"];
        let old = tree(&home.path().join("old"), &["kit/main.js=1", "kit/settings=1"], &written);
        let of_trial = ["kit/data/db=empty", "kit/data/db-wal=empty"];
        let new = tree(&home.path().join("new"), &["kit/main.js=2", "kit/settings=2"], &of_trial);
        assert!(transfer(&old, &new).unwrap_err().message.contains("they differ"));

        new.set_spare(&new.scan().unwrap().digests()).unwrap();
        transfer(&old, &new).unwrap();
        let found = ["data/db", "settings", "main.js", "data/db-wal"]
            .map(|path| fs::read_to_string(new.root.join("kit").join(path)).unwrap_or_default());
        assert_eq!(found, ["notes", "mine", "2", ""]);
    }

    #[test]
    fn data_follows_into_another_python_and_not_into_another_layout() {
        let home = tempfile::tempdir().unwrap();
        let old =
            tree(&home.path().join("a"), &["lib/python3.1/kit/a.py="], &["lib/python3.1/kit/db=x"]);
        let newer = tree(&home.path().join("b"), &["lib/python3.2/kit/a.py="], &[]);
        transfer(&old, &newer).unwrap();
        assert!(newer.root.join("lib/python3.2/kit/db").exists());
        let moved = tree(&home.path().join("c"), &["lib/python3.1/other/a.py="], &[]);
        assert!(transfer(&old, &moved).unwrap_err().message.contains("has no lib"));
    }
}
