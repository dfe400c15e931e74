//! The facts about one program or subcommand, as its file has them.

use std::collections::HashMap;

use gatepost_proto::Concern;
use serde::{Deserialize, Deserializer, de};

use crate::domain::effects::Word;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Does {
    Read,
    #[default]
    Change,
    Harm,
    /// It only runs another program.
    Wrap,
    /// It runs another program in the project's environment.
    Run,
    /// It runs another program, which it may download.
    Fetch,
}

/// What a word is to its program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Text,
    Any,
    Name,
    List,
    Read,
    Write,
    Delete,
    Search,
    Rewrite,
    DeleteTree,
    Move,
    Destination,
    Directory,
    Data,
    Url,
    Login,
    SshSetting,
    Include,
    Exclude,
    Type,
    Script,
    Code,
    Shell,
    Command,
    Module,
    Unknown,
    Sed,
    Awk,
    Jq,
    Setting,
    Placeholder,
    Pair,
    Flag,
    /// It is `NAME=VALUE`, and sets a variable for the command that follows.
    #[serde(skip)]
    Assignment,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prints {
    Paths,
    Lines,
    Input,
    Names,
    #[default]
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Shell,
    Code,
}

/// What a program prints or packs of the files below a directory. The first three are the lines
/// that its pattern matches, by the pattern's syntax.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reveals {
    Basic,
    Extended,
    Fixed,
    All,
    #[default]
    Nothing,
}

/// How a program's operands name what lies on another machine.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remotes {
    Paths,
    Hosts,
    Buckets,
    Images,
}

/// An entry, or one of its variants. `docs/programs.md` says what each field and each role means.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub does: Option<Does>,
    pub why: Option<String>,
    #[serde(deserialize_with = "concern")]
    pub concern: Option<Concern>,
    #[serde(deserialize_with = "roles")]
    pub operands: Vec<Role>,
    pub last: Option<Role>,
    pub here: Option<Role>,
    pub prints: Option<Prints>,
    pub reveals: Option<Reveals>,
    pub skips: Option<String>,
    pub stdin: Option<Language>,

    #[serde(deserialize_with = "by_name")]
    pub options: HashMap<String, Role>,
    #[serde(deserialize_with = "by_name")]
    pub shared_options: HashMap<String, Role>,
    pub remotes: Option<Remotes>,
    pub single_dash: bool,
    pub assignments: bool,
    pub any_words: bool,
    pub appends_input: bool,
    pub harmless_settings: String,
    pub when: Vec<Entry>,

    pub with: Option<String>,
    pub without: Option<String>,
    pub only: Option<String>,
    pub operand: Option<String>,
    pub operands_from: usize,
    pub names_file: bool,
}

/// An option as a command has it, with its value if it takes one.
pub type GivenOption = (String, Option<Word>);

/// What the tests of a variant look at.
pub struct Given<'a> {
    pub options: &'a [GivenOption],
    pub operands: &'a [Word],
    pub names_file: &'a dyn Fn(&Word) -> bool,
}

/// An entry with the variants that match applied to it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Facts {
    pub does: Does,
    pub why: Option<&'static str>,
    pub concern: Option<Concern>,
    pub operands: &'static [Role],
    pub last: Option<Role>,
    pub here: Option<Role>,
    pub prints: Prints,
    pub reveals: Reveals,
    pub skips: &'static str,
    pub stdin: Option<Language>,
    /// The roles of options, as the last variant that has any gives them.
    pub options: Option<&'static HashMap<String, Role>>,
}

impl Entry {
    pub fn facts(&'static self, given: &Given<'_>) -> Facts {
        let variants = self.when.iter().filter(|variant| variant.matches(given));
        [self].into_iter().chain(variants).fold(Facts::default(), Facts::replaced_by)
    }

    pub fn matches(&self, given: &Given<'_>) -> bool {
        let has = |options: &String| {
            options
                .split_whitespace()
                .any(|wanted| given.options.iter().any(|it| is_option(wanted, it)))
        };
        let has_operand = |globs: &String| {
            globs.split_whitespace().any(|glob| given.operands.iter().any(|it| is_like(glob, it)))
        };
        let has_only = |options: &String| {
            let is_number = |name: &str| name[1..].chars().all(|c| c.is_ascii_digit());
            given.options.iter().all(|it| {
                is_number(&it.0) || options.split_whitespace().any(|wanted| is_option(wanted, it))
            })
        };
        self.with.as_ref().is_none_or(has)
            && self.only.as_ref().is_none_or(has_only)
            && !self.without.as_ref().is_some_and(has)
            && self.operand.as_ref().is_none_or(has_operand)
            && given.operands.len() >= self.operands_from
            && (!self.names_file || given.operands.iter().take(8).any(given.names_file))
    }

    /// Whether it is a variant that makes some options harmful, whatever else is given.
    pub fn is_harmful_option(&self) -> bool {
        (self.does == Some(Does::Harm) || self.concern.is_some()) && self.with.is_some()
    }
}

impl Facts {
    pub fn replaced_by(self, entry: &'static Entry) -> Self {
        let kept =
            if entry.does.is_some() { Self { why: None, concern: None, ..self } } else { self };
        Self {
            does: entry.concern.map(|_| Does::Harm).or(entry.does).unwrap_or(kept.does),
            why: entry.why.as_deref().or(kept.why),
            concern: entry.concern.or(kept.concern),
            operands: if entry.operands.is_empty() { kept.operands } else { &entry.operands },
            last: entry.last.or(kept.last),
            here: entry.here.or(kept.here),
            prints: entry.prints.unwrap_or(kept.prints),
            reveals: entry.reveals.unwrap_or(kept.reveals),
            skips: entry.skips.as_deref().unwrap_or(kept.skips),
            stdin: entry.stdin.or(kept.stdin),
            options: Some(&entry.options).filter(|it| !it.is_empty()).or(kept.options),
        }
    }
}

impl Role {
    /// Whether the words after it are no longer the program's own.
    pub fn ends_options(self) -> bool {
        matches!(self, Self::Command | Self::Module | Self::Script | Self::Unknown)
    }

    /// Whether it is what an interpreter is to run.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Script | Self::Code | Self::Shell | Self::Sed | Self::Awk | Self::Jq)
    }
}

fn is_option(wanted: &str, (name, value): &GivenOption) -> bool {
    match wanted.split_once('=') {
        None => is_like_in_case(wanted, name),
        Some((wanted, glob)) => {
            wanted == name && value.as_ref().is_some_and(|it| is_like(glob, it))
        }
    }
}

/// The only wildcard is `*`, and case does not count.
pub fn is_like(glob: &str, text: &str) -> bool {
    glob == "*" || is_like_in_case(&glob.to_lowercase(), &text.to_lowercase())
}

fn is_like_in_case(glob: &str, text: &str) -> bool {
    if glob.contains('*') {
        wildmatch::WildMatchPattern::<'*', '\0'>::new(glob).matches(text)
    } else {
        glob == text
    }
}

fn concern<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Concern>, D::Error> {
    let word = String::deserialize(from)?;
    Concern::named(&word)
        .map(Some)
        .ok_or_else(|| de::Error::custom(format!("{word} is no concern")))
}

fn roles<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Role>, D::Error> {
    let words = String::deserialize(from)?;
    words
        .split_whitespace()
        .map(|word| Role::deserialize(de::value::StrDeserializer::new(word)))
        .collect()
}

fn by_name<'de, D: Deserializer<'de>>(from: D) -> Result<HashMap<String, Role>, D::Error> {
    let by_role = HashMap::<Role, String>::deserialize(from)?;
    let each = by_role
        .iter()
        .flat_map(|(role, names)| names.split_whitespace().map(|it| (it.to_owned(), *role)));
    Ok(each.collect())
}
