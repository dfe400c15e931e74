//! A condition as it is written and stored: `ARGUMENT TEST VALUE`.

use std::path::{Path, PathBuf};

use gatepost_proto::{Concern, Error, Result, text};
use serde::{Deserialize, Serialize};

use super::mistakes::needs_quotes;
use super::paths::{Below, Directory};
use super::test::{Test, has_parent_step};
use crate::domain::{
    arguments::{Argument, Kind},
    base::Pattern,
    effects::{Start, path, plain_words, web},
};

const FORM: &str = "write it as 'ARGUMENT TEST VALUE', where TEST is one of is, are, like, under, inside, host, runs, reads, within and involves";
const CONCERNS: &str = "write 'call involves' and one of deletion, forced-push, discarded-work, secrets, start-up-files, downloaded-code and sudo";

#[derive(Debug, Clone, derive_more::Display, Serialize, Deserialize)]
#[display("{text}")]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Condition {
    pub argument: Argument,
    pub test: Test,
    /// It reads back as this very condition.
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    text: String,
    real: Option<PathBuf>,
}

/// The three parts of a condition.
pub(super) struct Written<'a> {
    pub argument: Argument,
    pub test: &'a str,
    pub value: &'a str,
}

impl<'a> Written<'a> {
    pub fn read(written: &'a str) -> Result<Self> {
        let (argument, rest) = Argument::read(written.trim())
            .ok_or_else(|| fault(written, "names no argument", FORM))?;
        let (test, value) = rest
            .split_once(char::is_whitespace)
            .ok_or_else(|| fault(written, "has no value", FORM))?;
        Ok(Self { argument, test, value: value.trim_start() })
    }
}

pub(super) fn fault(written: &str, what: &str, hint: &str) -> Error {
    let written = text::excerpt(written, 80);
    error!(InvalidRequest, "the condition \"{written}\" {what}", hint)
}

impl Condition {
    /// Takes it by its letter, and so reads all that was ever stored. What a person gives goes
    /// through [`Self::typed`]. `home` takes the place of a leading `~` in a directory.
    pub fn parse(written: &str, home: &Path) -> Result<Self> {
        let Written { argument, test: word, value: rest } = Written::read(written)?;
        let (mut value, is_quoted) = unquoted(rest, word != "runs");
        let test = match word {
            "is" => {
                let kind = if is_quoted { Kind::Text } else { kind_of(&value) };
                Ok(about_paths(Test::Is(kind, value.clone()), &argument))
            }
            "are" => serde_json::from_str::<serde_json::Value>(rest)
                .ok()
                .filter(|it| it.is_array() || it.is_object())
                .map(Test::Are)
                .ok_or(("names no list", r#"write it like 'args are ["push", "--dry-run"]'"#)),
            "like" => Ok(about_paths(Test::Like(Box::new(value.clone().try_into()?)), &argument)),
            "under" | "reads" | "within" => {
                if let Ok(rest) = Path::new(&value).strip_prefix("~") {
                    value = path::lexical(&home.join(rest)).to_string_lossy().into_owned();
                }
                let of_command = |test: Test| match word {
                    "reads" => Test::Reads(test.into()),
                    "within" => Test::Within(test.into()),
                    _ => test,
                };
                directory(&value).map(of_command).ok_or((
                    "names no whole directory",
                    "give an absolute path with no * or .., or ~/…, ./… or workspace",
                ))
            }
            "inside" => match Argument::read(rest) {
                Some((base, "")) => Ok(Test::Inside(base)),
                _ => Err(("names no other argument", "write it like 'files inside repo_path'")),
            },
            "host" => host(&value).ok_or((
                "names no host",
                "write it like docs.example.com, *.example.com or localhost:3000",
            )),
            "involves" => Concern::named(&value)
                .filter(|_| argument.to_string() == "call")
                .map(Test::Involves)
                .ok_or(("names no kind of harm", CONCERNS)),
            "runs" => plain_words(&value).and_then(Start::of).map(Test::Runs).ok_or((
                "names no plain command",
                "give its first words, as in 'command runs git push'",
            )),
            _ => Err(("has no such test", FORM)),
        };
        let test = test.map_err(|(what, hint)| fault(written, what, hint))?;
        let value = match &test {
            Test::Is(Kind::Number | Kind::Word, _) => value,
            Test::Inside(base) => base.to_string(),
            Test::Are(whole) => whole.to_string(),
            _ => quoted_after(word, &value),
        };
        Ok(Self { text: format!("{argument} {word} {value}"), argument, test })
    }

    /// The name of its test and its value, as they are written.
    pub fn test_and_value(&self) -> (&str, &str) {
        let rest = self.text[self.argument.to_string().len()..].trim_start();
        rest.split_once(' ').unwrap_or_default()
    }

    /// Whether it tests a whole list, and not each member.
    pub fn is_whole(&self) -> bool {
        matches!(self.test, Test::Are(_))
    }

    /// Whether it is about the parts of a command.
    pub fn is_of_parts(&self) -> bool {
        match self.test {
            Test::Runs(_) | Test::Reads(_) | Test::Within(_) => true,
            Test::Host { .. } => self.argument.names_command(),
            _ => false,
        }
    }

    /// Whether it is about files, which a call may also reach in other ways than by this argument.
    pub fn is_of_files(&self) -> bool {
        self.test.is_of_paths() && self.argument.may_name_path()
    }

    /// The one path that it holds for, if it names one.
    pub fn exact_path(&self) -> Option<&Path> {
        match &self.test {
            Test::At { directory, below: Below::Nothing, .. } => Some(&directory.real),
            _ => None,
        }
    }

    /// Where its directory leads, which is to be found out before the rule is made.
    pub fn directory(&mut self) -> Option<&mut PathBuf> {
        let test = match &mut self.test {
            Test::Reads(directory) | Test::Within(directory) => directory,
            test => test,
        };
        match test {
            Test::Under(directory) | Test::At { directory, .. } => Some(&mut directory.real),
            _ => None,
        }
    }
}

/// An `is` or `like` that is about a path must find that path in every spelling.
fn about_paths(as_text: Test, argument: &Argument) -> Test {
    let (glob, plain) = match &as_text {
        Test::Is(Kind::Text, text) => (Pattern::literal(text), Some(&**text)),
        Test::Like(pattern) => (pattern.to_string(), None),
        _ => return as_text,
    };
    let pattern = |glob: &str| Pattern::try_from(path::composed(glob).into_owned()).map(Box::new);
    let (start, below) = match (plain, glob.find(Pattern::MARKS)) {
        (Some(text), _) => (text, Ok(Below::Nothing)),
        (None, None) => (&*glob, Ok(Below::Nothing)),
        (None, Some(mark)) => {
            let (start, rest) = glob.split_at(glob[..mark].rfind('/').map_or(0, |slash| slash + 1));
            (start, pattern(rest).map(Below::Like))
        }
    };
    match (below, pattern(&glob)) {
        (Ok(below), _) if path::check_absolute(start).is_ok() && !has_parent_step(start) => {
            let directory = Directory::new(path::lexical(start.as_ref()));
            Test::At { directory, below, as_text: as_text.into() }
        }
        (_, Ok(pattern)) if argument.may_name_path() => {
            Test::Anywhere { pattern, as_text: as_text.into() }
        }
        _ => as_text,
    }
}

/// A text as the value of a condition, in quotes where it could be taken for something else.
pub fn quoted(value: &str) -> String {
    quoted_after("is", value)
}

fn quoted_after(test: &str, value: &str) -> String {
    let is_plain = !value.is_empty()
        && value.trim() == value
        && !value.contains(|c: char| c.is_control() || c == '"')
        && !needs_quotes(test, value)
        && kind_of(value) == Kind::Text;
    if is_plain { value.to_owned() } else { serde_json::json!(value).to_string() }
}

/// Also says whether it had quotes. In a command, single quotes belong to the shell.
pub(super) fn unquoted(value: &str, takes_any_quotes: bool) -> (String, bool) {
    let between = |quote: char| {
        value.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote))
    };
    let plain = between('"').or(between('\'')).filter(|_| takes_any_quotes).map(str::to_owned);
    serde_json::from_str(value).ok().or(plain).map_or((value.to_owned(), false), |it| (it, true))
}

pub(super) fn kind_of(value: &str) -> Kind {
    match value {
        "true" | "false" | "null" => Kind::Word,
        _ if value.parse::<serde_json::Number>().is_ok() => Kind::Number,
        _ => Kind::Text,
    }
}

fn directory(value: &str) -> Option<Test> {
    let is_plain = !has_parent_step(value) && !value.contains(['*', '?']);
    if let Ok(part) = Path::new(value).strip_prefix("workspace") {
        return is_plain.then(|| Test::UnderWorkspace(part.to_owned()));
    }
    let written = path::lexical(Path::new(value));
    (is_plain && path::check_absolute(value).is_ok()).then(|| Test::Under(Directory::new(written)))
}

fn host(value: &str) -> Option<Test> {
    let (dot, authority) = value.strip_prefix("*.").map_or(("", value), |rest| (".", rest));
    let (name, _) = web::host_of(&format!("http://{authority}"))
        .ok()
        .filter(|_| !value.contains(['/', '?', '#']))?;
    let port = authority.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
    Some(Test::Host { name: format!("{dot}{name}"), port })
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl TryFrom<Stored> for Condition {
    type Error = Error;

    fn try_from(Stored { text, real }: Stored) -> Result<Self> {
        let mut condition = Self::parse(&text, Path::new(""))?;
        condition.directory().zip(real).into_iter().for_each(|(own, real)| *own = real);
        Ok(condition)
    }
}

impl From<Condition> for Stored {
    fn from(mut condition: Condition) -> Self {
        Self { real: condition.directory().cloned(), text: condition.text }
    }
}
