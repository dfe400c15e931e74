//! Amp.

use gatepost_proto::Result;

use super::*;
use crate::documents::items;

pub const HOST: Host = Host(&Amp);

static FACTS: Facts = Facts {
    name: "amp",
    directory: |folders| folders.dot_config().join("amp"),
    files: &["settings.json", "settings.jsonc"],
    file_variable: Some("AMP_SETTINGS_FILE"),
    project_files: &[".amp/settings.json", ".amp/settings.jsonc"],
    system_directory: Some([
        "/etc/ampcode",
        "/Library/Application Support/ampcode",
        r"C:\ProgramData\ampcode",
    ]),
    system_settings: &["managed-settings.json"],
    table: "amp.mcpServers",
    cwd_key: None,
    syntax: Syntax::Braced,
    around_name: ["mcp__", "__"],
    runs_the_rest: true,
    server_lists: &[
        &["amp.mcpPermissions"],
        &["amp.permissions"],
        &["amp.tools.disable"],
        &["amp.tools.enable"],
    ],
    ..USUAL
};

struct Amp;

impl Conventions for Amp {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        const LIST: &str = "amp.mcpPermissions";
        for (file, _) in settings.layers(listed.host, listed.project) {
            if items(&settings.get(&file, &[LIST])?).any(|rule| rule["action"] != "allow") {
                return Ok(Some(targets::by_target(LIST, &file, settings)));
            }
        }
        Ok(None)
    }
}
