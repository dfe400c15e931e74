//! What a call does: the programs that it runs, the files that it reaches and the hosts that it
//! contacts. It is found once, from the call and from what a [`Disk`] says, and all rules read it.

mod disk;
mod files;
mod globs;
mod kept_words;
mod lines;
pub mod path;
mod programs;
mod remotes;
mod sensitive;
mod services;
mod shell;
#[cfg(any(test, fuzzing))]
pub mod testing;
mod variables;
pub mod web;
mod word;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use disk::{Contents, Disk, Narrowing, Site, Zone};
pub use files::{Access, FileUse, Reach};
use gatepost_proto::Concern;
pub use lines::Lines;
#[cfg(test)]
pub use programs::FILES;
pub use programs::{Does, Invocation, Start};
pub use sensitive::is_secret;
pub use shell::plain_words;
pub use variables::may_be_secret;
pub use word::{Word, tokens};

use super::base::is_among;

/// Why something cannot be judged, in words that follow "since".
pub type Doubt = &'static str;

pub const FOREIGN_SHELL: Doubt = "its shell is not a POSIX one";
pub const UNCLEAR_URL: Doubt = "its URL is computed or may be read in two ways";

/// All that one shell command does.
#[derive(Debug, Default)]
pub struct Command {
    pub parts: Vec<Part>,
    /// The directory that it starts in.
    pub start: PathBuf,
    /// Why `parts` may lack some of what it does.
    pub unreadable: Option<Doubt>,
    /// Whether its shell is not a POSIX one, so that `parts` are only a guess.
    pub is_foreign: bool,
    /// Whether its one part is a `gatepost fetch` that does nothing but send its request.
    pub is_only_fetch: bool,
}

/// One run of a program, or one thing that the shell does by itself.
#[derive(Debug)]
pub struct Part {
    /// The start of the text that it comes from, for a person to read.
    pub text: Arc<str>,
    /// The wrappers and runners that it goes through, and then the program. It is never empty.
    pub steps: Vec<Arc<Step>>,
    /// What the shell adds to it: redirections, variables and the directory.
    pub surroundings: Vec<CallEffect>,
    pub standing: Standing,
    /// What joins it to the part before, such as `|` or `&&`. Only the audit log uses it.
    pub operator: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    Runs,
    /// It only prepares other parts, as `cd` does, and needs no rule of its own.
    Prepares,
    /// It stands among the words of an unknown program, which may or may not run it.
    Suspected,
}

/// One program with its words.
#[derive(Debug)]
pub struct Step {
    pub invocation: Invocation,
    /// It is absent if it is computed.
    pub directory: Option<PathBuf>,
    /// What the options before its subcommand do.
    pub global_effects: Vec<CallEffect>,
    pub effects: Vec<CallEffect>,
}

#[derive(Debug, Clone)]
pub enum CallEffect {
    File(Arc<FileUse>),
    /// `host` is empty if it is not known.
    Connects {
        host: String,
        port: Option<u16>,
    },
    /// `assignment` is `NAME=VALUE`.
    Sets {
        assignment: Word,
        is_harmless: bool,
    },
    /// No offer covers it. `why` follows the word "it".
    Harm {
        why: &'static str,
        concern: Option<Concern>,
    },
    /// Text that may be run in a way that Gatepost does not read.
    Code(Arc<str>),
    /// No allow with a test of the command covers it.
    Unknown(Doubt),
    /// The same, and it may be any command at all.
    RunsAnything(Doubt),
}

impl Part {
    pub fn in_words(&self) -> String {
        format!("`{}`", self.text)
    }

    pub fn program(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    pub fn effects(&self) -> impl Iterator<Item = &CallEffect> {
        self.surroundings.iter().chain(self.steps.iter().flat_map(|step| step.all_effects()))
    }

    pub fn files(&self) -> impl Iterator<Item = &FileUse> {
        self.effects().filter_map(CallEffect::as_file)
    }

    /// Whether its program only reads, and is the one that it seems to be. A redirection may still write.
    pub fn is_reader(&self) -> bool {
        let wrappers = &self.steps[..self.steps.len() - 1];
        self.program().invocation.does == Does::Read
            && wrappers.iter().all(|step| step.invocation.does == Does::Wrap)
    }
}

impl Step {
    pub fn all_effects(&self) -> impl Iterator<Item = &CallEffect> {
        self.global_effects.iter().chain(&self.effects)
    }
}

impl CallEffect {
    /// It follows the text of its part.
    pub fn in_words(&self, home: &Path) -> String {
        match self {
            Self::File(file) => format!("{}{}", file.in_words(home), file.concern_in_words()),
            Self::Connects { host, .. } => format!("contacts {host}"),
            Self::Sets { .. } => "sets a variable".to_owned(),
            Self::Harm { why, .. } => (*why).to_owned(),
            Self::Code(_) => "has words that may be run".to_owned(),
            Self::Unknown(doubt) | Self::RunsAnything(doubt) => {
                format!("cannot be judged, since {doubt}")
            }
        }
    }

    pub fn as_file(&self) -> Option<&FileUse> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn concern(&self) -> Option<Concern> {
        match self {
            Self::File(file) => file.concern,
            Self::Harm { concern, .. } => *concern,
            _ => None,
        }
    }

    fn connects(host: Option<(String, Option<u16>)>) -> Self {
        let (host, port) = host.unwrap_or_default();
        Self::Connects { host, port }
    }

    fn harm(why: &'static str) -> Self {
        Self::Harm { why, concern: None }
    }
}
