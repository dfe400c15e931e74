//! Its rules for commands. Their files are programs in Starlark, of which only the calls of
//! `prefix_rule` that spell out their values are understood.

use std::sync::LazyLock;

use gatepost_proto::Result;
use regex_lite::Regex;

use super::HOST;
use crate::agents::{shell_rules::Untranslatable, *};
use crate::documents::{files_in, read_text};
use crate::keys::pattern;

/// The file that has the guards.
pub const GUARDS: &str = "gatepost.rules";
/// A pattern with more combinations of alternatives is not translated.
const MAX_COMMANDS: usize = 64;

/// A text, a comment, a name, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?s)""".*?"""|'''.*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#[^\n]*|\w+|\S"#)
});

pub fn of_shell(settings: &Settings) -> Result<Vec<ShellRule>> {
    let own = HOST.directory(settings.folders);
    let of_projects = projects_here().into_iter().map(|project| project.join(".codex"));
    let mut found = Vec::new();
    for directory in
        [own.clone()].into_iter().chain(of_projects.filter(|it| !is_same_file(it, &own)))
    {
        let files = files_in(&directory.join("rules"), ".rules");
        for file in files.iter().filter(|file| !file.ends_with(GUARDS)) {
            let rules = in_text(&read_text(file)?.unwrap_or_default()).into_iter();
            found.extend(
                rules.map(|it| it.untranslatable_if(directory != own, Untranslatable::OfProject)),
            );
        }
    }
    Ok(found)
}

fn in_text(text: &str) -> Vec<ShellRule> {
    let found = Vec::from_iter(TOKEN.find_iter(text).filter(|it| !it.as_str().starts_with('#')));
    let tokens = Vec::from_iter(found.iter().map(|it| it.as_str()));
    let mut rules = Vec::new();
    for index in (0..tokens.len()).filter(|&it| tokens[it..].starts_with(&["prefix_rule", "("])) {
        // An indented call is in a function, a loop or a branch.
        let before = &text[..found[index].start()];
        let is_at_top = before.is_empty() || before.ends_with('\n');
        let own = of_call(&members(&tokens[index + 2..])).into_iter();
        rules.extend(
            own.map(|rule| rule.untranslatable_if(!is_at_top, Untranslatable::Conditional)),
        );
    }
    rules
}

fn of_call(arguments: &[&[&str]]) -> Vec<ShellRule> {
    let argument = |name: &'static str, place: usize| {
        let named = arguments.iter().find_map(|it| it.strip_prefix(&[name, "="]));
        named.or(arguments.get(place).copied().filter(|it| it.get(1) != Some(&"=")))
    };
    let (Some(words), Some(decision)) = (argument("pattern", 0), argument("decision", 1)) else {
        return Vec::new();
    };
    let (permission, commands) = match literal(decision) {
        Some("forbidden") => (Permission::Deny, commands(words)),
        Some("prompt") => (Permission::Ask, commands(words)),
        Some(_) => return Vec::new(),
        None => (Permission::Deny, None),
    };
    let rule = |command| ShellRule { written: words.concat(), permission, command };
    match commands {
        Some(all) => all.into_iter().map(|it| rule(shell_rules::of_words(it))).collect(),
        None => vec![rule(Err(Untranslatable::Pattern))],
    }
}

/// Each command of a pattern, in which a word may be a list of alternatives.
fn commands<'a>(words: &[&'a str]) -> Option<Vec<Vec<&'a str>>> {
    let mut commands = vec![Vec::new()];
    for word in list(words)? {
        let alternatives = list(word).unwrap_or_else(|| vec![word]);
        let alternatives: Vec<&str> =
            alternatives.into_iter().map(literal).collect::<Option<_>>()?;
        if commands.len() * alternatives.len() > MAX_COMMANDS {
            return None;
        }
        let mut longer = Vec::new();
        for start in &commands {
            longer.extend(alternatives.iter().map(|it| [&start[..], &[*it]].concat()));
        }
        commands = longer;
    }
    Some(commands)
}

fn list<'a, 'b>(tokens: &'b [&'a str]) -> Option<Vec<&'b [&'a str]>> {
    let inner = tokens.strip_prefix(&["["])?;
    // In `[a] + [b]` the first bracket closes before the end.
    (closing(inner) + 1 == inner.len()).then(|| members(inner))
}

/// What stands between the commas, up to the bracket that closes.
fn members<'a, 'b>(tokens: &'b [&'a str]) -> Vec<&'b [&'a str]> {
    let mut depth = 0;
    let parts = tokens[..closing(tokens)].split(|token| {
        depth += nesting(token);
        depth == 0 && *token == ","
    });
    parts.filter(|part| !part.is_empty()).collect()
}

fn closing(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        depth += nesting(token);
        depth < 0
    };
    tokens.iter().position(closes).unwrap_or(tokens.len())
}

fn nesting(token: &str) -> i64 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

fn literal<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let [token] = *tokens else { return None };
    token.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(Permission, Result<String, Untranslatable>)> {
        in_text(text).into_iter().map(|rule| (rule.permission, rule.command)).collect()
    }

    #[test]
    fn each_alternative_is_a_command_and_allows_comments_and_texts_are_none() {
        let text = r#"
# prefix_rule(pattern = ["a"], decision = "forbidden")
prefix_rule(pattern = ["ls"], justification = 'prefix_rule(["b"], "prompt")')
prefix_rule(
    decision = 'prompt',  # Mine.
    pattern = ["git", ["push", "pull"],],
    match = [["git", "push"]],
)
prefix_rule(["rm"], "forbidden")"#;
        let rule = |permission, words: &str| (permission, Ok(words.to_owned()));
        let (ask, deny) = (Permission::Ask, Permission::Deny);
        assert_eq!(read(text), [rule(ask, "git push"), rule(ask, "git pull"), rule(deny, "rm")]);
    }

    #[test]
    fn what_is_computed_or_has_no_plain_words_is_not_translated() {
        for words in [r#"["git", X]"#, r#"["a"] + ["b"]"#, r#"["sh", "a b"]"#, "[]", "WORDS"] {
            let text = format!("prefix_rule(pattern = {words}, decision = \"forbidden\")");
            assert_eq!(read(&text), [(Permission::Deny, Err(Untranslatable::Pattern))], "{words}");
        }
        let in_branch = "if X:\n    prefix_rule(pattern = ['a'], decision = 'prompt')";
        assert_eq!(read(in_branch), [(Permission::Ask, Err(Untranslatable::Conditional))]);
        assert_eq!(read("prefix_rule(pattern = ['a', ("), []);
    }
}
