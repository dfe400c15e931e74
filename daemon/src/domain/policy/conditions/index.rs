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
use crate::domain::arguments::{Argument, Found, Kind, Value, command::Word, path, web};
use crate::domain::base::Pattern;

const FEW_PATHS: usize = 16;

/// The numbers of rules, by one of the arguments that each is about.
#[derive(Default)]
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

#[derive(Default)]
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
        let by_members = conditions.groups().filter(|group| !group.iter().any(Condition::is_whole));
        let group = by_members.min_by_key(|group| group.iter().map(sharing).sum::<usize>());
        self.always.extend(group.is_none().then_some(number));
        for condition in group.unwrap_or_default() {
            for (reading, key) in keys_of(&condition.test) {
                let keys = self.filed.entry((condition.argument.clone(), reading)).or_default();
                keys.lengths.insert(key.len());
                keys.rules.entry(key).or_default().push(number);
            }
        }
    }

    /// Until a call's paths are looked up, each of these rules is a candidate.
    pub fn has_many_paths(&self) -> bool {
        self.filed
            .iter()
            .any(|((_, reading), keys)| *reading == Reading::Path && keys.rules.len() > FEW_PATHS)
    }

    /// In rising order, every rule whose conditions may hold or be unclear.
    pub fn candidates(&self, facts: Facts<'_>) -> BTreeSet<usize> {
        let mut numbers = BTreeSet::from_iter(self.always.iter().copied());
        for ((argument, reading), keys) in &self.filed {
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
            for probe in BTreeSet::from_iter(probes) {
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
        Test::Runs(start) => (Reading::Command, first_words(&start.0)),
        Test::Is(..)
        | Test::Are(_)
        | Test::Anywhere { .. }
        | Test::UnderWorkspace(_)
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
        Reading::Command => {
            let parts = &value
                .as_command()
                .ok()
                .filter(|it| !it.parts.iter().any(|part| part.is_wrapper()))?
                .parts;
            parts
                .iter()
                .flat_map(|part| part.program_places().map(|at| first_words(&part.0[at..])))
                .collect()
        }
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

/// The program, and the words after it that are sure to stand where they do.
fn first_words(words: &[Word]) -> String {
    let sure = words[1..].iter().take(3).take_while(|word| !word.is_option() && !word.expands);
    sure.fold(words[0].program() + "\0", |key, word| key + &word.text + "\0")
}
