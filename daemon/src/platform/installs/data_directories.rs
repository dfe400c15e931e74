//! The directories of an install in which a sandboxed server may keep data beside its program.
//!
//! All that the installer put there stays read-only. A new file could still take the place of code,
//! as `dist/node_modules` or `server/__init__.py` would, so such a file is moved out between starts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gatepost_proto::Name;

use super::ServerFiles;
use super::tree::Shipped;
use crate::platform::files;

/// Each of the installer's files in these directories is a mount.
const MAX_SHIPPED: usize = 150;
/// Where packages have their code or data, if not beside their program.
const USUAL: [&str; 4] = ["data", "dist", "build", "lib"];
/// Node and Python load code from directories of these names.
const LOADED: [&str; 2] = ["__pycache__", "node_modules"];
const CODE: [&str; 11] = ["cjs", "cts", "js", "mjs", "mts", "node", "pth", "py", "pyc", "so", "ts"];

pub struct DataDirectories {
    /// Each directory, with the names of the installer's files and directories in it.
    shipped: BTreeMap<PathBuf, BTreeSet<String>>,
    kept: PathBuf,
}

impl ServerFiles {
    /// Nothing for an install without a list of its files, since code cannot be told from data there.
    pub fn data_directories(&self, id: &Name) -> Option<DataDirectories> {
        let program = self.install(id).join(self.manifest(id).ok()?.contents.program);
        let tree = self.tree(id).ok()??;
        let Shipped::Listed(listed) = &tree.shipped else { return None };
        let mut shipped = BTreeMap::new();
        let mut mounts_left = MAX_SHIPPED;
        for directory in candidates(&program.canonicalize().ok()?, &tree.root)? {
            let below = directory.strip_prefix(&tree.root).ok()?;
            let names = listed
                .keys()
                .filter_map(|it| Path::new(it).strip_prefix(below).ok()?.iter().next());
            let names = BTreeSet::from_iter(names.map(|it| it.to_string_lossy().into_owned()));
            // A link cannot be mounted on.
            let can_be_mounted = |name: &String| {
                directory.join(name).symlink_metadata().is_ok_and(|it| !it.is_symlink())
            };
            if (1..=mounts_left).contains(&names.len()) && names.iter().all(can_be_mounted) {
                mounts_left -= names.len();
                shipped.insert(directory, names);
            }
        }
        Some(DataDirectories { shipped, kept: self.kept.clone() })
    }
}

/// The directories of the server's own package, the likeliest first.
fn candidates(program: &Path, root: &Path) -> Option<Vec<PathBuf>> {
    let is_package = |path: &&Path| {
        let parent = path.parent().unwrap_or(path);
        let is_scope = parent.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"@"));
        (if is_scope { parent.parent().unwrap_or(parent) } else { parent })
            .ends_with("node_modules")
    };
    let in_install = program.ancestors().take_while(|it| *it != root);
    let (top, mut found) = match in_install.skip(1).find(is_package) {
        Some(top) => {
            let above = program.ancestors().skip(1).take_while(|it| it.starts_with(top));
            (top.to_owned(), Vec::from_iter(above.map(Path::to_owned)))
        }
        None => python_package(program, root).map(|top| (top.clone(), vec![top]))?,
    };
    let usual =
        Vec::from_iter(USUAL.iter().map(|it| top.join(it)).filter(|it| !found.contains(it)));
    found.extend(usual);
    Some(found)
}

/// A Python program is a few lines that import its function from its package.
fn python_package(program: &Path, root: &Path) -> Option<PathBuf> {
    let text = files::read_text(program).ok()?;
    let module = text.lines().rev().find_map(|line| line.strip_prefix("from "))?;
    let name = module.split(['.', ' ']).next()?;
    let pythons = fs::read_dir(root.join("lib")).ok()?.flatten();
    pythons.map(|it| it.path().join("site-packages").join(name)).find(|it| it.is_dir())
}

impl DataDirectories {
    pub fn writable(&self) -> impl Iterator<Item = &Path> {
        self.shipped.keys().map(PathBuf::as_path)
    }

    /// What must be read-only in them. Those that do not exist are to be empty directories.
    pub fn read_only(&self) -> Vec<PathBuf> {
        let each = self.shipped.iter().flat_map(|(directory, names)| {
            names.iter().map(String::as_str).chain(LOADED).map(|name| directory.join(name))
        });
        each.filter(|it| !self.shipped.contains_key(it)).collect()
    }

    /// Moves each new file that a runtime might load to where the server's data is kept.
    pub fn move_out_code(&self) -> io::Result<()> {
        for (directory, shipped) in &self.shipped {
            fs::set_permissions(directory, Permissions::from_mode(0o755))?;
            for entry in fs::read_dir(directory)? {
                let entry = entry?;
                if could_be_loaded(&entry.file_name().to_string_lossy(), shipped) {
                    let time = jiff::Timestamp::now().strftime("code-%Y%m%d-%H%M%S%.9f");
                    let place = self.kept.join(time.to_string());
                    files::make_private_dir(&place)?;
                    fs::rename(entry.path(), place.join(entry.file_name()))?;
                    tracing::warn!(kept = %place.display(), "a server wrote code into its install");
                }
            }
        }
        Ok(())
    }
}

fn could_be_loaded(name: &str, shipped: &BTreeSet<String>) -> bool {
    let has_code_ending = name.rsplit_once('.').is_some_and(|it| CODE.contains(&it.1));
    // An import of `a` takes the file `a` before `a.js`, and `a.json` before the directory `a`.
    let comes_first = shipped.iter().any(|it| {
        it.rsplit_once('.').is_some_and(|it| it.0 == name) || name.strip_suffix(".json") == Some(it)
    });
    !shipped.contains(name) && (has_code_ending || comes_first || name == "package.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_may_stay_and_what_an_import_could_find_may_not() {
        let shipped = ["index.js", "server.py", "tools"].map(String::from).into();
        for name in ["memory.jsonl", "memory.json", "notes", "index.js", "cache.db"] {
            assert!(!could_be_loaded(name, &shipped), "{name}");
        }
        for name in ["index", "server", "tools.js", "tools.json", "a.abi3.so", "package.json"] {
            assert!(could_be_loaded(name, &shipped), "{name}");
        }
    }
}
