//! Linux and macOS. Each module has a counterpart for Windows.

pub mod detach;
pub mod manager;
pub mod signals;
pub mod socket;
mod strays;
pub mod tree;

use std::path::PathBuf;

/// From the system's own records: `USER` is anyone's to set.
pub fn user_name() -> String {
    let name = uzers::get_effective_username().and_then(|name| name.into_string().ok());
    name.unwrap_or_else(|| uzers::get_effective_uid().to_string())
}

pub fn system_policy() -> PathBuf {
    PathBuf::from(if cfg!(target_os = "macos") {
        "/Library/Application Support/Gatepost/policy.toml"
    } else {
        "/etc/gatepost/policy.toml"
    })
}
