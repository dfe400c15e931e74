//! Qwen Code.

mod hooks;

use gatepost_proto::Result;

use super::*;
use crate::documents::{Edits, files_in, texts};

pub const HOST: Host = Host(&Qwen);

static FACTS: Facts = Facts {
    name: "qwen",
    programs: &["qwen"],
    packages: &["@qwen-code/qwen-code"],
    aliases: &["qwen-code"],
    directory: |folders| folders.in_home(".qwen", "QWEN_HOME"),
    files: &["settings.json"],
    project_files: &[".qwen/settings.json"],
    foreign_project_files: &[".mcp.json"],
    system_directory: Some([
        "/etc/qwen-code",
        "/Library/Application Support/QwenCode",
        r"C:\ProgramData\qwen-code",
    ]),
    system_settings: &["settings.json", "system-defaults.json"],
    own_keys: &["alwaysLoadTools", "discoveryTimeoutMs", "versionNegotiation"],
    syntax: Syntax::Shell,
    timeout: Timeout::AnyMilliseconds,
    gives_roots: Some(true),
    around_name: ["mcp__", "__"],
    tool_lists: &[
        EXCLUDE_TOOLS,
        Meaning::Refused.in_settings(&["permissions", "deny"]),
        Meaning::Refused.in_settings(&["tools", "disabled"]),
        Meaning::Refused.in_settings(&["tools", "exclude"]),
        Meaning::Asked.in_settings(&["permissions", "ask"]),
        Meaning::Allowed.in_settings(&["permissions", "allow"]),
        Meaning::Allowed.in_settings(&["tools", "allowed"]),
        Meaning::Allowed.in_entry(&["trust"]),
        Meaning::Only.in_entry(&["includeTools"]),
    ],
    // An allow has no modes there, so it could lift the refusals of plan mode.
    handover: Handover::None,
    server_lists: &[&["mcp", "excluded"], &["mcp", "allowed"]],
    system_variables: &["QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"],
    shell_variable: Some("QWEN_CODE"),
    ..USUAL
};

struct Qwen;

impl Conventions for Qwen {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::QwenHooks)
    }

    fn servers_out_of_reach(&self, settings: &Settings) -> Result<Vec<Outside>> {
        let mut found = Vec::new();
        for extension in files_in(&HOST.directory(settings.folders).join("extensions"), "") {
            let manifest = extension.join("qwen-extension.json");
            if manifest.is_file() {
                found.extend(Outside::in_table(&manifest, &["mcpServers"], settings)?);
            }
        }
        Ok(found)
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let mut is_off = false;
        for file in listed.own_layers(settings) {
            let lists = settings.get(&file, &["mcp"])?;
            let has_it = |list: &str| {
                texts(&lists[list]).iter().any(|it| wildcard::matches(it, listed.name))
            };
            is_off |= has_it("excluded") || lists["allowed"].is_array() && !has_it("allowed");
        }
        if let Some(project) = listed.project {
            let answers = moved("QWEN_CODE_MCP_APPROVALS_PATH").unwrap_or_else(|| {
                listed.host.directory(settings.folders).join("mcpApprovals.json")
            });
            let answers = settings.get(&answers, &[])?;
            is_off |= answers.as_object().into_iter().flatten().any(|(place, servers)| {
                dunce::canonicalize(place).is_ok_and(|place| place == *project)
                    && servers[listed.name]["status"] == "rejected"
            });
        }
        Ok(is_off.then_some(Barrier::Off))
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        let mut stance = tool_lists::stance(listed, settings)?;
        for (file, _) in settings.layers(HOST, listed.project) {
            let mode = settings.get(&file, &["tools", "approvalMode"])?;
            stance.runs_the_rest |= mode == "yolo" || mode == "auto";
        }
        Ok(stance)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        let tools = ["Bash", "Shell", "ShellTool", "run_shell_command"];
        shell_rules::in_permissions(HOST, &tools, shell_rules::Bare::FirstWords, settings)
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        let dialect = denied_files::Dialect {
            readers: "Read ReadFile read_file",
            writers: "Edit EditFile Write WriteFile edit write_file",
            slash: denied_files::Slash::Project,
        };
        dialect.denied_in(&settings.layers(HOST, None), settings)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let file = HOST.main_file(settings.folders);
        let rule = |program: &str, command: &str| format!("Bash({program} {command} *)");
        Ok(guards::in_list(
            &file,
            &["permissions", "deny"],
            &guards::spellings(),
            &guards::ALLOWING,
            rule,
        ))
    }
}
