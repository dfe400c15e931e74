//! Whether the allows for a command, taken together, cover each of its parts.

use std::path::Path;

use super::{Condition, Facts, Fit, Purpose, Test, runs};
use crate::domain::{
    arguments::{Argument, Found},
    effects::{Access, CallEffect, Command, FileUse, Part, Standing, Start, Word, Zone},
};

/// What one allow gives towards covering a command.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub conditions: &'a [Condition],
    /// Its conditions on the directory that the command runs in.
    pub directories: &'a [Condition],
    /// An allow that began as an offer leaves out all that may do harm.
    pub is_offer: bool,
}

/// The grants of several allows, each of which may cover some parts of one command.
pub struct Cover<'a> {
    pub grants: Vec<Grant<'a>>,
    pub facts: Facts<'a>,
}

/// The parts that need a rule. A command that only prepares, as `cd` does, needs one too.
pub fn judged_parts(command: &Command) -> Vec<&Part> {
    let with = |standing: Standing| {
        Vec::from_iter(command.parts.iter().filter(|it| it.standing == standing))
    };
    Some(with(Standing::Runs))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| with(Standing::Prepares))
}

impl Cover<'_> {
    /// The number of a grant that has a share in it, if each command in the argument is covered.
    pub fn of_argument(&self, argument: &Argument) -> Option<usize> {
        let of_found = |found: Found<'_>| {
            let Found::Value(value) = found else { return None };
            let is_whole = |grant: &Grant<'_>| {
                let purpose = if grant.is_offer { Purpose::Offer } else { Purpose::Allow };
                let mut tests = grant.conditions.iter().filter(|it| !it.is_of_parts());
                tests.any(|it| it.test.of_value(argument, value, self.facts, purpose) == Fit::Holds)
            };
            self.grants
                .iter()
                .position(is_whole)
                .or_else(|| self.of_command(self.facts.arguments.command(value).ok()?))
        };
        // Fewer words, or the same in another order, are another command.
        let is_word_list = argument.names_words()
            && self.facts.arguments.wholes(argument).is_some_and(|all| !all.is_empty());
        let grants = self
            .facts
            .arguments
            .find(argument)
            .into_iter()
            .map(of_found)
            .collect::<Option<Vec<_>>>()?;
        grants
            .first()
            .copied()
            .filter(|_| !is_word_list || !grants.iter().any(|&at| self.grants[at].is_offer))
    }

    /// The number of the grant that covers the first part, if all parts are covered.
    fn of_command(&self, command: &Command) -> Option<usize> {
        let is_read = command.unreadable.is_none() && !command.is_foreign;
        let grants = judged_parts(command).into_iter().map(|part| self.of_part(part, command));
        grants.collect::<Option<Vec<_>>>().filter(|_| is_read)?.first().copied()
    }

    pub fn of_part(&self, part: &Part, command: &Command) -> Option<usize> {
        let only_reads = is_pure_read(part)
            && !self.facts.arguments.has_further_words()
            && part.files().all(|it| self.may_read(it));
        let covers = |grant: &Grant<'_>| {
            let meets = |condition: &Condition| match &condition.test {
                Test::Reads(_) => only_reads,
                Test::Host { .. } => {
                    is_plain_request(part)
                        && part.effects().all(|it| self.covers_effect(it, part, grant, &[]))
                }
                Test::Runs(start) => self.covers_run(start, part, command, grant),
                _ => false,
            };
            self.is_in_place(part, grant) && grant.conditions.iter().any(meets)
        };
        self.grants.iter().position(covers)
    }

    /// A directory that the person typed for `cwd` also binds what follows a `cd`.
    fn is_in_place(&self, part: &Part, grant: &Grant<'_>) -> bool {
        let mut directories = part.files().filter(|it| it.access == Access::WorksIn);
        let is_named =
            |path: &Path| grant.directories.iter().any(|it| it.test.allows_path(path, self.facts));
        // Only a part that runs outside the workspace has that directory among its files.
        let is_in_workspace = !part.files().any(|it| it.access == Access::WorksIn);
        grant.is_offer
            || grant.directories.is_empty()
            || directories.all(|it| lies_in(it, is_named))
                && (!is_in_workspace || part.program().directory.as_deref().is_some_and(is_named))
    }

    fn covers_run(&self, start: &Start, part: &Part, command: &Command, grant: &Grant<'_>) -> bool {
        let Some(named) = runs::for_allow(start, part) else { return false };
        let is_set = |wanted: &Word| {
            part.effects()
                .any(|it| matches!(it, CallEffect::Sets { assignment, .. } if assignment == wanted))
        };
        if !start.assignments.iter().all(is_set) {
            return false;
        }
        let named_words = [&start.assignments, start.written()].concat();
        let covers_effect =
            |effect: &CallEffect| self.covers_effect(effect, part, grant, &named_words);
        if grant.is_offer {
            // An older offer may have fewer words than today's, and still covers what only reads.
            return (named.is_whole || part.is_reader() && named.step + 1 == part.steps.len())
                && part.effects().all(covers_effect);
        }
        // The person chose to leave free all that follows the rule's words, and the directory that the call names.
        let is_start = |effect: &&CallEffect| {
            effect
                .as_file()
                .is_some_and(|it| it.access == Access::WorksIn && it.path == command.start)
        };
        let before = part.steps[..named.step].iter().flat_map(|it| it.all_effects());
        let between = part.steps[named.step].global_effects.iter().filter(|_| !named.is_as_written);
        part.surroundings
            .iter()
            .filter(|it| !is_start(it))
            .chain(before)
            .chain(between)
            .all(covers_effect)
            && !part
                .effects()
                .any(|it| matches!(it, CallEffect::Unknown(_) | CallEffect::RunsAnything(_)))
    }

    /// Whether the effect needs no further condition. `named_words` are the allow's own, which may set variables.
    fn covers_effect(
        &self,
        effect: &CallEffect,
        part: &Part,
        grant: &Grant<'_>,
        named_words: &[Word],
    ) -> bool {
        match effect {
            CallEffect::File(file) => {
                obstacle_in(file).is_none() && self.is_in_reach(file, part, grant)
            }
            CallEffect::Connects { host, port } => {
                grant.conditions.iter().any(|it| it.test.names_host(host, *port, grant.is_offer))
            }
            CallEffect::Sets { assignment, is_harmless } => {
                *is_harmless || named_words.contains(assignment)
            }
            CallEffect::Code(_) => true,
            CallEffect::Harm { .. } | CallEffect::Unknown(_) | CallEffect::RunsAnything(_) => false,
        }
    }

    fn is_in_reach(&self, file: &FileUse, part: &Part, grant: &Grant<'_>) -> bool {
        let is_named =
            |path: &Path| grant.directories.iter().any(|it| it.test.allows_path(path, self.facts));
        is_open(file, self.facts)
            || lies_in(file, is_named)
            || self.is_within(file, grant)
            || self.may_work_on(file, part)
    }

    /// Whether any command that has an allow may use the file so.
    pub fn may_work_on(&self, file: &FileUse, part: &Part) -> bool {
        let may_write = file.access.changes() || file.access == Access::MayWrite;
        !may_write && self.grants.iter().any(|it| self.is_within(file, it))
            || is_only_read(file, part) && self.may_read(file)
    }

    fn is_within(&self, file: &FileUse, grant: &Grant<'_>) -> bool {
        let holds = |it: &Condition| match &it.test {
            Test::Within(test) => lies_in(file, |path| test.allows_path(path, self.facts)),
            _ => false,
        };
        grant.conditions.iter().any(holds)
    }

    pub fn may_read(&self, file: &FileUse) -> bool {
        let home = self.facts.home;
        let allows = |grant: &Grant<'_>, test: &Test| {
            lies_in(file, |path| {
                // What programs keep in the home, and the home itself in the temporary directory, must be named.
                let top = path.strip_prefix(home).ok().and_then(|it| it.iter().next());
                let is_hidden = top.is_some_and(|it| it.to_string_lossy().starts_with('.'));
                let is_unnamed = top.is_some()
                    && (is_hidden || grant.is_offer)
                    && test.allows_path(home, self.facts);
                test.allows_path(path, self.facts) && !is_unnamed
            })
        };
        let reads = |grant: &Grant<'_>| {
            grant
                .conditions
                .iter()
                .any(|it| matches!(&it.test, Test::Reads(test) if allows(grant, test)))
        };
        file.access == Access::Runs || file.concern.is_none() && self.grants.iter().any(reads)
    }
}

/// Whether each place that it may lead to, or that place's twin in the workspace, meets the test.
fn lies_in(file: &FileUse, test: impl Fn(&Path) -> bool) -> bool {
    let mut readings = file.place.iter().flat_map(|it| it.readings.iter().zip(&it.in_workspace));
    file.place.is_some() && readings.all(|(real, twin)| test(real) || test(twin))
}

/// Whether `command reads` can hold for it.
pub fn is_pure_read(part: &Part) -> bool {
    let is_harmless = |effect: &CallEffect| match effect {
        CallEffect::File(file) => is_only_read(file, part),
        CallEffect::Sets { is_harmless, .. } => *is_harmless,
        _ => false,
    };
    part.is_reader() && part.effects().all(is_harmless)
}

/// Whether `command host` can hold for it.
pub fn is_plain_request(part: &Part) -> bool {
    part.is_reader()
        && part.effects().any(|it| matches!(it, CallEffect::Connects { .. }))
        && part.files().all(|it| !it.access.changes() || it.zone == Zone::Temporary)
}

pub fn is_only_read(file: &FileUse, part: &Part) -> bool {
    matches!(file.access, Access::Lists | Access::Reads)
        || matches!(file.access, Access::WorksIn | Access::MayRead) && part.is_reader()
}

/// Whether a command that has a rule may reach it without one for its directory.
pub fn is_open(file: &FileUse, facts: Facts<'_>) -> bool {
    let is_start = matches!(file.access, Access::Lists | Access::WorksIn)
        && facts.workspace == Some(&file.path);
    file.zone != Zone::Elsewhere
        || is_start
        || matches!(file.access, Access::Runs | Access::Mentions)
}

/// Why no offer covers the use of a file, in words that follow its path.
pub fn obstacle_in(file: &FileUse) -> Option<&'static str> {
    match file.access {
        _ if file.concern.is_some() => Some(file.concern_in_words()),
        Access::Runs | Access::Mentions => None,
        _ if file.place.is_none() => Some(", which is computed or cannot be followed"),
        Access::Deletes if file.zone != Zone::Temporary => Some(""),
        Access::Writes | Access::Moves | Access::MayWrite if file.is_protected => {
            Some(", which is hidden or steers an agent")
        }
        _ => None,
    }
}
