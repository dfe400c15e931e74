use std::path::Path;

use gatepost_proto::{Effect, Name, Result};

use super::output;
use crate::{
    Control,
    agents::Folders,
    portable::{Portable, PortableRule, holds_key},
};

const HEADING: &str = "# gatepost import FILE adds these, and lists the secrets to set.";

pub fn run() -> Result<()> {
    let control = Control::from_env()?;
    let mut setup = Portable::of_daemon(&control)?;
    let replaced = Vec::from_iter(setup.redact().into_values().flatten().map(|(name, _)| name));
    for (effect, mut rule) in lasting_rules(&control)? {
        if setup.label(&rule.label).is_none() && rule.label != Name::host() {
            continue;
        }
        if rule.conditions.iter().any(|condition| has_key(condition)) && effect == Effect::Block {
            rule.conditions.clear();
            output::warn(&format!(
                "the block of {rule} is exported without its conditions, since one may hold a key"
            ));
        }
        match effect {
            Effect::Block => setup.blocks.push(rule),
            Effect::Classify => setup.classes.push(rule),
            _ => {}
        }
    }
    setup.move_home(&Folders::from_env()?.home, Path::new("~"));
    output::relay(&format!("{HEADING}\n{}", setup.to_toml()?))?;
    if !replaced.is_empty() {
        output::note(format!(
            "These names stand for values that may be keys: {}.",
            replaced.join(", ")
        ));
    }
    output::note("Read it before you share it, since it has your URLs, paths and conditions.");
    Ok(())
}

/// The rules that have no end and still cover something. A class is given for each tool that it is
/// pinned to, so that it reaches no tool that the person has not seen.
pub fn lasting_rules(control: &Control) -> Result<Vec<(Effect, PortableRule)>> {
    let mut found = Vec::new();
    for rule in control.rules()?.rules {
        let is_lasting = rule.session.is_none() && rule.expires_at.is_none();
        if !is_lasting || rule.is_void {
            continue;
        }
        let tools = match rule.effect == Effect::Classify && !rule.tools.is_empty() {
            true => {
                Vec::from_iter(rule.tools.into_iter().filter(|it| !rule.changed_tools.contains(it)))
            }
            false => vec![rule.glob.clone()],
        };
        found.extend(tools.into_iter().map(|tool| {
            let (label, profile, conditions) =
                (rule.label.clone(), rule.profile.clone(), rule.conditions.clone());
            (rule.effect, PortableRule { label, tool, class: rule.class, conditions, profile })
        }));
    }
    Ok(found)
}

fn has_key(condition: &str) -> bool {
    let (argument, rest) = condition.split_once(' ').unwrap_or_default();
    holds_key(argument, rest.split_once(' ').unwrap_or_default().1)
}
