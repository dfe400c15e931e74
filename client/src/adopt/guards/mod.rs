//! An agent's own rules that keep its shell from the owner's commands. They stop a mistake, not an attack.

mod opencode;

use std::{collections::HashMap, path::PathBuf};

use gatepost_proto::Result;
use serde_json::json;

use super::{
    document::{self, at},
    edit::{Edit, Edits, Purpose},
    host::Host,
    permissions::gemini,
    settings::Settings,
    shell,
};
use crate::programs;

/// The commands by which an agent could give itself leave.
pub const COMMANDS: [&str; 27] = [
    "add",
    "allow",
    "approve",
    "classify",
    "connect",
    "daemon",
    "disable",
    "disconnect",
    "enable",
    "endpoint",
    "import",
    "phone",
    "pin",
    "profile",
    "reload",
    "remove",
    "restart",
    "rules",
    "sandbox",
    "secret",
    "sessions",
    "setup",
    "store",
    "ui",
    "unpin",
    "upgrade",
    "watch",
];

const HEADING: &str =
    "# Keeps the agent's shell from Gatepost's owner commands. gatepost disconnect takes this out.";

/// The agent's own refusals, and the variable by which Gatepost refuses what those do not see.
pub fn edits(host: Host, settings: &Settings) -> Result<Edits> {
    Ok([refusals(host, settings)?, shell::edits(host, settings.folders)].concat())
}

fn refusals(host: Host, settings: &Settings) -> Result<Edits> {
    let (folders, program) = (settings.folders, programs::client().display().to_string());
    let (directory, commands) = (host.directory(folders), COMMANDS.join("|"));
    let guard = |file: PathBuf, edit: Edit| vec![edit.to(&file, Purpose::Guard)];
    // An agent can read the program's whole path in its own file.
    let each = |file: PathBuf, keys: &[&str], programs: &[&str], rule: fn(&str, &str) -> String| {
        let rules =
            programs.iter().flat_map(|program| COMMANDS.map(|command| rule(program, command)));
        rules.map(|rule| Edit::push(at(keys), rule).to(&file, Purpose::Guard)).collect()
    };
    let any_command = format!(r#"\bgatepost(\.exe)?["']?\s+["']?({commands})\b"#);
    Ok(match host {
        // It also tries its rules on the last part of a program's path.
        Host::ClaudeCode => each(
            directory.join("settings.json"),
            &["permissions", "deny"],
            &["gatepost"],
            |program, command| format!("Bash({program} {command} *)"),
        ),
        Host::Cursor => match directory.join("cli-config.json") {
            file if file.exists() => {
                each(file, &["permissions", "deny"], &["gatepost", &program], |program, command| {
                    format!("Shell({program}:{command}*)")
                })
            }
            _ => Vec::new(),
        },
        Host::Vscode if !directory.is_dir() && folders.copilot_file().exists() => Vec::new(),
        Host::Vscode => {
            let at = at(&["chat.tools.terminal.autoApprove", &format!("/{any_command}/")]);
            guard(directory.join("settings.json"), Edit::set(at, false))
        }
        Host::Windsurf => {
            match folders.config.join("Windsurf").join("User").join("settings.json") {
                file if file.exists() => each(
                    file,
                    &["windsurf.cascadeCommandsDenyList"],
                    &["gatepost", &program],
                    |program, command| format!("{program} {command}"),
                ),
                _ => Vec::new(),
            }
        }
        Host::Codex => {
            let pattern = json!([["gatepost", program], COMMANDS]);
            let text =
                format!("{HEADING}\nprefix_rule(pattern = {pattern}, decision = \"forbidden\")\n");
            guard(directory.join("rules").join("gatepost.rules"), Edit::File { text })
        }
        Host::Gemini => {
            // It is matched against the command as JSON, and dropped if a group is repeated or optional.
            let regex = format!(
                r#"[^\x00]*(\b|\\[nt])gatepost(\.exe|)[\\"']*( |\\t)[ \\"']*({commands})\b"#
            );
            let rule =
                "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"deny\"\npriority = 999";
            let prefixes = COMMANDS.map(|command| format!("gatepost {command}"));
            let text = format!(
                "{HEADING}\n{rule}\ncommandPrefix = {prefixes:?}\n\n{rule}\ncommandRegex = '''{regex}'''\n"
            );
            gemini::policy_edits("gatepost.toml", text, Purpose::Guard, settings)?
        }
        Host::Zed => {
            let at = at(&["agent", "tool_permissions", "tools", "terminal", "always_deny"]);
            guard(host.main_file(folders), Edit::push(at, json!({ "pattern": any_command })))
        }
        Host::Qwen => each(
            host.main_file(folders),
            &["permissions", "deny"],
            &["gatepost", &program],
            |program, command| format!("Bash({program} {command} *)"),
        ),
        Host::Opencode | Host::Kilo => opencode::edits(host, settings)?,
        // The others have no shell, or no file of which it is known that it can refuse a command.
        _ => Vec::new(),
    })
}

/// Whether the agent's files have every guard, and nothing there outranks one.
pub fn are_in_force(host: Host, settings: &Settings) -> Result<bool> {
    let mut documents = HashMap::new();
    for (file, step) in edits(host, settings)? {
        if !documents.contains_key(&file) {
            documents.insert(file.clone(), step.edit.document(&file, document::read(&file)?)?);
        }
        if step.edit.is_needed(&documents[&file]) {
            return Ok(false);
        }
    }
    Ok(!host.is_like_opencode() || documents.values().all(opencode::refuses_all))
}
