//! The first words of a command, as a rule names them.

use super::{Does, Invocation, Reading};
use crate::domain::effects::Word;

const MAX_STEPS: usize = 8;

#[derive(Debug, Clone)]
pub struct Start {
    /// Each is `NAME=VALUE`.
    pub assignments: Vec<Word>,
    /// The wrappers and runners, and then the program. It is never empty.
    pub steps: Vec<Invocation>,
}

impl Start {
    /// Nothing if the words name no program.
    pub fn of(mut words: Vec<Word>) -> Option<Self> {
        let count = words.iter().take_while(|it| it.as_assignment().is_some()).count();
        let assignments = words.drain(..count).collect();
        let mut steps = Vec::new();
        while !words.is_empty() && steps.len() < MAX_STEPS {
            let reading = Reading::of(words, &|_| false);
            words = reading.command;
            steps.push(reading.invocation);
        }
        (!steps.is_empty()).then_some(Self { assignments, steps })
    }

    pub fn written(&self) -> &[Word] {
        &self.steps[0].written
    }

    pub fn program(&self) -> &Invocation {
        &self.steps[self.steps.len() - 1]
    }

    /// Its words in their usual spelling and order. Nothing if that would lose some of them.
    pub fn usual_words(&self) -> Option<Vec<&Word>> {
        let runners = &self.steps[..self.steps.len() - 1];
        let is_whole = |it: &Invocation| {
            matches!(it.does, Does::Run | Does::Fetch) && it.held == it.words.len()
        };
        let is_usual =
            runners.iter().all(is_whole) && !self.steps.iter().any(|it| it.has_global_options);
        is_usual.then(|| self.steps.iter().flat_map(|it| &it.words).collect())
    }
}
