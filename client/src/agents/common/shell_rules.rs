//! The shell commands that a person has told an agent to refuse or to ask about.
//!
//! A rule of Gatepost's names a command by its first words. A pattern that says anything else has no
//! such rule, and none is guessed for it.

use gatepost_proto::Result;

use super::{
    settings::{Settings, projects_here},
    stance::Permission,
};
use crate::{agents::Host, documents::texts};

/// One deny or ask of an agent's.
#[derive(Debug, Clone, PartialEq)]
pub struct ShellRule {
    /// As the agent's file has it.
    pub written: String,
    pub permission: Permission,
    /// The words that its commands start with, or why it cannot be put so.
    pub command: Result<String, Untranslatable>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Untranslatable {
    Pattern,
    Exact,
    HasException,
    Conditional,
    OfProject,
}

impl Untranslatable {
    /// In words that follow "since".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Pattern => "it is not the first words of a command, each whole and plain",
            Self::Exact => "it holds only for the command with no further word",
            Self::HasException => "another rule of the agent's makes an exception to it",
            Self::Conditional => "it holds only in some modes or for some arguments",
            Self::OfProject => "it holds only in this project",
        }
    }
}

/// What a pattern without a wildcard means to an agent.
#[derive(Clone, Copy, PartialEq)]
pub enum Bare {
    WholeCommand,
    FirstWords,
}

impl ShellRule {
    /// A rule that is already untranslatable keeps its earlier reason.
    pub fn untranslatable_if(self, holds: bool, reason: Untranslatable) -> Self {
        let command = self.command.and_then(|words| if holds { Err(reason) } else { Ok(words) });
        Self { command, ..self }
    }
}

/// For an agent whose lists `permissions.deny` and `permissions.ask` have rules such as
/// `Bash(git push *)`. `tools` are its names for its shell.
pub fn in_permissions(
    host: Host,
    tools: &[&str],
    bare: Bare,
    settings: &Settings,
) -> Result<Vec<ShellRule>> {
    let mut found = Vec::new();
    for (file, project) in settings.layers_in(host, &projects_here()) {
        for (list, permission) in [("deny", Permission::Deny), ("ask", Permission::Ask)] {
            let rules = texts(&settings.get(&file, &["permissions", list])?);
            let rules = rules.iter().filter_map(|rule| listed(rule, permission, tools, bare));
            found.extend(
                rules.map(|it| it.untranslatable_if(project.is_some(), Untranslatable::OfProject)),
            );
        }
    }
    Ok(found)
}

/// Nothing for a rule about another tool, and for one about every command, which only sets how the
/// agent uses its shell.
pub fn listed(rule: &str, permission: Permission, tools: &[&str], bare: Bare) -> Option<ShellRule> {
    let (tool, pattern) = rule.trim().strip_suffix(')')?.split_once('(')?;
    let pattern = pattern.strip_suffix(":*").map_or(pattern.to_owned(), |it| format!("{it} *"));
    (tools.contains(&tool) && !is_for_all(&pattern)).then(|| ShellRule {
        written: rule.to_owned(),
        permission,
        command: of_pattern(&pattern, bare),
    })
}

pub fn is_for_all(pattern: &str) -> bool {
    pattern.chars().all(|c| c == '*' || c == ' ')
}

/// For a pattern in which `*` stands for any text.
pub fn of_pattern(pattern: &str, bare: Bare) -> Result<String, Untranslatable> {
    match pattern.trim().strip_suffix(" *") {
        Some(start) => of_words(start.split_whitespace()),
        None if bare == Bare::FirstWords => of_words(pattern.split_whitespace()),
        None => of_words(pattern.split_whitespace()).and(Err(Untranslatable::Exact)),
    }
}

/// Each word must mean to a shell just what its letters say.
pub fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String, Untranslatable> {
    let words = Vec::from_iter(words);
    let is_plain = |word: &&str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+".contains(c))
    };
    let has_program = words.first().is_some_and(|it| !it.starts_with('-') && !it.contains('='));
    match has_program && words.iter().all(is_plain) {
        true => Ok(words.join(" ")),
        false => Err(Untranslatable::Pattern),
    }
}

/// Whether some command could match both patterns, as far as their starts tell.
pub fn may_overlap(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| it.split(['*', '?']).next().unwrap_or_default());
    one.starts_with(other) || other.starts_with(one)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(rule: &str, bare: Bare) -> Option<Result<String, Untranslatable>> {
        Some(listed(rule, Permission::Deny, &["Bash"], bare)?.command)
    }

    #[test]
    fn only_whole_first_words_are_translated() {
        for rule in ["Bash(git push:*)", "Bash(git push *)", " Bash(git  push *) "] {
            assert_eq!(command(rule, Bare::WholeCommand), Some(Ok("git push".to_owned())));
        }
        for pattern in [
            "git * main",
            "rm -rf /*",
            "git pu*",
            "* --force *",
            "curl | sh:*",
            "rm ~ *",
            "A=1 b *",
        ] {
            let found = command(&format!("Bash({pattern})"), Bare::FirstWords);
            assert_eq!(found, Some(Err(Untranslatable::Pattern)), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_without_a_wildcard_means_what_it_does_to_its_agent() {
        assert_eq!(command("Bash(env)", Bare::WholeCommand), Some(Err(Untranslatable::Exact)));
        assert_eq!(command("Bash(env)", Bare::FirstWords), Some(Ok("env".to_owned())));
    }

    #[test]
    fn a_rule_for_every_command_or_for_another_tool_is_none() {
        for rule in ["Bash", "Bash()", "Bash(*)", "Bash(:*)", "Read(a *)"] {
            assert_eq!(command(rule, Bare::FirstWords), None, "{rule}");
        }
    }
}
