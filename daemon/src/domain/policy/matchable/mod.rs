//! Whether a rule can match a real call. A rule is checked when it is made, and `doctor` checks the
//! stored ones in the same way, since a block that matches nothing looks like any other.

mod api;
mod api_tools;
mod arguments;
mod host;
mod mutation;
mod push;
mod server;

use gatepost_proto::{Effect, Error, Name, Result, text};

pub use self::{arguments::tools_that_take, server::tools_matching};
use super::{Condition, conditions::Test};
use crate::domain::{
    base::Pattern,
    call::{CONNECT, SIGN_IN},
    config::{Config, Definition},
    mcp::Catalog,
};

/// The parts of a rule that say which calls it is about.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub effect: Effect,
    pub label: &'a Name,
    pub pattern: &'a Pattern,
    pub conditions: &'a [Condition],
}

/// What is known of the calls that there can be.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub config: &'a Config,
    /// The tools of the rule's server. A block is taken on trust while they cannot be listed.
    pub catalog: Option<&'a Catalog>,
    /// The tools that the hosts of the open sessions have declared.
    pub host_tools: &'a [String],
}

/// A pattern in the spelling that calls have. `definition` is absent for the label `host`.
pub fn as_meant(pattern: &str, definition: Option<&Definition>) -> String {
    let pattern = pattern.trim();
    match definition {
        Some(api) if api.is_api() => api::as_meant(pattern),
        _ if pattern.contains([',', '|']) && !pattern.contains([':', '{', '(', '\\']) => {
            let names = Vec::from_iter(pattern.split([',', '|']).map(str::trim));
            format!("{{{}}}", names.join(","))
        }
        _ => server::as_meant(pattern),
    }
}

/// It fails with the cause and the fix if no call could match.
pub fn check(scope: Scope<'_>, known: Known<'_>) -> Result<()> {
    let definition =
        (*scope.label != Name::host()).then(|| known.config.label(scope.label)).transpose()?;
    let pattern = scope.pattern.as_str();
    let meant = as_meant(pattern, definition.map(|it| &**it));
    if meant != pattern {
        let message = format!("no call is named like {}", text::excerpt(pattern, 128));
        bail!(InvalidRequest, message, format!("write it as '{}/{meant}'", scope.label));
    }
    check_not_both_meant(scope)?;
    check_tests_of_effects(scope)?;
    let Some(definition) = definition else {
        return match pattern.starts_with(CONNECT) {
            true => server::check_connection(scope),
            false => host::check(scope, known),
        };
    };
    if scope.effect == Effect::Ask && ["token", SIGN_IN].contains(&pattern) {
        bail!(
            InvalidRequest,
            "no question can be put about a token or a sign-in",
            "block it instead"
        );
    }
    if scope.effect.restricts() && ["token", SIGN_IN].contains(&pattern) {
        return without_conditions(
            scope,
            "a token and a sign-in have no arguments",
            "leave the conditions out",
        );
    }
    match definition.is_api() {
        true => api_tools::check_names_none(scope).and_then(|()| api::check(scope)),
        false => server::check(scope, definition, known.catalog),
    }
}

/// Either condition on one argument is enough, so a directory beside a kind of file would allow both.
fn check_not_both_meant(scope: Scope<'_>) -> Result<()> {
    let is_directory =
        |it: &&Condition| matches!(it.test, Test::Under(_) | Test::UnderWorkspace(_));
    for directory in
        scope.conditions.iter().filter(is_directory).filter(|_| scope.effect == Effect::Allow)
    {
        let name = &directory.argument;
        if scope
            .conditions
            .iter()
            .any(|it| it.argument == *name && matches!(it.test, Test::Anywhere { .. }))
        {
            let message = format!(
                "either condition on {name} would be enough, which allows more than their directory"
            );
            bail!(
                InvalidRequest,
                message,
                "to need both, write '{name} like DIRECTORY/*.md'; for either, make two rules"
            );
        }
    }
    Ok(())
}

fn check_tests_of_effects(scope: Scope<'_>) -> Result<()> {
    let has = |wanted: fn(&Test) -> bool| scope.conditions.iter().any(|it| wanted(&it.test));
    if scope.effect == Effect::Allow && has(|it| matches!(it, Test::Involves(_))) {
        bail!(
            InvalidRequest,
            "an allow cannot test what a call involves",
            "use that test in an ask rule or a block"
        );
    }
    if scope.effect == Effect::Allow
        && has(|it| matches!(it, Test::Within(_)))
        && !has(|it| matches!(it, Test::Runs(_) | Test::Host { .. }))
    {
        bail!(
            InvalidRequest,
            "within only says where the commands of an allow may work",
            "name them too, as in --where 'command runs make test'"
        );
    }
    Ok(())
}

fn without_conditions(scope: Scope<'_>, cause: &str, hint: &str) -> Result<()> {
    scope.conditions.is_empty().then_some(()).ok_or_else(|| Error::invalid(cause, hint))
}

/// The real name that a pattern comes within `edits` typing errors of, whatever its case and marks.
fn nearest<'a>(
    pattern: &str,
    names: impl IntoIterator<Item = &'a str>,
    edits: usize,
) -> Option<&'a str> {
    let letters = |name: &str| {
        String::from_iter(name.chars().filter(|c| c.is_alphanumeric()).take(256)).to_lowercase()
    };
    let typed = letters(pattern);
    let is_start = pattern.ends_with('*');
    let distance = |name: &str| {
        let length = if is_start { typed.chars().count() } else { usize::MAX };
        strsim::osa_distance(&typed, &String::from_iter(letters(name).chars().take(length)))
    };
    // One error turns a short word into any other.
    let edits = edits.min(typed.len() / 4);
    let near = names.into_iter().map(|name| (distance(name), name)).filter(|it| it.0 <= edits);
    near.min().map(|(_, name)| name).filter(|_| !typed.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typing_error_is_told_from_another_name() {
        let near = |pattern| nearest(pattern, ["write_file", "read_file", "rm"], 1);
        assert_eq!(["wirte_file", "WriteFile"].map(near), [Some("write_file"); 2]);
        assert_eq!(["wirte_*", "Write*"].map(near), [Some("write_file"); 2]);
        assert_eq!(["drop_*", "mv", "*", "write_query"].map(near), [None; 4]);
    }
}
