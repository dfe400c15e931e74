//! Rules for the agents' own tools.

use gatepost_proto::{
    Result,
    built_in::{OTHER_TOOLS, Shared, shared_argument},
    text,
};

use super::{Known, Scope, nearest};
use crate::domain::{
    arguments::Kind,
    effects::path,
    policy::{Condition, conditions::Test},
};

pub fn check(scope: Scope<'_>, known: Known<'_>) -> Result<()> {
    let covers = |name: &&str| match scope.effect {
        effect if effect.restricts() => scope.pattern.matches_in_any_case(name),
        _ => scope.pattern.matches(name),
    };
    if known.host_tools.iter().any(|name| scope.pattern.matches(name)) {
        return Ok(());
    }
    let names_of = |tool: Shared| {
        let common = if scope.effect.restricts() { tool.common_names() } else { &[] };
        [&[tool.name()], tool.own_names(), common].concat()
    };
    let shared =
        Vec::from_iter(Shared::ALL.into_iter().filter(|it| names_of(*it).iter().any(covers)));
    if shared.is_empty() {
        return match OTHER_TOOLS.split_whitespace().any(|name| covers(&name)) {
            true => Ok(()),
            false => check_unknown(scope, known),
        };
    }
    // The arguments of the other tools are not known.
    if OTHER_TOOLS.split_whitespace().filter(covers).any(|_| scope.pattern.as_str().contains('*')) {
        return Ok(());
    }
    // A rule that restricts may also test what a call does, which is no argument of its tool.
    let is_of_effects = |tool: Shared, it: &Condition| {
        let is_of_files = tool == Shared::Shell
            && it.is_of_files()
            && shared_argument(&it.argument.to_string()) == "path";
        scope.effect.restricts() && (is_of_files || matches!(it.test, Test::Involves(_)))
    };
    let takes = |tool: &Shared| {
        scope
            .conditions
            .iter()
            .filter(|it| !is_of_effects(*tool, it))
            .try_for_each(|it| check_condition(*tool, it))
    };
    shared.iter().map(takes).reduce(Result::or).unwrap_or(Ok(()))
}

/// A host may declare a tool of any name later, so only what is plainly a slip is refused.
fn check_unknown(scope: Scope<'_>, known: Known<'_>) -> Result<()> {
    let pattern = scope.pattern.as_str();
    let message = format!("no agent reports a tool named {}", text::excerpt(pattern, 128));
    if pattern.contains(['(', ' ']) {
        let hint = "name the tool alone, with a condition such as --where 'command runs git push' or --where 'path like */.env'";
        bail!(NotFound, message, hint);
    }
    for label in known.config.labels.keys() {
        let starts = [format!("mcp__{label}__"), format!("mcp_{label}_")];
        if let Some(tool) = starts.iter().find_map(|start| pattern.strip_prefix(start)) {
            let hint = format!("{label} goes through Gatepost, so write it as '{label}/{tool}'");
            bail!(NotFound, message, hint);
        }
    }
    let is_near = |tool: &Shared| {
        let names = tool.own_names().iter().chain(tool.common_names());
        nearest(pattern, names.copied(), 1).is_some()
    };
    let shared = Shared::ALL.into_iter().find(is_near).map(Shared::name);
    match shared.or_else(|| nearest(pattern, OTHER_TOOLS.split_whitespace(), 1)) {
        Some(name) => {
            let hint = format!(
                "write host/{name}; for a tool that a program of yours declares, make the rule while its session is open"
            );
            Err(error!(NotFound, message, hint))
        }
        None => Ok(()),
    }
}

fn check_condition(tool: Shared, condition: &Condition) -> Result<()> {
    let written = condition.argument.to_string();
    let argument = shared_argument(&written);
    let name = tool.name();
    if !tool.arguments().contains(&argument) {
        let message = format!(
            "host/{name} has no argument {written}; it has {}",
            tool.arguments().join(", ")
        );
        bail!(InvalidRequest, message, "name one of those");
    }
    let is_anchored = |glob: &str| {
        glob.starts_with(['*', '{'])
            || path::check_absolute(&glob.replace(['*', '?', '\\'], "x")).is_ok()
    };
    let (can_hold, example) = match (argument, &condition.test, condition.test.as_written()) {
        ("path" | "cwd", Test::Anywhere { pattern, .. }, _) => {
            (is_anchored(pattern.as_str()), "under ~/project")
        }
        ("path" | "cwd", test, _) => {
            let is_of_paths =
                matches!(test, Test::Under(_) | Test::UnderWorkspace(_) | Test::At { .. });
            (is_of_paths, "under ~/project")
        }
        ("command", _, test) => (
            condition.is_of_parts() || matches!(test, Test::Is(Kind::Text, _) | Test::Like(_)),
            "runs git push",
        ),
        ("url", _, Test::Is(_, url)) => (url.contains("://"), "host example.com"),
        ("url", _, Test::Like(glob)) => {
            (glob.as_str().starts_with(['*', '{', 'h']), "host example.com")
        }
        ("url", _, test) => (matches!(test, Test::Host { .. }), "host example.com"),
        ("leaves_sandbox" | "replace_all", _, test) => {
            (matches!(test, Test::Is(Kind::Word, word) if word == "true"), "is true")
        }
        _ => (true, ""),
    };
    if !can_hold {
        let message = format!(
            "no {argument} of host/{name} can meet \"{}\"",
            text::excerpt(&condition.to_string(), 80)
        );
        bail!(InvalidRequest, message, "write it like '{argument} {example}'");
    }
    Ok(())
}
