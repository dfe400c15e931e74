//! Whether a part of a command is the one that `runs` names. An allow must be sure of that, and a
//! block must find it in every spelling.

use std::sync::Arc;

use super::Fit;
use crate::domain::effects::{
    CallEffect, Does, Invocation, Part, Standing, Start, Step, Word, tokens,
};

pub const SUSPECTED: Fit = Fit::Unclear("it stands among the words of a program that may run it");
const ANOTHER_FORM: Fit = Fit::Unclear("it may be that command in another form");
/// In a text that is not read, so many words may stand between two of those that a block names.
const MAX_GAP: usize = 8;

/// How far the words of an allow reach into a part.
#[derive(Clone, Copy)]
pub struct Named {
    /// The step that they name.
    pub step: usize,
    /// Whether they are written just as the part is, and so name the options before its subcommand too.
    pub is_as_written: bool,
    /// Whether they name the program with all the words that its offer would hold.
    pub is_whole: bool,
}

pub fn for_allow(start: &Start, part: &Part) -> Option<Named> {
    if !part.steps.iter().any(|it| it.invocation.names[0] == start.steps[0].names[0]) {
        return None;
    }
    let last = part.steps.len() - 1;
    // A rule need not name a runner, unless that brings programs or packages of its own.
    let is_passed = |step: &&Arc<Step>| {
        let Invocation { does, words, names, held, .. } = &step.invocation;
        *does == Does::Wrap
            || *does == Does::Run && words[names.len()..*held].iter().all(|it| &**it == "-m")
    };
    let passed = part.steps[..last].iter().take_while(is_passed).count();
    let by_usual_words = |first: usize| {
        let wanted = start.usual_words()?;
        let runners = part.steps[first..last]
            .iter()
            .map(|it| &it.invocation)
            .filter(|it| it.does != Does::Wrap);
        let mut words = Vec::new();
        for runner in runners {
            matches!(runner.does, Does::Run | Does::Fetch)
                .then(|| words.extend(&runner.words[..runner.held]))?;
        }
        let program = &part.program().invocation;
        let is_whole = wanted.len() >= words.len() + program.held;
        let reaches_program = wanted.len() > words.len();
        // A rule may name a program of the project just as the part does.
        let name = Some(&program.written[0]).filter(|it| wanted.get(words.len()) == Some(it));
        words.push(name.filter(|_| program.is_own_copy).unwrap_or(&program.words[0]));
        words.extend(program.words[1..].iter().take(wanted.len()));
        (reaches_program && words.starts_with(&wanted)).then_some(Named {
            step: last,
            is_as_written: false,
            is_whole,
        })
    };
    let as_written =
        (0..=passed).find(|&at| part.steps[at].invocation.written.starts_with(start.written()));
    match ((0..=passed).find_map(by_usual_words), as_written) {
        (usual, Some(step)) => {
            Some(Named { step, is_as_written: true, is_whole: usual.is_some_and(|it| it.is_whole) })
        }
        (usual, None) => usual,
    }
}

/// `may_go_on` says that further words may stand in another argument of the call.
pub fn for_block(start: &Start, part: &Part, may_go_on: bool) -> Fit {
    let has = |wanted: &Word| {
        part.effects().any(
            |it| matches!(it, CallEffect::Sets { assignment, .. } if assignment.may_be(wanted)),
        )
    };
    let of_step = |(at, step): (usize, &Arc<Step>)| {
        let goes_through = |wanted: &Invocation| {
            part.steps[..at].iter().any(|it| it.invocation.names == wanted.names)
        };
        let is_reached = start.steps[..start.steps.len() - 1].iter().all(goes_through);
        match step.invocation.written.starts_with(start.written()) {
            true => Fit::Holds,
            false if is_reached => compare(start.program(), &step.invocation, may_go_on),
            false => Fit::Fails,
        }
    };
    let own = part
        .steps
        .iter()
        .enumerate()
        .map(of_step)
        .max()
        .filter(|_| start.assignments.iter().all(has));
    let own = own.unwrap_or(Fit::Fails);
    if part.standing == Standing::Suspected {
        return own.min(SUSPECTED);
    }
    let hidden = part.effects().map(|effect| match effect {
        CallEffect::RunsAnything(doubt) => Fit::Unclear(doubt),
        CallEffect::Code(text) if mentions(start, text) => {
            Fit::Unclear("it names that command in words that may be run")
        }
        _ => Fit::Fails,
    });
    let lacks_command =
        may_go_on && part.program().invocation.operands.is_empty() && !part.is_reader();
    let is_open_wrapper = lacks_command
        && matches!(part.program().invocation.does, Does::Harm | Does::Run | Does::Fetch);
    hidden.chain([own]).chain(is_open_wrapper.then_some(ANOTHER_FORM)).max().unwrap_or(own)
}

fn compare(wanted: &Invocation, given: &Invocation, may_go_on: bool) -> Fit {
    if wanted.names[0] != given.names[0] {
        return Fit::Fails;
    }
    let missing = if may_go_on { ANOTHER_FORM } else { Fit::Fails };
    // An unknown option may have taken what looks like the subcommand as its value.
    let sure = if given.is_ambiguous { 1 } else { given.names.len() };
    let (given_names, further) = given.names.split_at(sure);
    let mut words = wanted.names.iter().chain(&wanted.operands);
    if given_names.iter().zip(words.by_ref()).any(|(one, other)| one != other) {
        return Fit::Fails;
    }
    let operands = Vec::from_iter(further.iter().chain(&given.operands));
    let of_word = |(at, word): (usize, &Word)| match operands.get(at) {
        Some(own) if *own == word && !given.is_ambiguous => Fit::Holds,
        _ if operands.iter().any(|it| may_name(it, word)) => ANOTHER_FORM,
        _ => missing,
    };
    let of_words = words.enumerate().map(of_word);
    let of_options =
        wanted.options.iter().map(|option| compare_option(option, wanted, given).max(missing));
    let is_same_program =
        wanted.is_own_copy == given.is_own_copy && wanted.words[0] == given.words[0];
    of_words
        .chain(of_options)
        .chain((!is_same_program).then_some(ANOTHER_FORM))
        .min()
        .unwrap_or(Fit::Holds)
}

/// `HEAD:main`, `+main` and `refs/heads/main` all name `main`, and `react@19` names `react`.
fn may_name(given: &Word, wanted: &Word) -> bool {
    let ends_so = given
        .strip_suffix(&**wanted)
        .is_some_and(|start| start.ends_with([':', '+']) || start.ends_with("heads/"));
    let starts_so =
        given.strip_prefix(&**wanted).is_some_and(|end| end.starts_with(['@', '=']) || end == "/");
    given.may_be(wanted) || ends_so || starts_so || given.strip_prefix("./") == Some(wanted)
}

fn compare_option(
    (name, value): &(String, Option<Word>),
    wanted: &Invocation,
    given: &Invocation,
) -> Fit {
    let letter =
        |name: &str| name.trim_start_matches('-').chars().next().map(|it| it.to_ascii_lowercase());
    let of_option = |(own, own_value): &(String, Option<Word>)| {
        let is_short_form = (own.len() == 2) != (name.len() == 2) && letter(own) == letter(name)
            || own.eq_ignore_ascii_case("-r") && name.eq_ignore_ascii_case("-r");
        let is_longer_form = name.starts_with("--")
            && own.len() > 3
            && (own.starts_with(name) || name.starts_with(own));
        let has_value = |value: &Word| {
            own_value
                .iter()
                .chain(&given.operands)
                .any(|it| it.may_be(value) || it.eq_ignore_ascii_case(value))
        };
        match own == name {
            true if own_value == value || value.is_none() => Fit::Holds,
            is_same
                if (is_same || is_short_form || is_longer_form)
                    && value.as_ref().is_none_or(has_value) =>
            {
                ANOTHER_FORM
            }
            _ => Fit::Fails,
        }
    };
    let does_the_same = wanted.concern.is_some() && wanted.concern == given.concern;
    let may_be_there = does_the_same || given.operands.iter().any(Word::may_be_options);
    given
        .options
        .iter()
        .map(of_option)
        .chain(may_be_there.then_some(ANOTHER_FORM))
        .max()
        .unwrap_or(Fit::Fails)
}

/// Whether the text has the command's words in their order, and near each other.
pub fn mentions(start: &Start, text: &str) -> bool {
    let program = start.program();
    let spellings = [&program.written[1..], &program.words[1..]];
    let has = |name: &Word, rest: &[Word]| {
        let wanted = Vec::from_iter([name].into_iter().chain(rest).flat_map(|it| tokens(it)));
        let mut found = tokens(text);
        let Some((first, others)) = wanted.split_first() else { return false };
        while found.any(|it| it.eq_ignore_ascii_case(first)) {
            let mut after = found.clone();
            if others.iter().all(|word| after.by_ref().take(MAX_GAP).any(|it| it == *word)) {
                return true;
            }
        }
        false
    };
    has(&program.written[0].program(), spellings[0]) || has(&program.names[0], spellings[1])
}
