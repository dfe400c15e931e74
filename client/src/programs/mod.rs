//! Where Gatepost's two programs are.

mod copies;
mod installer;

use std::{env, path::PathBuf};

pub use copies::keep_copies;

/// This program, by a path that outlasts an upgrade and a cleaned cache. So its place on the `PATH`
/// is preferred to the file behind a link.
pub fn client() -> PathBuf {
    let own = own_file();
    if let Some(directory) =
        own.as_ref().filter(|own| copies::is_temporary(own)).and_then(|_| copies::directory())
    {
        return directory.join(file_name("gatepost"));
    }
    let mut on_path = which::which_all_global("gatepost").into_iter().flatten();
    let linked = on_path.find(|found| {
        found.is_absolute()
            && !copies::is_temporary(found)
            && dunce::canonicalize(found).ok() == own
    });
    linked.or(own).unwrap_or_else(|| "gatepost".into())
}

/// The daemon beside it, or else the one on the `PATH`.
pub fn daemon() -> PathBuf {
    let name = file_name("gatepostd");
    let beside =
        [client()].into_iter().chain(env::current_exe()).map(|own| own.with_file_name(&name));
    let mut found = beside.chain(which::which_global(&name));
    found.find(|program| program.is_absolute() && program.is_file()).unwrap_or_else(|| name.into())
}

/// The daemon that came with this very program, which the copies may be older than.
pub fn daemon_of_this_version() -> PathBuf {
    let beside = own_file().map(|own| own.with_file_name(file_name("gatepostd")));
    beside.filter(|program| program.is_file()).unwrap_or_else(daemon)
}

/// A sentence that says how to remove the two programs.
pub fn how_to_remove() -> String {
    let own = own_file().unwrap_or_else(|| "gatepost".into());
    let copies = copies::directory().filter(|it| copies::are_in(it));
    let is_copy =
        copies.and_then(|it| dunce::canonicalize(it).ok()).is_some_and(|it| own.starts_with(it));
    if is_copy {
        return "The programs are those copies, so nothing else is left to remove.".to_owned();
    }
    if copies::is_in_cache(&own) {
        return "The programs are in a package runner's cache, and go when that is cleaned."
            .to_owned();
    }
    match installer::removal_command(&own) {
        Some(command) => format!("To remove the programs themselves, run: {command}"),
        None => format!(
            "To remove the programs themselves, use what installed them, or delete {} and {}.",
            own.display(),
            daemon_of_this_version().display()
        ),
    }
}

fn own_file() -> Option<PathBuf> {
    env::current_exe().and_then(dunce::canonicalize).ok()
}

fn file_name(program: &str) -> String {
    format!("{program}{}", env::consts::EXE_SUFFIX)
}
