//! Taking the quotes off a word, and filling in what the shell would compute.

use super::{
    Reader,
    scope::Scope,
    stream::Stream,
    syntax::{self, NOT_A_COMMAND},
    words,
};
use crate::domain::effects::{
    CallEffect, Word,
    word::{is_in_name, mark},
};

/// Where a text stands, which decides what its characters mean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quoting {
    /// A word of a command, which may become several.
    Word,
    /// The value of an assignment, which stays one word.
    Value,
    /// A test or a pattern, of which only what it runs is of interest.
    Pattern,
    /// A here-document or an arithmetic expression, where quotes are text.
    Document,
}

/// A pipe to or from a process substitution.
const PIPE: &str = "/dev/fd/63";

impl Reader<'_> {
    /// The words that one word of a command becomes.
    pub(super) fn fields(&mut self, text: &str, scope: &mut Scope) -> Vec<Word> {
        if text.chars().all(|c| c.is_alphanumeric() || "-_./:@+%,".contains(c))
            && self.spend(text.len())
        {
            return Vec::from_iter((!text.is_empty()).then(|| Word::new(text)));
        }
        let marked = self.expand(text, Quoting::Word, scope);
        let fields = words::fields(&marked, &self.home(scope));
        self.spend(fields.iter().map(|it| it.len() + 1).sum());
        fields
    }

    pub(super) fn value(&mut self, text: &str, scope: &mut Scope) -> String {
        let marked = self.expand(text, Quoting::Value, scope);
        words::with_home(&marked, &self.home(scope)).replace(mark::QUOTED, "")
    }

    pub(super) fn home(&self, scope: &Scope) -> String {
        scope
            .get("HOME")
            .map_or_else(|| self.site.home.to_string_lossy().into_owned(), str::to_owned)
    }

    /// The text with marks.
    pub(super) fn expand(&mut self, mut rest: &str, quoting: Quoting, scope: &mut Scope) -> String {
        let mut marked = String::new();
        let has_quotes = quoting != Quoting::Document;
        let mut is_quoted = !has_quotes;
        self.spend(rest.len());
        while let Some(c) = rest.chars().next().filter(|_| self.unreadable.is_none()) {
            let after = &rest[c.len_utf8()..];
            let splits = quoting == Quoting::Word && !is_quoted;
            rest = match c {
                '\\' => escaped(after, is_quoted, has_quotes, &mut marked),
                '"' if has_quotes => {
                    is_quoted = !is_quoted;
                    marked.push(mark::QUOTED);
                    after
                }
                '\'' if !is_quoted => self.single_quoted(after, &mut marked),
                '$' if !is_quoted && after.starts_with('\'') => {
                    words::with_c_escapes(&after[1..], &mut marked)
                }
                '$' if !is_quoted && after.starts_with('"') => after,
                '$' | '`' => {
                    let (value, left) = self.computed(rest, is_quoted && has_quotes, scope);
                    self.spend(value.len());
                    marked += &if splits {
                        words::split(&value, scope.get("IFS").is_some())
                    } else {
                        value
                    };
                    left
                }
                '<' | '>' if !is_quoted && after.starts_with('(') => {
                    let (output, left) = self.substitution(rest, scope);
                    marked += &if output == Stream::Downloaded {
                        output.as_value()
                    } else {
                        PIPE.to_owned()
                    };
                    left
                }
                '(' if splits => {
                    // In zsh, what follows a pattern in brackets may be code.
                    self.pending.push(CallEffect::RunsAnything(
                        "a shell may run what stands in brackets in a word",
                    ));
                    after
                }
                c => {
                    marked.push(match c {
                        '~' if !is_quoted => mark::TILDE,
                        c if splits => words::unquoted(c),
                        c => c,
                    });
                    after
                }
            };
        }
        if is_quoted && has_quotes {
            self.give_up(NOT_A_COMMAND);
        }
        marked
    }

    fn single_quoted<'t>(&mut self, text: &'t str, marked: &mut String) -> &'t str {
        let (quoted, rest) = text.split_once('\'').unwrap_or_else(|| {
            self.give_up(NOT_A_COMMAND);
            ("", "")
        });
        marked.push(mark::QUOTED);
        marked.push_str(quoted);
        rest
    }

    /// The value of what starts with a `$` or a backtick, and the text after it.
    fn computed<'t>(
        &mut self,
        text: &'t str,
        is_quoted: bool,
        scope: &mut Scope,
    ) -> (String, &'t str) {
        let after = &text[1..];
        if text.starts_with('`') {
            let (inner, rest) = words::backticked(after, is_quoted).unwrap_or_else(|| {
                self.give_up(NOT_A_COMMAND);
                Default::default()
            });
            return (self.output_of(&inner, scope).as_value(), rest);
        }
        match after.chars().next() {
            Some('(') => {
                let (output, rest) = self.substitution(text, scope);
                (output.as_value(), rest)
            }
            Some('{') => {
                let (inner, rest) = self.enclosed(text);
                (self.nested(|reader| reader.parameter(inner, scope)), rest)
            }
            Some(c) if c.is_ascii_digit() || "?$!#@*-".contains(c) => {
                (self.variable(&after[..1], scope), &after[1..])
            }
            Some(c) if is_in_name(c) => {
                let (name, rest) =
                    after.split_at(after.find(|c| !is_in_name(c)).unwrap_or(after.len()));
                if rest.starts_with("\\\n") {
                    self.give_up(NOT_A_COMMAND);
                }
                (self.variable(name, scope), rest)
            }
            // These are old or belong to zsh, and a line break may stand in the middle of a `$(`.
            Some(c) if "[~=^".contains(c) && !is_quoted || after.starts_with("\\\n") => {
                self.pending.push(CallEffect::Unknown("shells read a $ in it differently"));
                self.pending.extend(
                    after.starts_with("\\\n").then_some(CallEffect::RunsAnything(NOT_A_COMMAND)),
                );
                (mark::COMPUTED.into(), after)
            }
            _ => ("$".to_owned(), after),
        }
    }

    /// For a text that starts with `$(`, `<(` or `>(`.
    fn substitution<'t>(&mut self, text: &'t str, scope: &mut Scope) -> (Stream, &'t str) {
        let (inner, rest) = self.enclosed(text);
        let expression = inner.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        match expression.filter(|it| text.starts_with('$') && words::is_balanced(it)) {
            Some(expression) => {
                self.nested(|reader| reader.arithmetic(expression, scope));
                (Stream::Name, rest)
            }
            None => (self.output_of(inner, scope), rest),
        }
    }

    /// What stands between the bracket at the text's second place and its partner, and what follows.
    fn enclosed<'t>(&mut self, text: &'t str) -> (&'t str, &'t str) {
        let closing = if text[1..].starts_with('(') { ')' } else { '}' };
        let end = text[2..].find(|c| "(){}'\"`\\#<\n".contains(c)).map(|at| at + 2);
        let plain =
            end.filter(|&at| text[at..].starts_with(closing) && !text[..at].contains("case "));
        let length = plain.map(|at| at + 1).or_else(|| {
            self.spend(text.len()).then(|| syntax::expansion_length(&format!("${}", &text[1..])))?
        });
        match length {
            Some(length) => (&text[2..length - 1], &text[length..]),
            None => {
                self.give_up(NOT_A_COMMAND);
                ("", "")
            }
        }
    }

    fn output_of(&mut self, script: &str, scope: &Scope) -> Stream {
        let outer_pending = std::mem::take(&mut self.pending);
        let output = self.script(script, scope.clone(), &Stream::Unknown).output;
        self.pending = outer_pending;
        output
    }

    pub(super) fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.nesting == super::MAX_NESTING {
            self.give_up(syntax::TOO_DEEP);
            return T::default();
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }
}

/// `text` follows a backslash. Gives what is left of it.
fn escaped<'t>(text: &'t str, is_quoted: bool, has_quotes: bool, marked: &mut String) -> &'t str {
    let mut rest = text.chars();
    match rest.next() {
        Some('\n') => {}
        Some(c) if !is_quoted || "$`\\".contains(c) || c == '"' && has_quotes => marked.push(c),
        _ => {
            marked.push('\\');
            return text;
        }
    }
    rest.as_str()
}
