//! Claude Code.

mod hooks;
mod permissions;
mod sandbox;

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::*;
use crate::documents::{At, Document, Edit, Edits, Purpose, at, items, texts};

pub const HOST: Host = Host(&ClaudeCode);

static FACTS: Facts = Facts {
    name: "claude-code",
    programs: &["claude"],
    packages: &["@anthropic-ai/claude-code"],
    directory: |folders| folders.in_home(".claude", "CLAUDE_CONFIG_DIR"),
    other_files,
    project_files: &[".mcp.json"],
    settings: &["settings.json"],
    project_settings: &[".claude/settings.json", ".claude/settings.local.json"],
    system_directory: Some([
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
        r"C:\Program Files\ClaudeCode",
    ]),
    system_settings: &["managed-settings.json"],
    form: Form::Typed("stdio"),
    cwd_key: None,
    syntax: Syntax::Braced,
    timeout: Timeout::CallMillisecondsFromOneSecond,
    gives_roots: Some(true),
    handover: Handover::Special,
    server_lists: &[&["deniedMcpServers"], &["allowedMcpServers"]],
    has_settings_beside_servers: false,
    has_personal_project_settings: true,
    plugins: Some(Plugins {
        marker: ".claude-plugin",
        file: ".mcp.json",
        variable: "CLAUDE_PLUGIN_ROOT",
    }),
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    // Editors may set `CLAUDECODE` in the person's own terminal.
    shell_variable: Some("CLAUDE_CODE_CHILD_SESSION"),
    timeout_variable: Some("MCP_TOOL_TIMEOUT"),
    around_name: ["mcp__", "__"],
    ..USUAL
};

struct ClaudeCode;

impl Conventions for ClaudeCode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::ClaudeHooks)
    }

    fn table_of_projects(&self, folders: &Folders) -> Option<(PathBuf, At)> {
        Some((HOST.main_file(folders), at(&["projects"])))
    }

    fn tables(&self, file: &File, document: &Document) -> Vec<Table> {
        let mut tables = vec![file.table(at(&["mcpServers"]))];
        if file.project.is_none() {
            for project in document.keys(&at(&["projects"])) {
                let table = at(&["projects", &project, "mcpServers"]);
                let servers = document.get(&table);
                if !servers.is_null() && servers.as_object().is_none_or(|it| !it.is_empty()) {
                    let resolved = dunce::canonicalize(&project).unwrap_or_else(|_| project.into());
                    tables.push(Table { project: Some(resolved), ..file.table(table) });
                }
            }
        }
        tables
    }

    /// A plugin has its servers so.
    fn may_be_flat(&self, file: &File) -> bool {
        file.path.ends_with(".mcp.json")
    }

    /// Those of the plugins that are switched on.
    fn servers_out_of_reach(&self, settings: &Settings) -> Result<Vec<Outside>> {
        let list = HOST.directory(settings.folders).join("plugins").join("installed_plugins.json");
        let mut switches = Members::new();
        for (file, _) in settings.layers_in(HOST, &projects_here()) {
            if let Value::Object(own) = settings.get(&file, &["enabledPlugins"])? {
                switches.extend(own);
            }
        }
        let mut found = Vec::new();
        for (plugin, _) in switches.iter().filter(|(_, is_on)| **is_on == true) {
            let installs = settings.get(&list, &["plugins", plugin])?;
            for directory in
                items(&installs).filter_map(|it| it["installPath"].as_str()).map(Path::new)
            {
                let own = directory.join(".mcp.json");
                found.extend(Outside::in_table(&own, &["mcpServers"], settings)?);
                found.extend(Outside::in_table(&own, &[], settings)?);
                let manifest = directory.join(".claude-plugin").join("plugin.json");
                found.extend(Outside::in_table(&manifest, &["mcpServers"], settings)?);
            }
        }
        Ok(found)
    }

    fn uncarried(&self, entry: &Value) -> Option<String> {
        (entry["url"].is_string() && entry["tools"].is_array())
            .then(|| "it relies on permissions that hold only for a URL (tools)".to_owned())
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        if HOST.system_directory().is_some_and(|it| it.join("managed-mcp.json").exists()) {
            return Ok(Some(Barrier::Off));
        }
        let state = settings.document(&HOST.main_file(settings.folders))?;
        let projects = settings.named_projects(HOST);
        let spellings =
            listed.project.and_then(|it| projects.get(it)).map_or(&[][..], Vec::as_slice);
        let of_project = |list: &str| {
            Vec::from_iter(spellings.iter().map(|key| state.get(&at(&["projects", key, list]))))
        };
        let mut off = of_project("disabledMcpServers");
        off.extend(listed.project.is_none().then(|| state.get(&at(&["disabledMcpServers"]))));
        if listed.is_shared {
            off.extend(of_project("disabledMcpjsonServers"));
            for file in listed.own_layers(settings) {
                off.push(settings.get(&file, &["disabledMcpjsonServers"])?);
            }
        }
        if off.iter().flat_map(texts).any(|name| in_tool(&name) == in_tool(listed.name)) {
            return Ok(Some(Barrier::Off));
        }
        // Copilot reads a project's `.mcp.json` too. Its lists of names go on holding by themselves.
        let in_copilot = Listed { host: copilot::HOST, ..*listed };
        if listed.is_shared
            && let barrier @ Some(Barrier::ByTarget(_)) =
                copilot::HOST.barrier(&in_copilot, settings)?
        {
            return Ok(barrier);
        }
        targets::barrier(listed, settings)
    }

    fn has_other_server_lists(&self, settings: &Settings) -> bool {
        let projects =
            settings.get(&HOST.main_file(settings.folders), &["projects"]).unwrap_or_default();
        let mut projects = projects.as_object().into_iter().flat_map(|table| table.values());
        projects.any(|project| items(&project["disabledMcpServers"]).next().is_some())
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        permissions::stance(listed, settings)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        shell_rules::in_permissions(HOST, &["Bash"], shell_rules::Bare::WholeCommand, settings)
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        let dialect = denied_files::Dialect {
            readers: "Read",
            writers: "Edit Write",
            slash: denied_files::Slash::Source,
        };
        dialect.denied_in(&settings.layers(HOST, None), settings)
    }

    fn sandbox_needs(
        &self,
        command: &[String],
        settings: &Settings,
    ) -> Result<Option<SandboxNeeds>> {
        sandbox::needs(command, settings).map(Some)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let file = HOST.directory(settings.folders).join("settings.json");
        let rule = |program: &str, command: &str| format!("Bash({program} {command} *)");
        // It also tries its rules on the last part of a program's path.
        let mut edits = guards::in_list(
            &file,
            &["permissions", "deny"],
            &["gatepost".to_owned()],
            &guards::ALLOWING,
            rule,
        );
        edits.push(
            Edit::set(at(&["env", guards::AGENT_VARIABLE]), HOST.name()).to(&file, Purpose::Guard),
        );
        Ok(edits)
    }
}

fn other_files(folders: &Folders) -> Vec<PathBuf> {
    vec![moved("CLAUDE_CONFIG_DIR").unwrap_or_else(|| folders.home.clone()).join(".claude.json")]
}
