//! The files that its permissions deny, and the commands that they deny or ask about.

use gatepost_proto::Result;

use super::{
    guards::shell_lines,
    permissions::{Line, lines},
};
use crate::agents::{
    shell_rules::{Bare, Untranslatable},
    *,
};

pub fn of_files(host: Host, settings: &Settings) -> Result<Vec<DeniedFiles>> {
    let mut found = Vec::new();
    for (file, project) in settings.layers(host, None) {
        let lines = lines(&*settings.document(&file)?, &[]);
        for (index, line) in lines.iter().enumerate() {
            let writes_only = match &*line.action {
                "read" | "external_directory" => false,
                "edit" => true,
                _ => continue,
            };
            let is_outranked = lines[index + 1..].iter().any(|later| lifts(later, line));
            if line.permission == Permission::Deny && !is_outranked {
                let glob = as_glob(&line.resource);
                found.extend(DeniedFiles::of(&glob, project.as_deref(), writes_only));
            }
        }
    }
    Ok(found)
}

pub fn of_shell(host: Host, settings: &Settings) -> Result<Vec<ShellRule>> {
    let mut found = Vec::new();
    let mut general = Vec::new();
    let rule = |line: &Line| {
        let is_rule =
            line.permission != Permission::Allow && !shell_rules::is_for_all(&line.resource);
        is_rule.then(|| ShellRule {
            written: line.resource.clone(),
            permission: line.permission,
            command: shell_rules::of_pattern(&line.resource, Bare::WholeCommand),
        })
    };
    for (file, project) in settings.layers_in(host, &projects_here()) {
        let lines = shell_lines(&*settings.document(&file)?, &[]);
        match project {
            Some(_) => found.extend(
                lines
                    .iter()
                    .filter_map(rule)
                    .map(|it| it.untranslatable_if(true, Untranslatable::OfProject)),
            ),
            None => general.extend(lines),
        }
    }
    for (index, line) in general.iter().enumerate() {
        let is_exception = |later: &Line| {
            later.permission != Permission::Deny
                && later.permission != line.permission
                && shell_rules::may_overlap(&later.resource, &line.resource)
        };
        let has_exception = general[index + 1..].iter().any(is_exception);
        found.extend(
            rule(line).map(|it| it.untranslatable_if(has_exception, Untranslatable::HasException)),
        );
    }
    Ok(found)
}

/// Whether a later rule takes all of a deny back. A protection has no exceptions for a part.
fn lifts(later: &Line, deny: &Line) -> bool {
    later.permission != Permission::Deny
        && wildcard::matches(&later.action, &deny.action)
        && wildcard::matches(&later.resource, &deny.resource)
}

/// In its patterns `*` also matches a slash.
fn as_glob(pattern: &str) -> String {
    let part = |(index, part): (usize, &str)| match part {
        "$HOME" if index == 0 => "~".to_owned(),
        "*" | "**" => "**".to_owned(),
        _ if part.starts_with('*') => format!("**/*{}", part.trim_start_matches('*')),
        _ => part.to_owned(),
    };
    Vec::from_iter(pattern.split('/').enumerate().map(part)).join("/").replace("**/**", "**")
}
