//! A condition as a person types it. It is read as it is meant, or refused with the cause, since one
//! that is taken by its letter would be accepted and never hold.

use std::path::{Component, Path};

use gatepost_proto::{Result, text};

use super::mistakes::{
    CURLY_DOUBLE, CURLY_SINGLE, Mistake, NEGATION, SEVERAL, after_home, has_alternatives,
    has_quote_at_an_end, has_second_condition, is_negation, mistake_in, without_quotes,
};
use super::syntax::{Condition, Written, fault, kind_of, quoted, unquoted};
use super::test::Test;
use crate::domain::{
    arguments::{Argument, Kind},
    base::Pattern,
    effects::plain_words,
};

const DASHES: [char; 3] = ['\u{2013}', '\u{2014}', '\u{2212}'];

impl Condition {
    #[cfg(any(test, fuzzing))]
    pub fn typed(typed: &str, home: &Path) -> Result<Self> {
        Self::typed_in(typed, home, None)
    }

    /// A directory that starts with `.` or `..` is taken from `here`.
    pub fn typed_in(typed: &str, home: &Path, here: Option<&Path>) -> Result<Self> {
        let trimmed = text::without_mark(typed).trim();
        let whole = without_quotes(trimmed).filter(|it| Written::read(it).is_ok());
        let Written { argument, test, value } = Written::read(whole.unwrap_or(trimmed))?;
        let test = &*test.to_ascii_lowercase();
        let value = match test {
            "runs" => command(value),
            "is" | "like" | "under" | "host" => plain(&argument, test, value, home, here),
            "reads" | "within" => plain(&argument, "under", value, home, here),
            "involves" => Ok(without_quotes(value).unwrap_or(value).to_lowercase()),
            _ => Ok(value.to_owned()),
        };
        let value = value.map_err(|(what, hint)| fault(typed, what, hint))?;
        Self::parse(&format!("{argument} {test} {value}"), home)
    }

    /// Why a stored condition does not say what its maker meant. Quotes cannot vouch for it, since
    /// they were added when it was stored.
    pub fn check_as_meant(&self) -> Result<()> {
        let value = match &self.test {
            Test::Runs(start)
                if start.written()[0].contains(' ') && !start.written()[0].starts_with('/') =>
            {
                let hint = "write the command's words without quotes";
                return Err(fault(
                    &self.to_string(),
                    "takes a whole command for a program's name",
                    hint,
                ));
            }
            Test::Inside(_) | Test::Are(_) => return Ok(()),
            _ => unquoted(Written::read(&self.to_string())?.value, true).0,
        };
        let mistake = if value.starts_with(CURLY_DOUBLE) || value.starts_with(CURLY_SINGLE) {
            ("has curly quotes in its value", "write the value without them")
        } else if after_home(&value).is_some() && self.argument.may_name_path() {
            ("has a ~ that stands for no directory", "make the rule again")
        } else if has_second_condition(&value)
            || value.starts_with("*.") && has_alternatives(&value)
        {
            SEVERAL
        } else if is_negation(&value) {
            NEGATION
        } else {
            return Ok(());
        };
        Err(fault(&self.to_string(), mistake.0, mistake.1))
    }
}

fn plain(
    argument: &Argument,
    test: &str,
    value: &str,
    home: &Path,
    here: Option<&Path>,
) -> Result<String, Mistake> {
    let (mut text, is_quoted) = match unquoted(value, true) {
        (text, true) => (text, true),
        _ => without_quotes(value).map_or((value.to_owned(), false), |it| (it.to_owned(), true)),
    };
    if !is_quoted {
        mistake_in(test, &text).map_or(Ok(()), Err)?;
        if has_quote_at_an_end(&text) {
            return Err((
                "has a quote without its partner",
                "put the whole value in double quotes",
            ));
        }
    }
    if !is_quoted && (test == "under" || argument.names_path()) && !cfg!(windows) {
        // A path that was dragged into a terminal has its spaces escaped.
        text = text.replace("\\ ", " ");
    }
    let is_path =
        test == "under" || argument.may_name_path() || !is_quoted && !argument.names_command();
    if let Some(rest) = after_home(&text).filter(|_| is_path) {
        let home = home.to_string_lossy();
        let home = if test == "like" { Pattern::literal(&home) } else { home.into_owned() };
        text = format!("{}{rest}", home.trim_end_matches('/'));
    }
    if test == "under" {
        text = whole_directory(&text, here).unwrap_or(text);
    }
    let keeps_type = !is_quoted && kind_of(&text) != Kind::Text;
    Ok(if keeps_type { text } else { quoted(&text) })
}

/// Nothing if the directory is to stay as it was typed.
fn whole_directory(typed: &str, here: Option<&Path>) -> Option<String> {
    let mut parts = Path::new(typed).components().peekable();
    let mut start = match parts.peek()? {
        Component::CurDir | Component::ParentDir => here?.to_owned(),
        Component::Normal(first) if first.eq_ignore_ascii_case("workspace") => {
            return Some(format!("workspace{}", &typed[first.len()..]));
        }
        _ => return None,
    };
    // A later `..` may follow a link, so it stays and is refused.
    while let Some(step) =
        parts.next_if(|it| matches!(it, Component::CurDir | Component::ParentDir))
    {
        if step == Component::ParentDir {
            start.pop();
        }
    }
    start.extend(parts);
    Some(start.to_string_lossy().into_owned())
}

fn command(value: &str) -> Result<String, Mistake> {
    let value = value.replace(CURLY_DOUBLE, "\"").replace(CURLY_SINGLE, "'");
    let (mut text, is_quoted) = unquoted(&value, false);
    if !is_quoted && (has_second_condition(&text) || text.contains(", ")) {
        return Err(SEVERAL);
    }
    // Quotes round all of the words make them one word, which names no program.
    if let Some(inner) = without_quotes(&text).filter(|it| it.contains(' ') && !is_quoted) {
        if inner.starts_with('/') && inner.split(' ').skip(1).any(|word| word.contains('/')) {
            let hint =
                "leave the quotes out, and put a backslash before a space in a program's path";
            return Err(("may name one program or a program with its arguments", hint));
        }
        text = inner.to_owned();
    }
    let words = shlex::split(&text).unwrap_or_default();
    let words = Vec::from_iter(words.iter().map(String::as_str));
    if words.iter().any(|word| word.starts_with(DASHES)) {
        return Err(("has a typographic dash", "write an option with - or --"));
    }
    if !is_quoted && words.iter().any(|word| matches!(*word, "and" | "or")) {
        return Err(SEVERAL);
    }
    if plain_words(&text).is_none() && text.contains(['~', '*', '?', '[', '{']) {
        let hint = "give only its first words, since any may follow them; write a path in full";
        return Err(("has a ~ or a pattern, which a shell turns into other words", hint));
    }
    if words.first() == Some(&"not") {
        return Err(NEGATION);
    }
    Ok(quoted(&text))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn read(typed: &str) -> Result<String> {
        Condition::typed_in(typed, "/home/me".as_ref(), Some("/w/app".as_ref()))
            .map(|it| it.to_string())
    }

    #[test]
    fn a_condition_is_read_as_it_is_meant_and_what_is_shown_reads_back() {
        for (typed, meant) in [
            ("path like ~/notes/*", "path like /home/me/notes/*"),
            ("path is \"$HOME/a b\"", "path is /home/me/a b"),
            ("path under \u{201c}~/a b\u{201d}", "path under /home/me/a b"),
            ("\u{2018}repo is a\u{2019}", "repo is a"),
            ("repo\u{a0}is \u{2018}a\u{2019}", "repo is a"),
            ("command runs 'git push'", "command runs git push"),
            ("command runs \u{201c}git push\u{201d}", "command runs git push"),
            ("command is ~/bin/a", "command is \"~/bin/a\""),
            ("title is Ann\u{2019}s list", "title is Ann\u{2019}s list"),
            ("title is 'not a, b or c*'", "title is \"not a, b or c*\""),
            ("path under ~/My\\ Docs", "path under /home/me/My Docs"),
            ("path like *.{env,pem}", "path like *.{env,pem}"),
            ("path UNDER ./notes", "path under /w/app/notes"),
            ("command Reads ../lib", "command reads /w/lib"),
            ("path under .", "path under /w/app"),
            ("path under Workspace/src", "path under workspace/src"),
            ("command is ./run", "command is ./run"),
            ("n is 5", "n is 5"),
            ("n is '5'", "n is \"5\""),
        ] {
            assert_eq!([read(typed).unwrap(), read(meant).unwrap()], [meant; 2], "{typed}");
        }
    }

    #[test]
    fn what_may_mean_two_things_is_refused_with_the_cause() {
        for (typed, cause) in [
            ("path under /a and repo is a", "several"),
            ("path under ./a AND repo IS b", "several"),
            ("path under ./a/../b", "whole directory"),
            ("repo is a or b", "several"),
            ("repo is a && to is b", "several"),
            ("command runs git push and cwd under /a", "several"),
            ("path like *.env,*.pem", "several"),
            ("path like *.env|*.pem", "several"),
            ("path under ~/a ~/.ssh", "several"),
            ("path is ~/secret/", "use under"),
            (r"path like .*\.env$", "glob"),
            ("command runs cat ~/.ssh/key", "other words"),
            ("repo is not a", "negation"),
            ("path is under /a", "two tests"),
            ("repo is acme/*", "use like"),
            ("to like %@a.test", "glob"),
            ("repo is \u{201c}a", "partner"),
            ("repo is a\u{200b}", "cannot be seen"),
            ("command runs git push \u{2013}force", "dash"),
            ("command runs '/opt/my app/tool'", "one program"),
        ] {
            let refusal = read(typed).unwrap_err();
            assert!(format!("{refusal} {}", refusal.hint).contains(cause), "{typed}: {refusal}");
        }
    }

    #[test]
    fn a_stored_condition_that_was_taken_by_its_letter_is_found_out() {
        let is_as_meant =
            |text: &str| Condition::parse(text, "/h".as_ref()).unwrap().check_as_meant().is_ok();
        let mistaken = [
            "path like ~/notes/*",
            "command runs 'git push'",
            "repo is \u{201c}a\u{201d}",
            "path under /a and repo is a",
            "repo is not a",
        ];
        assert_eq!(mistaken.map(is_as_meant), [false; 5]);
        assert_eq!(["title is this and that", "command runs git push"].map(is_as_meant), [true; 2]);
    }
}
