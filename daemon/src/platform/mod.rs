//! What the operating system provides: files, sockets, processes and signals.

pub mod admin;
pub mod config_file;
pub mod desktop;
pub mod detach;
pub mod files;
pub mod lock;
pub mod logging;
pub mod process;
pub mod signals;
pub mod socket;
mod tree;
