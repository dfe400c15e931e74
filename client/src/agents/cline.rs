//! Cline.

use std::path::PathBuf;

use super::*;

pub const HOST: Host = Host(&Cline);

const FILE: &str = "settings/cline_mcp_settings.json";

static FACTS: Facts = Facts {
    name: "cline",
    directory,
    files: &[FILE],
    file_variable: Some("CLINE_MCP_SETTINGS_PATH"),
    settings: &["settings/global-settings.json"],
    own_keys: &["metadata"],
    syntax: Syntax::Env,
    timeout: Timeout::CallSeconds,
    short_timeout: Some(60),
    tool_lists: &[
        Meaning::Refused.in_settings(&["disabledTools"]),
        Meaning::Allowed.in_entry(&["autoApprove"]),
    ],
    handover: Handover::Each,
    moves_its_file: true,
    nests_transport: true,
    keeps_sign_in_in_entry: true,
    ..USUAL
};

struct Cline;

impl Conventions for Cline {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }
}

/// Cline copies its extension's file once and leaves it behind, so that one counts only until then.
fn directory(folders: &Folders) -> PathBuf {
    let present = moved("CLINE_DATA_DIR")
        .unwrap_or_else(|| folders.in_home(".cline", "CLINE_DIR").join("data"));
    let earlier = vscode::extension_directory(folders, "saoudrizwan.claude-dev");
    if earlier.is_dir() && !present.join(FILE).exists() { earlier } else { present }
}
