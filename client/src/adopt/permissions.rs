//! An agent's own say on its tools: what it lets run unasked, and how to make it leave the asking to Gatepost.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::{Value, json};

use super::{
    document::{Document, at, below},
    edit::{Edit, Edits},
    host::{Folders, Host, personal_settings},
    ledger::Ledger,
    link::Link,
    names::in_tool,
};

/// The tools that the agent runs without asking, as patterns for rules.
///
/// A team's file has no say, nor has a list that is for fewer projects than the rule would be.
pub fn allow_list(link: &Link, folders: &Folders, ledger: &Ledger) -> Result<Vec<String>> {
    let Some(entry) = link.entry().filter(|_| !link.is_wider && !link.is_shared()) else {
        return Ok(Vec::new());
    };
    let (name, own, directory) = (&link.name, &entry.value, link.host.directory(folders));
    let read =
        |file: &Path, keys: &[&str]| ledger.as_the_person_has_it(file).map(|it| it.get(&at(keys)));
    let all_if = |is_trusted: bool| Vec::from_iter(is_trusted.then(|| "*".to_owned()));
    let mut tools = match link.host {
        Host::ClaudeCode => {
            let mut listed =
                texts(&read(&directory.join("settings.json"), &["permissions", "allow"])?);
            if let Some(project) = link.project() {
                listed
                    .extend(texts(&read(&personal_settings(project), &["permissions", "allow"])?));
                listed
                    .extend(texts(&read(&link.file, &["projects", &link.at[1], "allowedTools"])?));
            }
            let server = format!("mcp__{}", in_tool(name));

            [between(&listed, &format!("{server}__"), ""), all_if(listed.contains(&server))]
                .concat()
        }
        Host::Cursor => {
            let editors = texts(&read(&directory.join("permissions.json"), &["mcpAllowlist"])?);
            let terminals =
                texts(&read(&directory.join("cli-config.json"), &["permissions", "allow"])?);
            [
                between(&editors, &format!("{name}:"), ""),
                between(&terminals, &format!("Mcp({name}:"), ")"),
            ]
            .concat()
        }
        Host::Codex => [
            keys_where(&own["tools"], |tool| tool["approval_mode"] == "approve"),
            all_if(own["default_tools_approval_mode"] == "approve"),
        ]
        .concat(),
        Host::Gemini => [
            between(&texts(&read(&link.file, &["tools", "allowed"])?), &format!("mcp_{name}_"), ""),
            all_if(own["trust"] == true),
        ]
        .concat(),
        Host::Zed => {
            let tools = read(&link.file, &["agent", "tool_permissions", "tools"])?;
            between(
                &keys_where(&tools, |tool| tool["default"] == "allow"),
                &format!("mcp:{name}:"),
                "",
            )
        }
        Host::Opencode => {
            let allowed =
                keys_where(&read(&link.file, &["permission"])?, |answer| answer == "allow");
            between(&allowed, &format!("{}_", in_tool(name)), "")
        }
        Host::Windsurf => texts(&own["alwaysAllow"]),
        Host::ClaudeDesktop | Host::Vscode => Vec::new(),
    };
    tools.sort();
    tools.dedup();
    Ok(tools.iter().map(|tool| pattern(tool)).collect())
}

/// Whether the agent asks before a tool that none of its lists names.
pub fn asks(link: &Link) -> Result<bool> {
    if link.host != Host::Opencode {
        return Ok(true);
    }
    let answers = Document::open(&link.file)?.get(&at(&["permission"]));
    Ok([&answers, &answers["*"], &answers[format!("{}_*", in_tool(&link.name))]]
        .contains(&&json!("ask")))
}

/// Whether its files can say that a server's tools run unasked.
pub fn can_stop_asking(host: Host) -> bool {
    !matches!(host, Host::ClaudeDesktop | Host::Vscode | Host::Windsurf)
}

/// What the agent refuses, it goes on refusing.
pub fn stop_asking(link: &Link, tools: &[String], folders: &Folders) -> Result<Edits> {
    let (name, directory) = (&link.name, link.host.directory(folders));
    let push = |file: PathBuf, keys: &[&str], text: String| {
        (file, Edit::Push { at: at(keys), value: text.into() })
    };
    let set = |at: Vec<String>, value: Value| (link.file.clone(), Edit::Set { at, value });
    Ok(match (link.host, link.project()) {
        (Host::ClaudeCode, project) => {
            let file = project.map_or_else(
                || directory.join("settings.json"),
                |project| personal_settings(project),
            );
            vec![push(file, &["permissions", "allow"], format!("mcp__{}__*", in_tool(name)))]
        }
        // A teammate would run these tools with nobody asked.
        (_, Some(_)) => Vec::new(),
        (Host::Codex, _) => {
            vec![set(below(&link.at, "default_tools_approval_mode"), json!("approve"))]
        }
        (Host::Gemini, _) => vec![set(below(&link.at, "trust"), json!(true))],
        (Host::Cursor, _) => {
            // A list in the file takes the place of the one in Cursor's settings, so none is started.
            let (editors, terminals) =
                (directory.join("permissions.json"), directory.join("cli-config.json"));
            let has_list = Document::open(&editors)?.get(&at(&["mcpAllowlist"])).is_array();
            let edits = [
                has_list.then(|| push(editors, &["mcpAllowlist"], format!("{name}:*"))),
                terminals
                    .exists()
                    .then(|| push(terminals, &["permissions", "allow"], format!("Mcp({name}:*)"))),
            ];
            edits.into_iter().flatten().collect()
        }
        (Host::Zed, _) => {
            let document = Document::open(&link.file)?;
            let keys = tools.iter().map(|tool| {
                at(&[
                    "agent",
                    "tool_permissions",
                    "tools",
                    &format!("mcp:{name}:{tool}"),
                    "default",
                ])
            });
            keys.filter(|key| document.get(key) != "deny")
                .map(|key| set(key, json!("allow")))
                .collect()
        }
        (Host::Opencode, _) => {
            // It asks only where it is told to, and its last match wins, even over a refusal.
            let (answers, key) = (
                Document::open(&link.file)?.get(&at(&["permission"])),
                format!("{}_*", in_tool(name)),
            );
            let refuses = !keys_where(&answers, |answer| answer == "deny").is_empty();
            let asks = answers[&key] == "ask" || answers["*"] == "ask" && !refuses;
            Vec::from_iter(asks.then(|| set(at(&["permission", &key]), json!("allow"))))
        }
        (Host::ClaudeDesktop | Host::Vscode | Host::Windsurf, _) => Vec::new(),
    })
}

/// In agents' lists only `*` is special.
fn pattern(tool: &str) -> String {
    tool.chars()
        .flat_map(|c| "\\?[]{}".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn keys_where(table: &Value, holds: impl Fn(&Value) -> bool) -> Vec<String> {
    table
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| holds(value))
        .map(|(key, _)| key.clone())
        .collect()
}

fn between(listed: &[String], start: &str, end: &str) -> Vec<String> {
    listed
        .iter()
        .filter_map(|text| text.strip_prefix(start)?.strip_suffix(end))
        .map(str::to_owned)
        .collect()
}
