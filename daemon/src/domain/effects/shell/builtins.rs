//! The commands that change the shell itself, and `find`, whose words no data can describe.

use std::{path::Path, sync::Arc};

use super::{
    Reader,
    arguments::COMPUTED,
    parameters::setting,
    scope::{Outcome, Scope, joined},
    stream::Stream,
};
use crate::domain::effects::{
    Access, CallEffect, Does, Standing, Step, Word, is_among, path,
    programs::{Reading, find::Find},
    word::{is_variable, mark},
};

/// The variable in which a scope keeps the directory that `popd` returns to. No command can name it.
const PUSHED: &str = "pushed directory";
/// The start of the name that stands for one which `mktemp` chooses.
pub const TEMPORARY_NAME: &str = "tmp.";
const MAX_ALIASES: usize = 16;
const SETTINGS: &str = "errexit errtrace noclobber nounset pipefail verbose xtrace";

impl Reader<'_> {
    /// Nothing if the words are no such command.
    pub(super) fn builtin(
        &mut self,
        words: &[Word],
        scope: &Scope,
        input: &Stream,
    ) -> Option<Outcome> {
        let rest = &words[1..];
        let mut after = scope.clone();
        let mut output = Stream::Nothing;
        let mut effects = Vec::new();
        let mut does = Does::Read;
        match &*words[0] {
            "cd" | "pushd" | "popd" => return Some(self.change_directory(words, scope)),
            "eval" => {
                let step = step(words, Does::Wrap, scope, Vec::new());
                let script = Word(Vec::from_iter(rest.iter().map(|it| &**it)).join(" "));
                return Some(
                    self.wrapped(step, |reader| reader.shell_code(&script, scope.clone(), input)),
                );
            }
            "find" | "/usr/bin/find" => return Some(self.find(words, scope)),
            "source" | "." => {
                does = Does::Change;
                effects = self.script_file(rest.first(), scope.directory.as_deref());
                after.forget_values();
            }
            "trap" | "alias" => {
                let is_alias = &*words[0] == "alias";
                let operands = rest.iter().filter(|it| !it.is_option() && &***it != "-");
                for word in operands.take(if is_alias { MAX_ALIASES } else { 1 }) {
                    let code = word.split_once('=').filter(|_| is_alias).map_or(&**word, |it| it.1);
                    self.shell_code(&Word::new(code), scope.clone(), &Stream::Unknown);
                }
                effects.extend(is_alias.then_some(CallEffect::Unknown("it defines an alias")));
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                effects = self.declare(words, &mut after)
            }
            "unset" | "read" | "mapfile" | "readarray" | "getopts" | "let" => {
                self.read_variables(words, &mut after, input);
            }
            "set" => {
                let is_plain = |it: &Word| {
                    is_among(SETTINGS, it)
                        || it.starts_with(['-', '+'])
                            && it[1..].chars().all(|c| "CEeouvx".contains(c))
                };
                if rest.is_empty() || !rest.iter().all(is_plain) {
                    effects.push(CallEffect::Unknown(
                        "it prints the shell's variables or changes how the shell works",
                    ));
                }
            }
            "shopt" | "setopt" | "enable" | "hash" => {
                effects.push(CallEffect::Unknown("it changes how the shell works"))
            }
            "wait" | "shift" | "jobs" | "disown" => output = Stream::Unknown,
            _ => return None,
        }
        self.check_subscripts(rest);
        effects.append(&mut self.pending);
        let mut step = step(words, does, scope, effects);
        // An offer holds the file that is read, or the variables that are set.
        step.invocation.held = match does {
            Does::Change => words.len().min(2),
            _ if step.effects.iter().any(|it| matches!(it, CallEffect::Sets { .. }))
                && rest.iter().all(|it| it.as_assignment().is_some()) =>
            {
                words.len()
            }
            _ => 1,
        };
        self.add_in(step, scope, does == Does::Read);
        let output = if does == Does::Read { output } else { Stream::Unknown };
        Some(Outcome::either(vec![after]).printing(output))
    }

    /// A part for what the shell does without a program, with all that is pending.
    pub(super) fn add_shell_part(&mut self, name: &str, scope: &Scope) {
        let effects = std::mem::take(&mut self.pending);
        self.add_in(step(&[Word::new(name)], Does::Read, scope, effects), scope, true);
    }

    fn change_directory(&mut self, words: &[Word], scope: &Scope) -> Outcome {
        let mut operands = words[1..].iter().filter(|it| !it.is_option());
        let named = match (&*words[0], operands.next().map(|it| &**it)) {
            _ if operands.next().is_some() || scope.get("CDPATH").is_some() => None,
            ("popd", None) if words.len() == 1 => scope.get(PUSHED).map(str::to_owned),
            ("cd", Some("-")) => scope.get("OLDPWD").map(str::to_owned),
            ("cd", None) => Some(self.home(scope)),
            ("cd", Some(path)) => Some(path.to_owned()),
            ("pushd", Some(path)) if words.len() == 2 && !path.starts_with('+') => {
                Some(path.to_owned())
            }
            _ => None,
        };
        let follows_links = words.iter().any(|it| &**it == "-P");
        let mut after = scope.clone();
        after.directory =
            named.and_then(|it| joined(scope, &Word(it))).and_then(|whole| match follows_links {
                true => self.site.disk.place(&whole)?.readings.into_iter().next(),
                false => Some(path::lexical(&whole)),
            });
        let before = scope
            .directory
            .as_ref()
            .map_or(mark::COMPUTED.into(), |it| it.to_string_lossy().into_owned());
        after.set("OLDPWD", &before);
        match &*words[0] {
            "pushd" => after.set(PUSHED, &before),
            "popd" => after.set_computed(PUSHED),
            _ => {}
        }
        self.add_in(step(words, Does::Read, &after, Vec::new()), &after, true);
        let is_there = after.directory.as_deref().is_some_and(|it| self.is_directory_by_now(it));
        let failed = Vec::from_iter((!is_there).then(|| scope.clone()));
        Outcome { succeeded: vec![after], failed, output: Stream::Nothing }
    }

    fn is_directory_by_now(&mut self, directory: &Path) -> bool {
        self.spend(self.changes.len());
        let latest = self.changes.iter().rev().find_map(|change| match change.access {
            Access::Writes => change.path.starts_with(directory).then_some(true),
            _ => directory.starts_with(&change.path).then_some(false),
        });
        let is_from_mktemp = directory.ends_with(format!("{TEMPORARY_NAME}0"));
        latest.unwrap_or_else(|| {
            is_from_mktemp
                || self.site.disk.place(directory).is_some_and(|it| it.exists && it.is_directory)
        })
    }

    fn declare(&mut self, words: &[Word], scope: &mut Scope) -> Vec<CallEffect> {
        let (options, operands): (Vec<_>, Vec<_>) =
            words[1..].iter().partition(|it| it.starts_with(['-', '+']));
        let exports = &*words[0] == "export" || options.iter().any(|it| it.contains('x'));
        let mut effects = Vec::new();
        let is_plain = options.iter().all(|it| it[1..].chars().all(|c| "aAgrx".contains(c)));
        if !is_plain || operands.is_empty() {
            scope.forget_values();
            effects.push(CallEffect::Unknown(
                "it prints the shell's variables or changes how they are read",
            ));
        }
        for operand in operands {
            let (name, value) = match operand.as_assignment() {
                Some((name, value)) => (name, value.to_owned()),
                None if is_variable(operand) => {
                    (&**operand, scope.get(operand).map_or(mark::COMPUTED.into(), str::to_owned))
                }
                None => {
                    scope.forget_values();
                    effects.push(CallEffect::Unknown("it sets a variable whose name is computed"));
                    continue;
                }
            };
            if exports {
                effects.push(setting(name, &value))
            } else {
                self.note_assignment(name, &value)
            }
            if is_plain { scope.set(name, &value) } else { scope.set_computed(name) }
        }
        effects
    }

    fn read_variables(&mut self, words: &[Word], scope: &mut Scope, input: &Stream) {
        let names = Vec::from_iter(
            words[1..]
                .iter()
                .filter_map(|it| it.split(['=', '+', '[']).next())
                .filter(|it| is_variable(it)),
        );
        let value = match (&*words[0], input) {
            ("read", Stream::Paths(_) | Stream::Downloaded) if names.len() == 1 => input.as_value(),
            ("unset", _) if words.len() == names.len() + 1 => String::new(),
            _ => mark::COMPUTED.into(),
        };
        if words.iter().any(|it| it.is_computed() || &**it == "-C") {
            scope.forget_values();
            self.pending.push(CallEffect::Unknown("it sets a variable whose name is computed"));
        }
        for name in names {
            self.note_assignment(name, &value);
            scope.set(name, &value);
        }
    }

    fn find(&mut self, words: &[Word], scope: &Scope) -> Outcome {
        let find = Find::read(&words[1..]);
        let directory = scope.directory.as_deref();
        let mut effects = Vec::from_iter(find.is_unclear.then_some(COMPUTED));
        let deleted = if find.deletes { &find.found[..] } else { &[] };
        for (paths, access) in [
            (&find.roots[..], Access::Lists),
            (&find.outputs, Access::Writes),
            (deleted, Access::Deletes),
        ] {
            for path in paths {
                effects.extend(self.files(path, directory, &access.alone()));
            }
        }
        let only_reads = find.commands.is_empty() && find.outputs.is_empty() && !find.deletes;
        effects.extend(
            (!find.outputs.is_empty()).then(|| CallEffect::harm("writes through an option")),
        );
        self.add_in(
            step(words, if only_reads { Does::Read } else { Does::Change }, scope, effects),
            scope,
            false,
        );
        for (command, is_elsewhere) in
            find.commands.iter().filter(|(command, _)| !command.is_empty())
        {
            let found = find.found.iter().map(|it| {
                directory.map_or(it.clone(), |base| Word::new(base.join(&**it).to_string_lossy()))
            });
            let command = with_placeholder(command, "{}", &Vec::from_iter(found));
            let inner = Scope::new(scope.directory.clone().filter(|_| !is_elsewhere));
            self.nested(|reader| reader.run(command, inner, &Stream::Unknown));
        }
        let output = if find.prints_paths { Stream::Paths(find.found) } else { Stream::Unknown };
        Outcome::either(vec![scope.clone()]).printing(output)
    }

    /// Adds a part, with the directory that it runs in unless that is the workspace.
    pub(super) fn add_in(&mut self, step: Step, scope: &Scope, only_prepares: bool) {
        let is_workspace =
            scope.directory.is_some() && scope.directory.as_deref() == self.site.workspace;
        let is_suspected = self.context.standing == Standing::Suspected;
        let directory = match is_workspace || is_suspected {
            true => Vec::new(),
            false => {
                self.files(&Word::new("."), scope.directory.as_deref(), &Access::WorksIn.alone())
            }
        };
        self.within(
            |context| context.surroundings.extend(directory),
            |reader| reader.add_part(Arc::new(step), only_prepares),
        );
    }
}

fn step(words: &[Word], does: Does, scope: &Scope, effects: Vec<CallEffect>) -> Step {
    let mut invocation = Reading::of(words.to_vec(), &|_| false).invocation;
    invocation.words = [&invocation.names[..1], &words[1..]].concat();
    invocation.held = 1;
    invocation.does = does;
    Step { invocation, directory: scope.directory.clone(), global_effects: Vec::new(), effects }
}

/// The words of a command, with what is found in the place of each placeholder.
pub fn with_placeholder(command: &[Word], placeholder: &str, found: &[Word]) -> Vec<Word> {
    let filled = |word: &Word| match found {
        _ if !word.contains(placeholder) => vec![word.clone()],
        _ if &**word == placeholder => found.to_vec(),
        _ => vec![Word(word.replace(placeholder, &mark::COMPUTED.to_string()))],
    };
    command.iter().flat_map(filled).take(command.len() + 256).collect()
}
