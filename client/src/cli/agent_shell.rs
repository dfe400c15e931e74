//! What the shell of a connected agent may not do. A model reads these refusals, so they do not
//! repeat the command.

use clap::ArgMatches;
use gatepost_proto::{Error, ErrorCode, Result};

use crate::{adopt::shell, agents::guards};

/// The forms of guarded commands that only read or tighten, each with its subcommand.
const OPEN: [(&str, Option<&str>); 6] = [
    ("daemon", Some("start")),
    ("disable", None),
    ("profile", Some("list")),
    ("rules", None),
    ("secret", Some("list")),
    ("sessions", None),
];

/// It works only once no agent is connected, so no guard in an agent's files could stop it.
pub const NEVER: &str = "uninstall";

pub fn check(line: &ArgMatches) -> Result<()> {
    let Some((command, rest)) = line.subcommand() else { return Ok(()) };
    let is_guarded =
        guards::COMMANDS.contains(&command) && !OPEN.contains(&(command, rest.subcommand_name()));
    let refused = match command {
        NEVER => shell::named(),
        _ if is_guarded => shell::agent().filter(|agent| agent.guards).map(|agent| agent.host),
        _ => None,
    };
    let Some(host) = refused else { return Ok(()) };
    Err(Error::new(
        ErrorCode::Forbidden,
        format!("only the user may do that, and this is the shell of {host}"),
        "ask the user, who can do it in a terminal of their own",
    ))
}
