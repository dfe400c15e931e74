//! The calls of its own tools that a person has told an agent to ask about.
//!
//! No agent tells its hook why it asks, so its rules are read here. They are matched generously: a
//! call that is wrongly taken for one of these costs a question, and the reverse would cost the rule.

use std::{path::Path, sync::LazyLock};

use gatepost_proto::{Result, built_in::Shared};
use regex_lite::Regex;

use super::{
    document::{files_in, read_text, texts},
    host::{Folders, Host},
    permissions::{Verdict, opencode},
    settings::Settings,
    wildcard,
};
use crate::keys::pattern;

/// A call as an agent's rules see it.
pub struct Asked<'a> {
    pub own_name: &'a str,
    pub shared: Option<Shared>,
    /// Its command, paths or URLs, or all its arguments for any other tool.
    pub texts: Vec<String>,
}

/// Rules that cannot be read may cover anything.
pub fn may_cover(host: Host, project: &Path, call: &Asked<'_>) -> bool {
    let read = || {
        let folders = Folders::from_env()?;
        let settings = Settings::new(&folders, None);
        let top = project.ancestors().find(|it| it.join(".git").exists()).unwrap_or(project);
        let mut projects = project.ancestors().take_while(|it| it.starts_with(top));
        projects.try_fold(false, |is_covered, project| {
            Ok(is_covered
                || match host {
                    Host::ClaudeCode => of_claude(&settings, project, call)?,
                    Host::Codex => of_codex(&folders, project, call)?,
                    Host::Opencode => of_opencode(&settings, project, call)?,
                    _ => false,
                })
        })
    };
    let found: Result<bool> = read();
    found.unwrap_or(true)
}

fn of_claude(settings: &Settings, project: &Path, call: &Asked<'_>) -> Result<bool> {
    let covers = |rule: &String| {
        let (tool, specifier) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
        let specifier = specifier.strip_suffix(')').unwrap_or(specifier);
        let is_its = wildcard::matches(tool, call.own_name)
            || call.own_name.starts_with(&format!("{tool}__"))
            || call.shared.is_some_and(|it| it.own_names().contains(&tool));
        // A rule about files also binds the searches, edits and commands that name them.
        let is_about_files =
            ["Edit", "Read"].contains(&tool) && specifier.contains(char::is_alphanumeric);
        let specifier = specifier.trim_start_matches("domain:").trim_end_matches(":*");
        (is_its || is_about_files) && call.has_parts_of(specifier)
    };
    for (file, _) in settings.layers(Host::ClaudeCode, Some(&project.to_owned())) {
        if texts(&settings.get(&file, &["permissions", "ask"])?).iter().any(covers) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `"*": "ask"` is how OpenCode is made to ask at all, so only a narrower rule counts.
fn of_opencode(settings: &Settings, project: &Path, call: &Asked<'_>) -> Result<bool> {
    let names = [&[call.own_name][..], call.shared.map_or(&[][..], Shared::own_names)].concat();
    let covers = |line: &opencode::Line| {
        let is_its = line.action == "external_directory"
            || names.iter().any(|name| wildcard::matches(&line.action, name));
        line.verdict == Verdict::Ask
            && line.resource != "*"
            && is_its
            && call.has_parts_of(&line.resource)
    };
    for (file, _) in settings.layers(Host::Opencode, Some(&project.to_owned())) {
        let document = settings.document(&file)?;
        let mut holders = opencode::agents(&document).into_iter().chain([Vec::new()]);
        if holders.any(|holder| opencode::lines(&document, &holder).iter().any(covers)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn of_codex(folders: &Folders, project: &Path, call: &Asked<'_>) -> Result<bool> {
    let directories = [Host::Codex.directory(folders), project.join(".codex")];
    for file in directories.iter().flat_map(|it| files_in(&it.join("rules"), ".rules")) {
        let prompted = prompted_commands(&read_text(&file)?.unwrap_or_default());
        if call.shared == Some(Shared::Shell) && prompted.iter().any(|it| call.has_parts_of(it)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The words of each rule of Codex's that prompts, as far as they have no alternatives.
fn prompted_commands(rules: &str) -> Vec<String> {
    static PROMPTS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"decision\s*=\s*["']prompt["']"#));
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"pattern\s*=\s*\[((?:\s*["'][^"']*["']\s*,?)*)"#));
    let prompting = rules.split("prefix_rule").filter(|rule| PROMPTS.is_match(rule));
    let words =
        |rule: &str| WORDS.captures(rule).map(|it| it[1].replace(',', " ")).unwrap_or_default();
    prompting.map(words).collect()
}

impl Asked<'_> {
    /// Whether all that the pattern spells out stands in one of its texts, in that order.
    fn has_parts_of(&self, pattern: &str) -> bool {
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

    #[test]
    fn only_the_rules_that_prompt_give_their_first_words() {
        let rules = r#"prefix_rule(pattern = ["ls"], decision = "allow")
            prefix_rule(decision="prompt", pattern=["git", "push", ["-f", "--force"]])"#;
        assert_eq!(
            Vec::from_iter(prompted_commands(rules).iter().map(|it| plain(it))),
            ["git push"]
        );
    }
}
