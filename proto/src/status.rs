use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Grant, Name, ProfileStatus, ShadowedTool};

/// The answer to `GET /v1/hello`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    /// What this socket offers.
    pub capabilities: Vec<String>,
    /// The caller's profile, on an agent socket.
    pub profile: Option<Name>,
}

/// The whole daemon at a glance. Reading it starts nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub daemon: DaemonStatus,
    pub profiles: Vec<ProfileStatus>,
    pub servers: Vec<ServerStatus>,
    pub slots: Vec<SlotStatus>,
    pub shadowed: Vec<ShadowedTool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub pid: u32,
    pub version: String,
    pub control_socket: PathBuf,
    pub config: PathBuf,
    /// Why the file on disk is not the config in force.
    pub config_error: Option<Error>,
    /// Why the audit log is only in memory for now.
    pub audit_error: Option<Error>,
    /// The files and URLs of the administrator's policy.
    pub policies: Vec<String>,
    pub sessions: usize,
    /// How many tasks its runtime has. It returns to the same few when all sessions have left.
    pub tasks: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ServerStatus {
    pub label: Name,
    /// The program or URL, without arguments, query or user info.
    pub target: String,
    /// Where it is offered. Everywhere if empty.
    pub projects: Vec<PathBuf>,
    pub state: ServerState,
    /// How many processes or connections it has now. An attached server may have none.
    pub running: usize,
    pub tools: Vec<String>,
    /// Why it was skipped, in a few words.
    pub reason: Option<String>,
    /// The failure behind the reason.
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    Starting,
    /// Its tools are known and can be called.
    Attached,
    Skipped,
    /// No session has needed it yet.
    #[serde(other)]
    Idle,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SlotStatus {
    pub label: Name,
    pub root: String,
    pub state: SlotState,
    /// Whether agents may have the access token.
    pub export: bool,
    /// Absent until the token has been used since the daemon started.
    pub token: Option<TokenSummary>,
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SlotState {
    SignedIn,
    AwaitingConsent,
    /// The label has a fixed credential and never signs in.
    Static,
    #[serde(other)]
    SignedOut,
}

/// All that is ever said about a token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenSummary {
    pub token_type: String,
    pub grant: Grant,
    pub expires_at: Option<Timestamp>,
    pub scopes: Vec<String>,
    pub refreshable: bool,
}

/// The answer to `POST /v1/labels`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Added {
    pub label: Name,
    /// Absent for an API, and for a server that was not tried out.
    pub server: Option<ServerStatus>,
}

/// The latest lines that a server wrote beside the protocol.
#[derive(Debug, Serialize, Deserialize)]
pub struct Logs {
    pub lines: Vec<String>,
}
