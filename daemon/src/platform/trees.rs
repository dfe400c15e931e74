//! Looking through a directory for the guarded files and the secrets that a search, a copy or a deletion would reach.

use std::{cell::Cell, fs::File, io::Read, path::Path};

use ignore::{
    WalkBuilder,
    overrides::{Override, OverrideBuilder},
    types::TypesBuilder,
};
use indexmap::IndexSet;

use crate::domain::{
    Guards,
    effects::{Contents, Disk, Lines, Narrowing, is_secret, path::Place},
};

const MAX_GLOBS: usize = 64;

/// A project keeps its secrets near its top, as in `apps/web/.env`, and every search pays for this look.
const SECRETS_DEPTH: usize = 4;
const MAX_SECRET_BYTES: u64 = 256 * 1024;
/// These hold others' code, or what a build has made.
const WITHOUT_SECRETS: [&str; 7] =
    [".git", ".venv", "__pycache__", "node_modules", "target", "vendor", "venv"];

pub fn guarded_below(
    directory: &Place,
    narrowing: &Narrowing,
    guards: &Guards,
    disk: &dyn Disk,
    entries_left: &Cell<usize>,
) -> Contents {
    let spellings = Vec::from_iter(IndexSet::<_>::from_iter(directory.spellings()));
    let mut open = guards.below(&spellings);
    let mut contents = Contents::default();
    if open.is_empty() {
        return contents;
    }
    let root = &directory.readings[0];
    let mut walk = walker(root, narrowing);
    let wanted = open.clone();
    let own_root = root.clone();
    let names = Vec::from_iter(spellings.iter().copied().cloned());
    walk.filter_entry(move |entry| {
        let rest = entry.path().strip_prefix(&own_root).unwrap_or(entry.path());
        !entry.file_type().is_some_and(|it| it.is_dir()) || {
            let paths = Vec::from_iter(names.iter().map(|it| it.join(rest)));
            !wanted.below(&Vec::from_iter(&paths)).is_empty()
        }
    });
    let is_narrow = !narrowing.includes.is_empty() || !narrowing.types.is_empty();
    for entry in walk.build().flatten().skip(1) {
        let Some(left) = entries_left.get().checked_sub(1) else {
            contents.is_cut_short = true;
            break;
        };
        entries_left.set(left);
        // Of a directory, a narrow search reaches only the files that it asks for.
        if is_narrow && entry.file_type().is_some_and(|it| it.is_dir()) {
            continue;
        }
        let rest = entry.path().strip_prefix(root).unwrap_or(entry.path());
        // Some programs follow the links that they meet.
        let target = entry.path_is_symlink().then(|| disk.place(entry.path())).flatten();
        let paths = spellings
            .iter()
            .map(|it| it.join(rest))
            .chain(target.into_iter().flat_map(|it| it.readings));
        // Each path must take its guards out of `open`, so this does not stop at the first.
        if paths.filter(|path| open.take_covering(path)).count() > 0 {
            let named = directory.names.last().unwrap_or(root).join(rest);
            match disk.place(&named) {
                Some(place) => contents.guarded.push(place),
                None => contents.is_cut_short = true,
            }
        }
        if open.is_empty() {
            break;
        }
    }
    contents
}

pub fn reveals_secret(root: &Path, narrowing: &Narrowing, entries_left: &Cell<usize>) -> bool {
    if narrowing.lines == Lines::None {
        return false;
    }
    let mut walk = walker(root, narrowing);
    walk.max_depth(Some(SECRETS_DEPTH));
    walk.filter_entry(|entry| !WITHOUT_SECRETS.iter().any(|name| entry.file_name() == *name));
    let is_revealed = |path: &Path| {
        let mut content = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(MAX_SECRET_BYTES).read_to_end(&mut content));
        read.is_ok() && narrowing.lines.show_some_of(&content)
    };
    for entry in walk.build().flatten() {
        let Some(left) = entries_left.get().checked_sub(1) else { return true };
        entries_left.set(left);
        let rest = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let may_be_file = entry.file_type().is_some_and(|kind| !kind.is_dir());
        if may_be_file && is_secret(rest) && entry.path().is_file() && is_revealed(entry.path()) {
            return true;
        }
    }
    false
}

/// A narrowing that cannot be used is left out, so that more is looked at and never less.
fn walker(root: &Path, narrowing: &Narrowing) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    let skips_ignored = narrowing.skips_ignored;
    walk.standard_filters(false)
        .hidden(narrowing.skips_hidden)
        .parents(skips_ignored)
        .git_ignore(skips_ignored)
        .git_exclude(skips_ignored);
    if let Some(globs) = globs(root, narrowing) {
        walk.overrides(globs);
    }
    if !narrowing.types.is_empty() {
        let mut types = TypesBuilder::new();
        types.add_defaults();
        narrowing.types.iter().for_each(|name| _ = types.select(name));
        types.build().into_iter().for_each(|types| _ = walk.types(types));
    }
    walk
}

/// Nothing if one of the globs cannot be used.
fn globs(root: &Path, narrowing: &Narrowing) -> Option<Override> {
    let is_small = |glob: &String| glob.len() <= 256 && glob.matches('{').count() <= 8;
    if narrowing.includes.len() > MAX_GLOBS || !narrowing.includes.iter().all(is_small) {
        return None;
    }
    let mut globs = OverrideBuilder::new(root);
    for exclude in narrowing.excludes.iter().filter(|it| is_small(it)).take(MAX_GLOBS) {
        globs.add(&format!("!{exclude}")).ok()?;
    }
    globs.case_insensitive(true).ok()?;
    for include in &narrowing.includes {
        // Only the last name is kept, and a slash between braces would hide where that starts.
        if include.contains('/') && include.contains('{') {
            return None;
        }
        let name = include.trim_end_matches('/').rsplit('/').next()?;
        globs.add(&format!("**/{name}")).ok()?.add(&format!("**/{name}/**")).ok()?;
    }
    globs.build().ok()
}
