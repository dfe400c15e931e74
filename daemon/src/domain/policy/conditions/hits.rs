//! What a block, an ask rule or a protection finds among the things that a call does.

use std::{path::Path, sync::Arc};

use gatepost_proto::Concern;

use super::{Condition, Facts, Fit, Test, runs};
use crate::domain::{
    arguments::{Argument, NOT_LOOKED_UP},
    effects::{
        Access, CallEffect, Command, FOREIGN_SHELL, FileUse, Part, Standing, Step, UNCLEAR_URL,
    },
};

/// Something in a call that a rule is about, or may be about. Its `fit` is never [`Fit::Fails`].
pub struct Hit {
    pub fit: Fit,
    /// Which part of the call it is and what that does, as the start of a sentence.
    pub what: String,
}

/// Which uses of a file a rule is about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Uses {
    All,
    Reading,
    Writing,
    AsDirectory,
}

impl Hit {
    fn new(fit: Fit, what: impl FnOnce() -> String) -> Option<Self> {
        (fit != Fit::Fails).then(|| Self { fit, what: what() })
    }

    fn of_call(fit: Fit) -> Option<Self> {
        Self::new(fit, || "the call".to_owned())
    }
}

/// The first hit that holds, or else the first that is unclear.
pub fn strongest(hits: impl IntoIterator<Item = Option<Hit>>) -> Option<Hit> {
    let is_sure = |hit: &Hit| hit.fit == Fit::Holds;
    hits.into_iter()
        .flatten()
        .reduce(|best, next| if is_sure(&next) && !is_sure(&best) { next } else { best })
}

/// For conditions on a command. `directories` are the same rule's conditions on where it runs.
pub fn in_command(
    group: &[Condition],
    directories: &[Condition],
    command: &Command,
    text: &str,
    facts: Facts<'_>,
) -> Option<Hit> {
    let may_go_on = facts.arguments.has_list();
    let of_part = |part: &Part| {
        let fit = group.iter().map(|it| fit_of_part(&it.test, part, may_go_on, facts)).max()?;
        Hit::new(fit.min(fit_of_directory(directories, part, facts)), || part.in_words())
    };
    let is_mentioned =
        |it: &Condition| matches!(&it.test, Test::Runs(start) if runs::mentions(start, text));
    let foreign = (command.is_foreign && group.iter().any(is_mentioned)).then_some(FOREIGN_SHELL);
    let unreadable = command.unreadable.filter(|_| group.iter().any(Condition::is_of_parts));
    let whole = unreadable.or(foreign).and_then(|doubt| Hit::of_call(Fit::Unclear(doubt)));
    strongest(command.parts.iter().map(of_part).chain([whole]))
}

fn fit_of_part(test: &Test, part: &Part, may_go_on: bool, facts: Facts<'_>) -> Fit {
    let of_files = |uses: Uses, directory: &Test| {
        part.files()
            .map(|file| {
                fit_of_file(file, uses, &|path| directory.fit_of_path(path, facts.workspace))
            })
            .max()
    };
    let of_host = |effect: &CallEffect| match effect {
        CallEffect::Connects { host, .. } if host.is_empty() => Fit::Unclear(UNCLEAR_URL),
        CallEffect::Connects { host, port } => test.names_host(host, *port, false).into(),
        _ => Fit::Fails,
    };
    let of_step = |step: &Arc<Step>| {
        let words =
            Vec::from_iter(step.invocation.written.iter().map(ToString::to_string)).join(" ");
        match test.as_written() {
            Test::Is(_, wanted) => (words == *wanted).into(),
            Test::Like(pattern) => pattern.matches(&words).into(),
            _ => Fit::Fails,
        }
    };
    let fit = match test {
        Test::Runs(start) => Some(runs::for_block(start, part, may_go_on)),
        Test::Reads(directory) => of_files(Uses::Reading, directory),
        Test::Within(directory) => of_files(Uses::All, directory),
        Test::Host { .. } => part.effects().map(of_host).max(),
        _ => part.steps.iter().map(of_step).max(),
    };
    fit.unwrap_or(Fit::Fails).min(certainty(part))
}

fn fit_of_directory(directories: &[Condition], part: &Part, facts: Facts<'_>) -> Fit {
    if directories.is_empty() {
        return Fit::Holds;
    }
    let Some(directory) = part.program().directory.as_deref() else {
        return Fit::Unclear("its directory is computed");
    };
    let place = part
        .files()
        .filter(|it| it.access == Access::WorksIn && it.path == directory)
        .find_map(|it| it.place.as_ref());
    let spellings = place.iter().flat_map(|it| it.spellings()).map(|it| &**it).chain([directory]);
    let of_path =
        |path: &Path| directories.iter().map(|it| it.test.fit_of_path(path, facts.workspace)).max();
    spellings.filter_map(of_path).max().unwrap_or(Fit::Fails)
}

fn certainty(part: &Part) -> Fit {
    match part.standing {
        Standing::Suspected => runs::SUSPECTED,
        Standing::Runs | Standing::Prepares => Fit::Holds,
    }
}

pub fn of_concern(concern: Concern, facts: Facts<'_>) -> Option<Hit> {
    let Some(files) = facts.arguments.files() else {
        return Hit::of_call(Fit::Unclear(NOT_LOOKED_UP));
    };
    let named = files.iter().map(|it| &it.file).filter(|it| it.concern == Some(concern));
    let named = named.map(|file| {
        Hit::new(Fit::Holds, || {
            format!("the call {}{}", file.in_words(facts.home), file.concern_in_words())
        })
    });
    let of_part = |part: &Part| {
        let effect = part.effects().find(|it| it.concern() == Some(concern))?;
        Hit::new(certainty(part), || format!("{} {}", part.in_words(), effect.in_words(facts.home)))
    };
    let of_command = |command: &Command| {
        let whole = command
            .unreadable
            .filter(|_| !command.is_foreign)
            .and_then(|it| Hit::of_call(Fit::Unclear(it)));
        strongest(command.parts.iter().map(of_part).chain([whole]))
    };
    let unread = facts.arguments.unread_command().and_then(|it| Hit::of_call(Fit::Unclear(it)));
    strongest(named.chain(facts.arguments.commands().map(of_command)).chain([unread]))
}

/// For the files that `covers` holds for. With an argument, only the paths in that argument count.
/// `trusts_guesses` says that a relative path counts as read from any directory that it may be meant for.
pub fn on_files(
    uses: Uses,
    only: Option<&Argument>,
    trusts_guesses: bool,
    covers: &dyn Fn(&Path) -> Fit,
    facts: Facts<'_>,
) -> Option<Hit> {
    let Some(files) = facts.arguments.files() else {
        return Hit::of_call(Fit::Unclear(NOT_LOOKED_UP));
    };
    let described = |file: &FileUse| {
        let below = file
            .contents
            .guarded
            .iter()
            .find(|it| it.spellings().any(|path| covers(path) != Fit::Fails));
        let below = below.and_then(|it| it.names.last()?.strip_prefix(&file.path).ok());
        let below = below.map(|it| format!(", which holds {}", it.display())).unwrap_or_default();
        format!("{}{below}", file.in_words(facts.home))
    };
    let named =
        files.iter().filter(|it| only.is_none_or(|only| it.argument == *only)).map(|named| {
            let most = if named.is_guess && !trusts_guesses {
                Fit::Unclear("it may be a relative path")
            } else {
                Fit::Holds
            };
            Hit::new(fit_of_file(&named.file, uses, covers).min(most), || {
                format!("the call {}", described(&named.file))
            })
        });
    if only.is_some() {
        return strongest(named);
    }
    let of_effect = |part: &Part, effect: &CallEffect| match effect {
        CallEffect::File(file) => {
            Hit::new(fit_of_file(file, uses, covers).min(certainty(part)), || {
                format!("{} {}", part.in_words(), described(file))
            })
        }
        CallEffect::RunsAnything(doubt)
            if part.standing != Standing::Suspected && uses != Uses::AsDirectory =>
        {
            Hit::new(Fit::Unclear(doubt), || part.in_words())
        }
        _ => None,
    };
    let parts = facts.arguments.commands().flat_map(|it| &it.parts);
    let in_parts = parts.flat_map(|part| part.effects().map(move |effect| of_effect(part, effect)));
    let unreadable = facts.arguments.commands().find_map(|it| it.unreadable);
    let unread = unreadable.or(facts.arguments.unread_command()).or(facts.arguments.unread_path());
    strongest(named.chain(in_parts).chain([unread.and_then(|it| Hit::of_call(Fit::Unclear(it)))]))
}

fn fit_of_file(file: &FileUse, uses: Uses, covers: &dyn Fn(&Path) -> Fit) -> Fit {
    use Access::*;
    let most = match (uses, file.access) {
        (Uses::AsDirectory, WorksIn) => Fit::Holds,
        (Uses::AsDirectory, _) => Fit::Fails,
        (_, Mentions) => {
            Fit::Unclear("it is named in code that Gatepost does not read, or in a remote path")
        }
        (Uses::All, _)
        | (Uses::Reading, MayRead | Reads | MayWrite | Moves)
        | (Uses::Writing, Writes | Moves | Deletes) => Fit::Holds,
        (Uses::Writing, MayWrite) => Fit::Unclear("Gatepost does not know whether it writes"),
        _ => Fit::Fails,
    };
    if most == Fit::Fails {
        return most;
    }
    let places = file.place.iter().chain(&file.contents.guarded);
    let by_name = places
        .flat_map(|it| it.spellings())
        .chain(file.place.is_none().then_some(&file.path))
        .map(|it| covers(it));
    let is_computed =
        file.place.is_none() && matches!(file.access, Reads | Writes | Moves | Deletes);
    let doubts = [
        is_computed.then_some(Fit::Unclear("its path is computed or cannot be followed")),
        file.contents
            .is_cut_short
            .then_some(Fit::Unclear("its directory is too large to look through")),
    ];
    by_name.chain(doubts.into_iter().flatten()).max().unwrap_or(Fit::Fails).min(most)
}
