//! An agent's own rules that keep its shell from the owner's commands. They stop a mistake, not an attack.

use std::path::Path;

use crate::{
    documents::{Edit, Edits, Purpose, at},
    programs,
};

/// The commands by which an agent could let its own calls through.
pub const COMMANDS: [&str; 28] = [
    "add",
    "allow",
    "approve",
    "classify",
    "connect",
    "daemon",
    "disable",
    "disconnect",
    "enable",
    "endpoint",
    "import",
    "phone",
    "pin",
    "profile",
    "reload",
    "remove",
    "restart",
    "rules",
    "run",
    "sandbox",
    "secret",
    "sessions",
    "setup",
    "store",
    "ui",
    "unpin",
    "upgrade",
    "watch",
];

/// The two that allow a call at once. A list of guards needs no more where the tests show that Gatepost
/// knows the agent's shell, since it then refuses all of [`COMMANDS`] there by itself.
pub const ALLOWING: [&str; 2] = ["allow", "approve"];

/// An agent sets this to its name for the commands that it runs, if it has a setting for that.
pub const AGENT_VARIABLE: &str = "GATEPOST_AGENT";

pub const HEADING: &str =
    "# Keeps the agent's shell from Gatepost's owner commands. gatepost disconnect takes this out.";

/// The program by its name and by its whole path, which an agent can read in its own file.
pub fn spellings() -> [String; 2] {
    ["gatepost".to_owned(), programs::client().display().to_string()]
}

/// One item of a list for each spelling and command.
pub fn in_list(
    file: &Path,
    list: &[&str],
    spellings: &[String],
    commands: &[&str],
    rule: fn(&str, &str) -> String,
) -> Edits {
    let rules = spellings
        .iter()
        .flat_map(|program| commands.iter().map(move |command| rule(program, command)));
    rules.map(|rule| Edit::push(at(list), rule).to(file, Purpose::Guard)).collect()
}

/// A regular expression for all of the commands.
pub fn any_command() -> String {
    format!(r#"\bgatepost(\.exe)?["']?\s+["']?({})\b"#, COMMANDS.join("|"))
}
