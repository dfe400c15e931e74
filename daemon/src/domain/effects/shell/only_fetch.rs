//! Telling a command that is only a `gatepost fetch`. The gate judges its request when it is sent, so
//! the command needs no question of its own. Any doubt here leaves it a command like any other.

use shuck_ast::{Command, Redirect, StmtTerminator};

use super::syntax;
use crate::domain::effects::{
    Access, CallEffect, Invocation, Part, Site, Word, is_among, programs::GivenOption, word::mark,
};

/// These take a value that only goes into the request. `--profile` is not one of them.
const OF_THE_REQUEST: &str = "-X --request -H --header --label";
const HARMLESS_REDIRECTIONS: &str = "2>&1 2>/dev/null";

/// `parts` are all those of `text`.
pub fn is_only_fetch(text: &str, parts: &[Part], site: Site<'_>) -> bool {
    let [part] = parts else { return false };
    let [step] = &part.steps[..] else { return false };
    // Another directory could choose the account of another project.
    let works_in_workspace = |effect: &CallEffect| {
        effect.as_file().is_some_and(|file| {
            file.access == Access::WorksIn && site.workspace == Some(&*file.path)
        })
    };
    is_plain_fetch(&step.invocation)
        && part.surroundings.iter().all(works_in_workspace)
        && is_one_simple_command(text)
}

fn is_plain_fetch(invocation: &Invocation) -> bool {
    let [program, subcommand, rest @ ..] = &invocation.written[..] else { return false };
    let [address] = &invocation.operands[..] else { return false };
    !invocation.is_own_copy
        && program.is_literal()
        && program.rsplit('/').next() == Some("gatepost")
        && &**subcommand == "fetch"
        && rest.iter().all(|word| word.is_literal() || word == address && has_bare_query(word))
        && invocation.options.iter().all(is_harmless)
}

/// A shell takes the unquoted `?` before a query for a pattern, which cannot make an option of the word.
fn has_bare_query(address: &Word) -> bool {
    address.split_once(mark::ANY).is_some_and(|(before, query)| {
        before.contains('/') && !before.contains(mark::is_mark) && !query.contains(mark::is_mark)
    })
}

fn is_harmless((name, value): &GivenOption) -> bool {
    match (name.as_str(), value) {
        ("-i" | "--include", None) => true,
        ("-d" | "--data", Some(body)) => !body.starts_with('@'),
        (name, Some(value)) => is_among(OF_THE_REQUEST, name) && !value.starts_with('-'),
        (_, None) => false,
    }
}

/// A loop, a group or a command in the background may also have just one part.
fn is_one_simple_command(text: &str) -> bool {
    let is_harmless = |redirect: &Redirect| {
        let written = syntax::text_of(redirect.span, text).unwrap_or_default();
        is_among(HARMLESS_REDIRECTIONS, &written.replace(' ', ""))
    };
    syntax::parse(text).is_ok_and(|all| match &all.stmts[..] {
        [only] => {
            matches!(&only.command, Command::Simple(simple) if simple.assignments.is_empty())
                && !matches!(only.terminator, Some(StmtTerminator::Background(_)))
                && only.redirects.iter().all(is_harmless)
        }
        _ => false,
    })
}
