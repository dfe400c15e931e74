//! Which lines of a file a program gives away, so that a search through a secret asks only if it
//! would show some of that secret.

use regex_automata::{meta::Regex, util::syntax};

use super::programs::{Reading, Reveals, Role};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;
const SPECIAL: &str = r"\.+*?()|[]{}^$";
/// In a basic pattern, these are special only after a backslash.
const ESCAPED_IN_BASIC: &str = "+?()|{}";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Lines {
    #[default]
    None,
    All,
    Matching {
        /// In the syntax of the `regex` crate.
        pattern: String,
        ignores_case: bool,
        /// Whether the lines round a match are shown too.
        has_context: bool,
    },
}

impl Lines {
    pub(super) fn of(reading: &Reading) -> Self {
        let program =
            reading.invocation.written.first().map(|it| it.program().0).unwrap_or_default();
        let translate = match reading.facts.reveals {
            Reveals::Nothing => return Self::None,
            Reveals::All => return Self::All,
            Reveals::Basic if program == "egrep" => str::to_owned,
            Reveals::Basic if program == "fgrep" => from_fixed,
            Reveals::Basic => from_basic,
            Reveals::Extended => str::to_owned,
            Reveals::Fixed => from_fixed,
        };
        let texts = || reading.arguments.iter().filter(|it| it.role == Role::Text);
        let by_option =
            texts().filter(|it| matches!(it.option.as_deref(), Some("-e" | "--regexp")));
        let mut given = Vec::from_iter(by_option.map(|it| &it.word));
        if given.is_empty() {
            given.extend(texts().find(|it| it.is_operand()).map(|it| &it.word));
        }
        if given.iter().any(|word| !word.is_literal()) {
            return Self::All;
        }
        let each = given.iter().flat_map(|word| word.split('\n')).map(translate);
        let names = || reading.invocation.options.iter().map(|(name, _)| &**name);
        let is_context = |name: &str| {
            matches!(
                name,
                "-A" | "-B" | "-C" | "-W" | "-p" | "-z" | "-U" | "--null-data" | "--multiline"
            ) || name.ends_with("context")
                || name.ends_with(|c: char| c.is_ascii_digit())
        };
        Self::Matching {
            pattern: Vec::from_iter(each.map(|it| format!("(?:{it})"))).join("|"),
            ignores_case: names()
                .any(|it| matches!(it, "-i" | "-y" | "-S" | "--ignore-case" | "--smart-case")),
            has_context: names().any(is_context),
        }
    }

    /// Whether one of them is in this file, and is no comment. It is true in doubt.
    pub fn show_some_of(&self, content: &[u8]) -> bool {
        let Self::Matching { pattern, ignores_case, has_context } = self else {
            return *self == Self::All && !content.is_empty();
        };
        let syntax =
            syntax::Config::new().unicode(false).utf8(false).case_insensitive(*ignores_case);
        let limits = Regex::config().nfa_size_limit(Some(MAX_AUTOMATON_BYTES)).utf8_empty(false);
        let built = || Regex::builder().syntax(syntax).configure(limits).build(pattern).ok();
        let regex = (pattern.len() <= MAX_PATTERN_BYTES).then(built).flatten();
        // A comment with a setting in it is a secret that was switched off.
        let counts = |line: &&[u8]| *has_context || !line.starts_with(b"#") || line.contains(&b'=');
        let mut lines = content.split(|&byte| byte == b'\n').filter(counts);
        regex.is_none_or(|regex| lines.any(|line| regex.is_match(line)))
    }
}

fn from_fixed(text: &str) -> String {
    text.chars().flat_map(|c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn from_basic(pattern: &str) -> String {
    let mut translated = String::new();
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next_if(|&next| ESCAPED_IN_BASIC.contains(next)) {
                Some(special) => translated.push(special),
                None => translated.extend([c].into_iter().chain(chars.next())),
            },
            c if ESCAPED_IN_BASIC.contains(c) => translated.extend(['\\', c]),
            c => translated.push(c),
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::effects::Word;

    fn shows(command: &str) -> bool {
        let words = shlex::split(command).unwrap().into_iter().map(Word::new).collect();
        Lines::of(&Reading::of(words, &|_| false)).show_some_of(b"# TODO: rotate\nAPI_KEY=a(b\n")
    }

    #[test]
    fn a_search_shows_a_secret_only_if_it_would_print_a_line_of_it() {
        for command in [
            "grep -r KEY .",
            "grep -ri key .",
            "grep -r '' .",
            r"grep -r 'x\|API' .",
            "grep -rE 'x|^[[:upper:]]+_' .",
            "grep -r -e x -e 'a(' .",
            "grep -rv x .",
            "grep -r -A1 TODO .",
            r"grep -rP '(?<=Y)=' .",
            "tar cf - .",
        ] {
            assert!(shows(command), "{command}");
        }
        for command in [
            "grep -r key .",
            "grep -rn TODO .",
            "grep -r 'x|API' .",
            "grep -rF . .",
            "grep -rl KEY .",
            "grep -r 'run(' .",
        ] {
            assert!(!shows(command), "{command}");
        }
    }
}
