//! Watching a project while a run can write it.

use std::{io, path::Path};

use gatepost_proto::RunReport;

use crate::platform::sandbox::ProjectChange;

pub struct ProjectWatch;

impl ProjectWatch {
    pub fn resume(record: &Path) -> io::Result<Self> {
        record.metadata().map(|_| Self)
    }

    pub async fn next(&mut self) -> ProjectChange {
        std::future::pending().await
    }

    pub fn finish(self) -> RunReport {
        RunReport::default()
    }
}
