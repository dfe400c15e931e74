//! The Task Scheduler hands over no sockets and wants no news.

use std::path::Path;

#[derive(Default)]
pub struct Manager {}

impl Manager {
    pub fn from_env() -> Self {
        Self {}
    }

    pub fn displace(&self, _lock_file: &Path) -> bool {
        false
    }
}

pub fn report_ready() {}
