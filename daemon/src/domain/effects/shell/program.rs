//! One run of a program, and the commands that it runs in turn.

use std::{path::Path, sync::Arc};

use gatepost_proto::Concern;

use super::{
    Reader,
    arguments::RUNS_DOWNLOAD,
    inner::Inner,
    scope::{Outcome, Scope, joined},
    stream::Stream,
};
use crate::domain::effects::{
    Access, CallEffect, Does, Standing, Step, Word, is_among,
    programs::{Language, Prints, Reading, Role, is_known},
    word::{self, mark},
};

const RUNS_INPUT: CallEffect = CallEffect::RunsAnything("it runs its input");
const INPUTS: &str = "- /dev/stdin /dev/fd/0 /dev/fd/63";

impl Reader<'_> {
    /// `words` is not empty.
    pub(super) fn run(&mut self, words: Vec<Word>, mut scope: Scope, input: &Stream) -> Outcome {
        if !self.spend(words.len()) {
            return Outcome::default();
        }
        if let Some(outcome) = self.builtin(&words, &scope, input) {
            return outcome;
        }
        let names_file = |word: &Word| {
            let path = scope.directory.as_ref().map(|it| it.join(&**word));
            word.is_pattern()
                || word.contains(['*', '?'])
                || path.and_then(|it| self.site.disk.place(&it)).is_some_and(|it| it.exists)
        };
        let reading = Reading::of(words, &names_file);
        let mut step = self.step_of(&reading, &scope);
        step.effects.extend(self.effects_of_program(&reading, &scope));
        if let Some(name) = self.name_in_project(&reading, &scope) {
            step.invocation.words[0] = name;
        }
        let mut inner = Inner::of(&reading, input);
        self.take_input(&reading, input, &mut step, &mut inner);
        step.effects.extend(inner.doubts(&reading));
        if &*reading.invocation.names[0] == "printf"
            && reading.invocation.options.iter().any(|it| it.0 == "-v")
        {
            scope.forget_values();
            step.effects.push(CallEffect::Unknown("it sets a variable"));
        }
        let output = self.output(&reading, &step, input);
        if inner.command.is_empty() && inner.scripts.is_empty() {
            self.run_alone(&reading, step, &scope, input);
            return Outcome::either(vec![scope]).printing(output);
        }
        let Inner { command, scripts } = inner;
        let child = Scope::new(step.directory.clone());
        // These two run a builtin in the shell itself.
        let is_same_shell = is_among("builtin command", &reading.invocation.names[0]);
        let follow = |reader: &mut Self| {
            let mut outcome = Outcome::default().printing(Stream::Nothing);
            if !command.is_empty() {
                let scope = if is_same_shell { scope.clone() } else { child.clone() };
                outcome = reader.nested(|reader| reader.run(command, scope, input));
            }
            scripts.iter().fold(outcome, |all, script| {
                all.or(reader.shell_code(script, child.clone(), input))
            })
        };
        let is_transparent = matches!(step.invocation.does, Does::Wrap | Does::Run | Does::Fetch)
            || step.invocation.concern == Some(Concern::Sudo);
        let outcome = if is_transparent {
            self.wrapped(step, follow)
        } else {
            self.add_in(step, &scope, false);
            follow(self).printing(output)
        };
        if is_same_shell { outcome } else { Outcome::either(vec![scope]).printing(outcome.output) }
    }

    /// An interpreter may run its input, and any program may save a download from it.
    fn take_input(
        &mut self,
        reading: &Reading,
        input: &Stream,
        step: &mut Step,
        inner: &mut Inner,
    ) {
        let is_shell = reading.facts.stdin == Some(Language::Shell);
        let has_input = *input != Stream::Nothing || !reading.invocation.operands.is_empty();
        if takes_program_from_input(reading) && (is_shell || has_input) {
            let effects = match input {
                Stream::Text(text) if is_shell => {
                    inner.scripts.push(Word::new(&**text));
                    Vec::new()
                }
                Stream::Text(text) => self.code_from_input(text, step.directory.as_deref()),
                Stream::Downloaded => {
                    vec![RUNS_DOWNLOAD, RUNS_INPUT]
                }
                _ if is_shell => vec![RUNS_INPUT],
                _ => vec![CallEffect::harm("runs its input")],
            };
            step.effects.extend(effects);
            step.invocation.does = if inner.scripts.is_empty() { Does::Change } else { Does::Wrap };
        } else if let Stream::Text(text) = input
            && !reading.unknown.is_empty()
            && !reading.entries.is_empty()
        {
            // A known program with unknown words, such as `ssh`, may hand its input to a shell.
            step.effects.push(CallEffect::Code(word::shown(text).into()));
        }
        if *input == Stream::Downloaded {
            let files = step
                .all_effects()
                .chain(&self.context.surroundings)
                .filter_map(CallEffect::as_file);
            let written = files.filter(|it| it.access.changes());
            self.downloads
                .extend(written.filter_map(|it| Some(it.path.file_name()?.to_str()?.to_owned())));
        }
    }

    /// For a program that is not known to run another.
    fn run_alone(&mut self, reading: &Reading, mut step: Step, scope: &Scope, input: &Stream) {
        if step.invocation.does == Does::Wrap {
            step.invocation.does = Does::Harm;
            step.effects.push(CallEffect::harm(
                "names no command to run, and so may print the environment",
            ));
        }
        let suspected = self.suspected_among(&reading.unknown, scope);
        if self.parts[suspected..]
            .iter()
            .flat_map(|it| it.program().all_effects())
            .any(|it| matches!(it, CallEffect::Harm { .. }))
        {
            step.effects.push(CallEffect::harm("may run a command that does harm"));
        }
        // So a message from a here-document needs no rule for `cat`.
        let passes_text_on = reading.facts.prints == Prints::Input
            && matches!(input, Stream::Text(_))
            && step.invocation.written.len() == 1;
        self.add_in(step, scope, passes_text_on);
    }

    /// Follows the first known program among words that nothing is known of. Gives the number of its first part.
    fn suspected_among(&mut self, words: &[Word], scope: &Scope) -> usize {
        let first = self.parts.len();
        // The last word has no words of its own, so it is more likely a name than a command.
        let before_last = &words[..words.len().saturating_sub(1)];
        let start = before_last.iter().take(32).position(|it| it.is_literal() && is_known(it));
        if let Some(start) = start.filter(|_| self.context.standing != Standing::Suspected) {
            let follow = |reader: &mut Self| {
                reader.nested(|it| it.run(words[start..].to_vec(), scope.clone(), &Stream::Nothing))
            };
            self.within(|context| context.standing = Standing::Suspected, follow);
        }
        first
    }

    /// The parts that the work finds go through this step. If it finds none, the step is a part itself.
    pub(super) fn wrapped(
        &mut self,
        step: Step,
        work: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let step = Arc::new(step);
        let parts_before = self.parts.len();
        let outcome = self.within(|context| context.wrappers.push(step.clone()), work);
        if self.parts.len() == parts_before {
            self.add_part(step, false);
        }
        outcome
    }

    /// Follows a word that a shell is given as its command.
    pub(super) fn shell_code(&mut self, word: &Word, scope: Scope, input: &Stream) -> Outcome {
        let mut text = String::new();
        for c in word.chars() {
            match c {
                mark::NAME => text.push_str("$$"),
                c if mark::ALL_COMPUTED.contains(&c) || mark::PATTERN.contains(&c) => {
                    text.push_str("${1}")
                }
                c => text.extend((!mark::is_mark(c)).then_some(c)),
            }
        }
        let doubts = [
            (word.is_computed() || word.is_pattern())
                .then_some(CallEffect::Unknown("a part of its command is computed")),
            word.contains(mark::DOWNLOADED).then_some(RUNS_DOWNLOAD),
        ];
        self.within(
            |context| {
                context.keeps_text |= !word.is_literal();
                context.surroundings.extend(doubts.into_iter().flatten());
            },
            |reader| reader.script(&text, scope, input),
        )
    }

    /// One spelling for a program of the project, from whichever directory it is run.
    fn name_in_project(&self, reading: &Reading, scope: &Scope) -> Option<Word> {
        let program = Some(&reading.invocation.written[0])
            .filter(|it| reading.invocation.is_own_copy && it.is_literal())?;
        let path = joined(scope, program)?;
        let directory = self.site.disk.place(path.parent()?)?.in_workspace.into_iter().next()?;
        let rest = directory.strip_prefix(self.site.project()?).ok()?.join(path.file_name()?);
        Some(Word(format!("./{}", rest.to_str()?)))
    }

    /// What follows from how the program itself is named.
    fn effects_of_program(&mut self, reading: &Reading, scope: &Scope) -> Vec<CallEffect> {
        let invocation = &reading.invocation;
        let program = &invocation.written[0];
        let mut effects = Vec::new();
        if program.contains(mark::DOWNLOADED) {
            effects.push(RUNS_DOWNLOAD);
        }
        if !invocation.names[0].is_literal() {
            effects.push(CallEffect::RunsAnything("its program is computed"));
        } else if !program.is_literal() {
            effects.push(CallEffect::Unknown("its program's directory is computed"));
        } else if invocation.is_own_copy {
            effects.extend(self.files(program, scope.directory.as_deref(), &Access::Runs.alone()));
            effects.extend(self.written_before(program));
        }
        if is_among("[ test printf", program) {
            self.check_subscripts(&invocation.written[1..]);
            effects.append(&mut self.pending);
        }
        effects
    }

    /// The effects of running a file as a script.
    pub(super) fn script_file(
        &mut self,
        word: Option<&Word>,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        match word {
            Some(word) if word.contains(mark::DOWNLOADED) => {
                vec![RUNS_DOWNLOAD, CallEffect::RunsAnything("it runs a download")]
            }
            Some(word) if !is_among(INPUTS, word) => {
                [self.files(word, directory, &Access::Reads.alone()), self.written_before(word)]
                    .concat()
            }
            _ => vec![RUNS_INPUT],
        }
    }

    /// A file that this command has written may hold any of the command's text, or a download.
    fn written_before(&mut self, word: &Word) -> Vec<CallEffect> {
        let name = word.rsplit('/').next().unwrap_or_default();
        let is_written =
            self.spend(self.changes.len()) && self.changes.iter().any(|it| it.path.ends_with(name));
        let download = self.downloads.contains(name).then_some(RUNS_DOWNLOAD);
        let has_own_text = is_written && self.spend(self.whole.len());
        let own_text = has_own_text.then(|| CallEffect::Code(self.whole.into()));
        download.into_iter().chain(own_text).collect()
    }
}

fn takes_program_from_input(reading: &Reading) -> bool {
    let is_program = |role: Role| role.is_program() || role == Role::Module;
    let mut programs = reading.arguments.iter().filter(|it| is_program(it.role));
    // After a shell's `-s`, the first operand is an argument and no script.
    let reads_input = reading.facts.stdin == Some(Language::Shell)
        && reading.invocation.options.iter().any(|it| it.0 == "-s");
    reading.facts.stdin.is_some()
        && reading.invocation.does != Does::Read
        && reading.command.is_empty()
        && programs.all(|it| {
            it.role == Role::Script && (reads_input || is_among("- /dev/stdin", &it.word))
        })
}
