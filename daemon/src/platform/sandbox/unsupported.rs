//! macOS and Windows, where Gatepost has no sandbox.

use std::path::{Path, PathBuf};
use std::{io, process::ExitCode};

use gatepost_proto::{AgentNeeds, Result, Run, RunReport};

use super::{Description, ProjectChange, RunDescription};
use crate::platform::process::{Launch, Process, Spawner, Streams};
use crate::platform::socket::Source;

/// None can be made, so nothing can be started by one.
pub enum Plan {}

pub enum EntryChannel {}

pub enum MountGuard {}

pub enum ProxySocket {}

impl Plan {
    pub fn new(description: &Description, _: &Launch) -> Result<Self> {
        let label = &description.label;
        let message =
            format!("{label} is to run in a sandbox, which Gatepost can enforce only on Linux");
        Err(error!(
            InvalidConfig,
            message, "run it on Linux, or see gatepost logs {label} for how to do without"
        ))
    }

    pub fn notes(&self) -> Vec<String> {
        match *self {}
    }

    pub fn missing_grant_for(&self, _: &Path) -> Option<PathBuf> {
        match *self {}
    }

    pub fn read_grant_of(&self, _: &Path) -> Option<PathBuf> {
        match *self {}
    }

    pub fn probe(&self) -> Result<()> {
        match *self {}
    }

    pub fn spawn(self, _: &Spawner) -> io::Result<(Process, Streams, (EntryChannel, MountGuard))> {
        match self {}
    }
}

impl EntryChannel {
    pub fn complete(self, _: Vec<[u16; 2]>, _: Vec<u16>) -> io::Result<ProxySocket> {
        match self {}
    }
}

impl Source for ProxySocket {
    type Stream = tokio::net::TcpStream;

    async fn next(&self) -> io::Result<Self::Stream> {
        match *self {}
    }
}

impl MountGuard {
    pub async fn lost(&self) -> PathBuf {
        match *self {}
    }

    pub async fn end(self) {
        match self {}
    }
}

pub enum ProjectWatch {}

impl ProjectWatch {
    pub fn resume(_: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn next(&mut self) -> ProjectChange {
        match *self {}
    }

    pub fn finish(self) -> RunReport {
        match self {}
    }
}

pub fn plan_run(_: &RunDescription) -> Result<(Run, ProjectWatch)> {
    bail!(InvalidConfig, "Gatepost can enforce a sandbox only on Linux", "run it on Linux");
}

/// No run has begun, so no sign-in was copied.
pub async fn keep_sign_ins_alike(_: AgentNeeds, _: PathBuf) {}

pub fn finish_agent(_: &AgentNeeds, _: &Path) -> Vec<String> {
    Vec::new()
}

pub fn listening_on_loopback() -> io::Result<Vec<u16>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn enter() -> ExitCode {
    ExitCode::FAILURE
}

pub fn probe(_: Option<&Path>) -> super::Support {
    let message = "Gatepost can enforce a sandbox only on Linux";
    super::Support::NotInstalled(error!(InvalidConfig, message, "run it on Linux"))
}
