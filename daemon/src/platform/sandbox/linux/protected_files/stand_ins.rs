//! What a sandbox has in the place of its hidden files.
//!
//! Git takes a tracked file for changed if its size is, and for deleted if it is missing. So each
//! tracked file gets a stand-in of the size that the index has for it, also in a hidden directory.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use crate::platform::sandbox::linux::directory;
use crate::platform::sandbox::linux::git::{index, inside, repository::Repository};
use crate::platform::sandbox::linux::layout::{Layout, Mount};

/// Most readers of settings take this for a comment.
const TEXT: &[u8] = b"# Gatepost hides this file, since it is protected.\n";
const MAX_TRACKED: usize = 5000;
/// A larger stand-in is filled with zeros, which take no room.
const MAX_WRITTEN_BYTES: usize = 64 << 10;
const MAX_INFO_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct StandIns {
    /// One for each hidden path, in their order.
    pub sources: Vec<PathBuf>,
    /// The hidden paths that lie in a repository, each from its top.
    pub in_repositories: Vec<PathBuf>,
    pub notes: Vec<String>,
}

pub fn make(hidden: &[PathBuf], layout: &mut Layout, directory: &Path) -> io::Result<StandIns> {
    let mut made = StandIns::default();
    let mut repositories = BTreeMap::new();
    for (number, path) in hidden.iter().enumerate() {
        let source = directory.join(number.to_string());
        fs::create_dir_all(if path.is_dir() { &source } else { directory })?;
        if !path.is_dir() {
            fs::write(&source, TEXT)?;
        }
        let around = path.parent().and_then(Repository::around).filter(|it| layout.shows(&it.top));
        if let Some(Repository { top, git: Some(git) }) = around {
            let below = path.strip_prefix(&top).unwrap_or(path).to_owned();
            made.in_repositories.push(below.clone());
            let (_, sources) = repositories.entry(top).or_insert((git, BTreeMap::new()));
            sources.insert(below, source.clone());
        }
        made.sources.push(source);
    }
    for (number, (top, (git, sources))) in repositories.into_iter().enumerate() {
        let (tracked, is_whole) = tracked_among(&sources, &git.own);
        let is_whole = write_all_like(&tracked, &top).is_ok() && is_whole;
        if let Some(first) = tracked.first().map(|it| &it.path) {
            let paths = Vec::from_iter(sources.into_keys());
            let copy = directory.join(format!("info-{number}"));
            add_attributes(layout, &git.common.join("info"), &copy, &paths)?;
            let first = top.join(first);
            made.notes.push(format!("{} is hidden, but git's history has it", first.display()));
        }
        if !is_whole {
            made.notes.push(format!(
                "the index of {} could not be read in full, so git may show hidden files as changed",
                top.display()
            ));
        }
    }
    Ok(made)
}

/// A hidden file that git tracks.
struct Tracked {
    /// From the top of its worktree.
    path: PathBuf,
    stand_in: PathBuf,
    mode: u32,
    size: u32,
}

/// The tracked files at or below the hidden paths, and whether these are all.
fn tracked_among(
    sources: &BTreeMap<PathBuf, PathBuf>,
    git_directory: &Path,
) -> (Vec<Tracked>, bool) {
    let mut tracked = Vec::new();
    let is_read = index::each_entry(git_directory, |entry| {
        let found = entry.path.ancestors().find_map(|it| sources.get_key_value(it));
        let Some((hidden, source)) = found.filter(|_| tracked.len() <= MAX_TRACKED) else { return };
        // A sandbox may have written the index, so a path in it may lead anywhere.
        let rest = Vec::from_iter(entry.path.components().skip(hidden.components().count()));
        let is_plain = rest.iter().all(|it| matches!(it, Component::Normal(_)));
        if is_plain && !entry.is_submodule() && rest.is_empty() == source.is_file() {
            let stand_in = source.components().chain(rest).collect();
            tracked.push(Tracked {
                path: entry.path.into(),
                stand_in,
                mode: entry.mode,
                size: entry.size,
            });
        }
    });
    let is_whole = is_read && tracked.len() <= MAX_TRACKED;
    (tracked, is_whole)
}

fn write_all_like(tracked: &[Tracked], top: &Path) -> io::Result<()> {
    for Tracked { stand_in, mode, size, .. } in tracked {
        fs::create_dir_all(stand_in.parent().unwrap_or(stand_in))?;
        if *mode != index::LINK {
            write_like(stand_in, *mode, *size)?;
        }
    }
    // The links come last, so that nothing is written through one.
    let mut links = tracked.iter().filter(|it| it.mode == index::LINK);
    links.try_for_each(|it| symlink(fs::read_link(top.join(&it.path))?, &it.stand_in))
}

fn write_like(path: &Path, mode: u32, size: u32) -> io::Result<()> {
    let mut content = TEXT.to_vec();
    content.resize(MAX_WRITTEN_BYTES.min(size as usize), b'\n');
    let mut file = File::create(path)?;
    file.write_all(&content)?;
    file.set_len(size.into())?;
    file.set_permissions(Permissions::from_mode(0o644 | mode & 0o111))
}

/// Only the attributes in `info` hold against a project's own, such as those of git-crypt. They must
/// not be seen outside, so the sandbox gets a copy of that directory.
fn add_attributes(
    layout: &mut Layout,
    info: &Path,
    copy: &Path,
    hidden: &[PathBuf],
) -> io::Result<()> {
    if !layout.is_writable(info) || !info.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return Ok(());
    }
    fs::create_dir(copy)?;
    let lines = format!("\n{}", inside::attribute_lines(hidden));
    for (name, added) in [("attributes", &*lines), ("exclude", ""), ("sparse-checkout", "")] {
        let content = directory::read(&info.join(name), MAX_INFO_BYTES).unwrap_or_default();
        fs::write(copy.join(name), [&content, added.as_bytes()].concat())?;
    }
    layout.insert(info.to_owned(), Mount::Bound { source: copy.to_owned(), is_writable: true });
    Ok(())
}
