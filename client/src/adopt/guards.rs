//! An agent's own rules that keep its shell from the owner's commands. They stop a mistake, not an attack.

use std::path::PathBuf;

use gatepost_proto::Result;
use serde_json::{Value, json};

use super::{
    document::{Document, at},
    edit::{Edit, Edits},
    host::{Folders, Host},
};

/// The commands by which an agent could give itself leave.
const COMMANDS: [&str; 18] = [
    "add",
    "allow",
    "approve",
    "classify",
    "connect",
    "daemon",
    "disconnect",
    "endpoint",
    "import",
    "profile",
    "reload",
    "remove",
    "rules",
    "secret",
    "setup",
    "store",
    "ui",
    "watch",
];

const HEADING: &str = "# Keeps the agent's shell from Gatepost's owner commands. gatepost disconnect removes this file.";

pub fn edits(host: Host, folders: &Folders) -> Result<Edits> {
    let directory = host.directory(folders);
    let each = |file: PathBuf, keys: &[&str], rule: &dyn Fn(&str) -> String| -> Edits {
        COMMANDS
            .map(|command| (file.clone(), Edit::Push { at: at(keys), value: rule(command).into() }))
            .into()
    };
    let any_command = format!(r"\bgatepost\s+({})\b", COMMANDS.join("|"));
    Ok(match host {
        Host::ClaudeCode => {
            each(directory.join("settings.json"), &["permissions", "deny"], &|it| {
                format!("Bash(gatepost {it} *)")
            })
        }
        Host::Cursor => match directory.join("cli-config.json") {
            file if file.exists() => {
                each(file, &["permissions", "deny"], &|it| format!("Shell(gatepost:{it}*)"))
            }
            _ => Vec::new(),
        },
        Host::Vscode => {
            let at = at(&["chat.tools.terminal.autoApprove", &format!("/{any_command}/")]);
            vec![(directory.join("settings.json"), Edit::Set { at, value: json!(false) })]
        }
        Host::Windsurf => {
            match folders.config.join("Windsurf").join("User").join("settings.json") {
                file if file.exists() => each(file, &["windsurf.cascadeCommandsDenyList"], &|it| {
                    format!("gatepost {it}")
                }),
                _ => Vec::new(),
            }
        }
        Host::Codex => {
            let text = format!(
                "{HEADING}\nprefix_rule(pattern = [\"gatepost\", {COMMANDS:?}], decision = \"forbidden\")\n"
            );
            vec![(directory.join("rules").join("gatepost.rules"), Edit::File { text })]
        }
        Host::Gemini => {
            let prefixes = COMMANDS.map(|command| format!("gatepost {command}"));
            let rule =
                "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"deny\"\npriority = 999";
            let text = format!("{HEADING}\n{rule}\ncommandPrefix = {prefixes:?}\n");
            vec![(directory.join("policies").join("gatepost.toml"), Edit::File { text })]
        }
        Host::Zed => {
            let at = at(&["agent", "tool_permissions", "tools", "terminal", "always_deny"]);
            vec![(
                host.main_file(folders),
                Edit::Push { at, value: json!({ "pattern": any_command }) },
            )]
        }
        Host::Opencode => opencode(host.main_file(folders))?,
        Host::ClaudeDesktop => Vec::new(),
    })
}

/// One answer for every command becomes the first of a table's.
fn opencode(file: PathBuf) -> Result<Edits> {
    let (document, shell) = (Document::open(&file)?, at(&["permission", "bash"]));
    let mut edits = match (document.get(&shell[..1]), document.get(&shell)) {
        (answer @ Value::String(_), _) => {
            vec![Edit::Set { at: at(&["permission"]), value: json!({ "*": answer }) }]
        }
        (_, answer @ Value::String(_)) => {
            vec![Edit::Set { at: shell, value: json!({ "*": answer }) }]
        }
        _ => Vec::new(),
    };
    let refuse = |command: &str| Edit::Set {
        at: at(&["permission", "bash", &format!("gatepost {command}*")]),
        value: json!("deny"),
    };
    edits.extend(COMMANDS.map(refuse));
    Ok(edits.into_iter().map(|edit| (file.clone(), edit)).collect())
}
