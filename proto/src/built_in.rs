//! The tools that agents have built in, under the names that rules use for all agents.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Name;

/// Starts the name of a connection from a sandbox. `HOST:PORT` follows.
pub const CONNECT: &str = "connect:";

/// The argument by which a command says that it is to run outside its agent's sandbox.
pub const LEAVES_SANDBOX: &str = "leaves_sandbox";

/// The built-in tools that keep their agent's name for them.
pub const OTHER_TOOLS: &str = "Agent AskUserQuestion CronCreate CronDelete CronList EnterPlanMode EnterWorktree ExitPlanMode \
    ExitWorktree Glob Grep LSP SendMessage Skill Task TaskOutput TaskStop TodoWrite ToolSearch WebSearch activate_skill \
    ask_user codesearch enter_plan_mode exit_plan_mode glob google_web_search grep grep_search list list_directory \
    list_mcp_resource_templates list_mcp_resources lsp permission plan_enter plan_exit question read_many_files \
    read_mcp_resource save_memory skill spawn_agent task todowrite update_plan websearch write_todos";

/// Each shared argument, with the agents' names for it.
const ARGUMENTS: [(&str, &str); 8] = [
    ("command", "cmd"),
    ("cwd", "dir_path workdir"),
    (LEAVES_SANDBOX, "dangerouslyDisableSandbox"),
    ("new_string", "newString"),
    ("old_string", "oldString"),
    ("patch", "patchText"),
    ("path", "file_path filePath notebook_path"),
    ("replace_all", "replaceAll allow_multiple"),
];

/// A tool that all agents have, each under a name of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shared {
    /// It runs a command.
    Shell,
    /// It writes files.
    Edit,
    /// It reads a file.
    Read,
    /// It gets a URL.
    Fetch,
}

impl Shared {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Shell, Self::Edit, Self::Read, Self::Fetch];

    /// The one that rules call by this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name() == name)
    }

    /// Its name under the label `host`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shell => "shell",
            Self::Edit => "edit",
            Self::Read => "read",
            Self::Fetch => "fetch",
        }
    }

    /// What people call it after their agent. A block on any of these holds for every agent.
    pub fn common_names(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["shell", "Bash", "exec_command", "run_shell_command", "shell_command"],
            Self::Edit => &["edit", "Write", "apply_patch", "replace", "write_file"],
            Self::Read => &["read", "read_file"],
            Self::Fetch => &["fetch", "WebFetch", "web_fetch"],
        }
    }

    /// The names by which agents' hooks report it. An agent's module may know further ones.
    pub fn own_names(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["Bash", "Monitor", "PowerShell", "bash", "run_shell_command", "shell"],
            Self::Edit => &[
                "Edit",
                "MultiEdit",
                "NotebookEdit",
                "Write",
                "apply_patch",
                "edit",
                "multiedit",
                "patch",
                "replace",
                "write",
                "write_file",
            ],
            Self::Read => &["Read", "read", "read_file", "view_image"],
            Self::Fetch => &["WebFetch", "web_fetch", "webfetch"],
        }
    }

    /// The arguments that its calls can have.
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["command", "cwd", LEAVES_SANDBOX],
            Self::Edit => &[
                "content",
                "edit_mode",
                "instruction",
                "new_source",
                "new_string",
                "old_string",
                "patch",
                "path",
                "replace_all",
            ],
            Self::Read => &["path"],
            Self::Fetch => &["prompt", "url"],
        }
    }
}

/// The shared name of an argument, given any agent's name for it.
pub fn shared_argument(name: &str) -> &str {
    let found = ARGUMENTS.iter().find(|(_, own)| own.split(' ').any(|own| own == name));
    found.map_or(name, |(shared, _)| shared)
}

/// What a hook must know of a block, an ask rule or a protection while the daemon cannot tell it.
/// The daemon keeps these in one file, one on each line, so the file is empty if there is none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostBlock {
    /// Absent for every profile.
    pub profile: Option<Name>,
    /// Absent if it lasts until it is revoked.
    pub expires_at: Option<Timestamp>,
}
