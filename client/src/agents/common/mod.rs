//! What the module of each agent is made from. Nothing here names an agent.

pub mod ask_rules;
mod conventions;
pub mod denied_files;
pub mod ends;
mod event;
mod facts;
mod file;
mod folders;
pub mod gated;
pub mod guards;
pub mod hook_commands;
mod hooks;
mod listed;
pub mod patch;
mod paths;
pub mod run;
mod settings;
pub mod shell_rules;
mod stance;
pub mod targets;
pub mod tool_lists;
pub mod wildcard;
mod windows_hooks;

pub use ask_rules::Asked;
pub use conventions::{Conventions, FileDefaults, Outside, Redirect, seconds};
pub use denied_files::DeniedFiles;
pub use event::{Event, Members, Response};
pub use facts::{
    DISABLED_TOOLS, EXCLUDE_TOOLS, Facts, Form, Handover, Meaning, ONLY_TOOLS, Plugins, Syntax,
    Timeout, USUAL,
};
pub use file::{File, Table};
pub use folders::{Folders, is_same_file, moved};
pub use hooks::{Given, Hooks, InnerCall, Obstacle, Reach, Tools, renamed};
pub use listed::{Barrier, Listed};
pub use run::SandboxNeeds;
pub use settings::{Settings, projects_at, projects_here};
pub use shell_rules::ShellRule;
pub use stance::{EachTool, Permission, Stance, in_tool};
pub use windows_hooks::WindowsForm;
