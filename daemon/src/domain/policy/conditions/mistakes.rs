//! The values that, without quotes, most likely do not mean what their letters say.

use gatepost_proto::text;

/// What is wrong with a value, and the fix.
pub type Mistake = (&'static str, &'static str);

const TESTS: [&str; 10] =
    ["are", "host", "inside", "involves", "is", "like", "reads", "runs", "under", "within"];
pub const CURLY_DOUBLE: [char; 5] = ['\u{201c}', '\u{201d}', '\u{201e}', '\u{ab}', '\u{bb}'];
pub const CURLY_SINGLE: [char; 4] = ['\u{2018}', '\u{2019}', '\u{201a}', '`'];
pub const SEVERAL: Mistake = (
    "looks like several conditions or values",
    "give each its own --where, or put a value that has such words in double quotes",
);
pub const NEGATION: Mistake = (
    "has a negation, which no test has",
    "name the values that you mean, or put a value that starts so in double quotes",
);

/// Whether a value that has no quotes would be read otherwise than by its letter, or refused.
pub fn needs_quotes(test: &str, value: &str) -> bool {
    after_home(value).is_some() || mistake_in(test, value).is_some() || has_quote_at_an_end(value)
}

pub fn mistake_in(test: &str, value: &str) -> Option<Mistake> {
    let words = Vec::from_iter(value.split_whitespace());
    let starts_as_path = |text: &str| text.starts_with(['/', '~']) || text.starts_with("*.");
    let is_list = has_alternatives(value)
        || starts_as_path(value) && words[1..].iter().any(|it| starts_as_path(it));
    let is_regex = value.starts_with('^')
        || value.ends_with('$')
        || value.contains(r"\.")
        || value.contains(".+");
    let is_joining = |word: &&str| matches!(&*word.to_lowercase(), "and" | "or");
    Some(if is_list || words.iter().skip(1).any(is_joining) || has_second_condition(value) {
        SEVERAL
    } else if is_negation(value) || value.starts_with('!') {
        NEGATION
    } else if words.len() > 1
        && (TESTS.contains(&words[0]) || matches!(words[0], "=" | "==" | "in"))
    {
        ("has two tests", "keep one, or put the value in double quotes")
    } else if text::visible(value) != value {
        ("has a character that cannot be seen", "type it anew, or put the value in double quotes")
    } else if test == "is"
        && (value == "*" || words.iter().any(|it| it.len() > 1 && it.contains('*')))
    {
        ("has a *, which is no wildcard after is", "use like, or put the value in double quotes")
    } else if test == "is" && value.starts_with('[') && value.ends_with(']') {
        ("has a list as its value", "give each value its own --where, or use are for a whole list")
    } else if matches!(test, "is" | "like" | "host")
        && starts_as_path(value)
        && value.len() > 1
        && value.ends_with('/')
    {
        ("names a directory, and not what is in it", "use under")
    } else if test == "like" && (is_regex || value.starts_with('%') || value.ends_with('%')) {
        ("is not a glob", "use * for any text, or put the value in double quotes")
    } else {
        return None;
    })
}

/// What stands between two quotes of any kind, if there is no third.
pub fn without_quotes(text: &str) -> Option<&str> {
    let between = |quotes: &[char]| {
        text.strip_prefix(quotes)?.strip_suffix(quotes).filter(|inner| !inner.contains(quotes))
    };
    let double = [&CURLY_DOUBLE[..], &['"']].concat();
    let single = [&CURLY_SINGLE[..], &['\'']].concat();
    between(&double).or_else(|| between(&single))
}

pub fn has_quote_at_an_end(value: &str) -> bool {
    let is_curly = |c: char| CURLY_DOUBLE.contains(&c) || CURLY_SINGLE.contains(&c);
    value.starts_with(is_curly) || value.ends_with(is_curly) || value.starts_with(['"', '\''])
}

pub fn after_home(value: &str) -> Option<&str> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| value.strip_prefix(home))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

pub fn is_negation(value: &str) -> bool {
    value.split_once(' ').is_some_and(|(first, _)| first.eq_ignore_ascii_case("not"))
}

pub fn has_second_condition(value: &str) -> bool {
    let is_joining = |word: &str| {
        matches!(&*word.to_lowercase(), "and" | "or" | "&&" | "||" | "&" | "|" | "--where")
            || word.ends_with([',', ';'])
    };
    let words = Vec::from_iter(value.split_whitespace());
    words.windows(4).any(|words| is_joining(words[0]) && TESTS.contains(&words[2]))
}

/// Whether it has a comma or a bar outside a glob's braces. A bar between spaces is a shell's pipe.
pub fn has_alternatives(value: &str) -> bool {
    let mut outside =
        value.split('{').map(|part| part.split_once('}').map_or(part, |(_, after)| after));
    outside.any(|part| part.contains(',') || part.replace(" | ", "").contains('|'))
}
