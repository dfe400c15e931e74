//! The commands that a program is told to run.

use super::{builtins::with_placeholder, stream::Stream};
use crate::domain::effects::{
    CallEffect, Word, is_among,
    programs::{Reading, Role},
};

pub struct Inner {
    /// The words of a program that it starts.
    pub command: Vec<Word>,
    /// Texts that it gives to a shell.
    pub scripts: Vec<Word>,
}

impl Inner {
    pub fn of(reading: &Reading, input: &Stream) -> Self {
        let scripts =
            reading.arguments.iter().filter(|it| it.role == Role::Shell).map(|it| it.word.clone());
        let mut inner = Self { command: command_of(reading, input), scripts: scripts.collect() };
        // Such programs as `watch` give their words to a shell.
        if inner.command.first().is_some_and(is_shell_line) {
            inner
                .scripts
                .push(Word(Vec::from_iter(inner.command.drain(..).map(|it| it.0)).join(" ")));
        }
        inner
    }

    /// Why it may run something else than it seems to.
    pub fn doubts(&self, reading: &Reading) -> impl Iterator<Item = CallEffect> + use<> {
        let may_be_path =
            reading.command.first().is_some_and(|it| is_shell_line(it) && it.contains('/'));
        // To dash, `&>` starts a job in the background and then opens a file.
        let may_be_dash = is_among("ash dash sh", &reading.invocation.names[0]);
        let is_read_otherwise = may_be_dash && self.scripts.iter().any(|it| it.contains("&>"));
        let is_input = self.command.first().is_some_and(|it| &**it == "-");
        let doubts = [
            may_be_path.then_some(CallEffect::Unknown(
                "its command may be a shell line or the path of a program",
            )),
            is_read_otherwise.then_some(CallEffect::RunsAnything("shells read its &> differently")),
            is_input.then(|| CallEffect::harm("runs its input")),
        ];
        doubts.into_iter().flatten()
    }
}

fn is_shell_line(word: &Word) -> bool {
    word.contains([' ', ';', '|', '&', '\n']) && !word.starts_with(['/', '.'])
}

/// The words of the command that it runs, with those that it takes from its input.
fn command_of(reading: &Reading, input: &Stream) -> Vec<Word> {
    if reading.command.is_empty() || !reading.has(|entry| entry.appends_input) {
        return reading.command.clone();
    }
    let placeholder =
        reading.arguments.iter().find(|it| it.role == Role::Placeholder && !it.word.is_empty());
    match placeholder {
        Some(placeholder) => {
            with_placeholder(&reading.command, &placeholder.word, &input.as_words())
        }
        None => [reading.command.clone(), input.as_words()].concat(),
    }
}
