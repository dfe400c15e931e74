//! Knowing that a command runs in the shell of a connected agent. Like the guards, this stops a
//! mistake and not an attack, since a shell can change its variables.

use std::{env, sync::LazyLock};

use gatepost_proto::Places;

use super::{
    document::at,
    edit::{Edit, Edits, Purpose},
    host::{Folders, Host},
    ledger::{Connected, Ledger},
};

/// Its value is the agent's name.
const VARIABLE: &str = "GATEPOST_AGENT";

/// What agents set by themselves for the commands that they run. `CLAUDECODE` is not among them,
/// since editors may set it in the person's own terminal. Kilo may set OpenCode's too, so it comes first.
const OWN_VARIABLES: [(Host, &str); 9] = [
    (Host::ClaudeCode, "CLAUDE_CODE_CHILD_SESSION"),
    (Host::Codex, "CODEX_THREAD_ID"),
    (Host::Qwen, "QWEN_CODE"),
    (Host::Gemini, "GEMINI_CLI"),
    (Host::Kilo, "KILO"),
    (Host::Opencode, "OPENCODE"),
    (Host::Copilot, "COPILOT_CLI"),
    (Host::Crush, "CRUSH"),
    (Host::Cursor, "CURSOR_AGENT"),
];

/// The edit by which the agent sets the variable, if it has a setting for that.
pub(super) fn edits(host: Host, folders: &Folders) -> Edits {
    let (file, place) = match host {
        Host::ClaudeCode => (host.directory(folders).join("settings.json"), at(&["env", VARIABLE])),
        Host::Codex => {
            (host.main_file(folders), at(&["shell_environment_policy", "set", VARIABLE]))
        }
        _ => return Edits::new(),
    };
    vec![Edit::set(place, host.to_string()).to(&file, Purpose::Guard)]
}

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

/// The agents that the variables name, the likeliest first. One agent may have started another.
fn named_by(variable: impl Fn(&str) -> Option<String>) -> Vec<Host> {
    let given = variable(VARIABLE);
    let by_name = Host::all().iter().copied().filter(|it| given == Some(it.to_string()));
    let is_set = |name| variable(name).is_some_and(|value| !value.is_empty());
    let by_own = OWN_VARIABLES.into_iter().filter(|(_, name)| is_set(name));
    by_name.chain(by_own.map(|(host, _)| host)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_that_connect_wrote_comes_first_and_an_empty_one_names_nobody() {
        let set = [("OPENCODE", "1"), ("KILO", "1"), ("GEMINI_CLI", ""), (VARIABLE, "codex")];
        let named = named_by(|name| Some(set.iter().find(|it| it.0 == name)?.1.to_owned()));
        assert_eq!(named, [Host::Codex, Host::Kilo, Host::Opencode]);
    }
}
