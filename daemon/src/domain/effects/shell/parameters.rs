//! The values of variables, in all the forms in which a word can ask for them.

use super::{Reader, expansion::Quoting, scope::Scope};
use crate::domain::effects::{
    CallEffect, Word, variables,
    word::{is_in_name, is_variable, mark},
};

const HIDDEN_CODE: &str = "a shell may run what one of its values holds";

impl Reader<'_> {
    pub(super) fn variable(&mut self, name: &str, scope: &Scope) -> String {
        let known = match name {
            "HOME" => Some(self.site.home),
            "PWD" => scope.directory.as_deref(),
            "TMPDIR" => self.site.temporary.first().map(|it| &**it),
            _ => None,
        };
        if let Some(value) = scope.get(name) {
            return value.to_owned();
        }
        if let Some(path) = known {
            return path.to_string_lossy().into_owned();
        }
        if variables::is_one_name(name) {
            return mark::NAME.into();
        }
        if is_variable(name) && name != "PWD" && !variables::is_public(name) {
            self.pending.push(CallEffect::Unknown(
                "it uses a variable of the environment, which may hold a secret",
            ));
        }
        if matches!(name, "@" | "*") { mark::WORDS.into() } else { mark::COMPUTED.into() }
    }

    /// `inner` stands between `${` and `}`.
    pub(super) fn parameter(&mut self, inner: &str, scope: &mut Scope) -> String {
        let counted = inner.strip_prefix('#').filter(|it| !it.is_empty());
        let text = counted.unwrap_or(inner);
        let length = text.find(|c| !is_in_name(c)).unwrap_or(text.len());
        let is_special = length == 0 && text.starts_with(['?', '$', '#', '@', '*', '-']);
        let (name, operation) = text.split_at(if is_special { 1 } else { length });
        if name.is_empty() && inner != "!" || operation.starts_with('@') {
            self.pending.push(CallEffect::RunsAnything(HIDDEN_CODE));
        }
        let value = self.variable(name, scope);
        let default = operation.strip_prefix(":-").or(operation.strip_prefix('-'));
        let is_arithmetic = operation.starts_with('[')
            || operation.strip_prefix(':').is_some_and(|it| !it.starts_with(['-', '=', '+', '?']));
        // Whether quotes count here depends on the operator and the shell, so they hide nothing.
        let operand = self.expand(operation, Quoting::Document, scope);
        // The parser may miss the end of an expansion that has several lines of commands in it.
        let is_long = operation.contains('\n') && operation.contains("$(");
        if is_long || operation.contains("<(") || operation.contains(">(") {
            self.pending.push(CallEffect::RunsAnything(HIDDEN_CODE));
        }
        if is_arithmetic {
            self.check_numbers(&operand, scope);
        }
        if operation.trim_start_matches(':').starts_with('=') {
            self.note_assignment(name, &mark::COMPUTED.to_string());
            scope.set_computed(name);
        }
        match default {
            _ if counted.is_some() || value == mark::NAME.to_string() && is_arithmetic => {
                mark::NAME.into()
            }
            _ if operation.is_empty() => value,
            Some(_) if !value.is_empty() && !value.contains(mark::is_mark) => value,
            _ if value.contains(mark::DOWNLOADED) || operand.contains(mark::DOWNLOADED) => {
                mark::DOWNLOADED.into()
            }
            _ if operation.contains('@') => mark::WORDS.into(),
            _ => mark::COMPUTED.into(),
        }
    }

    pub(super) fn arithmetic(&mut self, expression: &str, scope: &mut Scope) {
        let expanded = self.expand(expression, Quoting::Document, scope);
        self.check_numbers(&expanded, scope);
    }

    /// The shell reads the value of each variable in an expression as another expression, which may run commands.
    fn check_numbers(&mut self, expression: &str, scope: &mut Scope) {
        let assigns = ["=", "++", "--"].iter().any(|it| expression.contains(it));
        let mut values = vec![Word::new(expression)];
        for name in expression.split(|c| !is_in_name(c)).filter(|it| is_variable(it)).take(64) {
            let value = scope.get(name).unwrap_or_default();
            if value.contains(|c: char| c.is_alphabetic() || mark::ALL_COMPUTED.contains(&c)) {
                values.extend([Word::new(value), Word::new(mark::COMPUTED)]);
            }
            if assigns {
                self.note_assignment(name, &mark::NAME.to_string());
                scope.set(name, &mark::NAME.to_string());
            }
        }
        if values.iter().any(Word::is_computed) {
            self.pending.push(CallEffect::Unknown(HIDDEN_CODE));
        }
        self.check_subscripts(&values);
    }

    /// Where a shell takes a word for the name of a variable, it runs what stands in its subscript.
    pub(super) fn check_subscripts(&mut self, words: &[Word]) {
        let has_code = |word: &Word| {
            word.split_once('[').is_some_and(|(_, it)| it.contains("$(") || it.contains('`'))
        };
        self.pending
            .extend(words.iter().any(has_code).then_some(CallEffect::RunsAnything(HIDDEN_CODE)));
    }

    /// For a variable that is set and not exported.
    pub(super) fn note_assignment(&mut self, name: &str, value: &str) {
        self.pending.extend(variables::steers_programs(name).then(|| setting(name, value)));
    }
}

/// For a variable that programs will see.
pub fn setting(name: &str, value: &str) -> CallEffect {
    CallEffect::Sets {
        assignment: Word(format!("{name}={value}")),
        is_harmless: variables::is_harmless(name, value),
    }
}
