//! Finding out what a call does, as far as the rules about it need to know.

pub(super) mod files;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use gatepost_proto::Class;

use super::{Policy, Rule, conditions::Fit, offer};
use crate::domain::{
    arguments::{Argument, Arguments, Findings, Found},
    base::is_among,
    call::Call,
    effects::{Command, Site, path},
};

const MAX_COMMANDS: usize = 64;
const POSIX_SHELLS: &str = "ash bash dash ksh sh zsh";

/// What the policy wants to know of one call. It owns all that it needs, since the disk is used on
/// another thread.
pub struct Lookup {
    command_arguments: BTreeSet<Argument>,
    pub guards: Guards,
    /// Whether a rule asks which files the call reaches.
    wants_files: bool,
    class: Class,
    /// The directories that the call's server was started with, from which it may read a relative path.
    server_directories: Vec<PathBuf>,
}

/// The rules that keep certain files from a call.
#[derive(Clone, Default)]
pub struct Guards {
    rules: Vec<Arc<Rule>>,
    workspace: Option<PathBuf>,
}

impl Policy {
    pub fn lookup_for(&self, call: &Call) -> Lookup {
        let subject = call.subject();
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let about_files = self.file_rules(&call.caller, &subject).into_iter().map(|(rule, _)| rule);
        let rules = Vec::from_iter(standing.with_paths().chain(about_files).cloned());
        let settings = self
            .config
            .labels
            .get(&call.label)
            .map(|it| &it.settings)
            .filter(|_| !rules.is_empty());
        let named = settings.iter().flat_map(|it| {
            it.args.iter().map(|arg| PathBuf::from(arg.expose())).chain(it.cwd.clone())
        });
        Lookup {
            command_arguments: standing.command_arguments(),
            wants_files: standing.asks_about_files() || !rules.is_empty(),
            class: standing.class(),
            server_directories: named.filter(|it| it.is_absolute()).take(4).collect(),
            guards: Guards { rules, workspace: call.caller.workspace.clone() },
        }
    }
}

impl Lookup {
    /// A directory that the look-up will use. Nothing if there is nothing to find out. This decodes
    /// the arguments, however large they are.
    pub fn first_path(&self, call: &Call) -> Option<PathBuf> {
        let first =
            call.arguments.paths().into_iter().next().map(|it| Path::new(&it).with_file_name(""));
        let is_wanted = || self.wants_files || !self.commands_of(call).is_empty();
        first.or_else(|| is_wanted().then(|| call.caller.workspace.clone().unwrap_or_default()))
    }

    pub fn run(&self, call: &Call, site: Site<'_>) -> Arguments {
        let with_place = |text: String| site.disk.place(text.as_ref()).map(|it| (text, it));
        let places = call.arguments.paths().into_iter().filter_map(with_place).collect();
        // An agent that names no workspace works in the directory that it names for the call.
        let directory = call.hosted.directory.as_deref().filter(|it| it.is_absolute());
        let real =
            directory.filter(|_| site.workspace.is_none()).and_then(|it| site.disk.place(it));
        let site = Site {
            workspace: site
                .workspace
                .or(real.as_ref().and_then(|it| it.readings.first()).map(|it| &**it)),
            ..site
        };
        let usual = directory.or(site.workspace).unwrap_or(site.home);
        let start = start_of(&call.arguments, usual, site);
        let is_foreign = has_foreign_shell(call);
        let read = |text: &str| {
            // There a backslash separates the names of a path.
            let posix = if is_foreign { text.replace('\\', "/") } else { text.to_owned() };
            let command = match &start {
                Some(start) => Command::read(&posix, start, site),
                None => Command {
                    unreadable: Some("its directory cannot be told"),
                    ..Command::read(&posix, usual, site)
                },
            };
            (text.to_owned(), Command { is_foreign, ..command })
        };
        let texts = self.commands_of(call);
        let has_unread_commands = texts.len() > MAX_COMMANDS;
        let commands = texts.into_iter().take(MAX_COMMANDS).map(read).collect();
        let files = self.wants_files.then(|| files::named_by(call, self, usual, site));
        call.arguments.with_findings(Findings { places, commands, files, has_unread_commands })
    }

    fn commands_of<'c>(&self, call: &'c Call) -> indexmap::IndexSet<&'c str> {
        let by_role = offer::command_arguments(call);
        let found = self
            .command_arguments
            .iter()
            .chain(&by_role)
            .flat_map(|it| call.arguments.find_for_block(it));
        found
            .filter_map(|it| if let Found::Value(value) = it { value.as_text() } else { None })
            .collect()
    }
}

/// The directory that a command starts in. Nothing if the call names several, or one that is not plain.
fn start_of(arguments: &Arguments, usual: &Path, site: Site<'_>) -> Option<PathBuf> {
    let leaves = arguments.leaves();
    let mut named = leaves
        .iter()
        .filter(|(name, _)| name.names_working_directory())
        .filter_map(|(_, leaf)| leaf.as_text());
    let start = match (named.next().filter(|it| !it.is_empty()), named.next()) {
        (None, None) => usual.to_owned(),
        (Some(text), None) => match text.strip_prefix("~/") {
            Some(rest) => site.home.join(rest),
            None => path::joined(usual.to_str()?, text).ok()?.into(),
        },
        _ => return None,
    };
    site.disk.place(&start)?.readings.into_iter().next()
}

fn has_foreign_shell(call: &Call) -> bool {
    let is_named = |name: &str| {
        call.aliases.iter().chain([&call.tool]).any(|it| it.to_lowercase().contains(name))
    };
    let is_other = |found: &Found<'_>| match found {
        Found::Value(value) => value
            .as_text()
            .is_some_and(|it| !is_among(POSIX_SHELLS, it.rsplit('/').next().unwrap_or_default())),
        Found::Unclear(_) => true,
        Found::Missing => false,
    };
    is_named("powershell")
        || is_named("pwsh")
        || cfg!(windows) && !is_named("bash")
        || call.arguments.find(&Argument::named("shell")).iter().any(is_other)
}

impl Guards {
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The directories that they name, which may lead elsewhere by now.
    pub fn directories(&self) -> Vec<PathBuf> {
        self.rules
            .iter()
            .flat_map(|rule| rule.directories(self.workspace.as_deref()).unwrap_or_default())
            .collect()
    }

    /// Only those that may guard a file below one of these directories.
    pub fn below(&self, directories: &[&PathBuf]) -> Self {
        let mut guards = self.clone();
        guards.rules.retain(|rule| {
            let is_related = |own: &PathBuf| directories.iter().any(|it| are_related(own, it));
            rule.directories(self.workspace.as_deref()).is_none_or(|own| own.iter().any(is_related))
        });
        guards
    }

    /// Drops those that cover the file, since one such file for each is enough. Says whether there were any.
    pub fn take_covering(&mut self, file: &Path) -> bool {
        let before = self.rules.len();
        self.rules.retain(|rule| rule.guards(file, self.workspace.as_deref()) == Fit::Fails);
        self.rules.len() < before
    }
}

fn are_related(one: &Path, other: &Path) -> bool {
    let one = path::as_folded(one);
    let other = path::as_folded(other);
    one.starts_with(&other) || other.starts_with(&one)
}
