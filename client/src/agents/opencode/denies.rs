//! The files that its permissions deny.

use gatepost_proto::Result;

use super::permissions::{Line, lines};
use crate::agents::*;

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
