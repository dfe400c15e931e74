use gatepost_proto::{Effect, Name, Result, Rule};

use super::output;
use crate::{
    Control,
    agents::Folders,
    portable::{Portable, PortableProtection, PortableRule, holds_key},
};

const HEADING: &str = "# gatepost import FILE adds these, and lists the secrets to set.";

pub fn run() -> Result<()> {
    let control = Control::from_env()?;
    let mut setup = Portable::of_daemon(&control)?;
    let replaced = Vec::from_iter(setup.redact().into_values().flatten().map(|(name, _)| name));
    let mut rules = lasting(&control)?;
    for rule in &mut rules {
        if rule.reason.take_if(|reason| holds_key("", reason)).is_some() {
            output::warn(&format!(
                "rule {} is exported without its reason, since that may hold a key",
                rule.id
            ));
        }
    }
    setup.protections = protections(&rules);
    for (effect, mut rule) in about_tools(&rules) {
        if setup.label(&rule.label).is_none() && rule.label != Name::host() {
            continue;
        }
        if rule.conditions.iter().any(|condition| has_key(condition)) && effect.restricts() {
            rule.conditions.clear();
            output::warn(&format!(
                "the {effect} of {rule} is exported without its conditions, since one may hold a key"
            ));
        }
        match effect {
            Effect::Block => setup.blocks.push(rule),
            Effect::Ask => setup.asks.push(rule),
            Effect::Classify => setup.classes.push(rule),
            _ => {}
        }
    }
    setup.leave_home(&Folders::from_env()?.home);
    output::relay(&format!("{HEADING}\n{}", setup.to_toml()?))?;
    if !replaced.is_empty() {
        output::note(format!(
            "These names stand for values that may be keys: {}.",
            replaced.join(", ")
        ));
    }
    output::note(
        "Read it before you share it, since it has your URLs, paths, conditions and reasons.",
    );
    Ok(())
}

/// The rules that have no end and still cover something.
pub fn lasting(control: &Control) -> Result<Vec<Rule>> {
    let mut rules = control.rules()?.rules;
    rules.retain(|rule| rule.session.is_none() && rule.expires_at.is_none() && !rule.is_void);
    Ok(rules)
}

/// A class is given for each tool that it is pinned to, so that it reaches no tool that the person
/// has not seen.
pub fn about_tools(rules: &[Rule]) -> Vec<(Effect, PortableRule)> {
    let mut found = Vec::new();
    for rule in rules.iter().filter(|rule| rule.effect != Effect::Protect) {
        let tools = match rule.effect == Effect::Classify && !rule.tools.is_empty() {
            true => Vec::from_iter(rule.tools.iter().filter(|it| !rule.changed_tools.contains(it))),
            false => vec![&rule.glob],
        };
        found.extend(tools.into_iter().map(|it| (rule.effect, PortableRule::of(rule, it.clone()))));
    }
    found
}

pub fn protections(rules: &[Rule]) -> Vec<PortableProtection> {
    rules.iter().filter(|rule| rule.effect == Effect::Protect).map(PortableProtection::of).collect()
}

fn has_key(condition: &str) -> bool {
    let (argument, rest) = condition.split_once(' ').unwrap_or_default();
    holds_key(argument, rest.split_once(' ').unwrap_or_default().1)
}
