//! What is known of a shell's state at one point of a command.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use super::stream::Stream;
use crate::domain::effects::{Word, word::mark};

/// Beyond so many ways to reach a point, only what they all agree on is kept.
const MAX_SCOPES: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    /// It is absent if it is computed.
    pub directory: Option<PathBuf>,
    /// The variables that the command has set, with the marks of a word in their values.
    variables: Rc<BTreeMap<String, Rc<str>>>,
}

/// The states in which a statement may end.
#[derive(Debug, Default)]
pub struct Outcome {
    pub succeeded: Vec<Scope>,
    pub failed: Vec<Scope>,
    pub output: Stream,
}

impl Scope {
    pub fn new(directory: Option<PathBuf>) -> Self {
        Self { directory, variables: Rc::default() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| &**value)
    }

    pub fn variable_count(&self) -> usize {
        self.variables.len()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), value.into());
    }

    pub fn set_computed(&mut self, name: &str) {
        self.set(name, &mark::COMPUTED.to_string());
    }

    /// After code that may have set any of them.
    pub fn forget_values(&mut self) {
        let computed = Rc::<str>::from(mark::COMPUTED.to_string());
        Rc::make_mut(&mut self.variables).values_mut().for_each(|value| *value = computed.clone());
    }

    /// What all of these agree on.
    pub fn common(scopes: &[Self]) -> Self {
        let Some((first, others)) = scopes.split_first() else { return Self::new(None) };
        let mut common = first.clone();
        for other in others {
            common.directory.take_if(|_| first.directory != other.directory);
            for name in first.variables.keys().chain(other.variables.keys()) {
                if first.get(name) != other.get(name) {
                    common.set_computed(name);
                }
            }
        }
        common
    }
}

pub fn merged(mut scopes: Vec<Scope>, more: Vec<Scope>) -> Vec<Scope> {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    if scopes.len() > MAX_SCOPES { vec![Scope::common(&scopes)] } else { scopes }
}

impl Outcome {
    /// For a statement that may succeed or fail in each of these.
    pub fn either(scopes: Vec<Scope>) -> Self {
        Self { failed: scopes.clone(), succeeded: scopes, output: Stream::Unknown }
    }

    pub fn printing(self, output: Stream) -> Self {
        Self { output, ..self }
    }

    pub fn into_scopes(self) -> Vec<Scope> {
        merged(self.succeeded, self.failed)
    }

    /// For two ways through one statement.
    pub fn or(self, other: Self) -> Self {
        Self {
            succeeded: merged(self.succeeded, other.succeeded),
            failed: merged(self.failed, other.failed),
            output: self.output.or(other.output),
        }
    }
}

/// The directory that a word names from this scope, unless it is computed.
pub fn joined(scope: &Scope, word: &Word) -> Option<PathBuf> {
    let word = Word(word.replace(mark::NAME, "0"));
    let whole = scope.directory.clone().unwrap_or_default().join(&*word);
    (word.is_literal() && whole.is_absolute()).then_some(whole)
}
