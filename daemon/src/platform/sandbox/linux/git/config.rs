//! The text of git's config files.

use std::iter::Peekable;
use std::str::Chars;

pub use crate::platform::sandbox::git_setting::{Setting, write};

/// The last value that a name is given, which is the one that holds.
pub fn value_of<'a>(settings: &'a [Setting], name: &str) -> Option<&'a str> {
    settings.iter().rfind(|it| it.name() == name).map(|it| it.value.as_deref().unwrap_or("true"))
}

/// Nothing for a text that git would refuse, or that versions of git may read in different ways.
pub fn parse(content: &[u8]) -> Option<Vec<Setting>> {
    // Git gives no meaning to a byte outside ASCII, so it does not matter what stands in for one.
    let text = String::from_utf8_lossy(content).replace("\r\n", "\n");
    if text.chars().any(|it| it.is_ascii_control() && !matches!(it, '\n' | '\t')) {
        return None;
    }
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(&text).chars().peekable();
    let mut header = None;
    let mut settings = Vec::new();
    while let Some(first) = rest.next() {
        match first {
            ' ' | '\t' | '\n' => {}
            '#' | ';' => while rest.next_if(|it| *it != '\n').is_some() {},
            '[' => header = Some(read_header(&mut rest)?),
            _ if first.is_ascii_alphabetic() => {
                let (section, subsection) = header.clone()?;
                let key = format!("{}{}", first.to_ascii_lowercase(), read_name(&mut rest, "-"));
                skip_blanks(&mut rest);
                let value = match rest.next() {
                    None | Some('\n') => None,
                    Some('=') => Some(read_value(&mut rest)?),
                    Some(_) => return None,
                };
                settings.push(Setting { section, subsection, key, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn skip_blanks(rest: &mut Peekable<Chars>) {
    while rest.next_if(|it| matches!(it, ' ' | '\t')).is_some() {}
}

fn read_name(rest: &mut Peekable<Chars>, signs: &str) -> String {
    let next = || rest.next_if(|it| it.is_ascii_alphanumeric() || signs.contains(*it));
    std::iter::from_fn(next).map(|it| it.to_ascii_lowercase()).collect()
}

fn read_header(rest: &mut Peekable<Chars>) -> Option<(String, Option<String>)> {
    let section = read_name(rest, "-");
    let subsection = match rest.next()? {
        ']' => return Some((section, None)),
        '.' => read_name(rest, "-."),
        ' ' | '\t' => {
            skip_blanks(rest);
            rest.next_if_eq(&'"')?;
            let mut quoted = String::new();
            loop {
                match rest.next().filter(|it| *it != '\n')? {
                    '"' => break quoted,
                    '\\' => quoted.push(rest.next().filter(|it| *it != '\n')?),
                    other => quoted.push(other),
                }
            }
        }
        _ => return None,
    };
    rest.next_if_eq(&']').map(|_| (section, Some(subsection)))
}

fn read_value(rest: &mut Peekable<Chars>) -> Option<String> {
    let mut value = String::new();
    // Blanks outside quotes count only if something follows them.
    let mut blanks = String::new();
    let mut is_quoted = false;
    while let Some(next) = rest.next().filter(|it| *it != '\n') {
        match next {
            ' ' | '\t' if !is_quoted => blanks.extend((!value.is_empty()).then_some(next)),
            '#' | ';' if !is_quoted => while rest.next_if(|it| *it != '\n').is_some() {},
            _ => {
                value.extend(blanks.drain(..));
                match next {
                    '"' => is_quoted = !is_quoted,
                    '\\' => match rest.next()? {
                        '\n' => {}
                        'n' => value.push('\n'),
                        't' => value.push('\t'),
                        'b' => value.push('\u{8}'),
                        escaped @ ('\\' | '"') => value.push(escaped),
                        _ => return None,
                    },
                    _ => value.push(next),
                }
            }
        }
    }
    (!is_quoted).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> Option<Vec<String>> {
        let line = |it: &Setting| format!("{}={}", it.name(), it.value.as_deref().unwrap_or("-"));
        Some(parse(text.as_bytes())?.iter().map(line).collect())
    }

    #[test]
    fn a_setting_is_found_however_it_is_written_and_reads_back() {
        let text =
            "[Core] PAGER = a \"b ;\" ; c \\\nbare\r\n[a.B]x=1\\\n2\n[r \"O\\\"\"]\nurl=\"\\n\"#";
        assert_eq!(
            listed(text).unwrap(),
            ["core.pager=a b ;", "core.bare=-", "a.b.x=12", "r.O\".url=\n"]
        );
        assert_eq!(listed(&write(&parse(text.as_bytes()).unwrap())), listed(text));
    }

    #[test]
    fn what_is_broken_or_doubtful_is_not_read() {
        for text in
            ["a = 1", "[a]\nb = \"c", "[a]\nb = \\x", "[a]\nb=1\rc=2", "[a \"b\0\"]", "[a.b \"c\"]"]
        {
            assert_eq!(listed(text), None, "{text}");
        }
    }
}
