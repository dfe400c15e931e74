//! Its permissions, whose rules are ranked by where they come from and then by their priority.

use std::path::PathBuf;

use gatepost_proto::Result;
use serde_json::Value;

use super::{HOST, hooks::EVENTS};
use crate::agents::*;
use crate::documents::{Edit, Edits, Purpose, at, files_in, texts};

/// Of equal priorities the first that is loaded wins, so this file's name puts it last.
const ALLOWS: &str = "zz-gatepost.toml";
/// A longer name is cut inside the names of its tools, and no rule matches those.
const MAX_NAME: usize = 25;
const CONDITIONS: [&str; 4] = ["argsPattern", "interactive", "subagent", "toolAnnotations"];

/// A rule of a policy file. The rank of one from the person's own policies is its priority.
struct Policy {
    rank: i64,
    pattern: String,
    permission: Permission,
    file: PathBuf,
    is_general: bool,
}

/// A rule as its policy file has it.
pub struct Written {
    pub rule: Value,
    pub rank: i64,
    pub permission: Permission,
    file: PathBuf,
    pub is_general: bool,
}

pub fn stance(listed: &Listed, settings: &Settings) -> Result<Stance> {
    let Listed { name, entry, .. } = *listed;
    let mut stance = Stance::new(format!("mcp_{name}_"));
    stance.add_own(listed, texts(&entry["excludeTools"]), Permission::Deny);
    let layers = settings.layers(listed.host, listed.project);
    for (list, permission) in [
        ("exclude", Permission::Deny),
        ("confirmationRequired", Permission::Ask),
        ("allowed", Permission::Allow),
    ] {
        for (file, project) in &layers {
            for tool in texts(&settings.get(file, &["tools", list])?)
                .into_iter()
                .filter(|it| it.starts_with("mcp_"))
            {
                stance.add(tool, permission, file, project.is_none());
            }
        }
    }
    let own = listed.host.main_file(settings.folders);
    let is_trusted = entry["trust"] == true
        || texts(&settings.get(&own, &["mcp", "allowed"])?).contains(&name.to_owned());
    stance.add_own(listed, is_trusted.then_some("*"), Permission::Allow);
    let mut policies = policies(settings)?;
    policies.sort_by_key(|policy| -policy.rank);
    policies.iter().for_each(|it| stance.add(&it.pattern, it.permission, &it.file, it.is_general));

    let reaches = |policy: &&Policy| wildcard::may_reach(&policy.pattern, &stance.prefix);
    let outranked = policies
        .iter()
        .filter(reaches)
        .find(|it| it.rank <= 0 && it.permission != Permission::Allow);
    let is_matchable = name.len() <= MAX_NAME
        && !stance.prefix.starts_with("mcp_mcp_")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    if let Some(policy) = outranked.filter(|_| !is_trusted) {
        let file = settings.folders.shown(&policy.file);
        stance.keeps_asking =
            Some(format!("an allow would outrank the rule for {} in {file}", policy.pattern));
    } else if !is_trusted && !is_matchable {
        stance.keeps_asking = Some(format!(
            "its policies cannot match the name {name}; give the entry a short, plain one"
        ));
    } else if !is_trusted {
        // Not in plan mode, whose refusals have the lowest rank of all.
        let rule = "toolName = \"*\"\ndecision = \"allow\"\npriority = 0\nmodes = [\"default\", \"autoEdit\", \"yolo\"]";
        let text = format!(
            "# Gatepost asks about {name}. Any rule of yours outranks this one.\n[[rule]]\nmcpName = \"{name}\"\n{rule}\n\n"
        );
        let allow = policy_edits(ALLOWS, text, Purpose::Handover(listed.place()), settings)?;
        match EVENTS.for_connected_server(listed.host, &stance.prefix) {
            Ok(hook) => {
                stance.hand_over(listed, &own, hook);
                stance.handover.extend(allow);
            }
            Err(error) => stance.keeps_asking = Some(error.message),
        }
        stance.note_asks(settings, |_| true);
    }
    stance.keep_only(listed, &entry["includeTools"]);
    Ok(stance)
}

/// Puts text into a policy file, and has that file read if the person has moved their policies.
pub fn policy_edits(
    name: &str,
    text: String,
    purpose: Purpose,
    settings: &Settings,
) -> Result<Edits> {
    let own = HOST.main_file(settings.folders);
    let file = HOST.directory(settings.folders).join("policies").join(name);
    let mut edits = vec![Edit::File { text }.to(&file, purpose)];
    if !texts(&settings.get(&own, &["policyPaths"])?).is_empty() {
        edits.push(
            Edit::push(at(&["policyPaths"]), file.display().to_string())
                .to(&own, Purpose::Structure),
        );
    }
    Ok(edits)
}

fn policies(settings: &Settings) -> Result<Vec<Policy>> {
    let mut found = Vec::new();
    for Written { rule, rank, permission, file, is_general } in
        written_policies(&settings.projects(HOST), settings)?
    {
        let policy = |pattern| Policy { rank, pattern, permission, file: file.clone(), is_general };
        found.extend(patterns(&rule).into_iter().map(policy));
    }
    Ok(found)
}

pub fn written_policies(projects: &[PathBuf], settings: &Settings) -> Result<Vec<Written>> {
    const LOWER: i64 = -1000;
    let folders = settings.folders;
    let directory = HOST.directory(settings.folders);
    let moved = texts(&settings.get(&HOST.main_file(folders), &["policyPaths"])?);
    let mut places = Vec::from_iter(moved.iter().map(|path| (folders.expand(path), 0)));
    places.extend(moved.is_empty().then(|| (directory.join("policies"), 0)));
    places.extend(HOST.system_directory().map(|system| (system.join("policies"), -LOWER)));
    places.extend(
        files_in(&directory.join("extensions"), "").iter().map(|it| (it.join("policies"), LOWER)),
    );
    let projects = projects.iter().map(|project| project.join(".gemini"));
    let is_own = |place: &PathBuf| is_same_file(place, &directory);
    places.extend(
        projects.filter(|place| !is_own(place)).map(|place| (place.join("policies"), LOWER)),
    );

    let mut found = Vec::new();
    for (place, tier) in places {
        for file in if place.is_file() { vec![place] } else { files_in(&place, ".toml") } {
            let rules = settings.get(&file, &["rule"])?;
            let rules = rules.as_array().map_or(&[][..], Vec::as_slice);
            // Gemini skips a link, and a whole file for one bad rule. Its refusals count here all the same.
            let is_loaded = !file.is_symlink() && rules.iter().all(is_well_formed);
            for rule in rules.iter().filter(|rule| is_loaded || rule["decision"] != "allow") {
                let permission = match rule["decision"].as_str() {
                    Some("allow") => Permission::Allow,
                    Some("ask_user") => Permission::Ask,
                    _ => Permission::Deny,
                };
                let modes = texts(&rule["modes"]);
                let always = CONDITIONS.iter().all(|key| rule[key].is_null())
                    && (modes.is_empty() || modes.iter().any(|it| it == "default"));
                let rank = tier + rule["priority"].as_i64().unwrap_or(0);
                let is_general = always && tier > LOWER;
                found.push(Written {
                    rule: rule.clone(),
                    rank,
                    permission,
                    file: file.clone(),
                    is_general,
                });
            }
        }
    }
    Ok(found)
}

fn is_well_formed(rule: &Value) -> bool {
    rule["priority"].as_u64().is_some_and(|priority| priority < 1000)
        && !texts(&rule["toolName"]).is_empty()
        && ["allow", "ask_user", "deny"].iter().any(|decision| rule["decision"] == *decision)
}

fn patterns(rule: &Value) -> Vec<String> {
    let mut tools = texts(&rule["toolName"]);
    tools.extend(rule["toolName"].is_null().then(|| "*".to_owned()));
    match rule["mcpName"].as_str() {
        Some(server) => tools.iter().map(|tool| format!("mcp_{server}_{tool}")).collect(),
        None => tools.into_iter().filter(|tool| tool == "*" || tool.starts_with("mcp_")).collect(),
    }
}
