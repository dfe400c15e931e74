//! Roo, an extension of VS Code.

use super::*;

pub const HOST: Host = Host(&Roo);

pub const FILE: &str = "settings/mcp_settings.json";

static FACTS: Facts = Facts {
    name: "roo",
    aliases: &["roo-code"],
    directory: |folders| vscode::extension_directory(folders, "rooveterinaryinc.roo-cline"),
    files: &[FILE],
    project_files: &[".roo/mcp.json"],
    own_keys: &["watchPaths"],
    syntax: Syntax::EnvOrWorkspace,
    timeout: Timeout::CallSeconds,
    short_timeout: Some(60),
    tool_lists: &[DISABLED_TOOLS, Meaning::Allowed.in_entry(&["alwaysAllow"])],
    handover: Handover::All,
    ..USUAL
};

struct Roo;

impl Conventions for Roo {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }
}
