//! The desktop's notifications.

pub mod script_editor;
#[cfg_attr(any(windows, target_os = "macos"), path = "plain.rs")]
#[cfg_attr(not(any(windows, target_os = "macos")), path = "freedesktop.rs")]
mod system;

pub use system::{Desktop, Shown};

/// A button of a notification.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(any(windows, target_os = "macos"), expect(dead_code, reason = "they have no buttons"))]
pub enum Press {
    Approve,
    Deny,
}
