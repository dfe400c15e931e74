use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Confinement, Error, Grant, Name, PhoneStatus, ProfileStatus, ShadowedTool};

/// The answer to `GET /v1/hello`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Hello {
    /// The daemon's.
    pub version: String,
    /// What this socket offers.
    pub capabilities: Vec<String>,
    /// The caller's profile, on an agent socket.
    pub profile: Option<Name>,
}

/// The whole daemon at a glance. Reading it starts nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Status {
    /// The process itself.
    pub daemon: DaemonStatus,
    /// Every profile.
    pub profiles: Vec<ProfileStatus>,
    /// The servers, and then the APIs that have tools, in the config's order.
    pub servers: Vec<ServerStatus>,
    /// The labels that sign in or have a credential.
    pub slots: Vec<SlotStatus>,
    /// The tools that lost their name to another server's.
    pub shadowed: Vec<ShadowedTool>,
    /// Absent while no phone is paired.
    pub phone: Option<PhoneStatus>,
}

/// The daemon's own process and files.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct DaemonStatus {
    /// Its process id.
    pub pid: u32,
    /// Its version.
    pub version: String,
    /// The owner's socket.
    pub control_socket: PathBuf,
    /// The path of `config.toml`.
    pub config: PathBuf,
    /// Why the file on disk is not the config in force.
    pub config_error: Option<Error>,
    /// Why the audit log is only in memory for now.
    pub audit_error: Option<Error>,
    /// The files and URLs of the administrator's policy.
    pub policies: Vec<String>,
    /// How many are open, without those that have gone quiet.
    pub sessions: usize,
    /// How many tasks its runtime has. It returns to the same few when all sessions have left.
    pub tasks: usize,
}

/// What has become of one server.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ServerStatus {
    /// Its label.
    pub label: Name,
    /// Whether it is an API with tools. That has no process, log or confinement.
    pub api: bool,
    /// The program or URL, without arguments, query or user info.
    pub target: String,
    /// Where it is offered. Everywhere if empty.
    pub projects: Vec<PathBuf>,
    /// Whether it can be called.
    pub state: ServerState,
    /// How many processes or connections it has now. An attached server may have none.
    pub running: usize,
    /// Its own names for its tools.
    pub tools: Vec<String>,
    /// Why it is skipped, disabled or forbidden.
    pub reason: Option<String>,
    /// The failure behind the reason.
    pub error: Option<Error>,
    /// What keeps some of its calls from working, with the fix. An agent is given none.
    pub warning: Option<String>,
    /// The last lines that its program wrote, if it is skipped. An agent is given none.
    pub log: Vec<String>,
    /// Its malformed tools. An agent is given none.
    pub left_out: Vec<LeftOutTool>,
    /// Its pin and sandbox. It is absent for a server that is not a program, and for an agent.
    pub confinement: Option<Box<Confinement>>,
}

/// A tool that no agent is shown, because clients would refuse a whole list for its malformed definition.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct LeftOutTool {
    /// Empty if it has no name.
    pub tool: String,
    /// What is wrong with it.
    pub reason: String,
}

/// Whether a server can be called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    /// Its tools are being read.
    Starting,
    /// Its tools are known and can be called.
    Attached,
    /// It has failed, or needs a sign-in.
    Skipped,
    /// The owner has disabled it.
    Disabled,
    /// The administrator's policy, or a limit of the caller's profile, does not let it start.
    Forbidden,
    /// No session has needed it yet.
    #[serde(other)]
    Idle,
}

/// The sign-in of one label.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct SlotStatus {
    /// Its label.
    pub label: Name,
    /// The URL under which its credential is sent, without a query or user info.
    pub root: String,
    /// Whether it has a token.
    pub state: SlotState,
    /// Whether the owner has disabled the label. Its sign-in stays meanwhile.
    pub disabled: bool,
    /// Whether agents may have the access token.
    pub export: bool,
    /// Whether it gets a token with no person when it needs one, even after a sign-out.
    pub signs_in_itself: bool,
    /// Whether a sign-in has begun, and its provider has not yet given an address to send a person to.
    pub is_awaiting_provider: bool,
    /// Absent until the token has been used since the daemon started.
    pub token: Option<TokenSummary>,
    /// Such as that a new token could not be stored yet.
    pub warning: Option<String>,
}

/// Whether a slot has a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SlotState {
    /// It has one, which may need a refresh.
    SignedIn,
    /// A person has yet to finish signing in.
    AwaitingConsent,
    /// The label has a fixed credential and never signs in.
    Static,
    /// It has none, and its server or API has answered without asking for one.
    NotNeeded,
    /// It has none.
    #[serde(other)]
    SignedOut,
}

/// All that is ever said about a token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct TokenSummary {
    /// `Bearer` or `DPoP`.
    pub token_type: String,
    /// How it was obtained.
    #[serde(deserialize_with = "crate::newer::word")]
    pub grant: Grant,
    /// Absent if the provider did not say.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub expires_at: Option<Timestamp>,
    /// Those that were granted.
    pub scopes: Vec<String>,
    /// Whether there is a refresh token.
    pub refreshable: bool,
}

/// The answer to `POST /v1/labels`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Added {
    /// The new label.
    pub label: Name,
    /// Absent for an API, and for a server that was not tried out.
    pub server: Option<ServerStatus>,
}

/// The answer to `POST /v1/stop`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Stopped {
    /// The sign-ins that have ended with the daemon.
    pub lost: Vec<LostSignIn>,
}

/// A label whose newest token was only in the daemon's memory.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct LostSignIn {
    /// Whose it was.
    pub label: Name,
    /// Why it could not be stored.
    pub error: Error,
}

/// The latest lines that a server wrote beside the protocol.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Logs {
    /// Oldest first.
    pub lines: Vec<String>,
}
