//! The person's browser. Every user of the machine can read its command line, so an address that
//! holds a secret reaches it in a private file.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use gatepost_proto::Places;
use url::Url;

use crate::files;

/// By then the address in a file has expired.
const FILE_LIFETIME: Duration = Duration::from_secs(15 * 60);
const FILE_PREFIX: &str = "gatepost-link-";
const FAILED: &str = "no browser could be started, so open that address yourself";

/// Whether one that is started here would be in front of the person.
pub fn is_at_hand() -> bool {
    is_set("BROWSER")
        || if cfg!(target_os = "linux") {
            ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set)
        } else {
            !is_over_ssh()
        }
}

pub fn is_over_ssh() -> bool {
    is_set("SSH_CONNECTION")
}

/// A browser in the terminal keeps this from returning until it is closed.
pub fn open(url: &str) -> Result<(), &'static str> {
    let url = web_address(url)?;
    let file = directory().and_then(|directory| write_link(&directory, &url).ok());
    let file = file.and_then(|file| Url::from_file_path(file).ok()).ok_or(FAILED)?;
    webbrowser::open(file.as_str()).map_err(|_| FAILED)
}

/// A program that `BROWSER` names often leads to a browser on another machine, which can read no
/// file here. It gets the address itself, which opens no account of the person's.
pub fn open_sign_in(url: &str) -> Result<(), &'static str> {
    match is_set("BROWSER") {
        true => webbrowser::open(web_address(url)?.as_str()).map_err(|_| FAILED),
        false => open(url),
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// A provider chooses the address of a sign-in, and must not have a file or a script opened.
fn web_address(url: &str) -> Result<Url, &'static str> {
    Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or(FAILED)
}

/// A snap can read neither the hidden directories of the home nor the system's temporary one.
fn directory() -> Option<PathBuf> {
    let home = files::user_directories().ok()?.home_dir().to_owned();
    match cfg!(target_os = "linux") && home.join("snap").is_dir() {
        true => Some(home.join("gatepost-links")),
        false => Some(Places::from_env().ok()?.state_dir().join("links")),
    }
}

/// Removes every link's file, and their directory if nothing else is in it.
pub fn remove_links() {
    let Some(directory) = directory() else { return };
    for file in fs::read_dir(&directory).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with(FILE_PREFIX) {
            let _ = fs::remove_file(file.path());
        }
    }
    let _ = fs::remove_dir(directory);
}

/// The browser reads the file after this command has ended, so a later command removes it.
fn write_link(directory: &Path, url: &Url) -> io::Result<PathBuf> {
    files::make_directory(directory)?;
    for old in fs::read_dir(directory)?.flatten() {
        let age = old.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if old.file_name().to_string_lossy().starts_with(FILE_PREFIX) && age > Some(FILE_LIFETIME) {
            let _ = fs::remove_file(old.path());
        }
    }
    let mut file =
        tempfile::Builder::new().prefix(FILE_PREFIX).suffix(".html").tempfile_in(directory)?;
    file.write_all(page_leading_to(url).as_bytes())?;
    Ok(file.keep()?.1)
}

fn page_leading_to(url: &Url) -> String {
    let url = url.as_str().replace('&', "&amp;").replace('"', "&quot;");
    format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<meta http-equiv=\"refresh\" content=\"0;url={url}\">\n\
         <title>Gatepost</title>\n<a href=\"{url}\">Continue</a>\n"
    )
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_a_web_address_is_opened() {
        for url in ["file:///etc/hosts", "javascript:alert(1)", "/etc/hosts"] {
            assert!(web_address(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_new_link_removes_the_expired_ones_and_no_other_file() {
        let (directory, url) =
            (tempfile::tempdir().unwrap(), web_address("http://a.test").unwrap());
        let write = || write_link(directory.path(), &url).unwrap();
        let (old, recent, other) = (write(), write(), directory.path().join("notes"));
        for path in [&old, &other] {
            let file = fs::File::create(path).unwrap();
            file.set_modified(SystemTime::now() - 2 * FILE_LIFETIME).unwrap();
        }
        write();
        assert_eq!([old, recent, other].map(|path| path.exists()), [false, true, true]);
    }
}
