//! What a rule demands of a call's arguments.

mod index;
mod mistakes;
mod paths;
mod syntax;
mod test;
#[cfg(test)]
mod tests;
mod typed;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub use index::Index;
pub use paths::is_protected;
use serde::{Deserialize, Serialize};
pub use syntax::{Condition, quoted};
pub use test::Test;

use crate::domain::arguments::{Argument, Arguments, Doubt, Found, Value};

const NEARLY: Fit = Fit::Unclear("a server may take it for the same");

/// How a call stands to a condition. So the best of several is their maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Fails,
    Unclear(Doubt),
    Holds,
}

/// What conditions are tested against.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub arguments: &'a Arguments,
    pub workspace: Option<&'a Path>,
    pub home: &'a Path,
}

impl<'a> Facts<'a> {
    /// The workspace, for an allow. An agent names its own, and must not gain the whole home by that.
    pub fn project(self) -> Option<&'a Path> {
        self.workspace.filter(|it| !self.home.starts_with(it))
    }
}

/// Which kind of rule is asking.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Block,
    Allow,
    /// An allow that began as an offer, and so covers less than its conditions alone would.
    Offer,
}

/// The conditions of one rule. Those on different arguments must all hold, and of those on one
/// argument any. It is a stored record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    /// Those on one argument stand together.
    all: Vec<Condition>,
    /// For a rule that began as an offer, the only arguments that a call may have.
    only: Option<BTreeSet<Argument>>,
}

impl Conditions {
    pub fn new(given: Vec<Condition>, mut only: Option<BTreeSet<Argument>>) -> Self {
        let mut all: Vec<Condition> = Vec::new();
        for condition in given {
            only.iter_mut().for_each(|only| _ = only.insert(condition.argument.clone()));
            let last = all.iter().rposition(|it| it.argument == condition.argument);
            if !all.contains(&condition) {
                all.insert(last.map_or(all.len(), |at| at + 1), condition);
            }
        }
        Self { all, only }
    }

    pub fn all(&self) -> &[Condition] {
        &self.all
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(ToString::to_string).collect()
    }

    /// Whether the call meets them as those of an allow, where every member of a list must.
    pub fn allow(&self, facts: Facts<'_>) -> bool {
        self.groups().all(|group| fit(group, facts, self.purpose()) == Fit::Holds)
            && self.further_argument(facts).is_none()
            && self.free_protected_path(facts).is_none()
    }

    /// Whether one of them is about this argument.
    pub fn name(&self, argument: &Argument, facts: Facts<'_>) -> bool {
        self.all.iter().any(|it| *facts.arguments.own_name(&it.argument) == *argument)
    }

    pub fn directories(&self, workspace: Option<&Path>) -> impl Iterator<Item = PathBuf> {
        self.all.iter().flat_map(move |it| it.test.directories(workspace))
    }

    pub fn takes_arguments(&self) -> bool {
        self.only.as_ref().is_none_or(|only| !only.is_empty())
    }

    pub fn began_as_offer(&self) -> bool {
        self.only.is_some()
    }

    /// The same for a block, where any member will do.
    pub fn block(&self, facts: Facts<'_>) -> Fit {
        self.groups().map(|group| fit(group, facts, Purpose::Block)).min().unwrap_or(Fit::Holds)
    }

    /// In words, each demand of an allow that the call does not meet.
    pub fn unmet(&self, facts: Facts<'_>) -> Vec<String> {
        let failed = self.groups().filter_map(|group| match fit(group, facts, self.purpose()) {
            Fit::Holds => None,
            Fit::Fails => Some(format!("{} does not hold", either(group))),
            Fit::Unclear(doubt) => {
                Some(format!("{} does not cover it, since {doubt}", either(group)))
            }
        });
        let further =
            self.further_argument(facts).map(|it| format!("it was made from a call without {it}"));
        let protected = self.free_protected_path(facts);
        let protected =
            protected.map(|it| format!("it does not cover {it}, since {}", paths::PROTECTED));
        failed.chain(further).chain(protected).collect()
    }

    /// In words, the demand of a block that cannot be judged.
    pub fn doubt(&self, facts: Facts<'_>) -> Option<String> {
        self.groups().find_map(|group| match fit(group, facts, Purpose::Block) {
            Fit::Unclear(doubt) => {
                Some(format!("{} cannot be judged, since {doubt}", either(group)))
            }
            Fit::Holds | Fit::Fails => None,
        })
    }

    fn groups(&self) -> impl Iterator<Item = &[Condition]> {
        self.all.chunk_by(|one, other| one.argument == other.argument)
    }

    fn purpose(&self) -> Purpose {
        if self.only.is_some() { Purpose::Offer } else { Purpose::Allow }
    }

    fn further_argument(&self, facts: Facts<'_>) -> Option<Argument> {
        let only = self.only.as_ref()?;
        facts.arguments.leaves().into_iter().map(|(name, _)| name).find(|name| !only.contains(name))
    }

    /// A path that no condition is about, and that leads to what an allow must name to cover.
    fn free_protected_path(&self, facts: Facts<'_>) -> Option<Argument> {
        let mut leaves = facts.arguments.leaves().into_iter();
        let found = leaves.find(|(name, leaf)| {
            !self.name(name, facts)
                && leaf
                    .as_text()
                    .is_some_and(|it| name.holds_path(it) && is_protected(it, None, facts))
        });
        found.map(|(name, _)| name)
    }
}

/// What follows a rule's pattern wherever the rule is shown.
impl std::fmt::Display for Conditions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let several = self.groups().count() > 1;
        for (at, group) in self.groups().enumerate() {
            let (open, close) = if several && group.len() > 1 { ("(", ")") } else { ("", "") };
            write!(f, " {} {open}{}{close}", if at == 0 { "where" } else { "and" }, either(group))?;
        }
        match self.only.as_ref().map(|only| Vec::from_iter(only.iter().map(ToString::to_string))) {
            Some(only) if only.is_empty() => f.write_str(", with no arguments"),
            Some(only) => write!(f, ", with no arguments but {}", only.join(", ")),
            None => Ok(()),
        }
    }
}

fn either(group: &[Condition]) -> String {
    Vec::from_iter(group.iter().map(ToString::to_string)).join(" or ")
}

impl Purpose {
    /// An allow needs every one of several things, and a block any.
    fn over(self, fits: impl Iterator<Item = Fit>) -> Fit {
        if self == Self::Block { fits.max() } else { fits.min() }.unwrap_or(Fit::Fails)
    }
}

/// For conditions on one argument.
fn fit(group: &[Condition], facts: Facts<'_>, purpose: Purpose) -> Fit {
    let argument = &group[0].argument;
    let wholes = || facts.arguments.wholes(argument).filter(|all| !all.is_empty());
    if group.iter().any(Condition::is_whole) {
        let is_named = |whole: &serde_json::Value| {
            group.iter().any(|it| matches!(&it.test, Test::Are(wanted) if wanted == whole))
        };
        let fit = wholes().map(|all| purpose.over(all.iter().map(|it| is_named(it).into())));
        if fit == Some(Fit::Holds) || fit.is_some() && group.iter().all(Condition::is_whole) {
            return fit.unwrap_or(Fit::Fails);
        }
    }
    // Fewer words, or the same in another order, are another command.
    if purpose == Purpose::Offer && argument.names_words() && wholes().is_some() {
        return Fit::Fails;
    }
    let of_value = |value: &Value| {
        let whole = group.iter().map(|it| it.test.of_value(argument, value, facts, purpose));
        // Each part of a command may meet another condition.
        let has_runs = group.iter().any(|it| matches!(it.test, Test::Runs(_)));
        let parts = has_runs.then(|| value.as_command()).map(|command| {
            let of_part = |part| group.iter().map(|it| it.test.of_part(part, facts, purpose)).max();
            command
                .map_or_else(Fit::Unclear, |it| purpose.over(it.parts.iter().filter_map(of_part)))
        });
        whole.chain(parts).max().unwrap_or(Fit::Fails)
    };
    let found = match purpose {
        Purpose::Block => facts.arguments.find_for_block(argument),
        Purpose::Allow | Purpose::Offer => facts.arguments.find(argument),
    };
    purpose.over(found.into_iter().map(|found| match found {
        Found::Value(value) => of_value(value),
        Found::Missing => Fit::Fails,
        Found::Unclear(doubt) => Fit::Unclear(doubt),
    }))
}
