//! Telling whether a tool that an agent reports belongs to an entry that leads through Gatepost.

use std::path::Path;

use gatepost_proto::built_in::{OTHER_TOOLS, Shared};
use serde_json::Value;

use super::{
    event::Event,
    file::File,
    settings::{Settings, projects_at},
};
use crate::{
    agents::Host,
    documents::{
        below,
        transport::{TRANSPORT_KEYS, gatepost_command},
    },
    environment, programs,
};

/// Whether the tool's name is that of an entry which leads through Gatepost, and of no other.
/// No file is read for a name that is not a server's.
pub fn by_name(host: Host, event: &Event, settings: &Settings) -> bool {
    let [start, end] = host.facts().around_name;
    // An entry named `apply` does not make `apply_patch` one of its tools.
    let own_tools = Shared::ALL.into_iter().flat_map(Shared::own_names).copied();
    if own_tools.chain(OTHER_TOOLS.split_whitespace()).any(|own| own == event.tool) {
        return false;
    }
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let Some(rest) = event.tool.strip_prefix(start).filter(|rest| rest.contains(end)) else {
        return false;
    };
    let is_of = |server: &str| plain(rest).starts_with(&plain(&format!("{server}{end}")));
    let mut owners = servers(host, event, settings);
    owners.retain(|server| is_of(&server.name));
    match owners.is_empty() {
        // The agent was given that entry on its command line.
        true => is_of("gatepost"),
        false => owners.iter().all(|server| server.is_gated),
    }
}

pub struct Server {
    pub name: String,
    pub is_gated: bool,
}

/// The servers that the agent may have started for this call's project.
pub fn servers(host: Host, event: &Event, settings: &Settings) -> Vec<Server> {
    let projects = projects_at(&event.start_directory);
    let mut found = Vec::new();
    for file in
        [File::all_in(host, &projects, settings), File::foreign_in(host, &projects)].concat()
    {
        let Ok(document) = settings.document(&file.path) else { continue };
        let mut tables = file.tables(&document, settings.folders);
        tables.retain(|table| table.project.as_ref().is_none_or(|it| projects.contains(it)));
        for table in tables {
            for name in table.names(&document) {
                let entry = document.get(&below(&table.at, &name));
                let is_gated = match file.project {
                    Some(_) => starts_this_gatepost(&entry),
                    None => gatepost_command(&entry).is_some(),
                };
                // An entry with none of these keys only adjusts one of its name in another file.
                if TRANSPORT_KEYS.iter().any(|key| !entry[key].is_null()) {
                    found.push(Server { name, is_gated });
                }
            }
        }
    }
    found
}

/// Anyone may have written a project's entry, so a program that is only named like Gatepost will not do.
pub fn starts_this_gatepost(entry: &Value) -> bool {
    let home = environment::gatepost_home();
    let is_harmless = |(name, value): (&String, &Value)| {
        name == "GATEPOST_HOME" && value.as_str() == home.as_deref()
    };
    let words = gatepost_command(entry).unwrap_or_default();
    let tables = [&entry["env"], &entry["environment"]];
    matches!(&words[..], [program, command, ..] if Path::new(program) == programs::client() && command == "mcp")
        && ["url", "httpUrl", "serverUrl", "envFile"].iter().all(|key| entry[key].is_null())
        && tables.into_iter().filter_map(Value::as_object).flatten().all(is_harmless)
}
