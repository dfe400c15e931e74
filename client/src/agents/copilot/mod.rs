//! Copilot CLI.

mod hooks;
mod questions;

use gatepost_proto::Result;

use super::*;
use crate::documents::items;

pub const HOST: Host = Host(&Copilot);

static FACTS: Facts = Facts {
    name: "copilot",
    programs: &["copilot"],
    packages: &["@github/copilot"],
    aliases: &["copilot-cli"],
    directory: |folders| folders.in_home(".copilot", "COPILOT_HOME"),
    files: &["mcp-config.json"],
    project_files: &[".github/mcp.json"],
    foreign_project_files: &[".mcp.json"],
    settings: &["settings.json", "config.json"],
    project_settings: &[".github/copilot/settings.json", ".github/copilot/settings.local.json"],
    system_directory: Some([
        "/etc/github-copilot",
        "/Library/Application Support/GitHubCopilot",
        r"C:\Program Files\GitHubCopilot",
    ]),
    system_settings: &["managed-settings.json"],
    form: Form::Typed("local"),
    own_keys: &["slowConnectionThresholdMs"],
    syntax: Syntax::Shell,
    timeout: Timeout::AnyMilliseconds,
    short_timeout: Some(30),
    around_name: ["", "-"],
    tool_lists: &[EXCLUDE_TOOLS, ONLY_TOOLS],
    server_lists: &[&["disabledMcpServers"], &["deniedMcpServers"], &["allowedMcpServers"]],
    needs_tool_list: true,
    shell_variable: Some("COPILOT_CLI"),
    ..USUAL
};

struct Copilot;

impl Conventions for Copilot {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::CopilotHooks)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        let tools = ["Bash", "Shell", "shell"];
        shell_rules::in_permissions(HOST, &tools, shell_rules::Bare::WholeCommand, settings)
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        let dialect = denied_files::Dialect {
            readers: "Read",
            writers: "Edit Write",
            slash: denied_files::Slash::Project,
        };
        dialect.denied_in(&settings.layers(HOST, None), settings)
    }

    fn may_be_flat(&self, file: &File) -> bool {
        file.project.is_some()
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        if is_switched_off(listed, settings)? {
            return Ok(Some(Barrier::Off));
        }
        for file in listed.own_layers(settings).iter().filter(|_| listed.entry["url"].is_null()) {
            let sandbox = settings.get(file, &["sandbox"])?;
            if sandbox["enabled"] == true && sandbox["sandboxMcpServers"] != false {
                let file = settings.folders.shown(file);
                return Ok(Some(Barrier::ByTarget(format!(
                    "it relies on the agent's sandbox ({file})"
                ))));
            }
        }
        targets::barrier(listed, settings)
    }
}

pub fn is_switched_off(listed: &Listed, settings: &Settings) -> Result<bool> {
    for file in listed.own_layers(settings) {
        if items(&settings.get(&file, &["disabledMcpServers"])?).any(|name| name == listed.name) {
            return Ok(true);
        }
    }
    Ok(false)
}
