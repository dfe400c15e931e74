//! Telling whether a tool that an agent reports belongs to an entry that leads through Gatepost.

use std::path::Path;

use gatepost_proto::built_in::{OTHER_TOOLS, Shared};
use serde_json::Value;

use super::{
    entry::gatepost_command,
    host::{Folders, Host},
    names::in_tool,
    settings::Settings,
    survey::Survey,
};
use crate::{environment, programs};

/// Whether the tool is that of an entry which leads through Gatepost, and of no other.
pub fn is_gated_tool(host: Host, tool: &str) -> bool {
    let (start, end) = match host {
        Host::Opencode => ("", "_"),
        Host::Gemini => ("mcp_", "_"),
        _ => ("mcp__", "__"),
    };
    // An entry named `apply` does not make `apply_patch` one of its tools.
    let own_tools = Shared::ALL.into_iter().flat_map(Shared::own_names).copied();
    if own_tools.chain(OTHER_TOOLS.split_whitespace()).any(|own| own == tool) {
        return false;
    }
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let Some(rest) = tool.strip_prefix(start).filter(|rest| rest.contains(end)).map(plain) else {
        return false;
    };
    let Ok(folders) = Folders::from_env() else { return false };
    let survey = Survey::of_hosts(&[host], &folders);
    let mut owners = survey
        .all_entries()
        .filter(|entry| rest.starts_with(&(plain(&entry.name) + end)))
        .peekable();
    match owners.peek() {
        Some(_) => owners.all(|entry| gatepost_command(&entry.value).is_some()),
        // The agent was given that entry on its command line.
        None => rest.starts_with(&format!("gatepost{end}")),
    }
}

/// Whether the server that Claude Code takes this tool from leads through Gatepost. `source` is its
/// word for where that server is defined. Without one, every definition of the name must.
pub fn is_claudes_tool_gated(tool: &str, source: Option<&str>, project: &Path) -> Option<bool> {
    let folders = Folders::from_env().ok()?;
    let (settings, own_file) =
        (Settings::new(&folders, None), Host::ClaudeCode.main_file(&folders));
    let named = |table: Value| {
        let Value::Object(entries) = table else { return Vec::new() };
        let is_its = |name: &str| tool.starts_with(&format!("mcp__{}__", in_tool(name)));
        Vec::from_iter(entries.into_iter().filter(|(name, _)| is_its(name)).map(|(_, entry)| entry))
    };
    let may_be = |scope: &str| source.is_none_or(|source| source == scope);
    let (mut own, mut of_projects) = (Vec::new(), Vec::new());
    if may_be("user") {
        own.extend(named(settings.get(&own_file, &["mcpServers"]).ok()?));
    }
    for directory in project.ancestors() {
        if may_be("local") {
            own.extend(named(
                settings.get(&own_file, &["projects", directory.to_str()?, "mcpServers"]).ok()?,
            ));
        }
        if may_be("project") {
            of_projects
                .extend(named(settings.get(&directory.join(".mcp.json"), &["mcpServers"]).ok()?));
        }
    }
    let are_gated = own.iter().all(|entry| gatepost_command(entry).is_some())
        && of_projects.iter().all(starts_this_gatepost);
    (own.len() + of_projects.len() > 0).then_some(are_gated)
}

/// Whether Gemini CLI runs another server in the place of a connected one of the same name.
/// `running` is what its event says of that server.
pub fn is_geminis_server_displaced(running: &Value) -> bool {
    let connected = || {
        let folders = Folders::from_env().ok()?;
        let (file, name) = (Host::Gemini.main_file(&folders), running["server_name"].as_str()?);
        gatepost_command(&Settings::new(&folders, None).get(&file, &["mcpServers", name]).ok()?)
    };
    let is_this_gatepost = starts_this_gatepost(running);
    !is_this_gatepost && connected().is_some_and(|own| gatepost_command(running) != Some(own))
}

/// Anyone may have written a project's entry, so a program that is only named like Gatepost will not do.
fn starts_this_gatepost(entry: &Value) -> bool {
    let home = environment::gatepost_home();
    let is_harmless = |(name, value): (&String, &Value)| {
        name == "GATEPOST_HOME" && value.as_str() == home.as_deref()
    };
    entry["command"].as_str().is_some_and(|it| Path::new(it) == programs::client())
        && entry["args"][0] == "mcp"
        && entry["url"].is_null()
        && entry["env"].as_object().into_iter().flatten().all(is_harmless)
}
