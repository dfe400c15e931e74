//! The slips of a new user for which clap's own tip leads the wrong way.

use clap::error::{ContextKind, ErrorKind};
use gatepost_proto::Error;

pub const ADD_HINT: &str = "a service is gatepost add LABEL https://HOST/PATH, and a program is \
                            gatepost add LABEL -- COMMAND ARG...";

/// `typed` is the command line, less the program's name.
pub fn slip(refusal: &clap::Error, typed: &[String]) -> Option<Error> {
    let typed: Vec<&str> = typed.iter().map(String::as_str).collect();
    let (message, hint) = match (refusal.kind(), &typed[..]) {
        (ErrorKind::UnknownArgument, ["add", rest @ ..])
            if !rest.contains(&"--") && refusal.get(ContextKind::SuggestedArg).is_none() =>
        {
            (format!("add does not take {}", refusal.get(ContextKind::InvalidArg)?), ADD_HINT)
        }
        (ErrorKind::InvalidSubcommand, ["daemon", "restart", ..]) => (
            "there is no daemon restart".to_owned(),
            "run gatepost daemon stop; the next command or request starts it again",
        ),
        (ErrorKind::InvalidSubcommand, ["daemon", word @ "status", ..] | [word @ "list", ..]) => (
            format!("{word} is not a command here"),
            "gatepost status shows the daemon, its servers and the sign-ins",
        ),
        _ => return None,
    };
    Some(Error::invalid(message, hint))
}
