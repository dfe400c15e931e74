//! A part of a command as the audit log keeps it: what runs on what, without contents or keys.

use std::path::Path;

use super::{
    Access, CallEffect, Does, Part, Step, Word, is_among,
    programs::{Argument, Reading, Role},
    tokens,
};
use crate::domain::base::harmless::{self, LEFT_OUT};

const MAX_WORDS: usize = 32;
/// Their operands are what they print.
const PRINTERS: &str = "echo printf say yes";
/// After one of these words, any further one may be a password.
const BEFORE_SECRETS: &str = "login signin htpasswd useradd";
const NAMES_OF_GIT_BRANCHES: &str = "-b -B -c -C -t --orphan --onto";

/// Some programs, one of their options, and the setting that it stands for.
const SHORT_SETTINGS: [(&str, &str, &str); 4] = [
    ("helm kubectl oc", "-n", "namespace"),
    ("gh glab", "-R", "repo"),
    ("mariadb mysql psql redis-cli", "-h", "host"),
    ("psql", "-d", "database"),
];

impl Part {
    /// Such as `CI=1 git commit -m … > out.txt`.
    pub fn kept_words(&self) -> String {
        let settings = self.surroundings.iter().chain(self.wrappers().flat_map(Step::all_effects));
        let settings = settings.filter_map(|effect| match effect {
            CallEffect::Sets { assignment, is_harmless } if *is_harmless => {
                let (name, value) = assignment.as_assignment()?;
                Some(format!("{name}={}", harmless::word(&Word::new(value).to_string())))
            }
            CallEffect::Sets { assignment, .. } => Some(operand(&assignment.to_string())),
            _ => None,
        });
        let runners = self.wrappers().filter(|step| step.invocation.does != Does::Wrap);
        let runners = runners.flat_map(|step| &step.invocation.names).map(Word::to_string);
        let files = self.surroundings.iter().filter_map(CallEffect::as_file);
        let outputs = files.filter(|file| file.access == Access::Writes).map(|file| {
            let inside = self.program().directory.as_ref().map(|it| file.path.strip_prefix(it));
            let operator = if self.text.contains(">>") { ">>" } else { ">" };
            format!("{operator} {}", inside.and_then(Result::ok).unwrap_or(&file.path).display())
        });
        let words = settings.chain(runners).chain(words_of(self.program())).chain(outputs);
        Vec::from_iter(words).join(" ")
    }

    /// Its program with the subcommands or the task, such as `git commit` or `make test`.
    pub fn kept_name(&self) -> String {
        let invocation = &self.program().invocation;
        let kept = words_of(self.program());
        let is_git = &*invocation.names[0] == "git";
        let held = invocation.words[..invocation.held].iter().map(Word::to_string);
        let is_kept = |(at, word): &(usize, String)| {
            *at < invocation.names.len() || !is_git && kept.contains(word) && !word.starts_with('-')
        };
        let names = held.enumerate().take_while(is_kept).take(invocation.names.len().max(3));
        Vec::from_iter(names.map(|(_, word)| program_word(&word))).join(" ")
    }

    fn wrappers(&self) -> impl Iterator<Item = &Step> {
        self.steps[..self.steps.len() - 1].iter().map(|step| &**step)
    }
}

fn words_of(step: &Step) -> Vec<String> {
    let written = &step.invocation.written;
    let Some((program, words)) = written[..written.len().min(MAX_WORDS)].split_first() else {
        return Vec::new();
    };
    let reading = Reading::of(written[..=words.len()].to_vec(), &|_| false);
    let mut keeper = Keeper { step, reading: &reading, option: None, is_near_secret: false };
    keeper.note(&program.program());
    let mut kept = vec![program_word(&program.to_string())];
    kept.extend(words.iter().map(|word| keeper.next(word)));
    kept.extend((written.len() > MAX_WORDS).then(|| LEFT_OUT.to_owned()));
    kept.dedup_by(|next, earlier| *next == LEFT_OUT && *earlier == LEFT_OUT);
    kept
}

/// Goes through the words after a program's name.
struct Keeper<'a> {
    step: &'a Step,
    reading: &'a Reading,
    /// The word before, if that is an option that may take this one as its value.
    option: Option<&'a Word>,
    /// Whether an earlier word, such as `password` or `login`, says that a secret may follow.
    is_near_secret: bool,
}

impl<'a> Keeper<'a> {
    fn next(&mut self, word: &'a Word) -> String {
        let option = self.option.take();
        let argument = self.reading.arguments.iter().find(|it| it.word == *word);
        let is_value = option.is_some() && argument.is_some_and(|it| !it.is_operand());
        if word.is_option() && !is_value {
            return self.option(word);
        }
        let kept = match option {
            _ if self.reading.invocation.names.contains(word) && !is_value => word.to_string(),
            Some(option) if is_value || self.may_take_value(option, argument) => {
                self.value(option, word, argument)
            }
            _ => self.operand(word, argument),
        };
        if !is_value && !word.contains(['=', ' ']) {
            self.note(word);
        }
        kept
    }

    fn note(&mut self, word: &Word) {
        let is_file = word.contains(['/', '.']) && self.names_file(word);
        self.is_near_secret |= !is_file
            && !self.is_ordinary()
            && (harmless::names_secret(word)
                || tokens(word).any(|it| is_among(BEFORE_SECRETS, it)));
    }

    fn option(&mut self, word: &'a Word) -> String {
        let attached = |text: &str| {
            self.reading.arguments.iter().find(|it| !it.is_operand() && &*it.word == text)
        };
        let is_name = |text: &str| {
            text.len() <= 40 && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if let Some((name, text)) = word.split_once('=').filter(|(name, _)| is_name(name)) {
            return format!("{name}={}", self.value(name, &Word::new(text), attached(text)));
        }
        let (letter, rest) = word.split_at_checked(2).unwrap_or_default();
        let is_long = letter == "--" || self.reading.entries.iter().any(|it| it.single_dash);
        // `-phunter` has a value in it, and `-la` has none.
        let has_value = attached(rest).is_some()
            || !self.is_ordinary() && (rest.len() > 3 || letter == "-p" && rest.len() > 1);
        if is_name(word) && (is_long || !has_value) {
            self.option = Some(word).filter(|it| &***it != "--");
            return word.to_string();
        }
        format!("{letter}{}", self.value(letter, &Word::new(rest), attached(rest)))
    }

    /// The data lists only the options whose values matter to the gate, so any other may have one too.
    fn may_take_value(&self, option: &Word, argument: Option<&Argument>) -> bool {
        let is_named = argument.is_some_and(|it| it.role == Role::Name || is_file(it.role));
        !is_named && (!self.is_ordinary() || option.len() > 2 && harmless::names_secret(option))
    }

    fn value(&self, option: &str, word: &Word, argument: Option<&Argument>) -> String {
        let text = word.to_string();
        let is_branch = self.is_git() && is_among(NAMES_OF_GIT_BRANCHES, option);
        let header = text.split_once(": ").filter(|_| is_among("-H --header", option));
        match argument.map(|it| it.role) {
            Some(role) if is_file(role) => path(&text),
            Some(Role::Name | Role::Module | Role::Include | Role::Exclude | Role::Type) => {
                operand(&text)
            }
            Some(Role::Setting | Role::Pair) => operand(&text),
            Some(Role::Sed | Role::Awk | Role::Jq | Role::Code) => code(&text),
            _ if is_branch => operand(&text),
            _ if harmless::names_secret(option) => LEFT_OUT.to_owned(),
            _ if self.names_file(word) => path(&text),
            _ => quoted(match header {
                Some((name, text)) => {
                    format!("{}: {}", harmless::word(name), harmless::value(name, text))
                }
                None if setting(&text).is_some() => operand(&text),
                None => harmless::value(self.long_name(option), &text),
            }),
        }
    }

    fn operand(&self, word: &Word, argument: Option<&Argument>) -> String {
        let text = word.to_string();
        let is_commit = self.is_git() && text.bytes().all(|c| c.is_ascii_hexdigit());
        match argument.map(|it| it.role) {
            _ if is_among(PRINTERS, &self.reading.invocation.names[0]) => LEFT_OUT.to_owned(),
            Some(role) if is_file(role) => path(&text),
            Some(Role::Sed | Role::Awk | Role::Jq | Role::Code) => code(&text),
            _ if self.names_file(word) => path(&text),
            _ if harmless::is_url(&text) => harmless::word(&text),
            _ if self.is_near_secret => LEFT_OUT.to_owned(),
            None if setting(&text).is_none() && !self.is_ordinary() => {
                quoted(harmless::unknown_word(&text))
            }
            _ if is_commit => text.chars().take(12).collect(),
            _ => quoted(operand(&text)),
        }
    }

    fn long_name<'o>(&self, option: &'o str) -> &'o str {
        let program = &self.reading.invocation.names[0];
        let found = SHORT_SETTINGS.iter().find(|it| it.1 == option && is_among(it.0, program));
        found.map_or(option, |it| it.2)
    }

    /// Whether the word names a file that exists.
    fn names_file(&self, word: &Word) -> bool {
        let mut files = self.step.all_effects().filter_map(CallEffect::as_file);
        let name = Path::new(word.trim_start_matches("./"));
        !word.is_empty()
            && files
                .any(|it| it.place.as_ref().is_some_and(|it| it.exists) && it.path.ends_with(name))
    }

    fn is_git(&self) -> bool {
        matches!(&self.reading.invocation.names[..], [git, command, ..]
            if &**git == "git" && !is_among("config credential", command))
    }

    /// Whether it is one of the programs that work on files and refs, and take no password.
    fn is_ordinary(&self) -> bool {
        let is_local = is_among(
            "ack ag cat chmod cp diff du egrep fd find grep head ls mkdir mv ps rg rm sed sort tail tar wc",
            &self.reading.invocation.names[0],
        );
        is_local || self.is_git()
    }
}

fn is_file(role: Role) -> bool {
    use Role::*;
    matches!(
        role,
        Delete
            | DeleteTree
            | Destination
            | Directory
            | List
            | Move
            | Read
            | Rewrite
            | Script
            | Search
            | Write
    )
}

fn setting(text: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('=').filter(|(name, _)| is_name(name))
}

fn operand(text: &str) -> String {
    match setting(text) {
        // It pins a package to a version.
        Some((name, version)) if version.starts_with('=') => {
            format!("{}=={}", harmless::word(name), harmless::value("", &version[1..]))
        }
        Some((name, value)) => format!("{}={}", harmless::word(name), harmless::value(name, value)),
        None => harmless::word(text),
    }
}

/// A script has contents in it, unless it only picks lines by their numbers or is one verb.
fn code(text: &str) -> String {
    let picks_lines = text.len() <= 16
        && text.trim_end_matches(['p', 'd', 'q']).split(',').all(|it| it.parse::<u32>().is_ok());
    let is_verb = text.len() <= 12 && text.chars().all(|c| c.is_ascii_uppercase());
    quoted(if picks_lines || is_verb { text.to_owned() } else { harmless::statement(text) })
}

/// A program may take a URL or a remote's login where it takes a file.
fn path(text: &str) -> String {
    quoted(if text.contains("://") { harmless::word(text) } else { text.to_owned() })
}

fn program_word(text: &str) -> String {
    if text.starts_with(['/', '.']) { path(text) } else { harmless::word(text) }
}

fn quoted(text: String) -> String {
    if text.is_empty() || text.contains(' ') { format!("'{text}'") } else { text }
}
