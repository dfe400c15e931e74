//! Making a block under `host` hold, which it does only in an agent that has the hook.

use gatepost_proto::{Effect, Name, Places, Result, Rule};

use super::output;
use crate::adopt::{
    Folders, Host, Ledger,
    hooks::{self, Reach},
};

/// Whether one of the rules is a block on this agent's own tools.
pub fn bind(rules: &[Rule], host: Host) -> bool {
    rules.iter().any(|rule| {
        (rule.effect, &rule.label) == (Effect::Block, &Name::host())
            && rule.profile.as_ref().is_none_or(|profile| **profile == host.to_string())
    })
}

/// Gives each connected agent that the rules bind the hook that refuses, and names the others.
pub fn enforce(rules: &[Rule]) -> Result<()> {
    if !Host::all().iter().any(|host| bind(rules, *host)) {
        if rules.iter().any(|rule| (rule.effect, &rule.label) == (Effect::Block, &Name::host())) {
            output::warn(
                "a connected agent's hook acts as the profile of that agent's name, which this block does not bind",
            );
        }
        return Ok(());
    }
    let (folders, mut ledger) = (Folders::from_env()?, Ledger::open(&Places::from_env()?)?);
    let lacks_hook = |host: &Host| {
        hooks::HOSTS.contains(host)
            && bind(rules, *host)
            && hooks::installed(*host, &ledger).is_none()
    };
    let mut failures = Vec::new();
    for host in Vec::from_iter(ledger.hosts().into_iter().filter(lacks_hook)) {
        match hooks::install(host, Reach::Blocks, &mut ledger, &folders) {
            Ok(()) => output::note(format!(
                "Gave {host} the hook that refuses. Blocks hold there from its next start."
            )),
            Err(mut error) => {
                error.message = format!("the block is made, but does not hold for {host}: {error}");
                failures.push(error);
            }
        }
    }
    warn_where_void(rules, &ledger, &folders);
    output::fail_with_last(failures)
}

/// Names the agents in which these blocks would not stop a call.
pub fn warn_where_void(rules: &[Rule], ledger: &Ledger, folders: &Folders) {
    let bound = Host::all().iter().copied().filter(|host| bind(rules, *host));
    let (connected, others): (Vec<Host>, _) = bound.partition(|host| ledger.hosts().contains(host));
    for &host in &connected {
        if let Some((cause, fix)) = obstacle(host, ledger, folders) {
            output::warn(&format!(
                "no block holds for the built-in tools of {host}, since {cause}; {fix}"
            ));
        }
    }
    let is_there = |host: &&Host| hooks::HOSTS.contains(host) && host.directory(folders).is_dir();
    for host in others.iter().filter(is_there) {
        output::warn(&format!("no block holds for {host} until you run gatepost connect {host}"));
    }
    if connected.is_empty() && !others.is_empty() && others.iter().find(is_there).is_none() {
        output::warn(
            "no agent is connected, so none has the hook for this block; gatepost setup connects them",
        );
    }
}

/// Why no block holds for the own tools of a connected agent, and the fix.
pub fn obstacle(host: Host, ledger: &Ledger, folders: &Folders) -> Option<(String, String)> {
    let found = match hooks::installed(host, ledger) {
        _ if !hooks::HOSTS.contains(&host) => {
            Ok(Some(("Gatepost has no hook for it", "refuse those calls in its own settings")))
        }
        None => Ok(Some(("it has no hook", "gatepost setup"))),
        Some(_) => hooks::obstacle(host, folders),
    };
    found.map_or_else(
        |error| Some((error.message, error.hint)),
        |it| it.map(|(cause, fix)| (cause.to_owned(), fix.to_owned())),
    )
}
