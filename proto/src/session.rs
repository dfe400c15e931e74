use std::{fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Class, Name, Period, ServerStatus};

/// How freely calls run. The order is from the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Off,
    ReadOnly,
    #[default]
    Ask,
    Auto,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The body of `POST /v1/sessions`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NewSession {
    /// What to call the client in approvals.
    pub client: Option<String>,
    /// The project directory that the agent works in.
    pub workspace: Option<PathBuf>,
    /// Only these servers and APIs. All of the profile's if empty.
    pub servers: Vec<Name>,
    /// Take no offence at a server that does not exist, as after a reconnect.
    pub skip_unknown: bool,
    /// Name tools `label_tool`.
    pub prefix: bool,
    /// A stricter mode than the profile's.
    pub mode: Option<Mode>,
    /// How long the session lasts with no request open.
    pub idle_timeout: Option<Period>,
    /// The host's own tools. Each hides an MCP tool of the same name.
    pub host_tools: Vec<HostTool>,
}

/// A tool that the host runs itself, and asks the gate about.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostTool {
    pub name: String,
    pub class: Class,
    pub description: Option<String>,
}

/// The body of `POST /v1/sessions/{id}/checks`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostCall {
    pub tool: String,
    pub arguments: Option<Box<RawValue>>,
}

/// The body of `PATCH /v1/sessions/{id}`. What would loosen the session has no effect.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tighten {
    pub mode: Option<Mode>,
    pub servers: Option<Vec<Name>>,
}

/// An id that ties a client's calls and answers together.
#[derive(Debug, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub profile: Name,
    pub mode: Mode,
}

/// What a session can call, and what became of each server.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tools {
    pub tools: Vec<Tool>,
    pub servers: Vec<ServerStatus>,
    pub shadowed: Vec<ShadowedTool>,
}

/// One tool, as a session sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tool {
    /// The name that an MCP client of this session uses.
    pub name: String,
    pub server: Name,
    /// The server's own name for it.
    pub tool: String,
    pub class: Class,
    pub description: Option<String>,
    /// The definition as the server gave it.
    pub definition: Arc<RawValue>,
}

/// A tool whose name an earlier server, or the host, took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShadowedTool {
    pub server: Name,
    pub tool: String,
    pub by: Name,
}

/// The body of `POST /v1/calls`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// Absent for a session that lasts as long as the request.
    pub session: Option<String>,
    pub server: Name,
    pub tool: String,
    pub arguments: Option<Box<RawValue>>,
}
