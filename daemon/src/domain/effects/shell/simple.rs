//! The words, assignments and redirections of one simple command.

use shuck_ast::{
    Assignment, Command, DeclOperand, Heredoc, Redirect, RedirectKind, RedirectTarget,
};

use super::{
    Reader,
    expansion::Quoting,
    parameters::setting,
    scope::{Outcome, Scope},
    stream::Stream,
    syntax::NOT_A_COMMAND,
};
use crate::domain::effects::{
    Access, CallEffect, Word,
    word::{is_variable, mark},
};

pub struct Simple {
    assignments: Vec<(String, String)>,
    words: Vec<Word>,
}

#[derive(Default)]
pub struct Redirections {
    pub effects: Vec<CallEffect>,
    pub input: Option<Stream>,
    pub moves_output: bool,
}

impl Reader<'_> {
    /// Nothing if it is no simple command.
    pub(super) fn words_of(
        &mut self,
        command: &Command,
        source: &str,
        scope: &mut Scope,
    ) -> Option<Simple> {
        let mut words = Vec::new();
        let assignments = match command {
            Command::Simple(simple) => {
                for word in [&simple.name].into_iter().chain(&simple.args) {
                    let text = self.text_of(word.span, source);
                    words.extend(self.fields(text, scope));
                }
                &simple.assignments
            }
            Command::Decl(declaration) => {
                words.push(Word::new(declaration.variant.as_str()));
                for operand in &declaration.operands {
                    match operand {
                        DeclOperand::Assignment(assignment) => {
                            let (name, value) = self.assignment(assignment, source, scope);
                            words.push(Word(format!("{name}={value}")));
                        }
                        DeclOperand::Flag(shuck_ast::Word { span, .. })
                        | DeclOperand::Dynamic(shuck_ast::Word { span, .. })
                        | DeclOperand::Name(shuck_ast::VarRef { span, .. }) => {
                            let text = self.text_of(*span, source);
                            words.extend(self.fields(text, scope));
                        }
                    }
                }
                &declaration.assignments
            }
            _ => return None,
        };
        // Each assignment sees those before it, and the command's words see none.
        let mut own = scope.clone();
        let assignments = Vec::from_iter(assignments.iter().map(|assignment| {
            let (name, value) = self.assignment(assignment, source, &mut own);
            own.set(&name, &value);
            (name, value)
        }));
        if words.is_empty() {
            *scope = own;
        }
        Some(Simple { assignments, words })
    }

    fn assignment(
        &mut self,
        assignment: &Assignment,
        source: &str,
        scope: &mut Scope,
    ) -> (String, String) {
        let text = self.text_of(assignment.span, source);
        let name = assignment.target.name.as_str();
        let rest = text.strip_prefix(name).filter(|it| it.contains('=')).unwrap_or_else(|| {
            self.give_up(NOT_A_COMMAND);
            "="
        });
        let value = match rest.strip_prefix('=').filter(|it| !it.starts_with('(')) {
            Some(value) => self.value(value, scope),
            None => {
                let others = self.expand(rest, Quoting::Pattern, scope);
                self.check_subscripts(&[Word(others)]);
                mark::COMPUTED.into()
            }
        };
        (name.to_owned(), value)
    }

    pub(super) fn redirections(
        &mut self,
        all: &[Redirect],
        source: &str,
        scope: &mut Scope,
    ) -> Redirections {
        let mut found = Redirections::default();
        for redirect in all {
            let is_of_input = redirect.fd.is_none_or(|fd| fd == 0);
            let target = match &redirect.target {
                RedirectTarget::Word(target) => target,
                RedirectTarget::Heredoc(document) => {
                    let text = self.here_document(document, source, scope);
                    found.input =
                        Some(Stream::Text(text.into())).filter(|_| is_of_input).or(found.input);
                    continue;
                }
            };
            let text = self.text_of(target.span, source);
            let accesses: &[Access] = match redirect.kind {
                RedirectKind::HereString => {
                    found.input = Some(Stream::Text(self.value(text, scope).into()))
                        .filter(|_| is_of_input)
                        .or(found.input);
                    continue;
                }
                RedirectKind::DupInput | RedirectKind::DupOutput
                    if text.chars().all(|c| c.is_ascii_digit() || c == '-') =>
                {
                    found.input = (redirect.kind == RedirectKind::DupInput)
                        .then_some(Stream::Unknown)
                        .or(found.input);
                    found.moves_output |= redirect.fd.is_none_or(|fd| fd == 1);
                    continue;
                }
                RedirectKind::Input | RedirectKind::DupInput => &[Access::Reads],
                RedirectKind::ReadWrite => &[Access::Reads, Access::Writes],
                _ => &[Access::Writes],
            };
            let is_read = accesses[0] == Access::Reads;
            found.moves_output |= !is_read && redirect.fd.is_none_or(|fd| fd == 1);
            for word in self.fields(text, scope) {
                if is_read {
                    found.input = Some(if word.contains(mark::DOWNLOADED) {
                        Stream::Downloaded
                    } else {
                        Stream::Unknown
                    });
                }
                if word.starts_with("/dev/tcp/") || word.starts_with("/dev/udp/") {
                    found.effects.push(CallEffect::Unknown("it opens a connection"));
                }
                for access in accesses {
                    // Here a dash is a file like any other.
                    let word = if &*word == "-" { Word::new("./-") } else { word.clone() };
                    found.effects.extend(self.files(
                        &word,
                        scope.directory.as_deref(),
                        &access.alone(),
                    ));
                }
            }
        }
        found
    }

    fn here_document(&mut self, document: &Heredoc, source: &str, scope: &mut Scope) -> String {
        let body = self.text_of(document.body.span, source);
        // The parser takes the second document of a command for a quoted one.
        if self.text_of(document.delimiter.span, source).contains(['\'', '"', '\\']) {
            return body.to_owned();
        }
        // The shell joins continued lines before it looks for the end, and the parser does not.
        let is_end = |line: &str| line.trim_start_matches('\t') == document.delimiter.cooked;
        if body.contains("\\\n")
            && (body.ends_with("\\\n") || body.replace("\\\n", "").lines().any(is_end))
        {
            self.give_up(NOT_A_COMMAND);
        }
        self.expand(body, Quoting::Document, scope)
    }

    pub(super) fn simple(&mut self, simple: Simple, scope: Scope, input: &Stream) -> Outcome {
        let Simple { assignments, words } = simple;
        if words.is_empty() {
            for (name, value) in &assignments {
                self.note_assignment(name, value);
            }
            self.add_shell_part(":", &scope);
            let can_fail = assignments.iter().any(|(_, value)| value.contains(mark::is_mark));
            let outcome = Outcome::either(vec![scope]).printing(Stream::Unknown);
            return if can_fail { outcome } else { Outcome { failed: Vec::new(), ..outcome } };
        }
        let is_separator = |name: &str| name == "IFS" && &*words[0] == "read";
        let settings =
            assignments.iter().filter(|(name, _)| is_variable(name) && !is_separator(name));
        self.context.surroundings.extend(settings.map(|(name, value)| setting(name, value)));
        match self.functions.get(&*words[0]).cloned() {
            // It runs in the directory and with the variables of its call. Its words are also judged as a program's.
            Some(body) => {
                self.script(&body, scope.clone(), input).or(self.run(words, scope, input))
            }
            None => self.run(words, scope, input),
        }
    }
}
