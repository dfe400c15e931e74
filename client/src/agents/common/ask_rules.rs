//! The calls of its own tools that a person has told an agent to ask about.
//!
//! No agent tells its hook why it asks, so its rules are read. They are matched generously: a call
//! that is wrongly taken for one of these costs a question, and the reverse would cost the rule.

use std::path::PathBuf;

use gatepost_proto::{Result, built_in::Shared};

use super::{settings::Settings, wildcard};
use crate::{agents::Host, documents::texts};

/// A call as an agent's rules see it.
pub struct Asked<'a> {
    pub own_name: &'a str,
    pub shared: Option<Shared>,
    /// Its command, paths or URLs, or all its arguments for any other tool.
    pub texts: Vec<String>,
}

/// For an agent whose list `permissions.ask` has rules such as `Bash(git push:*)`. `aliases` are its
/// further names for the shared tools there.
pub fn in_permissions(
    host: Host,
    aliases: &[(&str, Shared)],
    call: &Asked<'_>,
    projects: &[PathBuf],
    settings: &Settings,
) -> Result<bool> {
    let covers = |rule: &String| {
        let (tool, specifier) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
        let specifier = specifier.strip_suffix(')').unwrap_or(specifier);
        let is_its = wildcard::matches(tool, call.own_name)
            || call.own_name.starts_with(&format!("{tool}__"))
            || call
                .shared
                .is_some_and(|it| it.own_names().contains(&tool) || aliases.contains(&(tool, it)));
        // A rule about files also binds the searches, edits and commands that name them.
        let is_about_files =
            ["Edit", "Read"].contains(&tool) && specifier.contains(char::is_alphanumeric);
        let specifier = specifier.trim_start_matches("domain:").trim_end_matches(":*");
        (is_its || is_about_files) && call.has_parts_of(specifier)
    };
    for (file, _) in settings.layers_in(host, projects) {
        if texts(&settings.get(&file, &["permissions", "ask"])?).iter().any(covers) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Asked<'_> {
    /// Whether all that the pattern spells out stands in one of its texts, in that order.
    pub fn has_parts_of(&self, pattern: &str) -> bool {
        let pattern = plain(pattern);
        let literal = pattern.split(['[', '{']).next().unwrap_or_default();
        let parts = literal.trim_start_matches(['~', '.', '/']).split(['*', '?']);
        let parts = Vec::from_iter(parts.map(|part| part.trim_matches(['/', ' '])));
        self.texts.iter().map(|text| plain(text)).any(|text| {
            parts.iter().try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        })
    }
}

/// A text without the quotes, escapes, spacing and case that change nothing about a command.
fn plain(text: &str) -> String {
    let bare = text.replace(['"', '\'', '\\'], "").to_lowercase();
    Vec::from_iter(bare.split_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, text: &str) -> bool {
        Asked { own_name: "", shared: None, texts: vec![text.to_owned()] }.has_parts_of(pattern)
    }

    #[test]
    fn a_pattern_covers_its_words_wherever_they_stand() {
        assert!(covers("git push *", "ls && timeout 5 git  'push'") && covers("", "ls"));
        assert!(covers("./src/**/*.rs", "/p/src/a.rs") && covers("~/.ssh/**", "/home/me/.ssh/id"));
        assert!(!covers("git push *", "git status") && !covers("./src/**/*.rs", "/p/src/a.md"));
    }
}
