//! Knowing that a command runs in the shell of a connected agent. Like the guards, this stops a
//! mistake and not an attack, since a shell can change its variables.

use std::{env, sync::LazyLock};

use gatepost_proto::Places;

use super::ledger::{Connected, Ledger};
use crate::agents::{Host, guards::AGENT_VARIABLE};

/// The agent whose shell this is. It is looked up once, so a command that connects its own agent
/// ends as it began.
pub fn agent() -> Option<Connected> {
    static AGENT: LazyLock<Option<Connected>> = LazyLock::new(|| {
        let named = named_by(|name| env::var(name).ok());
        let first = *named.first()?;
        match Places::from_env().and_then(|places| Ledger::read(&places)) {
            Ok(ledger) => named.into_iter().find_map(|host| ledger.agent(host)),
            // An agent that may be connected is taken to be.
            Err(_) => Some(Connected { host: first, prompt: None, guards: true, takes_all: None }),
        }
    });
    *AGENT
}

/// The agent whose shell this is, whether or not it is connected.
pub fn named() -> Option<Host> {
    named_by(|name| env::var(name).ok()).first().copied()
}

/// The agents that the variables name, the likeliest first. One agent may have started another.
fn named_by(variable: impl Fn(&str) -> Option<String>) -> Vec<Host> {
    let given = variable(AGENT_VARIABLE);
    let by_name = Host::all().iter().filter(|host| given.as_deref() == Some(host.name()));
    let is_set = |name| variable(name).is_some_and(|value| !value.is_empty());
    // An agent may also set the variable of the one that it was made from, which stands before it.
    let by_own =
        Host::all().iter().rev().filter(|it| it.facts().shell_variable.is_some_and(is_set));
    by_name.chain(by_own).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_that_connect_wrote_comes_first_and_an_empty_one_names_nobody() {
        let set = [("OPENCODE", "1"), ("KILO", "1"), ("GEMINI_CLI", ""), (AGENT_VARIABLE, "codex")];
        let named = named_by(|name| Some(set.iter().find(|it| it.0 == name)?.1.to_owned()));
        assert_eq!(named, ["codex", "kilo", "opencode"].map(Host::named));
    }
}
