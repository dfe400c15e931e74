//! Making one agent's denies and asks of shell commands hold for all agents.
//!
//! A deny becomes one block for every profile. An ask becomes an ask rule for each of the other
//! agents, since its own agent would otherwise put the question a second time.

use gatepost_proto::{Effect, Name, NewRule, Result, Rule};
use indexmap::IndexMap;

use super::{
    imported::unless_gone,
    ledger::{Ledger, SharedBlock},
    restriction::{Restriction, make_unless_own},
};
use crate::{
    Control,
    agents::{Host, Permission, ShellRule},
};

#[derive(Default)]
pub struct ShellRules {
    /// Each command that is to be blocked, with the agent that denies it.
    pub blocks: IndexMap<String, Host>,
    /// Each command that is to ask, with the agents that ask about it by themselves.
    asks: IndexMap<String, Vec<Host>>,
    /// The patterns that stay with their agent, each with the reason.
    pub untranslated: Vec<(Host, String, &'static str)>,
}

impl ShellRules {
    /// A block is given once, so one that the person has revoked does not come back.
    pub fn of(found: Vec<(Host, ShellRule)>, existing: &[Rule], ledger: &Ledger) -> Self {
        let mut rules = Self::default();
        for (host, ShellRule { written, permission, command }) in found {
            match command {
                Ok(command) if permission == Permission::Deny => {
                    rules.blocks.entry(command).or_insert(host);
                }
                Ok(command) => rules.asks.entry(command).or_default().push(host),
                Err(cause) => rules.untranslated.push((host, written, cause.reason())),
            }
        }
        rules.untranslated.dedup();
        // A deny outranks an ask, also when its block has been revoked.
        rules.asks.retain(|command, _| {
            !rules.blocks.contains_key(command)
                && !has_rule_for_all(existing, Effect::Block, command)
                && !has_rule_for_all(existing, Effect::Ask, command)
        });
        rules.blocks.retain(|command, _| {
            !ledger.made.shared_blocks.iter().any(|given| given.command == *command)
                && !has_rule_for_all(existing, Effect::Block, command)
        });
        rules
    }

    /// The ask rules that this agent has not been given.
    pub fn asks_for(&self, host: Host, ledger: &Ledger) -> Result<Vec<Restriction>> {
        let mut restrictions = Vec::new();
        for (command, askers) in self.asks.iter().filter(|(_, askers)| !askers.contains(&host)) {
            let reason = format!("The user's settings for {} ask about that.", askers[0]);
            let request = request(Effect::Ask, command).with_reason(reason);
            let name = format!("ask before {command}");
            restrictions.push(Restriction::new(host, name, command.clone(), request)?);
        }
        restrictions.retain(|restriction| restriction.is_new(ledger));
        Ok(restrictions)
    }
}

pub fn block(command: &str, denier: Host, control: &Control, ledger: &mut Ledger) -> Result<()> {
    let reason = format!("The user's settings for {denier} deny that.");
    let request = request(Effect::Block, command).with_reason(reason);
    let rule = make_unless_own(&request, &control.rules()?.rules, control)?;
    ledger.made.shared_blocks.push(SharedBlock { command: command.to_owned(), rule });
    ledger.save()
}

/// The ask rules go with their agents' profiles.
pub fn undo(control: &Control, ledger: &mut Ledger) -> Result<()> {
    while let Some(SharedBlock { rule, .. }) = ledger.made.shared_blocks.pop() {
        if let Some(id) = rule {
            unless_gone(control.revoke_rule(&id))?;
        }
        ledger.save()?;
    }
    Ok(())
}

fn request(effect: Effect, command: &str) -> NewRule {
    NewRule::new(effect, Name::host(), "shell").with_conditions([condition(command)])
}

fn condition(command: &str) -> String {
    format!("command runs {command}")
}

fn has_rule_for_all(existing: &[Rule], effect: Effect, command: &str) -> bool {
    existing.iter().any(|rule| {
        rule.effect == effect
            && rule.label == Name::host()
            && rule.glob == "shell"
            && rule.profile.is_none()
            && rule.expires_at.is_none()
            && rule.conditions == [condition(command)]
    })
}
