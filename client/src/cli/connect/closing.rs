//! What is said once a plan has been applied.

use gatepost_proto::Places;

use super::wording::some_of;
use crate::{
    adopt::{Applied, Ledger, Prompt},
    agents::{Folders, Host},
    cli::output,
};

pub fn report(applied: &Applied, ledger: &Ledger, places: &Places, folders: &Folders) {
    if applied.connected.is_empty() {
        output::note("No agent was given a new entry. An agent that is running needs a restart.");
        return;
    }
    let names = some_of(&applied.connected, usize::MAX);
    output::note(format!("Connected {names}. An agent that is running needs a restart."));
    let backups = places.state_dir().join("backups");
    if backups.is_dir() {
        output::note(format!("The old files, keys included, are in {}.", folders.shown(&backups)));
    }
    let asks_twice = |host: &&Host| !host.can_stop_asking() && !asks_itself(**host, ledger);
    let names = some_of(applied.connected.iter().filter(asks_twice), usize::MAX);
    if !names.is_empty() {
        output::note(format!(
            "These go on asking as well, so choose to always allow there: {names}."
        ));
    }
}

/// The one thing to try next.
pub fn next_step(applied: &Applied, has_servers: bool, ledger: &Ledger) -> String {
    let step = match (&applied.signed_out, &applied.example) {
        (Some(label), _) => format!("gatepost login {label}, and then this command again."),
        (_, Some((host, server))) if asks_itself(*host, ledger) => {
            format!("ask {host} to use {server}, and then find that call in gatepost audit.")
        }
        (_, Some((host, server))) => {
            format!(
                "run gatepost watch, and ask {host} to use {server}. You answer its call there."
            )
        }
        _ if has_servers => "run gatepost watch, and ask an agent to use a server.".to_owned(),
        _ => "gatepost add LABEL -- COMMAND gives your agents a server.".to_owned(),
    };
    format!("Next: {step}")
}

fn asks_itself(host: Host, ledger: &Ledger) -> bool {
    ledger.agent(host).is_some_and(|agent| agent.prompt == Some(Prompt::Host))
}
