//! Having the paths of a setup follow the home directory of whoever imports it.
//!
//! A whole path is written with `~`. Inside an argument or a command, a `~` may be meant for the
//! program, so there the home is written as `${home}`.

use std::path::Path;

use gatepost_proto::{Secret, home::HomeMove};
use serde_json::json;

use super::Portable;

const MARK: &str = "${home}";
const TESTS_OF_PATHS: [&str; 5] = ["under", "is", "like", "reads", "within"];
const OTHER_TESTS: [&str; 5] = ["are", "runs", "host", "inside", "involves"];

impl Portable {
    /// For an export.
    pub fn leave_home(&mut self, home: &Path) {
        // The daemon stores the paths of rules and grants with their links resolved.
        let real = dunce::canonicalize(home).ok();
        let homes = real.as_deref().into_iter().chain([home]).filter(|it| it.parent().is_some());
        for home in homes {
            let written = home.components().as_path().to_string_lossy();
            self.respell(HomeMove::shortening(home), |text, quoting| {
                marked(text, &quoting.apply(&written))
            });
        }
    }

    /// For an import.
    pub fn enter_home(&mut self, home: &Path) {
        let written = home.components().as_path().to_string_lossy();
        self.respell(HomeMove::expanding(home), |text, quoting| {
            text.replace(MARK, &quoting.apply(&written))
        });
    }

    fn respell(&mut self, whole: HomeMove, inside: impl Fn(&str, Quoting) -> String) {
        for (_, settings) in self.labels_mut() {
            whole.label(settings);
            for value in settings.args.iter_mut().chain(settings.env.values_mut()) {
                *value = Secret::new(inside(value.expose(), Quoting::None));
            }
        }
        self.profiles.values_mut().for_each(|profile| whole.profile(profile));
        self.protections.iter_mut().for_each(|protection| whole.text(&mut protection.path));
        let rules = self.blocks.iter_mut().chain(&mut self.asks).chain(&mut self.allows);
        for condition in rules.flat_map(|rule| &mut rule.conditions) {
            let Some((argument, test, value)) = parts_of(condition) else { continue };
            // The daemon quotes a value that could be misread, and takes any in quotes.
            let unquoted = serde_json::from_str::<String>(value).ok();
            let mut text = unquoted.clone().unwrap_or_else(|| value.to_owned());
            let is_command =
                test == "runs" || argument == "command" && ["is", "like"].contains(&test);
            if TESTS_OF_PATHS.contains(&test) && !is_command {
                whole.text(&mut text);
            }
            let quoting = match test {
                "are" => Quoting::Json,
                "runs" => Quoting::Shell,
                _ => Quoting::None,
            };
            text = inside(&text, quoting);
            let value = if unquoted.is_some() { json!(text).to_string() } else { text };
            *condition = format!("{argument} {test} {value}");
        }
    }
}

/// How a path is written where it stands.
#[derive(Clone, Copy)]
enum Quoting {
    None,
    Json,
    Shell,
}

impl Quoting {
    fn apply(self, path: &str) -> String {
        match self {
            Self::None => path.to_owned(),
            Self::Json => path.replace('\\', r"\\").replace('"', r#"\""#),
            Self::Shell => path.replace('\\', r"\\").replace(' ', r"\ ").replace('\'', r"\'"),
        }
    }
}

fn parts_of(condition: &str) -> Option<(&str, &str, &str)> {
    let split = |test: &'static str| {
        let (argument, value) = condition.split_once(&format!(" {test} "))?;
        Some((argument, test, value))
    };
    let tests = TESTS_OF_PATHS.into_iter().chain(OTHER_TESTS);
    tests.filter_map(split).min_by_key(|(argument, ..)| argument.len())
}

/// Replaces the home where a path starts with it, and not where it is a part of another name.
fn marked(text: &str, home: &str) -> String {
    let is_boundary = |c: char| c.is_whitespace() || "=:;,\"'".contains(c);
    let mut marked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(home) {
        let (before, after) = (&text[..start], &text[start + home.len()..]);
        // A URL such as `sqlite:////home/me/db` has further slashes before its path.
        let begins_path = before.is_empty()
            || before.ends_with(is_boundary)
            || before.trim_end_matches('/').ends_with(':');
        let ends_name = after.chars().next().is_none_or(|c| is_boundary(c) || "/\\".contains(c));
        if begins_path && ends_name {
            marked.extend([&text[copied..start], MARK]);
            copied = start + home.len();
        }
    }
    marked + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_starts_with_the_home_is_marked() {
        for (text, expected) in [
            ("/home/me", "${home}"),
            ("--db=sqlite:////home/me/a.db", "--db=sqlite:///${home}/a.db"),
            ("/home/me/a:/home/me/b:ro", "${home}/a:${home}/b:ro"),
            (
                "/home/mel/a /mnt/home/me https://a.test/home/me ~/a",
                "/home/mel/a /mnt/home/me https://a.test/home/me ~/a",
            ),
        ] {
            assert_eq!(marked(text, "/home/me"), expected);
        }
    }
}
