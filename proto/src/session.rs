use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Class, Name, Period, ServerStatus};

/// How freely calls run. The order is from the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Nothing is seen or runs.
    Off,
    /// Only tools of class `read` are seen, and they run.
    ReadOnly,
    /// Tools of class `read` run, and the rest ask.
    #[default]
    Ask,
    /// Tools of class `read` and `write` run, and the rest ask.
    Auto,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The body of `POST /v1/sessions`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct NewSession {
    /// What to call the client in approvals.
    pub client: Option<String>,
    /// The project directory that the agent works in.
    pub workspace: Option<PathBuf>,
    /// Only these servers and APIs. All of the profile's if empty.
    pub servers: Vec<Name>,
    /// Ignore the labels in `servers` that are not configured, as a bridge must after a reconnect.
    pub skip_unknown: bool,
    /// Name tools `label_tool`.
    pub prefix: bool,
    /// A stricter mode than the profile's.
    pub mode: Option<Mode>,
    /// How long the session lasts with no request open.
    pub idle_timeout: Option<Period>,
    /// The host's own tools. Each hides an MCP tool of the same name.
    pub host_tools: Vec<HostTool>,
    /// When the host gives up on a call. A call then waits for a person for at most half of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_timeout: Option<Period>,
    /// The workspace does not stand in for roots that the host does not give.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_roots: bool,
    /// The host's own name for a conversation. Opening it again gives the same session, whose id is
    /// that name if it is plain and free. Its host may ask about tools that it did not declare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// List `find_tools` and `use_tool` in the place of the tools.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub search: bool,
    /// The tools that stay listed beside those two, each as `LABEL/TOOL` with `*` for any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    /// The variables that choose an account, such as `AWS_PROFILE`, as the agent was started with
    /// them. Programs get these, and no others of that kind but their own `env`. If this is absent, or
    /// the profile is limited to some workspaces, they get what was recorded when they were added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<BTreeMap<String, String>>,
}

/// A tool that the host runs itself, and asks the gate about.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct HostTool {
    /// Unique in its session.
    #[setters(skip)]
    pub name: String,
    /// Its class unless the owner gives it another.
    #[setters(skip)]
    pub class: Class,
    /// Shown to the person who is asked.
    pub description: Option<String>,
}

impl HostTool {
    /// A value with only its required members set.
    pub fn new(name: impl Into<String>, class: Class) -> Self {
        Self { name: name.into(), class, description: None }
    }
}

/// The body of `POST /v1/sessions/{id}/checks`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct HostCall {
    /// One that the session declared, or in a conversation any.
    #[setters(skip)]
    pub tool: String,
    /// An object, shown to the person who is asked.
    pub arguments: Option<Box<RawValue>>,
    /// How far the host has come with the call. It is `asking` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<HostStage>,
    /// The same at each stage of one call, which then has one entry in the audit log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The host's own id for the call, if it has one. It tells identical calls apart at the stage `after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// At the stage `after`, what became of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<HostReport>,
    /// At the stage `after`, how long the tool ran, without any wait for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u32>,
    /// What the host would tell its person beside the call, such as that it leaves a sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the host knows of the call beyond its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<HostContext>,
}

/// What a host knows of a call to its own tool that the call's arguments do not say.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct HostContext {
    /// The host's own name for a tool that it reports under a shared name. Rules match either.
    /// A shell named `PowerShell` is not read as a POSIX shell.
    pub own_name: Option<String>,
    /// Where a tool works that has no argument `cwd`. Conditions on `cwd` test this instead.
    pub directory: Option<String>,
    /// The person has told the host to ask about this call, so no rule, class or session answer
    /// may answer for them.
    pub needs_person: bool,
    /// The host asks first, and reports the call as `before` only once that is answered.
    pub asks_first: bool,
    /// The host's stages describe the call by different arguments, so only the key ties them.
    pub is_restated: bool,
}

/// A step on the way of a call through a host that has permissions of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HostStage {
    /// The host has yet to apply its permissions, so only blocks, ask rules and protections count.
    /// A question fails with `approval_pending` when it has waited as long as the session allows.
    Before,
    /// The host would ask its person.
    Asking,
    /// The person has answered the host itself, so the approval with this key ends.
    Answered,
    /// The host reports what became of the call with this id or key. That ends its approval too, and
    /// goes into its entry in the audit log, unless the gate has refused the call.
    After,
}

/// What a host says became of a call to its own tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HostReport {
    /// It ran and ended well.
    Succeeded,
    /// It ended in an error.
    Failed,
    /// It ran or was started, and the host does not say how it ended.
    Ran,
    /// It was stopped while it ran.
    Interrupted,
    /// The host's own permissions refused it.
    Refused,
    /// It got a no in the host's own dialog.
    Declined,
    /// It got a yes in the host's own dialog. Another report may follow.
    Accepted,
}

impl HostCall {
    /// A value with only its required members set.
    pub fn new(tool: impl Into<String>) -> Self {
        Self {
            tool: tool.into(),
            arguments: None,
            stage: None,
            key: None,
            id: None,
            report: None,
            duration_ms: None,
            reason: None,
            context: None,
        }
    }
}

/// The body of `PATCH /v1/sessions/{id}`. What would loosen the session has no effect.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Tighten {
    /// A stricter mode.
    pub mode: Option<Mode>,
    /// Only these, of those that it has now.
    pub servers: Option<Vec<Name>>,
}

/// An id that ties a client's calls and answers together.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Session {
    /// A UUID.
    pub id: String,
    /// The profile of the socket that it was opened on.
    pub profile: Name,
    /// The strictest of its own, its profile's and the administrator's.
    pub mode: Mode,
}

/// What a session can call, and what became of each server.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Tools {
    /// What policy lets it see.
    pub tools: Vec<Tool>,
    /// Each server that it sees, whatever its state.
    pub servers: Vec<ServerStatus>,
    /// The tools that lost their name to another.
    pub shadowed: Vec<ShadowedTool>,
    /// How many more tools match a search than are listed.
    pub further_matches: usize,
}

/// One tool, as a session sees it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Tool {
    /// The name that an MCP client of this session uses.
    pub name: String,
    /// Its server's label.
    pub server: Name,
    /// The server's own name for it.
    pub tool: String,
    /// The class that the owner gave it.
    #[serde(deserialize_with = "crate::newer::word")]
    pub class: Class,
    /// What the server says of it.
    pub description: Option<String>,
    /// The definition as the server gave it.
    pub definition: Arc<RawValue>,
}

/// A tool whose name an earlier server, or the host, took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ShadowedTool {
    /// The server that lost.
    pub server: Name,
    /// The name.
    pub tool: String,
    /// The server that won, or `host`.
    pub by: Name,
}

/// The body of `POST /v1/calls`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct ToolCall {
    /// Absent for a session that lasts as long as the request.
    pub session: Option<String>,
    /// The server's label.
    #[setters(skip)]
    pub server: Name,
    /// The server's own name for the tool.
    #[setters(skip)]
    pub tool: String,
    /// An object, passed on as it is written.
    pub arguments: Option<Box<RawValue>>,
}

impl ToolCall {
    /// A value with only its required members set.
    pub fn new(server: Name, tool: impl Into<String>) -> Self {
        Self { session: None, server, tool: tool.into(), arguments: None }
    }
}

/// The answer to `GET /v1/sessions` on the owner's socket.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct OpenSessions {
    /// Oldest first.
    pub sessions: Vec<OpenSession>,
    /// Those with no connection and no request for two minutes, whose agents may have left.
    /// They keep their session answers until they expire.
    pub quiet: Vec<OpenSession>,
    /// The calls of any session that were let through and have not ended, oldest first.
    pub running: Vec<RunningCall>,
}

/// A call that was let through and has not ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunningCall {
    /// Its caller's session.
    pub session: String,
    /// The label of its server or API.
    pub server: Name,
    /// Its tool, or `METHOD:PATH` for an API.
    pub tool: String,
}

/// A connected agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct OpenSession {
    /// What it is ended by.
    pub id: String,
    /// Its profile.
    pub profile: Name,
    /// What its client calls itself.
    pub client: Option<String>,
    /// The directory that it works in.
    pub workspace: Option<PathBuf>,
    /// The mode in force.
    pub mode: Mode,
    /// When it began.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub since: jiff::Timestamp,
    /// How many of its calls wait for an answer.
    pub waiting: usize,
    /// When its last request ended. Absent while it has a connection or a request.
    #[serde(default)]
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub last_heard: Option<jiff::Timestamp>,
}
