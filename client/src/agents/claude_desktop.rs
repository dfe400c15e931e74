//! Claude Desktop.

use std::path::PathBuf;

use super::*;

pub const HOST: Host = Host(&ClaudeDesktop);

static FACTS: Facts = Facts {
    name: "claude-desktop",
    directory,
    files: &["claude_desktop_config.json"],
    gives_roots: None,
    starts_in_project: false,
    tool_lists: &[DISABLED_TOOLS, EXCLUDE_TOOLS, ONLY_TOOLS],
    ..USUAL
};

struct ClaudeDesktop;

impl Conventions for ClaudeDesktop {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }
}

fn directory(folders: &Folders) -> PathBuf {
    let packaged = folders.local.join("Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude");
    if cfg!(windows) && packaged.is_dir() { packaged } else { folders.config.join("Claude") }
}
