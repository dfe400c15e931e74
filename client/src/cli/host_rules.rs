//! Making a block, an ask rule or a protection hold for an agent's own tools, which takes the hook.

use gatepost_proto::{Places, Result, Rule};

use super::output;
use crate::{
    adopt::{
        Ledger,
        hooks::{self, Installation, are_needed},
    },
    agents::{Folders, Host, Obstacle, Reach},
};

/// A rule that is made again keeps its id. If `connect` made it first, it is now the person's own,
/// and `disconnect` must leave it.
pub fn note_as_own(rules: &[Rule]) -> Result<()> {
    let places = Places::from_env()?;
    let is_among = |id: &String| rules.iter().any(|rule| rule.id == *id);
    // A record that cannot be read has nothing that `disconnect` could act on.
    let has_made_one = |ledger: Ledger| {
        let blocks = ledger.made.shared_blocks.iter().filter_map(|block| block.rule.as_ref());
        ledger.made.rules.iter().map(|(_, id)| id).chain(blocks).any(is_among)
    };
    if !Ledger::read(&places).is_ok_and(has_made_one) {
        return Ok(());
    }
    let mut ledger = Ledger::open(&places)?;
    ledger.made.rules.retain(|(_, id)| !is_among(id));
    for block in &mut ledger.made.shared_blocks {
        block.rule.take_if(|id| is_among(id));
    }
    ledger.save()
}

/// Gives each connected agent that the rules bind the hook that refuses, and names the others.
pub fn enforce(rules: &[Rule]) -> Result<()> {
    if !Host::all().iter().any(|host| are_needed(rules, *host)) {
        if rules.iter().any(Rule::needs_hook) {
            output::warn(
                "a connected agent's hook acts as the profile of that agent's name, which this rule does not bind",
            );
        }
        return Ok(());
    }
    let folders = Folders::from_env()?;
    let mut ledger = Ledger::open(&Places::from_env()?)?;
    let mut failures = Vec::new();
    for host in ledger.hosts().into_iter().filter(|host| are_needed(rules, *host)) {
        let lacking =
            Installation::lacking(host, Reach::Blocks, &ledger, &ledger.settings(&folders));
        let Some(lacking) = lacking.transpose() else { continue };
        match lacking.and_then(|hooks| hooks.apply_for_rule(&mut ledger)) {
            Ok(()) => output::note(format!(
                "Gave {host} the hook that refuses. Blocks, asks and protections hold there from its next start."
            )),
            Err(mut error) => {
                error.message = format!("the rule is made, but does not hold for {host}: {error}");
                failures.push(error);
            }
        }
    }
    warn_where_void(rules, &ledger, &folders);
    output::fail_with_last(failures)
}

/// Names the agents in which these rules would not stop a call.
pub fn warn_where_void(rules: &[Rule], ledger: &Ledger, folders: &Folders) {
    let bound = Host::all().iter().copied().filter(|host| are_needed(rules, *host));
    let (connected, others): (Vec<Host>, _) = bound.partition(|host| ledger.hosts().contains(host));
    for &host in &connected {
        if let Some(Obstacle { cause, fix }) = hooks::obstacle(host, ledger, folders) {
            output::warn(&format!(
                "no block holds for the built-in tools of {host}, nor any ask rule or protection, since {cause}; {fix}"
            ));
        }
    }
    let is_there = |host: &&Host| host.hooks().is_some() && host.directory(folders).is_dir();
    for host in others.iter().filter(is_there) {
        output::warn(&format!(
            "no block holds for {host}, nor any ask rule or protection, until you run gatepost connect {host}"
        ));
    }
    if connected.is_empty() && !others.is_empty() && others.iter().find(is_there).is_none() {
        output::warn(
            "no agent is connected, so none has the hook for this rule; gatepost setup connects them",
        );
    }
}
