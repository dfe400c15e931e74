//! The agents whose say on tools is a few lists, which their facts name.

use gatepost_proto::Result;
use serde_json::Value;

use super::{
    facts::{Handover, Meaning},
    listed::Listed,
    settings::Settings,
    stance::{EachTool, Permission, Stance, in_tool},
};
use crate::documents::{at, texts};

pub fn stance(listed: &Listed, settings: &Settings) -> Result<Stance> {
    let facts = listed.host.facts();
    let [before, after] = facts.around_name;
    let mut stance = Stance::new(format!("{before}{}{after}", listed.name));
    stance.runs_the_rest = facts.runs_the_rest;
    for list in facts.tool_lists {
        let in_entry = list.keys.iter().fold(listed.entry, |value, key| &value[key]);
        let permission = match list.meaning {
            Meaning::OnlyIfAny if texts(in_entry).is_empty() => continue,
            Meaning::Only | Meaning::OnlyIfAny => {
                stance.keep_only(listed, in_entry);
                continue;
            }
            Meaning::Refused => Permission::Deny,
            Meaning::Asked => Permission::Ask,
            Meaning::Allowed => Permission::Allow,
        };
        // An agent that must be told each tool's name takes a pattern for the name of no tool.
        let is_meant = |name: &String| {
            permission != Permission::Allow
                || facts.handover != Handover::Each
                || !name.contains(['*', '?'])
        };
        if list.is_in_entry {
            stance.add_own(listed, own_names(in_entry).into_iter().filter(is_meant), permission);
            continue;
        }
        for (file, project) in settings.layers(listed.host, listed.project) {
            let names = texts(&settings.get(&file, list.keys)?).into_iter().filter(is_meant);
            for name in names.filter(|name| name.starts_with(before) && name.contains(after)) {
                stance.add(
                    pattern(&name, listed, permission),
                    permission,
                    &file,
                    project.is_none(),
                );
            }
        }
    }
    if let Some(list) = facts.tool_lists.iter().find(|list| list.meaning == Meaning::Allowed) {
        let (file, list, prefix) = match list.is_in_entry {
            true => (listed.file.to_owned(), [listed.at, &at(list.keys)].concat(), String::new()),
            false => {
                (listed.host.main_file(settings.folders), at(list.keys), stance.prefix.clone())
            }
        };
        let each = EachTool::InList { list, prefix };
        match facts.handover {
            Handover::All => stance.hand_over(listed, &file, each.edit("*")),
            Handover::Each => stance.each_tool = Some((file, each)),
            Handover::None | Handover::Special => {}
        }
    }
    Ok(stance)
}

/// A switch such as `trust` stands for a list of all tools.
fn own_names(list: &Value) -> Vec<String> {
    if *list == true { vec!["*".to_owned()] } else { texts(list) }
}

/// A name in an agent's settings, as a pattern. A server's name alone stands for all its tools.
fn pattern(name: &str, listed: &Listed, permission: Permission) -> String {
    let [before, after] = listed.host.facts().around_name;
    let rest = &name[before.len()..];
    let rest = match rest.contains(after) || rest.ends_with('*') || before != "mcp__" {
        true => rest.to_owned(),
        false => format!("{rest}{after}*"),
    };
    // The agent may have replaced odd characters of the server's name, and a refusal must not be missed.
    match rest
        .strip_prefix(&(in_tool(listed.name) + after))
        .filter(|_| permission != Permission::Allow)
    {
        Some(tool) => format!("{before}{}{after}{tool}", listed.name),
        None => format!("{before}{rest}"),
    }
}
