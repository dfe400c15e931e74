//! Finding the trees in the caches of bunx, pnpm and pipx. yarn keeps none between starts.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::uv;
use crate::domain::{Package, Runner};
use crate::platform::process::Launch;

/// The files of a tree that only bun or pnpm writes.
pub const OWN: &[&str] = &["package.json", "bun.lock", "bun.lockb", "node_modules/.bin"];

/// Each tree that holds the package, with the time at which its install ended. The package lies in
/// it where npm or uv would have put it.
pub fn cached_roots(package: &Package, launch: &Launch, home: &Path) -> Vec<(PathBuf, SystemTime)> {
    let caches = |name: &str| {
        let moved =
            ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(|it| launch.path_in(it));
        let usual = [home.join(".cache"), home.join("Library/Caches")];
        Vec::from_iter(moved.chain(usual).map(|cache| cache.join(name)))
    };
    match package.runner {
        Runner::Bun => {
            let installs = of_bunx(package, launch, home).into_iter();
            installs.filter_map(|install| node_tree(&install, package)).collect()
        }
        Runner::Pnpm => {
            let commands = [caches("pnpm/dlx"), caches("pnpm-cache/dlx")].concat();
            let commands = commands.into_iter().flat_map(entries_of);
            commands.filter_map(|command| node_tree(&command.join("pkg"), package)).collect()
        }
        Runner::Pipx => {
            let older = vec![home.join(".local/pipx/.cache")];
            let roots = [caches("pipx"), older].concat().into_iter().flat_map(entries_of);
            let roots = roots.filter(|root| uv::holds(root, package));
            roots.filter_map(|root| uv::installed_at(&root).map(|time| (root, time))).collect()
        }
        Runner::Yarn | Runner::Npx | Runner::NpmExec | Runner::Uv => Vec::new(),
    }
}

/// bunx names a directory by the spec. Older versions keep it among the temporary files.
fn of_bunx(package: &Package, launch: &Launch, home: &Path) -> Vec<PathBuf> {
    let spec = &package.specs[0];
    let spec = if spec == package.name() { format!("{spec}@latest") } else { spec.clone() };
    let bun = launch.path_in("BUN_INSTALL").unwrap_or_else(|| home.join(".bun"));
    let cache =
        launch.path_in("BUN_INSTALL_CACHE_DIR").unwrap_or_else(|| bun.join("install/cache"));
    let is_of_bunx = |entry: &PathBuf| {
        entry.file_name().is_some_and(|it| it.to_string_lossy().starts_with(".bunx-"))
    };
    let newer = entries_of(cache).filter(is_of_bunx).map(|directory| directory.join(&spec));
    newer.chain(in_temporary_files(&spec, launch)).collect()
}

/// Anyone can make a directory there, so only one of the user's own counts.
#[cfg(unix)]
fn in_temporary_files(spec: &str, launch: &Launch) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::getuid().as_raw();
    let temporary = launch.path_in("TMPDIR").unwrap_or_else(|| "/tmp".into());
    let install = temporary.join(format!("bunx-{user}-{spec}"));
    let mut own_part = install.ancestors().take_while(|part| *part != temporary);
    let is_own = own_part.all(|part| part.symlink_metadata().is_ok_and(|it| it.uid() == user));
    is_own.then_some(install)
}

/// The directory is named by a digest of the user's name there, which is not known here.
#[cfg(windows)]
fn in_temporary_files(_: &str, _: &Launch) -> Option<PathBuf> {
    None
}

fn node_tree(install: &Path, package: &Package) -> Option<(PathBuf, SystemTime)> {
    let place = Path::new("node_modules").join(package.name());
    // pnpm links the package to a `node_modules` of its own.
    let real = dunce::canonicalize(install.join(&place)).ok().filter(|it| it.ends_with(&place))?;
    let root = real.ancestors().nth(place.components().count())?;
    // The programs are linked last, and may be linked again at a later start.
    let programs = install.join("node_modules/.bin").metadata().ok()?;
    let unpacked_at = real.join("package.json").metadata().ok()?.modified().ok()?;
    let first_linked_at = programs.created().ok().filter(|time| *time >= unpacked_at);
    Some((root.to_owned(), first_linked_at.or(programs.modified().ok())?))
}

fn entries_of(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
