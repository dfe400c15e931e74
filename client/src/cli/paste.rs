//! Commands that are printed to be pasted.

use gatepost_proto::{Name, NarrowRule, text};

use crate::adopt::shell;

/// No text that a model reads names a command that allows, so an agent's shell gets only the rule.
pub fn allow(rule: &NarrowRule, profile: Option<&Name>) -> String {
    let conditions = rule.conditions.iter().map(|it| format!(" --where {}", quoted(it)));
    let profile = profile.map(|profile| format!(" --profile {profile}"));
    let only = rule.only.as_ref().map(|names| format!(" --only {}", word(names)));
    let start = if shell::agent().is_some() { "" } else { "gatepost allow " };
    format!(
        "{start}{}{}",
        quoted(&rule.calls),
        String::from_iter(conditions.chain(profile).chain(only))
    )
}

/// Nothing in an agent's shell, for the same reason.
pub fn revoke(id: &str) -> Option<String> {
    shell::agent().is_none().then(|| format!("gatepost rules revoke {}", word(id)))
}

/// A word with quotes only where a shell needs them.
pub fn word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    if is_plain && !word.is_empty() { word.to_owned() } else { quoted(word) }
}

/// The text is a server's or an agent's choice.
fn quoted(word: &str) -> String {
    format!("'{}'", text::visible(word).replace('\'', r"'\''"))
}
