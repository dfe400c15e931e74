//! The steps from a text with marks to the words that a program gets.

use crate::domain::effects::{Word, word::mark};

const MAX_CHOICES: usize = 64;
const MAX_BRACES: usize = 16;

/// The words of a text that has only words, with any quotes. Nothing if a shell would do more with it.
pub fn plain_words(text: &str) -> Option<Vec<Word>> {
    let is_separator = |c: char| " \t\n;&|".contains(c);
    let trimmed = text.trim_matches(is_separator);
    let text = if trimmed.ends_with('\\') { text } else { trimmed };
    let mut bare = String::from(' ');
    let mut quote = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (Some('\''), _) => {}
            (None, '#') if bare.ends_with(' ') && !chars.as_str().contains('\n') => break,
            (_, '\\') => bare.extend(chars.next().map(|_| '_')),
            (None, '\'' | '"') => {
                quote = Some(c);
                bare.push('_');
            }
            (Some(_), c)
                if !"$`".contains(c)
                    || c == '$' && chars.as_str().starts_with(['"', '$', '\\']) => {}
            (_, c) => bare.push(c),
        }
    }
    let is_plain = !bare.contains(|c| "|&;<>()$`*?[{\n".contains(c))
        && !bare.contains(" ~")
        && !text.contains(mark::is_mark);
    Some(shlex::split(text).filter(|_| is_plain)?.into_iter().map(Word).collect())
}

/// The mark for a character of a word that is not quoted.
pub fn unquoted(c: char) -> char {
    match c {
        '{' => mark::OPEN,
        ',' => mark::COMMA,
        '}' => mark::CLOSE,
        c => mark::of_pattern(c),
    }
}

/// A value that is not quoted falls into words, and its patterns count.
pub fn split(value: &str, has_own_separators: bool) -> String {
    let marked = |c: char| match c {
        ' ' | '\t' | '\n' => mark::SPLIT,
        mark::COMPUTED => mark::WORDS,
        c => mark::of_pattern(c),
    };
    if has_own_separators { mark::WORDS.into() } else { value.chars().map(marked).collect() }
}

pub fn fields(marked: &str, home: &str) -> Vec<Word> {
    let Some(choices) = with_braces_expanded(marked) else { return vec![Word::new(mark::WORDS)] };
    let finished = |field: &str| {
        let mut text = with_home(field, home).replace(mark::QUOTED, "");
        if !text.contains(']') {
            text = text.replace(mark::CLASS, "[");
        }
        // zsh takes this for the path of a program.
        let is_lookup =
            field.strip_prefix('=').is_some_and(|it| it.starts_with(char::is_alphabetic));
        Word(if is_lookup { format!("{}/{}", mark::COMPUTED, &text[1..]) } else { text })
    };
    choices
        .iter()
        .flat_map(|it| it.split(mark::SPLIT))
        .filter(|it| !it.is_empty())
        .map(finished)
        .collect()
}

/// A `~` counts at the start, and after the `=` of a word that looks like an assignment.
pub fn with_home(marked: &str, home: &str) -> String {
    let plain = |text: &str| text.replace(mark::TILDE, "~");
    let Some((before, after)) = marked.split_once(mark::TILDE) else { return marked.to_owned() };
    let is_start = before.is_empty()
        || before.strip_suffix('=').is_some_and(crate::domain::effects::word::is_variable);
    let (user, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    match user {
        _ if !is_start || user.contains(mark::QUOTED) => plain(marked),
        "" => format!("{before}{home}{}", plain(rest)),
        _ => format!("{before}{}{}", mark::COMPUTED, plain(rest)),
    }
}

/// Nothing if there would be too many words.
fn with_braces_expanded(marked: &str) -> Option<Vec<String>> {
    let mut open = vec![marked.to_owned()];
    let mut done = Vec::new();
    if marked.contains(mark::OPEN)
        && (marked.matches(mark::OPEN).count() > MAX_BRACES || marked.len() > 4096)
    {
        return None;
    }
    while let Some(text) = open.pop() {
        match first_choice(&text) {
            Some((before, choices, after)) => {
                open.extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(
                text.replace(mark::OPEN, "{").replace(mark::COMMA, ",").replace(mark::CLOSE, "}"),
            ),
        }
        if open.len() + done.len() > MAX_CHOICES {
            return None;
        }
    }
    Some(done)
}

/// The first braces that hold a list or a range, with what stands before and after them.
fn first_choice(text: &str) -> Option<(&str, Vec<String>, &str)> {
    text.match_indices(mark::OPEN).find_map(|(start, _)| {
        let mut depth = 0_usize;
        let mut choices = vec![String::new()];
        for (at, c) in text[start + 1..].char_indices() {
            match c {
                mark::CLOSE if depth == 0 => {
                    let choices = if let [only] = &choices[..] { range(only)? } else { choices };
                    return Some((&text[..start], choices, &text[start + at + 2..]));
                }
                mark::COMMA if depth == 0 => choices.push(String::new()),
                c => {
                    depth = depth + usize::from(c == mark::OPEN) - usize::from(c == mark::CLOSE);
                    choices.last_mut()?.push(c);
                }
            }
        }
        None
    })
}

/// A range of numbers stands as any number, and one of letters as any text.
fn range(text: &str) -> Option<Vec<String>> {
    let ends = Vec::from_iter(text.split(".."));
    let is_number = |it: &&str| it.parse::<u32>().is_ok();
    let is_end = |it: &&str| {
        it.parse::<i64>().is_ok() || it.len() == 1 && it.chars().all(char::is_alphabetic)
    };
    let stand_in = if ends.iter().all(is_number) { mark::NAME } else { mark::WORDS };
    ((2..=3).contains(&ends.len()) && ends.iter().all(is_end)).then(|| vec![stand_in.into()])
}

/// `text` follows a `$'`. Gives what follows the closing quote.
pub fn with_c_escapes<'t>(text: &'t str, marked: &mut String) -> &'t str {
    marked.push(mark::QUOTED);
    let mut rest = text.chars();
    while let Some(c) = rest.next().filter(|c| *c != '\'') {
        if c != '\\' {
            marked.push(c);
            continue;
        }
        let (decoded, after) = c_escape(rest.as_str());
        marked.push(decoded.filter(|it| !mark::is_mark(*it)).unwrap_or(mark::COMPUTED));
        rest = after.chars();
        // The shell drops what follows a zero, and a `\c` takes the next character.
        if decoded.is_none_or(|it| it == '\0') {
            while let Some(c) = rest.next().filter(|c| *c != '\'') {
                (c == '\\').then(|| rest.next());
            }
            break;
        }
    }
    rest.as_str()
}

/// The character that an escape stands for, if that is plain, and the text after it.
fn c_escape(text: &str) -> (Option<char>, &str) {
    let code = |start: usize, most: usize, radix: u32| {
        let length = text[start..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code =
            u8::from_str_radix(&text[start..start + length], radix).ok().filter(u8::is_ascii);
        (code.map(char::from), &text[start + length..])
    };
    match text.chars().next() {
        Some('n') => (Some('\n'), &text[1..]),
        Some('t') => (Some('\t'), &text[1..]),
        Some('r') => (Some('\r'), &text[1..]),
        Some(same @ ('\\' | '\'' | '"')) => (Some(same), &text[1..]),
        Some('x') => code(1, 2, 16),
        Some('0'..='7') => code(0, 3, 8),
        _ => (None, text),
    }
}

/// `text` follows a backtick. Gives the command and what follows the closing one.
pub fn backticked(text: &str, is_quoted: bool) -> Option<(String, &str)> {
    let mut command = String::new();
    let mut rest = text.chars();
    loop {
        match rest.next()? {
            '`' => return Some((command, rest.as_str())),
            '\\' => match rest.next()? {
                c if "$`\\".contains(c) || c == '"' && is_quoted => command.push(c),
                c => command.extend(['\\', c]),
            },
            c => command.push(c),
        }
    }
}

/// Whether no bracket closes before it opens, which tells `$((1))` from `$((a); (b))`.
pub fn is_balanced(text: &str) -> bool {
    let step =
        |depth: usize, c: char| (depth + usize::from(c == '(')).checked_sub(usize::from(c == ')'));
    text.chars().try_fold(0, step).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_expand_only_round_a_list_or_a_range() {
        let expanded = |text: &str| {
            let words = fields(&String::from_iter(text.chars().map(unquoted)), "/h");
            Vec::from_iter(words.iter().map(Word::to_string)).join(" ")
        };
        assert_eq!(expanded("a{b,c{d,}}e"), "abe acde ace");
        assert_eq!(expanded("@{u}{x,y}"), "@{u}x @{u}y");
        assert_eq!(expanded("{}"), "{}");
        assert_eq!(expanded("a{1..9}"), "a\u{2026}");
        assert_eq!(expanded(&"{a,b}".repeat(8)), "\u{2026}");
    }

    #[test]
    fn plain_words_have_quotes_and_nothing_that_a_shell_computes() {
        assert_eq!(plain_words(r#"a 'b $c' "d*"\;"#).unwrap(), ["a", "b $c", "d*;"].map(Word::new));
        // Stored rules may have these.
        for text in ["a b;", "a b &", "a b # c | d", "a \"b\""] {
            assert_eq!(plain_words(text).unwrap(), ["a", "b"].map(Word::new), "{text}");
        }
        ["a | b", "a $b", "a \"$b\"", "a *", "a ~/b", "a 'b"]
            .iter()
            .for_each(|it| assert_eq!(plain_words(it), None));
    }
}
