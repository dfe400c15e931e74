//! Whether a program for sed, awk or jq only reads its input and prints. Each check says no in doubt.

use std::{iter::Peekable, str::Chars};

use crate::domain::effects::{is_among, word::is_in_name};

type Script<'a> = Peekable<Chars<'a>>;

pub fn sed_only_prints(script: &str) -> bool {
    read_sed(&mut script.chars().peekable()).is_some()
}

fn read_sed(script: &mut Script<'_>) -> Option<()> {
    while let Some(command) = script.next() {
        match command {
            '/' => skip_to('/', script, true)?,
            '\\' => skip_to(script.next()?, script, true)?,
            's' | 'y' => {
                let delimiter = script.next()?;
                skip_to(delimiter, script, command == 's')?;
                skip_to(delimiter, script, false)?;
                while script
                    .next_if(|flag| flag.is_ascii_digit() || "gpiImM".contains(*flag))
                    .is_some()
                {}
            }
            // The rest of the line is text, and a backslash carries it on to the next.
            'a' | 'i' | 'c' => _ = skip_to('\n', script, false),
            '#' => while script.next_if(|c| *c != '\n').is_some() {},
            ':' | 'b' | 't' | 'T' => while script.next_if(|c| is_in_name(*c)).is_some() {},
            c if c.is_ascii_digit()
                || c.is_whitespace()
                || "$,+~!;{}IpPdDnNqQhHgGxlz=".contains(c) => {}
            _ => return None,
        }
    }
    Some(())
}

/// In a regular expression, a delimiter between brackets does not count.
fn skip_to(delimiter: char, script: &mut Script<'_>, is_expression: bool) -> Option<()> {
    loop {
        match script.next()? {
            c if c == delimiter => return Some(()),
            '\\' => _ = script.next(),
            '[' if is_expression => skip_brackets(script)?,
            _ => {}
        }
    }
}

fn skip_brackets(script: &mut Script<'_>) -> Option<()> {
    script.next_if_eq(&'^');
    script.next_if_eq(&']');
    loop {
        match script.next()? {
            ']' => return Some(()),
            '[' if script.next_if(|c| ":.=".contains(*c)).is_some() => {
                _ = script.find(|c| *c == ']')?
            }
            _ => {}
        }
    }
}

pub fn awk_only_prints(program: &str) -> bool {
    let reaches_out = ["system", "getline", "ENVIRON", "ARGV", "SYMTAB", "@"]
        .iter()
        .any(|it| program.contains(it));
    !reaches_out
        && program.matches("print").count() <= 64
        && !program.match_indices("print").any(|(at, _)| redirects(&program[at..]))
}

/// Whether the statement at the start of the text has a `>` or a `|` outside strings and brackets.
fn redirects(text: &str) -> bool {
    let mut rest = text.chars();
    let mut depth = 0_usize;
    let mut before = ' ';
    while let Some(c) = rest.next() {
        match c {
            '"' => {
                let mut is_escaped = false;
                rest.find(|&c| {
                    let is_end = c == '"' && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    is_end
                });
            }
            // It may start a regular expression or a comment, in which any character is text.
            '/' | '#' => return rest.as_str().contains(['>', '|']),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '>' | '|' if depth == 0 => return true,
            ';' | '}' => return false,
            '\n' if !",\\&?:".contains(before) && depth == 0 => return false,
            _ => {}
        }
        before = if c.is_whitespace() { before } else { c };
    }
    false
}

/// It also serves for yq, whose language has more ways to reach out.
pub fn jq_only_prints(filter: &str) -> bool {
    let mut words = filter.split(|c: char| !is_in_name(c) && c != '.');
    let reaches_out =
        "ENV env strenv envsubst import include load load_str load_xml load_props load_base64 eval";
    !words.any(|word| is_among(reaches_out, word.split('.').next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sed_script_that_writes_reads_or_runs_is_found_out() {
        let plain = [
            "10,20p",
            "/^func w/,/^}/p",
            r"s/a\/w/e/g;$!d",
            "s|[|]|w|2",
            "1i\\\nwe",
            ":a;N;$!ba",
            "y/we/ew/",
        ];
        plain.iter().for_each(|it| assert!(sed_only_prints(it), "{it}"));
        let others = [
            "w a",
            "1e ls",
            "s/a/b/w c",
            "s/a/b/ge",
            "r a",
            "s/[/]/;p;/w f/p",
            "/a/{W b\n}",
            "s/[[:alpha:]/]/b/e",
            "s/a/b",
        ];
        others.iter().for_each(|it| assert!(!sed_only_prints(it), "{it}"));
    }

    #[test]
    fn an_awk_program_may_compare_and_not_redirect() {
        let plain = [
            "$1 > 2 { print $1 }",
            r#"{ print "a > b|" } NR > 1"#,
            "{ print ($1 > 2); if (a || b) n++ }",
        ];
        plain.iter().for_each(|it| assert!(awk_only_prints(it), "{it}"));
        let others = [
            r#"{ print > "a" }"#,
            r#"{ printf("a") | "sh" }"#,
            "{ print /;/ > a }",
            "{ print a,\n b > c }",
            r#"{ system("ls") }"#,
            r#"{ print "\\" > a }"#,
        ];
        others.iter().for_each(|it| assert!(!awk_only_prints(it), "{it}"));
    }

    #[test]
    fn a_jq_filter_may_name_a_member_env_and_not_the_environment() {
        assert_eq!(
            [".env | .a.include", "env.HOME", "$ENV"].map(jq_only_prints),
            [true, false, false]
        );
    }
}
