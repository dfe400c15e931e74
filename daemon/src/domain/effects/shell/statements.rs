//! Following lists, pipes, branches and loops.

use gatepost_proto::CommandSummary;
use shuck_ast::{
    BinaryOp, BuiltinCommand, CaseCommand, Command, CompoundCommand, ForCommand, IfCommand, Span,
    Stmt, StmtSeq, StmtTerminator,
};

use super::{
    Reader,
    expansion::Quoting,
    scope::{Outcome, Scope, merged},
    stream::Stream,
    syntax::{self, NOT_A_COMMAND},
};
use crate::domain::effects::{CallEffect, Word, word::mark};

/// A loop over more words is followed once, with a computed word.
const MAX_ROUNDS: usize = 24;
const MAX_SHOWN_CHARS: usize = 120;

impl Reader<'_> {
    pub(super) fn sequence(
        &mut self,
        all: &StmtSeq,
        source: &str,
        scopes: Vec<Scope>,
        input: &Stream,
    ) -> Outcome {
        let mut outcome = Outcome::either(scopes).printing(Stream::Nothing);
        for statement in &all.stmts {
            let output = std::mem::take(&mut outcome.output);
            outcome = self.statement(statement, source, outcome.into_scopes(), input);
            outcome.output = output.or(outcome.output);
        }
        outcome
    }

    fn statement(
        &mut self,
        statement: &Stmt,
        source: &str,
        scopes: Vec<Scope>,
        input: &Stream,
    ) -> Outcome {
        self.statements += 1;
        if !self.spend(scopes.iter().map(|it| it.variable_count() * 16).sum()) {
            return Outcome::default();
        }
        let Some(first) = scopes.first() else {
            // Even `exit` can fail, so what seems to be out of reach is judged too.
            let output = self.statement(statement, source, vec![self.latest.clone()], input).output;
            return Outcome::default().printing(output);
        };
        self.latest = first.clone();
        let mut outcome = Outcome::default().printing(Stream::Nothing);
        match &statement.command {
            Command::Binary(_) if statement.redirects.is_empty() => {
                outcome = self.chain(statement, source, scopes.clone(), input);
            }
            _ => {
                let first_part = self.parts.len();
                for scope in &scopes {
                    outcome = outcome.or(self.redirected(statement, source, scope.clone(), input));
                }
                // Only one of the scopes comes about, as after a `cd` that may fail.
                if let [_, others @ ..] = &mut self.parts[first_part..]
                    && others.len() + 1 == scopes.len()
                {
                    others
                        .iter_mut()
                        .for_each(|part| part.operator = Some(CommandSummary::ALTERNATIVE));
                }
            }
        }
        match statement.terminator {
            Some(StmtTerminator::Background(_)) => Outcome::either(scopes).printing(outcome.output),
            _ if statement.negated => {
                Outcome { succeeded: outcome.failed, failed: outcome.succeeded, ..outcome }
            }
            _ => outcome,
        }
    }

    /// A long list leans to the left, so it is followed in a loop to spare the stack.
    fn chain(
        &mut self,
        statement: &Stmt,
        source: &str,
        scopes: Vec<Scope>,
        input: &Stream,
    ) -> Outcome {
        let is_pipe = |op: BinaryOp| matches!(op, BinaryOp::Pipe | BinaryOp::PipeAll);
        let mut links: Vec<(BinaryOp, &Stmt)> = Vec::new();
        let mut first = statement;
        while let Command::Binary(binary) = &first.command
            && links.first().is_none_or(|it| {
                is_pipe(it.0) == is_pipe(binary.op) && !first.negated && first.redirects.is_empty()
            })
        {
            links.push((binary.op, &binary.right));
            first = &binary.left;
        }
        let mut outcome = self.statement(first, source, scopes.clone(), input);
        for (op, next) in links.into_iter().rev() {
            let Outcome { succeeded, failed, output } = outcome;
            let first_part = self.parts.len();
            outcome = match op {
                BinaryOp::And => self.statement(next, source, succeeded, input).or(Outcome {
                    succeeded: Vec::new(),
                    failed,
                    output,
                }),
                BinaryOp::Or => self.statement(next, source, failed, input).or(Outcome {
                    succeeded,
                    failed: Vec::new(),
                    output,
                }),
                BinaryOp::Pipe | BinaryOp::PipeAll => {
                    let piped = if output == Stream::Nothing { Stream::Unknown } else { output };
                    let mut last = self.statement(next, source, scopes.clone(), &piped);
                    let output = std::mem::take(&mut last.output);
                    // zsh runs the last command of a pipe in the shell itself, and bash does not.
                    Outcome::either(merged(scopes.clone(), last.into_scopes())).printing(output)
                }
            };
            self.note_operator(op, next, source, first_part);
        }
        outcome
    }

    /// A part in a group or a substitution does not itself stand after the operator, so it gets none.
    fn note_operator(&mut self, op: BinaryOp, mut next: &Stmt, source: &str, first_part: usize) {
        while let Command::Binary(binary) = &next.command {
            next = &binary.left;
        }
        let Some(part) = self.parts.get_mut(first_part) else { return };
        let text = syntax::text_of(next.span, source).unwrap_or_default();
        if matches!(next.command, Command::Simple(_))
            && text.starts_with(part.text.trim_end_matches('…'))
        {
            part.operator = Some(match op {
                BinaryOp::And => "&&",
                BinaryOp::Or => "||",
                BinaryOp::Pipe | BinaryOp::PipeAll => "|",
            });
        }
    }

    /// Follows one statement that is no list, in one scope.
    fn redirected(
        &mut self,
        statement: &Stmt,
        source: &str,
        mut scope: Scope,
        input: &Stream,
    ) -> Outcome {
        let text = syntax::text_of(statement.span, source).unwrap_or_default();
        let line = text.lines().next().unwrap_or_default().trim_end_matches([';', ' ', '|', '&']);
        let shown = gatepost_proto::text::excerpt(line, MAX_SHOWN_CHARS);
        let outer_pending = std::mem::take(&mut self.pending);
        let outcome = self.within(
            |context| {
                context.text = if context.keeps_text { context.text.clone() } else { shown.into() }
            },
            |reader| {
                // The shell expands a command's words before it opens the files that it redirects to.
                let words = reader.words_of(&statement.command, source, &mut scope);
                let redirections = reader.redirections(&statement.redirects, source, &mut scope);
                let pending = std::mem::take(&mut reader.pending);
                reader.context.surroundings.extend(pending.into_iter().chain(redirections.effects));
                let input = redirections.input.as_ref().unwrap_or(input);
                let outcome = match words {
                    Some(words) => reader.simple(words, scope, input),
                    None => reader.compound(&statement.command, source, scope, input),
                };
                if redirections.moves_output { outcome.printing(Stream::Unknown) } else { outcome }
            },
        );
        self.pending = outer_pending;
        outcome
    }

    fn compound(
        &mut self,
        command: &Command,
        source: &str,
        mut scope: Scope,
        input: &Stream,
    ) -> Outcome {
        let compound = match command {
            Command::Compound(compound) => compound,
            Command::Builtin(builtin) => return self.jump(builtin, source, scope),
            Command::Function(function) => {
                // It may be called anywhere, with any input, and in the place of any program.
                self.pending.push(CallEffect::Unknown("it defines a function"));
                self.add_shell_part("function", &scope);
                let body = self.text_of(function.body.span, source);
                let names = function.header.entries.iter().filter_map(|it| it.static_name.as_ref());
                self.functions.extend(names.map(|name| (name.to_string(), body.to_owned())));
                let mut anywhere = scope.clone();
                anywhere.forget_values();
                let after = self
                    .statement(&function.body, source, vec![anywhere.clone()], &Stream::Unknown)
                    .into_scopes();
                let changed = after.into_iter().filter(|it| *it != anywhere);
                let scopes = Vec::from_iter([scope].into_iter().chain(changed));
                return Outcome::either(vec![Scope::common(&scopes)]);
            }
            _ => {
                self.give_up(NOT_A_COMMAND);
                return Outcome::default();
            }
        };
        let parts_before = self.parts.len();
        let start = scope.clone();
        let outcome = match compound {
            CompoundCommand::BraceGroup(body) => self.sequence(body, source, vec![scope], input),
            CompoundCommand::Subshell(body) => {
                let output = self.sequence(body, source, vec![scope.clone()], input).output;
                Outcome::either(vec![scope]).printing(output)
            }
            CompoundCommand::If(branches) => self.branches(branches, source, scope, input),
            CompoundCommand::Case(cases) => self.cases(cases, source, scope, input),
            CompoundCommand::For(each) => self.each(each, source, scope, input),
            CompoundCommand::While(it) => {
                self.repeated(&[&it.condition, &it.body], source, scope, input)
            }
            CompoundCommand::Until(it) => {
                self.repeated(&[&it.condition, &it.body], source, scope, input)
            }
            CompoundCommand::ArithmeticFor(it) => {
                let head = self.between(it.left_paren_span, it.right_paren_span, source);
                self.arithmetic(head, &mut scope);
                self.add_shell_part("((", &scope);
                self.repeated(&[&it.body], source, scope, input)
            }
            CompoundCommand::Arithmetic(it) => {
                let expression = self.between(it.left_paren_span, it.right_paren_span, source);
                self.arithmetic(expression, &mut scope);
                Outcome::either(vec![scope])
            }
            CompoundCommand::Conditional(it) => {
                let test = self.between(it.left_bracket_span, it.right_bracket_span, source);
                let test = self.expand(test, Quoting::Pattern, &mut scope);
                self.check_subscripts(&[Word(test)]);
                Outcome::either(vec![scope])
            }
            CompoundCommand::Time(timed) => match &timed.command {
                Some(timed) => self.statement(timed, source, vec![scope], input),
                None => Outcome::either(vec![scope]),
            },
            _ => {
                self.give_up(NOT_A_COMMAND);
                Outcome::default()
            }
        };
        // Its redirections and its own words must stand in some part.
        if !self.pending.is_empty() || self.parts.len() == parts_before {
            self.add_shell_part("[[", &start);
        }
        outcome
    }

    fn between<'s>(&mut self, left: Span, right: Span, source: &'s str) -> &'s str {
        self.text_of(Span { start: left.end, end: right.start }, source)
    }

    pub(super) fn text_of<'s>(&mut self, span: Span, source: &'s str) -> &'s str {
        syntax::text_of(span, source).unwrap_or_else(|| {
            self.give_up(NOT_A_COMMAND);
            ""
        })
    }

    fn jump(&mut self, builtin: &BuiltinCommand, source: &str, mut scope: Scope) -> Outcome {
        let span = match builtin {
            BuiltinCommand::Break(it) => it.span,
            BuiltinCommand::Continue(it) => it.span,
            BuiltinCommand::Return(it) => it.span,
            BuiltinCommand::Exit(it) => it.span,
        };
        let text = self.text_of(span, source);
        self.expand(text, Quoting::Pattern, &mut scope);
        self.add_shell_part("exit", &scope);
        if matches!(builtin, BuiltinCommand::Exit(_)) {
            return Outcome::default().printing(Stream::Nothing);
        }
        // Outside a loop or a function the shell only complains, and goes on.
        self.jumps = merged(std::mem::take(&mut self.jumps), vec![scope.clone()]);
        Outcome::either(vec![scope]).printing(Stream::Nothing)
    }

    fn branches(&mut self, all: &IfCommand, source: &str, scope: Scope, input: &Stream) -> Outcome {
        let mut untaken = vec![scope];
        let mut outcome = Outcome::default().printing(Stream::Nothing);
        let further = all.elif_branches.iter().map(|(condition, body)| (condition, body));
        for (condition, body) in [(&all.condition, &all.then_branch)].into_iter().chain(further) {
            let tested = self.sequence(condition, source, untaken, input);
            outcome.output = outcome.output.or(tested.output);
            outcome = outcome.or(self.sequence(body, source, tested.succeeded, input));
            untaken = tested.failed;
        }
        outcome.or(match &all.else_branch {
            Some(body) => self.sequence(body, source, untaken, input),
            None => Outcome::either(untaken),
        })
    }

    fn cases(
        &mut self,
        all: &CaseCommand,
        source: &str,
        mut scope: Scope,
        input: &Stream,
    ) -> Outcome {
        let patterns = all.cases.iter().flat_map(|case| &case.patterns).map(|it| it.span);
        for span in [all.word.span].into_iter().chain(patterns) {
            let text = self.text_of(span, source);
            self.expand(text, Quoting::Pattern, &mut scope);
        }
        // One case may run on into the next.
        all.cases.iter().fold(Outcome::either(vec![scope]), |outcome, case| {
            let scopes = merged(outcome.succeeded.clone(), outcome.failed.clone());
            outcome.or(self.sequence(&case.body, source, scopes, input))
        })
    }

    fn each(
        &mut self,
        each: &ForCommand,
        source: &str,
        mut scope: Scope,
        input: &Stream,
    ) -> Outcome {
        let [target] = &each.targets[..] else {
            self.give_up(NOT_A_COMMAND);
            return Outcome::default();
        };
        let name = self.text_of(target.span, source);
        let mut values = Vec::new();
        for word in each.words.iter().flatten() {
            let text = self.text_of(word.span, source);
            values.extend(self.fields(text, &mut scope));
        }
        self.note_assignment(name, &mark::COMPUTED.to_string());
        if each.words.is_none() || values.len() > MAX_ROUNDS {
            let are_names = values.iter().all(|it| it.chars().all(|c| c.is_ascii_digit()));
            values = vec![Word::new(if are_names && each.words.is_some() {
                mark::NAME
            } else {
                mark::COMPUTED
            })];
        }
        let mut outcome = Outcome::either(vec![scope.clone()]);
        let mut current = vec![scope];
        for value in values {
            current.iter_mut().for_each(|it| {
                it.set(name, &value.replace(mark::WORDS, &mark::COMPUTED.to_string()))
            });
            let round = match value.is_literal() {
                true => self.round(&[&each.body], source, current, input),
                false => self.repeated(&[&each.body], source, Scope::common(&current), input),
            };
            current = merged(round.succeeded.clone(), round.failed.clone());
            outcome = outcome.or(round);
        }
        outcome
    }

    /// Follows a loop until another round would find nothing new.
    fn repeated(
        &mut self,
        bodies: &[&StmtSeq],
        source: &str,
        mut scope: Scope,
        input: &Stream,
    ) -> Outcome {
        loop {
            let mut outcome = self.round(bodies, source, vec![scope.clone()], input);
            let output = std::mem::take(&mut outcome.output).or(Stream::Unknown);
            let wider = Scope::common(&[vec![scope.clone()], outcome.into_scopes()].concat());
            if wider == scope || self.unreadable.is_some() {
                return Outcome::either(vec![wider]).printing(output);
            }
            scope = wider;
        }
    }

    /// Its scopes are all those in which the round may end or be left.
    fn round(
        &mut self,
        bodies: &[&StmtSeq],
        source: &str,
        mut scopes: Vec<Scope>,
        input: &Stream,
    ) -> Outcome {
        let outer_jumps = std::mem::take(&mut self.jumps);
        let mut output = Stream::Nothing;
        for (at, body) in bodies.iter().enumerate() {
            let mut outcome = self.sequence(body, source, scopes, input);
            output = output.or(std::mem::take(&mut outcome.output));
            scopes = outcome.into_scopes();
            if at + 1 < bodies.len() {
                self.jumps = merged(std::mem::take(&mut self.jumps), scopes.clone());
            }
        }
        let jumps = std::mem::replace(&mut self.jumps, outer_jumps);
        Outcome::either(merged(scopes, jumps)).printing(output)
    }
}
