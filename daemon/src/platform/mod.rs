//! What the operating system provides: files, sockets, processes, signals and the desktop.

pub mod admin;
pub mod config_file;
pub mod deletions;
pub mod descriptors;
pub mod desktop;
pub mod disk;
pub mod files;
mod firmlinks;
pub mod installs;
pub mod links;
pub mod lock;
pub mod logging;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;
pub mod output;
pub mod process;
pub mod sandbox;
pub mod socket;
pub mod spelling;
mod trees;
mod worktrees;

pub use os::{detach, manager, signals};

pub enum Signal {
    Stop,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no such signal"))]
    Reload,
}
