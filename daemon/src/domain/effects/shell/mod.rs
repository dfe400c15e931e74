//! Reading a shell command into its parts, by following it as a shell would and running nothing.

mod arguments;
mod builtins;
mod expansion;
mod inner;
mod only_fetch;
mod output;
mod parameters;
mod program;
mod scope;
mod simple;
mod statements;
mod stream;
mod syntax;
#[cfg(all(test, unix))]
mod tests;
mod words;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexSet;
pub use words::plain_words;

use self::{
    scope::{Outcome, Scope},
    stream::Stream,
};
use super::{
    CallEffect, Command, Doubt, FileUse, Part, Reach, Site, Standing, Step, Word, word::mark,
};

/// These limits bound the time and the memory that one command can cost.
const MAX_PARTS: usize = 8192;
const MAX_STATEMENTS: usize = 3 * MAX_PARTS;
const MAX_FILES: usize = 1024;
const MAX_NESTING: usize = 10;
/// All text that is parsed or expanded counts, each time.
const MAX_BYTES: usize = 1024 * 1024;

const TOO_LARGE: Doubt = "it has too many parts";

/// Follows one command, and collects its parts. Each file of this module adds the methods for one kind of syntax.
struct Reader<'a> {
    site: Site<'a>,
    /// The whole command, for a script that it writes and then runs.
    whole: &'a str,
    parts: Vec<Part>,
    unreadable: Option<Doubt>,
    /// What holds for each part that is found now.
    context: Context,
    /// What the words of the current statement do as they are expanded.
    pending: Vec<CallEffect>,
    /// The scopes in which the innermost loop was left early.
    jumps: Vec<Scope>,
    /// The scope of the latest statement, for one that seems to be out of reach.
    latest: Scope,
    /// The text of each function's body.
    functions: HashMap<String, String>,
    /// What earlier parts have done to files, in order.
    changes: Vec<Arc<FileUse>>,
    /// The names of the files that earlier parts may have downloaded.
    downloads: IndexSet<String>,
    /// What each word has been found to stand for, in each directory.
    looked_up: HashMap<(Word, Option<PathBuf>, Reach), Vec<CallEffect>>,
    /// These four count towards the limits above.
    nesting: usize,
    statements: usize,
    files: usize,
    bytes: usize,
}

#[derive(Clone)]
struct Context {
    text: Arc<str>,
    /// Whether the text that is followed now has stand-ins, and so is not fit to be shown.
    keeps_text: bool,
    wrappers: Vec<Arc<Step>>,
    surroundings: Vec<CallEffect>,
    standing: Standing,
}

impl Command {
    pub fn read(text: &str, start: &Path, site: Site<'_>) -> Self {
        let context = Context {
            text: "".into(),
            keeps_text: false,
            wrappers: Vec::new(),
            surroundings: Vec::new(),
            standing: Standing::Runs,
        };
        let mut reader = Reader {
            site,
            whole: text,
            parts: Vec::new(),
            unreadable: None,
            context,
            pending: Vec::new(),
            jumps: Vec::new(),
            latest: Scope::new(None),
            functions: HashMap::new(),
            changes: Vec::new(),
            downloads: IndexSet::new(),
            looked_up: HashMap::new(),
            nesting: 0,
            statements: 0,
            files: 0,
            bytes: 0,
        };
        if text.contains(mark::is_mark) {
            reader.give_up("it has a control character");
        }
        reader.script(text, Scope::new(Some(start.to_owned())), &Stream::Nothing);
        Self {
            is_only_fetch: only_fetch::is_only_fetch(text, &reader.parts, site),
            parts: reader.parts,
            start: start.to_owned(),
            unreadable: reader.unreadable,
            is_foreign: false,
        }
    }
}

impl Reader<'_> {
    /// Follows a text in the shell's language.
    fn script(&mut self, text: &str, scope: Scope, input: &Stream) -> Outcome {
        if self.nesting == MAX_NESTING {
            self.give_up(syntax::TOO_DEEP);
        }
        if !self.spend(text.len()) {
            return Outcome::default();
        }
        match syntax::parse(text) {
            Ok(statements) => {
                self.nesting += 1;
                let outcome = self.sequence(&statements, text, vec![scope], input);
                self.nesting -= 1;
                outcome
            }
            Err(doubt) => {
                self.give_up(doubt);
                Outcome::default()
            }
        }
    }

    fn give_up(&mut self, why: Doubt) {
        self.unreadable.get_or_insert(why);
    }

    /// Whether the reading may go on after work on so many bytes.
    fn spend(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES || self.statements > MAX_STATEMENTS || self.files > MAX_FILES {
            self.give_up(TOO_LARGE);
        }
        self.unreadable.is_none()
    }

    /// Does the work with a changed context, and then puts the old one back.
    fn within<T>(
        &mut self,
        change: impl FnOnce(&mut Context),
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.context.clone();
        self.spend(outer.surroundings.len());
        change(&mut self.context);
        let result = work(self);
        self.context = outer;
        result
    }

    fn add_part(&mut self, step: Arc<Step>, only_prepares: bool) {
        if self.parts.len() == MAX_PARTS {
            return self.give_up(TOO_LARGE);
        }
        let Context { text, mut wrappers, surroundings, standing, .. } = self.context.clone();
        let is_bare = wrappers.is_empty() && standing == Standing::Runs;
        wrappers.push(step);
        let mut part = Part { text, steps: wrappers, surroundings, standing, operator: None };
        let is_harmless = |effect: &CallEffect| match effect {
            CallEffect::File(file) => file.access == super::Access::WorksIn,
            CallEffect::Sets { is_harmless, .. } => *is_harmless,
            _ => false,
        };
        if only_prepares && is_bare && part.effects().all(is_harmless) {
            part.standing = Standing::Prepares;
        }
        let is_download = part.effects().any(|it| matches!(it, CallEffect::Connects { .. }));
        for effect in part.effects() {
            let CallEffect::File(file) = effect else { continue };
            if file.access.changes() {
                self.changes.push(file.clone());
            }
            let name = file.path.file_name().filter(|_| is_download && file.access.changes());
            self.downloads.extend(name.map(|it| it.to_string_lossy().into_owned()));
        }
        self.spend(part.surroundings.len());
        self.parts.push(part);
    }
}
