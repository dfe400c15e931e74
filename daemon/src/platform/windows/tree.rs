//! A server's process with all that it started: a job object, which ends them when it closes.

use std::{io, time::Duration};

use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;
use win32job::{ExtendedLimitInfo, Job};

/// The variables without which programs of this system do not work.
pub const NEEDED: [&str; 16] = [
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

pub struct Trees;

pub struct Tree(Job);

/// The writing end of a pipe cannot tell how much is unread, so a slow start counts as silence.
pub struct InputGauge;

impl InputGauge {
    pub fn of(_: &ChildStdin) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn has_unread(&self) -> bool {
        false
    }
}

impl Trees {
    pub fn new(_: &gatepost_proto::Places) -> Self {
        Self
    }

    /// A killed daemon's jobs closed with it.
    pub fn end_leftovers(&self) {}

    pub fn spawn(&self, command: &mut Command) -> io::Result<(Child, Tree)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let child = command.spawn()?;
        let handle =
            child.raw_handle().ok_or_else(|| io::Error::other("the process has no handle"))?;
        job.assign_process(handle as isize)?;
        Ok((child, Tree(job)))
    }
}

impl Tree {
    pub async fn end(self, child: &mut Child, grace: Duration) {
        drop(self.0);
        let _ = timeout(grace, child.wait()).await;
    }
}
