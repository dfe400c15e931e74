//! A program's words, sorted by what each is to that program.

mod options;

use std::sync::LazyLock;

use gatepost_proto::Concern;

use super::{
    catalog::Catalog,
    entry::{Does, Entry, Facts, Given, GivenOption, Role},
    unknown,
};
use crate::domain::effects::{Word, is_among};

/// A program in one of these is the one that its name alone means.
const SYSTEM_DIRECTORIES: &str = "/bin /usr/bin /usr/local/bin /opt/homebrew/bin /sbin /usr/sbin";
/// A project brings its own copy of these.
const PROJECT_SCRIPTS: &str = "gradlew mvnw";
/// No operand after so many starts another command.
const MAX_LEADING_OPERANDS: usize = 4;

/// The words of one program, as rules compare them.
#[derive(Debug, Clone, Default)]
pub struct Invocation {
    pub does: Does,
    pub concern: Option<Concern>,
    pub written: Vec<Word>,
    /// The program and its subcommands in their usual spelling, then the words that an offer holds,
    /// and then the rest. The options before a subcommand are left out.
    pub words: Vec<Word>,
    /// The names of the program and of its known subcommands.
    pub names: Vec<Word>,
    /// How many of `words` an offer holds.
    pub held: usize,
    /// Short ones that were joined stand alone here, and long ones are written out.
    pub options: Vec<GivenOption>,
    pub operands: Vec<Word>,
    pub has_global_options: bool,
    /// Whether an unknown option stands before a subcommand, which may so be that option's value.
    pub is_ambiguous: bool,
    /// Whether it is named by a path, and so may not be the program of that name.
    pub is_own_copy: bool,
}

/// An operand, or the value of an option.
#[derive(Debug)]
pub struct Argument {
    pub role: Role,
    pub word: Word,
    /// Whether it stands before a subcommand.
    pub is_global: bool,
    /// The option whose value it is.
    pub option: Option<String>,
}

impl Argument {
    pub fn is_operand(&self) -> bool {
        self.option.is_none()
    }
}

/// All that the data says of a program's words.
pub struct Reading {
    pub invocation: Invocation,
    pub facts: Facts,
    /// The entries of the program and its subcommands, from the outside in.
    pub entries: Vec<&'static Entry>,
    /// A harm that an option of the program as a whole does.
    pub global_harm: Option<Facts>,
    pub arguments: Vec<Argument>,
    /// The words of the command that it runs.
    pub command: Vec<Word>,
    /// The words that nothing is known of.
    pub unknown: Vec<Word>,
}

static NO_ENTRY: LazyLock<Entry> = LazyLock::new(Entry::default);

/// Goes through a program's words from the left, and fills in a [`Reading`].
struct Reader<'a> {
    reading: Reading,
    names: Vec<String>,
    /// It is absent while nothing is known of the words so far.
    entry: Option<&'static Entry>,
    has_subcommands: bool,
    has_unknown_option: bool,
    are_options_over: bool,
    /// Where the options of the innermost subcommand start.
    own_options: usize,
    held: Vec<Word>,
    /// Each with the number of the operand that it is.
    rest: Vec<(Word, Option<usize>)>,
    names_file: &'a dyn Fn(&Word) -> bool,
}

impl Reading {
    /// `written` is not empty.
    pub fn of(written: Vec<Word>, names_file: &dyn Fn(&Word) -> bool) -> Self {
        let program = written[0].program();
        let directory = written[0].rsplit_once('/').map(|(directory, _)| directory);
        let is_own_copy = directory.is_some_and(|it| !is_among(SYSTEM_DIRECTORIES, it));
        // A project's script may have the name of any program.
        let may_be_known =
            directory.is_none_or(|it| it.ends_with("bin")) || is_among(PROJECT_SCRIPTS, &program);
        let mut reader = Reader {
            reading: Self {
                invocation: Invocation { is_own_copy, ..Invocation::default() },
                facts: Facts::default(),
                entries: Vec::new(),
                global_harm: None,
                arguments: Vec::new(),
                command: Vec::new(),
                unknown: Vec::new(),
            },
            names: Vec::new(),
            entry: None,
            has_subcommands: false,
            has_unknown_option: false,
            are_options_over: false,
            own_options: 0,
            held: Vec::new(),
            rest: Vec::new(),
            names_file,
        };
        if may_be_known && reader.enter(&program) {
            reader.read(&options::with_dash(&program, &written[1..]));
        } else {
            reader.names = vec![program.0];
            reader.read_unknown(&written[1..]);
        }
        reader.finish(written)
    }

    pub fn sounds_destructive(&self) -> bool {
        let names = self.arguments.iter().filter(|it| it.role == Role::Name).map(|it| &it.word);
        unknown::sounds_destructive(names.chain(&self.unknown))
    }

    pub fn has(&self, wanted: impl Fn(&Entry) -> bool) -> bool {
        self.entries.last().is_some_and(|entry| wanted(entry))
    }
}

impl Reader<'_> {
    /// Takes the word as the program or as its next subcommand, if it is one.
    fn enter(&mut self, word: &str) -> bool {
        let catalog = Catalog::get();
        let Some(names) = catalog.extended(&self.names, word) else { return false };
        let given = &self.reading.invocation.options[self.own_options..];
        self.reading.global_harm =
            self.reading.global_harm.or(self.entry.and_then(|it| harm_among(it, given)));
        let entry_of =
            |length: usize| catalog.nodes(&names[..length]).iter().find_map(|it| it.entry);
        self.reading.entries = (1..=names.len()).filter_map(entry_of).collect();
        self.entry = entry_of(names.len());
        self.has_subcommands = catalog.nodes(&names).iter().any(|it| it.has_subcommands());
        self.names = names;

        let invocation = &mut self.reading.invocation;
        invocation.has_global_options |= !self.rest.is_empty();
        invocation.is_ambiguous |= self.has_unknown_option;
        self.own_options = invocation.options.len();
        self.reading.arguments.iter_mut().for_each(|argument| argument.is_global = true);
        self.rest.clear();
        true
    }

    fn read(&mut self, mut words: &[Word]) {
        while let [word, after @ ..] = words {
            let is_first = self.reading.invocation.operands.is_empty();
            let is_toolchain =
                is_first && self.has_subcommands && word.starts_with('+') && self.names.len() == 1;
            words = if is_toolchain {
                self.rest.push((word.clone(), None));
                after
            } else if word.is_option() && !self.are_options_over {
                self.read_option(word, after)
            } else if is_first && word.is_literal() && !self.are_options_over && self.enter(word) {
                after
            } else {
                self.read_operand(word, words)
            };
        }
    }

    /// Gives the words that are left.
    fn read_operand<'w>(&mut self, word: &Word, words: &'w [Word]) -> &'w [Word] {
        if self.entry.is_some_and(|it| it.assignments) && word.as_assignment().is_some() {
            self.push(Role::Assignment, word.clone(), None);
            return &words[1..];
        }
        let number = self.reading.invocation.operands.len();
        let role = (number < MAX_LEADING_OPERANDS).then(|| self.role_of(number, self.facts()));
        match role.filter(|role| role.ends_options() || *role == Role::Sed && word.is_empty()) {
            // It is the suffix that BSD's sed wants after `-i`.
            Some(Role::Sed) => return &words[1..],
            // A runner's tools, each with its version, stand before the command.
            Some(Role::Command)
                if word.contains('@')
                    && !self.are_options_over
                    && words.get(1).is_some_and(|it| &**it == "--" || it.contains('@'))
                    && words.iter().any(|it| &**it == "--")
                    && self.facts().does == Does::Run =>
            {
                self.held.push(word.clone());
                return &words[1..];
            }
            Some(Role::Script) => {
                self.reading.invocation.operands.push(word.clone());
                self.held.push(word.clone());
                self.push(Role::Script, word.clone(), None);
                self.read_unknown(&words[1..]);
            }
            Some(Role::Unknown) => self.read_unknown(words),
            Some(_) => self.reading.command = words.to_vec(),
            None => {
                self.reading.invocation.operands.push(word.clone());
                self.rest.push((word.clone(), Some(number)));
                return &words[1..];
            }
        }
        &[]
    }

    fn role_of(&self, number: usize, facts: Facts) -> Role {
        if facts.operands.is_empty() {
            let is_known = self.entry.is_some() && !self.has_subcommands;
            return if is_known { Role::Any } else { Role::Unknown };
        }
        // An option such as `-e` takes the place of an interpreter's first operand.
        let by_option = |it: &Argument| !it.is_operand() && it.role.is_program();
        let is_replaced =
            facts.operands[0].is_program() && self.reading.arguments.iter().any(by_option);
        let roles = &facts.operands[usize::from(is_replaced)..];
        roles.get(number).or(roles.last()).copied().unwrap_or(Role::Any)
    }

    fn read_unknown(&mut self, words: &[Word]) {
        let (held, free) = words.split_at(unknown::held_words(words));
        let invocation = &mut self.reading.invocation;
        for word in words {
            match word.is_option() {
                true => invocation.options.extend(unknown::options_in(word)),
                false => invocation.operands.push(word.clone()),
            }
        }
        self.held.extend_from_slice(held);
        self.rest.extend(free.iter().map(|word| (word.clone(), None)));
        self.reading.unknown = words.to_vec();
    }

    fn push(&mut self, role: Role, word: Word, option: Option<String>) {
        self.reading.arguments.push(Argument { role, word, is_global: false, option });
    }

    fn facts(&self) -> Facts {
        let Invocation { options, operands, .. } = &self.reading.invocation;
        let given =
            Given { options: &options[self.own_options..], operands, names_file: self.names_file };
        let facts = self.entry.unwrap_or(&NO_ENTRY).facts(&given);
        Facts {
            here: facts.here.or(self.reading.entries.iter().rev().find_map(|it| it.here)),
            ..facts
        }
    }

    fn finish(mut self, written: Vec<Word>) -> Reading {
        let mut facts = self.facts();
        let count = self.reading.invocation.operands.len();
        let mut free = Vec::new();
        let mut names = Vec::new();
        let leading = Vec::from_iter((0..=facts.operands.len()).map(|at| self.role_of(at, facts)));
        for (word, number) in std::mem::take(&mut self.rest) {
            let role = number.map(|number| match facts.last {
                Some(last) if number > 0 && number + 1 == count => last,
                _ => leading[number.min(leading.len() - 1)],
            });
            if let Some(role) = role {
                self.push(role, word.clone(), None);
            }
            if role == Some(Role::Name) { names.push(word) } else { free.push(word) }
        }
        let options = &self.reading.invocation.options[self.own_options..];
        for entry in &self.reading.entries {
            let shared = Vec::from_iter(
                options.iter().filter(|it| entry.shared_options.contains_key(&it.0)).cloned(),
            );
            let is_outer = self.entry.is_none_or(|own| !std::ptr::eq(own, *entry));
            self.reading.global_harm =
                self.reading.global_harm.or(harm_among(entry, &shared).filter(|_| is_outer));
        }
        for argument in self.reading.arguments.iter_mut().filter(|it| !it.is_global) {
            let replaced = argument
                .option
                .as_ref()
                .zip(facts.options)
                .and_then(|(name, roles)| roles.get(name));
            argument.role = replaced.copied().unwrap_or(argument.role);
        }
        facts.does = self.does(facts.does, &written);
        let mut reading = self.reading;
        let invocation = &mut reading.invocation;
        invocation.names = self.names.into_iter().map(Word).collect();
        let is_named_plainly =
            !invocation.is_own_copy && written[0].rsplit('/').next() == Some(&written[0].program());
        invocation.words = match is_named_plainly {
            true => invocation.names.clone(),
            false => [&written[..1], &invocation.names[1..]].concat(),
        };
        invocation.words.extend(names.into_iter().chain(self.held));
        invocation.held = invocation.words.len();
        invocation.words.extend(free);
        invocation.written = written;
        invocation.does = facts.does;
        invocation.concern = facts.concern;
        Reading { facts, ..reading }
    }

    /// `listed` is what the entry says.
    fn does(&self, listed: Does, written: &[Word]) -> Does {
        let reading = &self.reading;
        let is_own_copy = reading.invocation.is_own_copy;
        let is_about_itself = written.len() == self.names.len() + 1
            && written.last().is_some_and(|it| is_among("--help --version", it))
            && !reading.entries.is_empty();
        let is_by_module = reading.arguments.iter().any(|it| it.role == Role::Module);
        match listed {
            _ if is_about_itself
                && !is_own_copy
                && (self.names.len() == 1 || listed != Does::Harm) =>
            {
                Does::Read
            }
            Does::Read if is_own_copy || !reading.unknown.is_empty() => Does::Change,
            Does::Wrap if is_own_copy => Does::Fetch,
            Does::Change if is_by_module => Does::Run,
            listed => listed,
        }
    }
}

fn harm_among(entry: &'static Entry, options: &[GivenOption]) -> Option<Facts> {
    let given = Given { options, operands: &[], names_file: &|_| false };
    let found = entry.when.iter().find(|it| it.is_harmful_option() && it.matches(&given));
    found.map(|variant| Facts::default().replaced_by(variant))
}
