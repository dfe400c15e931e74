//! Its permissions, where a deny outranks an ask, and an ask an allow, in whichever file they are.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;

use super::{HOST, hooks::EVENTS};
use crate::agents::*;
use crate::documents::{at, texts};

pub fn stance(listed: &Listed, settings: &Settings) -> Result<Stance> {
    let folders = settings.folders;
    let mut stance =
        Stance { rewrites_names: true, ..Stance::new(format!("mcp__{}__", in_tool(listed.name))) };
    let layers = settings.layers(HOST, listed.project);
    for (list, permission) in
        [("deny", Permission::Deny), ("ask", Permission::Ask), ("allow", Permission::Allow)]
    {
        for (file, project) in &layers {
            let is_personal =
                project.as_ref().is_none_or(|project| *file == personal_settings(project));
            let is_general = (project.is_none() || listed.project.is_some())
                && (is_personal || permission != Permission::Allow);
            for rule in texts(&settings.get(file, &["permissions", list])?) {
                pattern(&rule)
                    .into_iter()
                    .for_each(|pattern| stance.add(pattern, permission, file, is_general));
            }
        }
    }
    let state = HOST.main_file(folders);
    let projects = match listed.project {
        Some(_) => Vec::from_iter(listed.at.get(1).cloned()),
        None => settings.document(&state)?.keys(&at(&["projects"])),
    };
    for project in projects {
        let allowed = texts(&settings.get(&state, &["projects", &project, "allowedTools"])?);
        for pattern in allowed.iter().filter_map(|rule| pattern(rule)) {
            stance.add(pattern, Permission::Allow, &state, listed.project.is_some());
        }
    }

    for (file, project) in &layers {
        let permissions = settings.get(file, &["permissions"])?;
        stance.runs_the_rest |=
            ["auto", "bypassPermissions"].iter().any(|mode| permissions["defaultMode"] == *mode);
        if permissions["defaultMode"] == "dontAsk" || permissions["denyInsteadOfPrompting"] == true
        {
            let reason = format!(
                "{} has it refuse what it would ask about, and an allow would lift that",
                folders.shown(file)
            );
            return Ok(Stance { keeps_asking: Some(reason), ..stance });
        }
        if project.is_none() && settings.get(file, &["disableAllHooks"])? == true {
            stance.keeps_asking = Some(format!("{} switches its hooks off", folders.shown(file)));
        }
    }
    let own = listed
        .project
        .map_or_else(|| HOST.directory(folders).join("settings.json"), |it| personal_settings(it));
    match EVENTS.for_connected_server(HOST, &stance.prefix) {
        Ok(edit) => stance.hand_over(listed, &own, edit),
        Err(error) => stance.keeps_asking = Some(error.message),
    }
    stance.note_asks(settings, |_| true);
    Ok(stance)
}

/// A server's name alone stands for all its tools.
fn pattern(rule: &str) -> Option<String> {
    let rest = rule.strip_prefix("mcp__").filter(|rest| !rest.contains('('))?;
    Some(if rest.contains("__") || rest.ends_with('*') {
        rule.to_owned()
    } else {
        format!("{rule}__*")
    })
}

/// Claude Code keeps this file out of the repository.
fn personal_settings(project: &Path) -> PathBuf {
    project.join(".claude").join("settings.local.json")
}
