//! Its permissions, where the last rule that matches wins and everything else runs.
//!
//! Version 1 has the table `permission`. Version 2 reads that too, and then its list `permissions`,
//! which version 1 refuses to start with.

use std::path::Path;

use gatepost_proto::Result;
use serde_json::{Value, json};

use crate::agents::*;
use crate::documents::{At, Document, Edit, Edits, Purpose, at, below};

pub const TABLE: &str = "permission";
pub const LIST: &str = "permissions";

/// OpenCode's own actions that look like a server's tools.
const BUILT_IN: [&str; 7] = [
    "apply_patch",
    "doom_loop",
    "external_directory",
    "list_mcp_resources",
    "plan_enter",
    "plan_exit",
    "read_mcp_resource",
];

pub struct Line {
    pub action: String,
    pub resource: String,
    pub permission: Permission,
    form: Form,
}

enum Form {
    /// In the older table `tools`.
    Switch,
    /// The value at this place in the table.
    Answer(At),
    /// This item of the list.
    Item(Value),
}

/// Where the settings of each of OpenCode's own agents are, such as `build` and `plan`.
pub fn agents(document: &Document) -> Vec<At> {
    let of = |table: &'static str| {
        document.keys(&at(&[table])).into_iter().map(move |name| at(&[table, &name]))
    };
    ["agent", "agents", "mode"].into_iter().flat_map(of).collect()
}

/// The rules at the top of a file, or those of one agent, in the order in which OpenCode reads them.
pub fn lines(document: &Document, holder: &[String]) -> Vec<Line> {
    let line = |action: &str, resource: &str, effect: &Value, form| {
        let permission = match effect {
            allow if allow == "allow" || allow == true => Permission::Allow,
            ask if ask == "ask" => Permission::Ask,
            _ => Permission::Deny,
        };
        Line { action: action.to_owned(), resource: resource.to_owned(), permission, form }
    };
    let tools = below(holder, "tools");
    let table = below(holder, TABLE);
    let mut lines = Vec::new();
    for tool in document.keys(&tools) {
        lines.push(line(&tool, "*", &document.get(&below(&tools, &tool)), Form::Switch));
    }
    if let answer @ Value::String(_) = document.get(&table) {
        lines.push(line("*", "*", &answer, Form::Answer(below(&table, "*"))));
    }
    for action in document.keys(&table) {
        let place = below(&table, &action);
        match document.get(&place) {
            Value::Object(answers) => lines.extend(document.keys(&place).iter().map(|resource| {
                line(&action, resource, &answers[resource], Form::Answer(below(&place, resource)))
            })),
            answer => lines.push(line(&action, "*", &answer, Form::Answer(place))),
        }
    }
    for item in document.get(&below(holder, LIST)).as_array().into_iter().flatten() {
        let [action, resource] =
            ["action", "resource"].map(|key| item[key].as_str().unwrap_or("*"));
        lines.push(line(action, resource, &item["effect"], Form::Item(item.clone())));
    }
    lines
}

/// One answer for everything becomes the first of a table's, so that others can follow it.
pub fn make_table(file: &Path, document: &Document, place: &[String]) -> Edits {
    let is_answer = |length: &usize| document.get(&place[..*length]).is_string();
    let place = (1..=place.len()).find(is_answer).map(|length| &place[..length]);
    let edit = place.map(|place| Edit::set(place.to_vec(), json!({ "*": document.get(place) })));
    Vec::from_iter(edit.map(|edit| edit.to(file, Purpose::Structure)))
}

pub fn stance(listed: &Listed, settings: &Settings) -> Result<Stance> {
    let prefix = format!("{}_", in_tool(listed.name));
    let mut stance = Stance { rewrites_names: true, ..Stance::new(prefix.clone()) };
    let mut asks = Vec::new();
    let mut agents_rules = Vec::new();
    let mut refusal = None;
    for (file, project) in settings.layers(listed.host, listed.project) {
        // A tool's call has the resource `*`.
        let is_about_tools = |line: &Line| {
            wildcard::matches(&line.resource, "*")
                && line.action.contains(['_', '*', '?'])
                && !BUILT_IN.contains(&&*line.action)
        };
        let document = settings.document(&file)?;
        let of_agents = agents(&document).into_iter().flat_map(|agent| lines(&document, &agent));
        agents_rules.extend(of_agents.filter(is_about_tools).map(|line| (file.clone(), line)));
        for line in lines(&document, &[]).into_iter().filter(is_about_tools) {
            stance.add(&line.action, line.permission, &file, project.is_none());
            match line.permission {
                _ if !wildcard::may_reach(&line.action, &prefix) => {}
                Permission::Ask => asks.push((file.clone(), line)),
                // Tables are merged key by key, so such a refusal can end up before the allow.
                Permission::Deny if file != listed.file || matches!(line.form, Form::Switch) => {
                    refusal = Some((file.clone(), line.action))
                }
                _ => {}
            }
        }
    }
    stance.rules.reverse();
    let for_all = stance
        .rules
        .iter()
        .find(|rule| rule.is_general && wildcard::covers(&rule.pattern, &prefix));
    stance.runs_the_rest = for_all.is_none_or(|rule| rule.permission == Permission::Allow);

    let built_in = BUILT_IN.iter().find(|action| action.starts_with(&prefix));
    for (file, line) in asks {
        let edit = allow_in_place_of(&line, &prefix).filter(|_| file == listed.file);
        stance.keeps_asking = Some(match (edit, &refusal, built_in) {
            (_, Some((file, action)), _) => format!(
                "an allow could outrank the refusal of {action} in {}",
                settings.folders.shown(file)
            ),
            (_, _, Some(action)) => {
                format!("an allow of {prefix}* would cover its own {action} too")
            }
            (None, ..) if matches!(line.form, Form::Answer(_)) && file == listed.file => format!(
                "an allow of {prefix}* would outrank a project's refusal of {}",
                line.action
            ),
            (None, ..) => {
                format!("{} has it ask about {}", settings.folders.shown(&file), line.action)
            }
            (Some(edit), ..) => {
                stance.hand_over(listed, &file, edit);
                continue;
            }
        });
    }
    for (file, line) in agents_rules {
        stance.add(&line.action, line.permission, &file, false);
    }
    stance.note_asks(settings, |rule| !rule.is_general);
    Ok(stance)
}

/// The allow stands where the ask did, so every later refusal still wins over it.
fn allow_in_place_of(line: &Line, prefix: &str) -> Option<Edit> {
    let is_own = line.action.starts_with(prefix);
    let action = if is_own { line.action.clone() } else { format!("{prefix}*") };
    if !is_own && !wildcard::covers(&line.action, prefix) {
        return None;
    }
    match &line.form {
        Form::Answer(place) if is_own => Some(Edit::set(place.clone(), "allow")),
        // A project's value for a key takes that key's place, and so would stand before a new key.
        Form::Answer(_) | Form::Switch => None,
        Form::Item(item) => {
            let value = json!({ "action": action, "resource": "*", "effect": "allow" });
            Some(Edit::Push { at: at(&[LIST]), value, after: Some(item.clone()) })
        }
    }
}
