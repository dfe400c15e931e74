//! The desktop's notifications.

mod freedesktop;

pub use freedesktop::{Desktop, Shown};

/// A button of a notification.
#[derive(Debug, Clone, Copy)]
pub enum Press {
    Approve,
    Deny,
}
