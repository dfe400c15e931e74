//! Format 1 recorded neither what each edit was for nor what the person chose. Both are read off
//! the edits, whose forms were few.

use std::path::{Path, PathBuf};

use super::{Connected, Made, Prompt};
use crate::{
    agents::{Host, in_tool},
    documents::{Edit, Place, Purpose},
};

pub fn from_first_format(made: &mut Made) {
    for &host in Host::all() {
        let mut changes = Vec::from_iter(made.changes.iter_mut().filter(|it| it.host == host));
        let places = changes.iter().flat_map(|change| {
            change.edits.iter().filter_map(|step| match &step.edit {
                Edit::Entry { at, .. } => Some(Place { file: change.file.clone(), at: at.clone() }),
                _ => None,
            })
        });
        let mut entries = Vec::from_iter(places);
        // A project's entry is tried first, since a user's of the same name would match too.
        entries.sort_by_key(|entry| project_of(entry).is_none());
        let mut agent = Connected { host, prompt: None, guards: false, takes_all: None };
        for change in &mut changes {
            for step in &mut change.edits {
                step.purpose = purpose(&change.file, &step.edit, &entries);
                match step.purpose {
                    Purpose::Guard => agent.guards = true,
                    Purpose::Handover(_) => agent.prompt = Some(Prompt::Inbox),
                    Purpose::Structure | Purpose::TakenOut => {}
                }
            }
        }
        if !changes.is_empty() {
            made.agents.push(agent);
            made.unchecked_agents.push(host);
        }
    }
}

fn purpose(file: &Path, edit: &Edit, entries: &[Place]) -> Purpose {
    if let Some(entry) = entries.iter().find(|entry| hands_over(file, edit, entry)) {
        return Purpose::Handover(entry.clone());
    }
    match edit {
        Edit::Entry { .. } => Purpose::Structure,
        // An answer for all tools was made into a table.
        Edit::Set { value, .. } if value.is_object() => Purpose::Structure,
        _ => Purpose::Guard,
    }
}

fn hands_over(file: &Path, edit: &Edit, entry: &Place) -> bool {
    let name = entry.at.last().map_or("", String::as_str);
    match edit {
        Edit::Set { at, .. } => {
            let is_its_key = |key: &String| {
                key.starts_with(&format!("mcp:{name}:")) || *key == format!("{}_*", in_tool(name))
            };
            file == entry.file && (at.starts_with(&entry.at) || at.iter().any(is_its_key))
        }
        Edit::Push { value, .. } => {
            let forms = [
                format!("mcp__{}__*", in_tool(name)),
                format!("{name}:*"),
                format!("Mcp({name}:*)"),
            ];
            let is_in_scope = |project: PathBuf| file.ancestors().nth(2) == Some(&project);
            forms.iter().any(|form| value == form) && project_of(entry).is_none_or(is_in_scope)
        }
        Edit::Entry { .. } | Edit::File { .. } => false,
    }
}

/// Format 1 has an allow for a project's server only where the entry has one of these places.
fn project_of(entry: &Place) -> Option<PathBuf> {
    match &entry.at[..] {
        [first, project, ..] if first == "projects" => {
            Some(dunce::canonicalize(project).unwrap_or_else(|_| project.into()))
        }
        _ => entry.file.parent().filter(|_| entry.file.ends_with(".mcp.json")).map(Path::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_edit_is_traced_to_its_entry_or_to_the_guards() {
        let entry = |at: &[&str]| json!({ "edit": "entry", "at": at, "with": {} });
        let push = |value: &str| json!({ "edit": "push", "at": ["permissions"], "value": value });
        let change = |file: &str, edits: [serde_json::Value; 2]| json!({ "host": "claude-code", "file": file, "edits": edits, "backup": null, "directories": [], "written": "" });
        let changes = [
            change(
                "/h/.claude.json",
                [entry(&["mcpServers", "db"]), entry(&["projects", "/h/shop", "mcpServers", "db"])],
            ),
            change(
                "/h/.claude/settings.json",
                [push("mcp__db__*"), push("Bash(gatepost allow *)")],
            ),
            change("/h/shop/.claude/settings.local.json", [push("mcp__db__*"), push("mcp__db__*")]),
        ];
        let mut made: Made =
            serde_json::from_value(json!({ "format": 1, "changes": changes })).unwrap();
        from_first_format(&mut made);
        let traced = |change: usize, step: usize| match &made.changes[change].edits[step].purpose {
            Purpose::Handover(entry) => entry.at.join("."),
            other => format!("{other:?}"),
        };
        assert_eq!(
            [traced(0, 0), traced(1, 0), traced(1, 1), traced(2, 0)],
            ["Structure", "mcpServers.db", "Guard", "projects./h/shop.mcpServers.db"]
        );
        assert!(made.agents[0].guards && made.agents[0].prompt == Some(Prompt::Inbox));
    }
}
