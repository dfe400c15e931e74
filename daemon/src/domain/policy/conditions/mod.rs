//! What a rule demands of a call's arguments.

mod cover;
mod hits;
mod index;
mod mistakes;
mod paths;
mod runs;
mod syntax;
mod test;
#[cfg(test)]
mod tests;
mod typed;

use std::{collections::BTreeSet, path::Path};

pub use cover::{
    Cover, Grant, is_only_read, is_open, is_plain_request, is_pure_read, judged_parts, obstacle_in,
};
pub use hits::{Hit, Uses, on_files};
pub use index::Index;
pub use mistakes::{after_home, without_quotes};
pub use paths::is_protected;
use serde::{Deserialize, Serialize};
pub use syntax::{Condition, quoted};
pub use test::Test;

use crate::domain::{
    arguments::{Argument, Arguments, Found, Value},
    effects::{Doubt, path},
};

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

    /// The project, unless it lies in a hidden directory such as `~/.ssh`. An offer leaves those
    /// out, and an agent must not gain one by working there.
    pub fn ordinary_project(self) -> Option<&'a Path> {
        self.project().filter(|project| !path::is_protected(path::beyond_home(project, self.home)))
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

    /// The same with some conditions in the place of others. It takes no further argument.
    pub fn replacing(&self, other: impl Fn(&Condition) -> Option<Condition>) -> Self {
        let all = self.all.iter().map(|it| other(it).unwrap_or_else(|| it.clone()));
        Self::new(all.collect(), self.only.clone())
    }

    /// Whether both want plainly different values of one argument. In doubt they do not.
    pub fn exclude(&self, other: &Self) -> bool {
        let differ = |one: &Condition, other: &Condition| {
            let one_text = format!("{one} ");
            let other_text = format!("{other} ");
            match (&one.test, &other.test) {
                (Test::Is(..), Test::Is(..)) | (Test::Involves(_), Test::Involves(_)) => {
                    one != other
                }
                (Test::Runs(_), Test::Runs(_)) => {
                    !one_text.starts_with(&other_text) && !other_text.starts_with(&one_text)
                }
                (Test::Runs(_), Test::Reads(_) | Test::Host { .. })
                | (Test::Reads(_) | Test::Host { .. }, Test::Runs(_)) => true,
                _ => false,
            }
        };
        self.groups().any(|own| {
            let mut rivals = other.groups().filter(|it| it[0].argument == own[0].argument);
            rivals.any(|rival| own.iter().all(|one| rival.iter().all(|other| differ(one, other))))
        })
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(ToString::to_string).collect()
    }

    /// Whether the call meets them as those of an allow, where every member of a list must.
    pub fn allow(&self, facts: Facts<'_>) -> bool {
        self.allow_beside(&[], facts)
    }

    /// The same, where other allows may cover some parts of its command.
    pub fn allow_beside(&self, others: &[Self], facts: Facts<'_>) -> bool {
        let is_covered = |group: &[Condition]| {
            let shares = others
                .iter()
                .filter_map(|it| it.share(facts))
                .filter(|it| *it.0 == group[0].argument);
            let grants = shares.map(|it| it.1).chain([self.grant(group)]).collect();
            Cover { grants, facts }.of_argument(&group[0].argument).is_some()
        };
        self.groups().filter(|it| is_of_parts(it)).all(is_covered)
            && self.allow_all_but_commands(facts)
    }

    /// What it gives towards covering a command, if the call meets all else that it demands.
    pub fn share(&self, facts: Facts<'_>) -> Option<(&Argument, Grant<'_>)> {
        let mut of_parts = self.groups().filter(|it| is_of_parts(it));
        let group = of_parts
            .next()
            .filter(|_| of_parts.next().is_none() && self.allow_all_but_commands(facts))?;
        Some((&group[0].argument, self.grant(group)))
    }

    fn allow_all_but_commands(&self, facts: Facts<'_>) -> bool {
        self.groups()
            .filter(|it| !is_of_parts(it))
            .all(|group| fit(group, facts, self.purpose()) == Fit::Holds)
            && self.further_argument(facts).is_none()
            && self.free_protected_path(facts).is_none()
    }

    fn grant<'a>(&'a self, conditions: &'a [Condition]) -> Grant<'a> {
        Grant { conditions, directories: self.on_directory(), is_offer: self.began_as_offer() }
    }

    fn on_directory(&self) -> &[Condition] {
        let is_it = |group: &&[Condition]| {
            group[0].argument.names_working_directory()
                && group.iter().all(|it| it.test.is_of_paths())
        };
        self.groups().find(is_it).unwrap_or_default()
    }

    /// Whether one of them is about this argument.
    pub fn are_about(&self, argument: &Argument, facts: Facts<'_>) -> bool {
        self.all.iter().any(|it| *facts.arguments.own_name(&it.argument) == *argument)
    }

    pub fn takes_arguments(&self) -> bool {
        self.only.as_ref().is_none_or(|only| !only.is_empty())
    }

    /// The only arguments that a call may have, with spaces between them.
    pub fn only(&self) -> Option<String> {
        Some(Vec::from_iter(self.only.as_ref()?.iter().map(Argument::to_string)).join(" "))
    }

    pub fn began_as_offer(&self) -> bool {
        self.only.is_some()
    }

    /// How the call meets them as those of a block, where any member or part will do.
    #[cfg(any(test, fuzzing))]
    pub fn block(&self, facts: Facts<'_>) -> Fit {
        self.block_with_cause(facts).0
    }

    /// Also says which part of the call it found, if it tests what the call does.
    pub fn block_with_cause(&self, facts: Facts<'_>) -> (Fit, Option<String>) {
        let mut found = (Fit::Holds, None);
        for (_, fit, what) in self.fits_for_block(facts) {
            found = (found.0.min(fit), found.1.or(what));
            if fit == Fit::Fails {
                break;
            }
        }
        found
    }

    fn fits_for_block<'a>(
        &'a self,
        facts: Facts<'a>,
    ) -> impl Iterator<Item = (&'a [Condition], Fit, Option<String>)> {
        // Each part of a command has a directory of its own.
        let has_parts = self.all.iter().any(Condition::is_of_parts);
        let directories = Some(self.on_directory()).filter(|it| {
            has_parts && it.first().is_some_and(|it| facts.arguments.has(&it.argument))
        });
        let is_apart = move |group: &&[Condition]| {
            directories.is_none_or(|it| it[0].argument != group[0].argument)
        };
        self.groups().filter(is_apart).map(move |group| {
            let by_value = fit(group, facts, Purpose::Block);
            let by_value = directories
                .filter(|_| is_of_parts(group))
                .map_or(by_value, |it| by_value.min(fit(it, facts, Purpose::Block)));
            match hit(group, directories.unwrap_or_default(), facts).filter(|it| it.fit >= by_value)
            {
                Some(hit) => (group, hit.fit, Some(hit.what)),
                None => (group, by_value, None),
            }
        })
    }

    /// In words, each demand of an allow that the call does not meet.
    pub fn unmet(&self, facts: Facts<'_>) -> Vec<String> {
        let of_group = |group: &[Condition]| match is_of_parts(group) {
            true => Cover { grants: vec![self.grant(group)], facts }
                .of_argument(&group[0].argument)
                .is_some()
                .into(),
            false => fit(group, facts, self.purpose()),
        };
        let failed = self.groups().filter_map(|group| match of_group(group) {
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
        self.fits_for_block(facts).find_map(|(group, fit, _)| match fit {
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
            !self.are_about(name, facts)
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
        if self.began_as_offer() && self.all.iter().any(|it| matches!(it.test, Test::Runs(_))) {
            f.write_str(", in harmless forms only")?;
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

fn is_of_parts(group: &[Condition]) -> bool {
    group.iter().any(Condition::is_of_parts)
}

/// What a block's conditions on one argument find among the things that the call does.
fn hit(group: &[Condition], directories: &[Condition], facts: Facts<'_>) -> Option<Hit> {
    let argument = facts.arguments.own_name(&group[0].argument);
    let concerns = group
        .iter()
        .filter_map(|it| if let Test::Involves(concern) = it.test { Some(concern) } else { None });
    let mut hits = Vec::from_iter(concerns.map(|concern| hits::of_concern(concern, facts)));
    if is_of_parts(group) || argument.names_command() {
        hits.extend(facts.arguments.find_for_block(&argument).into_iter().map(|found| {
            let Found::Value(value) = found else { return None };
            match facts.arguments.command(value) {
                Ok(command) => hits::in_command(group, directories, command, &value.text, facts),
                Err(doubt) => (is_of_parts(group) || value.as_text().is_some())
                    .then(|| Hit { fit: Fit::Unclear(doubt), what: "the call".to_owned() }),
            }
        }));
    }
    let is_own = facts.arguments.has(&argument);
    if group.iter().any(Condition::is_of_files) && (is_own || argument.names_path()) {
        let covers = |path: &Path| {
            group
                .iter()
                .map(|it| it.test.fit_of_path(path, facts.workspace))
                .max()
                .unwrap_or(Fit::Fails)
        };
        hits.push(
            match argument.names_working_directory() && facts.arguments.commands().next().is_some()
            {
                true => on_files(Uses::AsDirectory, None, false, &covers, facts),
                false => on_files(Uses::All, is_own.then_some(&argument), false, &covers, facts),
            },
        );
    }
    hits::strongest(hits)
}

/// For conditions on one argument, as far as they test its value as a whole.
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
        let tests = group.iter().filter(|it| !it.is_of_parts());
        tests
            .map(|it| it.test.of_value(argument, value, facts, purpose))
            .max()
            .unwrap_or(Fit::Fails)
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
