//! The person's browser.

use std::env;

/// Whether one that is started here would be in front of the person.
pub fn is_at_hand() -> bool {
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    is_set("BROWSER")
        || if cfg!(target_os = "linux") {
            ["DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"].into_iter().any(is_set)
        } else {
            !is_set("SSH_CONNECTION")
        }
}

/// A browser in the terminal keeps this from returning until it is closed.
pub fn open(url: &str) -> Result<(), &'static str> {
    webbrowser::open(url).map_err(|_| "no browser could be started, so open that address yourself")
}
