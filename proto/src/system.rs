//! The operating system, as a value. Decisions that depend on it are then compiled and tested on all.

use std::{env, sync::LazyLock};

/// A debug build makes the decisions of the system that this names, `macos` or `windows`.
const TEST_VARIABLE: &str = "GATEPOST_TEST_SYSTEM";

/// Any other Unix counts as Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
    Windows,
}

impl System {
    /// The one that this program runs on.
    pub fn current() -> Self {
        static CURRENT: LazyLock<System> = LazyLock::new(|| {
            let for_test = env::var(TEST_VARIABLE).ok().filter(|_| cfg!(debug_assertions));
            match for_test.as_deref().unwrap_or(env::consts::OS) {
                "macos" => System::MacOs,
                "windows" => System::Windows,
                _ => System::Linux,
            }
        });
        *CURRENT
    }
}
