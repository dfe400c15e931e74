//! Finding the few of many conditional rules that a call may meet, without trying each.
//!
//! Every condition has a key, and every value has probes. A condition can only hold, or be unclear,
//! if its key and a probe start alike for as far as the shorter goes. A value that cannot be judged
//! has the empty probe, which finds every key.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
};

use super::{
    Conditions, Facts,
    syntax::Condition,
    test::{Test, has_parent_step, loosely},
};
use crate::domain::{
    arguments::{Argument, Arguments, Found, Kind, Value},
    base::Pattern,
    effects::{CallEffect, Command, FileUse, Start, path, tokens, web},
};

/// So many keys are sooner tried than looked for.
const FEW_KEYS: usize = 16;

/// The numbers of rules, by one of the arguments that each is about.
#[derive(Clone, Default)]
pub struct Index {
    filed: HashMap<(Argument, Reading), Keys>,
    /// The rules that no probe could find.
    always: Vec<usize>,
}

/// How a value gives its probes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reading {
    Text,
    Number,
    Address,
    Start,
    End,
    AddressEnd,
    Path,
    Host,
    Command,
    Any,
}

#[derive(Clone, Default)]
struct Keys {
    rules: BTreeMap<String, Vec<usize>>,
    lengths: BTreeSet<usize>,
}

impl Index {
    /// A rule needs all of its arguments, so it is filed under the one whose keys are least used.
    pub fn add(&mut self, number: usize, conditions: &Conditions) {
        let sharing = |condition: &Condition| {
            let on = |(reading, key): (Reading, String)| {
                let keys = self.filed.get(&(condition.argument.clone(), reading));
                keys.and_then(|it| it.rules.get(&key)).map_or(0, Vec::len)
                    + usize::from(key.is_empty())
            };
            keys_of(&condition.test).into_iter().map(on).sum::<usize>()
        };
        // An empty list has no probe, and still meets a test of the whole list.
        let is_by_keys =
            |group: &&[Condition]| !group.iter().any(|it| it.is_whole() || has_no_key(it));
        // The parts of a command may run in other directories than the one that the call names.
        let has_command =
            conditions.all().iter().any(|it| it.argument.names_command() || it.is_of_parts());
        let by_keys = conditions
            .groups()
            .filter(is_by_keys)
            .filter(|it| !has_command || !it[0].argument.names_working_directory());
        let group = by_keys.min_by_key(|group| group.iter().map(sharing).sum::<usize>());
        self.always.extend(group.is_none().then_some(number));
        for condition in group.unwrap_or_default() {
            for (reading, key) in keys_of(&condition.test) {
                let keys = self.filed.entry((condition.argument.clone(), reading)).or_default();
                keys.lengths.insert(key.len());
                keys.rules.entry(key).or_default().push(number);
            }
        }
    }

    /// Until a call is looked up, each of these rules is a candidate.
    pub fn has_many_to_look_up(&self) -> bool {
        let is_looked_up = |reading: Reading| matches!(reading, Reading::Path | Reading::Command);
        self.filed
            .iter()
            .any(|((_, reading), keys)| is_looked_up(*reading) && keys.rules.len() > FEW_KEYS)
    }

    /// In rising order, every rule whose conditions may hold or be unclear.
    pub fn candidates(&self, facts: Facts<'_>) -> BTreeSet<usize> {
        let mut numbers = BTreeSet::from_iter(self.always.iter().copied());
        for ((argument, reading), keys) in &self.filed {
            if *reading == Reading::Command && keys.rules.len() <= FEW_KEYS {
                numbers.extend(keys.rules.values().flatten());
                continue;
            }
            let is_of_files =
                matches!(reading, Reading::Path | Reading::Any) && argument.may_name_path();
            let reached = is_of_files
                .then(|| probes_of_files(facts.arguments).unwrap_or(vec![String::new()]));
            let probes =
                facts.arguments.find_for_block(argument).into_iter().flat_map(
                    |found| match found {
                        Found::Value(value) => {
                            probes_of(value, *reading, facts).unwrap_or(vec![String::new()])
                        }
                        Found::Unclear(_) => vec![String::new()],
                        Found::Missing => Vec::new(),
                    },
                );
            for probe in BTreeSet::from_iter(probes.chain(reached.into_iter().flatten())) {
                let starts =
                    keys.lengths.range(..probe.len()).filter_map(|&length| probe.get(..length));
                numbers.extend(starts.filter_map(|start| keys.rules.get(start)).flatten());
                let longer = keys
                    .rules
                    .range(probe.clone()..)
                    .take_while(|(key, _)| key.starts_with(&probe));
                numbers.extend(longer.flat_map(|(_, rules)| rules));
            }
        }
        numbers
    }
}

fn keys_of(test: &Test) -> Vec<(Reading, String)> {
    vec![match test {
        Test::Is(Kind::Text, text) if web::is_one_address(text) => (Reading::Address, whole(text)),
        Test::Is(Kind::Text, text) => (Reading::Text, whole(text)),
        Test::Is(Kind::Number, text) => (Reading::Number, whole(text)),
        Test::Like(pattern) => {
            let pattern = pattern.as_str().to_ascii_lowercase();
            let start =
                pattern.split(Pattern::MARKS).next().unwrap_or_default().trim_end_matches('/');
            // The slashes round `**` may stand for nothing.
            let end =
                pattern.rsplit(Pattern::MARKS).next().unwrap_or_default().trim_start_matches('/');
            match pattern.contains('@') {
                true => (Reading::AddressEnd, reversed(end)),
                false if start.len() >= end.len() => (Reading::Start, start.to_owned()),
                false => (Reading::End, reversed(end)),
            }
        }
        Test::Under(named) | Test::At { directory: named, .. } => {
            return [&named.written, &named.real].map(|it| (Reading::Path, directory(it))).into();
        }
        Test::Host { name, .. } => {
            (Reading::Host, reversed(&format!(".{}", name.trim_start_matches('.'))))
        }
        Test::Runs(start) => (Reading::Command, needed_word(start)),
        Test::Is(..)
        | Test::Are(_)
        | Test::Anywhere { .. }
        | Test::UnderWorkspace(_)
        | Test::Reads(_)
        | Test::Within(_)
        | Test::Involves(_)
        | Test::Inside(_) => (Reading::Any, String::new()),
    }]
}

/// Nothing if the value may be unclear to a condition that reads it in this way.
fn probes_of(value: &Value, reading: Reading, facts: Facts<'_>) -> Option<Vec<String>> {
    let text = value
        .as_text()
        .or((reading == Reading::Number && value.kind == Kind::Number).then_some(&value.text))?;
    let spellings = || {
        (text.is_ascii() && !has_parent_step(text))
            .then(|| [text, text.trim()].map(str::to_ascii_lowercase))
    };
    Some(match reading {
        Reading::Address | Reading::AddressEnd if !web::is_one_address(text) => return None,
        Reading::Text | Reading::Number | Reading::Address => vec![whole(text)],
        Reading::Start => spellings()?.map(|it| it + "\0").into(),
        Reading::End | Reading::AddressEnd => spellings()?.map(|it| reversed(&it) + "\0").into(),
        Reading::Path => {
            facts.arguments.place(text).ok()?.spellings().map(|it| directory(it) + "\0").collect()
        }
        Reading::Host => vec![reversed(&format!("\0.{}", web::host_of(text).ok()?.0))],
        Reading::Command if facts.arguments.has_list() => return None,
        Reading::Command => words_of(facts.arguments.command(value).ok()?)?,
        Reading::Any => return None,
    })
}

fn whole(text: &str) -> String {
    loosely(text) + "\0"
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

fn directory(path: &Path) -> String {
    path::as_folded(path).iter().flat_map(|part| [part.to_string_lossy(), "/".into()]).collect()
}

/// These may hold for a call that lacks their argument, or for one part of its value.
fn has_no_key(condition: &Condition) -> bool {
    let is_runs = matches!(condition.test, Test::Runs(_));
    matches!(condition.test, Test::Involves(_))
        || !is_runs && (condition.is_of_parts() || condition.argument.names_command())
}

/// A word that a command must have to be this one in any form.
fn needed_word(start: &Start) -> String {
    let program = start.program();
    let last = program.operands.first().or(program.names.last());
    last.and_then(|it| tokens(it).last()).map(|it| it.to_lowercase() + "\0").unwrap_or_default()
}

/// Nothing if some of its words are not known.
fn words_of(command: &Command) -> Option<Vec<String>> {
    let mut texts = Vec::<&str>::new();
    for part in &command.parts {
        let steps = part.steps.iter().map(|it| &it.invocation);
        for word in steps.flat_map(|it| it.written.iter().chain(&it.names)) {
            texts.push(word.is_literal().then_some(word)?);
        }
        for effect in part.effects() {
            match effect {
                CallEffect::RunsAnything(_) => return None,
                // It may have a command in any of that command's spellings.
                CallEffect::Code(text) if tokens(text).nth(4).is_some() => return None,
                CallEffect::Code(text) => texts.push(text),
                _ => {}
            }
        }
    }
    let words = texts.into_iter().flat_map(tokens).map(|it| it.to_lowercase() + "\0");
    (command.unreadable.is_none() && !command.is_foreign).then(|| words.collect())
}

/// Nothing if the call may reach files that are not known.
fn probes_of_files(arguments: &Arguments) -> Option<Vec<String>> {
    let mut files = Vec::<&FileUse>::from_iter(arguments.files()?.iter().map(|it| &it.file));
    for command in arguments.commands() {
        let is_open = command
            .parts
            .iter()
            .flat_map(|it| it.effects())
            .any(|it| matches!(it, CallEffect::RunsAnything(_)));
        (command.unreadable.is_none() && !is_open)
            .then(|| files.extend(command.parts.iter().flat_map(|it| it.files())))?;
    }
    let is_known = |file: &&FileUse| file.place.is_some() && !file.contents.is_cut_short;
    let places = files.iter().flat_map(|it| it.place.iter().chain(&it.contents.guarded));
    let probes = places.flat_map(|it| it.spellings()).map(|it| directory(it) + "\0");
    (files.iter().all(is_known) && arguments.unread_command().or(arguments.unread_path()).is_none())
        .then(|| probes.collect())
}
