//! The folders that macOS opens only to the applications which the person has allowed.
//!
//! macOS judges a process by the application that is responsible for it. For a server that its agent
//! starts, that is the agent's terminal or editor. For the daemon's servers it is whichever application
//! first needed the daemon, or `gatepostd` itself under launchd.

use std::{
    io,
    path::{Path, PathBuf},
};

/// The folders in the home. A last `/` stands for each folder in it, which has its own permission.
const IN_HOME: [&str; 11] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Calendars",
    "Library/CloudStorage/",
    "Library/Containers/",
    "Library/Group Containers/",
    "Library/Mail",
    "Library/Messages",
    "Library/Mobile Documents/",
    "Library/Safari",
];
/// Removable and network volumes.
const VOLUMES: &str = "/Volumes/";
/// What ends a path in a list, in JSON or in a command.
const PATH_ENDS: [char; 8] = ['"', '\'', ':', ',', ';', '?', '\\', '\n'];

/// The protected folders that a text names. A path may stand anywhere in it, as in an option, a URL,
/// a list or a command, and in any case.
pub fn folders_named(text: &str, home: &Path) -> Vec<PathBuf> {
    let text = text.replace("\\ ", " ").replace("%20", " ");
    let folded = text.to_ascii_lowercase();
    let after = |start: &str| {
        let start = start.to_ascii_lowercase();
        Vec::from_iter(folded.match_indices(&start).map(|(at, _)| (at, &text[at + start.len()..])))
    };
    let own = home.to_string_lossy();
    let homes = [own.trim_end_matches('/'), "~", "$HOME", "${HOME}"];
    let mut folders = Vec::new();
    for (_, rest) in homes.iter().flat_map(|home| after(&format!("{home}/"))) {
        folders.extend(IN_HOME.iter().find_map(|it| at_start(it, rest)).map(|it| home.join(it)));
    }
    for (at, rest) in after(VOLUMES) {
        let is_in_other_path = text[..at].ends_with(char::is_alphanumeric);
        folders.extend((!is_in_other_path).then(|| Path::new(VOLUMES).join(first_name(rest))));
    }
    folders.sort();
    folders.dedup();
    folders
}

/// Whether a program that is given this directory has protected folders below it.
pub fn holds_folders(directory: &Path, home: &Path) -> bool {
    directory.has_root()
        && (home.join("Library").starts_with(directory) || directory == Path::new(VOLUMES))
}

/// macOS refuses with `EPERM`, where a file's own mode gives `EACCES`.
pub fn is_refusal(failure: &io::Error) -> bool {
    failure.raw_os_error() == Some(1)
}

/// The protected folder, if the text starts with this entry of [`IN_HOME`].
fn at_start(entry: &str, text: &str) -> Option<PathBuf> {
    let folder = entry.trim_end_matches('/');
    let (start, rest) = text.split_at_checked(folder.len())?;
    let goes_on = rest.starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c));
    if goes_on || !start.eq_ignore_ascii_case(folder) {
        return None;
    }
    Some(match rest.strip_prefix('/').filter(|_| entry.ends_with('/')) {
        Some(inside) => Path::new(folder).join(first_name(inside)),
        None => folder.into(),
    })
}

fn first_name(path: &str) -> &str {
    const LONGEST_NAME: usize = 255;
    let path = &path[..path.floor_char_boundary(LONGEST_NAME)];
    path.split(|c| c == '/' || PATH_ENDS.contains(&c)).next().unwrap_or_default()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const HOME: &str = "/Users/Ann Lee";

    #[test]
    fn a_protected_folder_is_found_wherever_and_however_it_is_written() {
        let icloud = "Library/Mobile Documents/com~apple~CloudDocs";
        for (text, folder) in [
            ("/Users/Ann Lee/Documents", "Documents"),
            ("--vault=/users/ann lee/documents/Notes", "Documents"),
            ("sqlite:////Users/Ann%20Lee/Desktop/a.db", "Desktop"),
            ("/System/Volumes/Data/Users/Ann Lee/Downloads/", "Downloads"),
            ("cd $HOME/Desktop && ./serve", "Desktop"),
            (r#"{"paths":["/tmp","~/Downloads"]}"#, "Downloads"),
            (r"cat ~/Library/Mobile\ Documents/com~apple~CloudDocs/a", icloud),
            ("${HOME}/Library/CloudStorage/Dropbox:/data", "Library/CloudStorage/Dropbox"),
            ("/opt:/Volumes/Clé USB/photos", "/Volumes/Clé USB"),
            ("file:///Volumes/share", "/Volumes/share"),
        ] {
            let found = folders_named(text, HOME.as_ref());
            assert_eq!(found, [Path::new(HOME).join(folder)], "{text}");
        }
    }

    #[test]
    fn a_name_that_only_looks_like_one_is_not() {
        for text in [
            "~/code/Documents",
            "~/Documents-old",
            "~/Library/MailTool",
            "/Users/bob/Desktop",
            "/var/lib/docker/volumes/db",
            "~/Désktop~/é",
            "Documents",
        ] {
            assert!(folders_named(text, HOME.as_ref()).is_empty(), "{text}");
        }
    }

    #[test]
    fn the_home_and_what_is_above_it_hold_protected_folders() {
        let holds = |directory: &str| holds_folders(directory.as_ref(), HOME.as_ref());
        assert!([HOME, "/Users/", "/", "/Volumes"].into_iter().all(holds));
        assert!(!["/Users/Ann Lee/code", "/tmp", "Users", ""].into_iter().any(holds));
    }
}
