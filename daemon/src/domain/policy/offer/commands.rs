//! The conditions that cover those parts of a command that still lack a rule.

use std::path::Path;

use indexmap::IndexSet;

use crate::domain::{
    effects::{
        Access, CallEffect, Command, Does, FileUse, Part, UNCLEAR_URL, Word, Zone, may_be_secret,
        web,
    },
    policy::conditions::{
        Cover, Facts, is_only_read, is_open, is_plain_request, is_pure_read, judged_parts,
        obstacle_in, quoted,
    },
};

/// Nothing if a part must ask each time.
pub fn demands(command: &Command, cover: &Cover<'_>) -> Option<Vec<String>> {
    if command.unreadable.is_some() || command.is_foreign {
        return None;
    }
    let mut demands = IndexSet::new();
    for part in judged_parts(command).into_iter().filter(|it| cover.of_part(it, command).is_none())
    {
        demands.extend(of_part(part, cover).ok()?);
    }
    Some(Vec::from_iter(demands))
}

/// Why no allow covers a part, in words that follow its text.
pub fn lack_in_words(part: &Part, cover: &Cover<'_>) -> String {
    let is_outside =
        |file: &&FileUse| file.zone == Zone::Elsewhere && needs_directory(file, part, cover);
    match (of_part(part, cover), part.files().find(is_outside)) {
        (Err(obstacle), _) => obstacle,
        (Ok(_), Some(file)) => {
            format!("{}, which is outside the workspace", file.in_words(cover.facts.home))
        }
        (Ok(_), None) => "has no allow".to_owned(),
    }
}

/// It fails with the reason that the part has no offer.
fn of_part(part: &Part, cover: &Cover<'_>) -> Result<Vec<String>, String> {
    let facts = cover.facts;
    let mut demands = Vec::new();
    for effect in part.effects() {
        match effect {
            CallEffect::File(file) => {
                if let Some(obstacle) = obstacle_in(file) {
                    return Err(format!("{}{obstacle}", file.in_words(facts.home)));
                }
                if needs_directory(file, part, cover) {
                    let unfit = || {
                        format!(
                            "{}, for whose directory no rule is offered",
                            file.in_words(facts.home)
                        )
                    };
                    let is_read = is_only_read(file, part)
                        && (part.is_reader() || !is_in_own_directory(file, part));
                    let directory = directory_for(file, is_read, facts).ok_or_else(unfit)?;
                    demands
                        .push(format!("{} {directory}", if is_read { "reads" } else { "within" }));
                }
            }
            CallEffect::Connects { host, .. } if host.is_empty() => {
                return Err(CallEffect::Unknown(UNCLEAR_URL).in_words(facts.home));
            }
            CallEffect::Connects { host, port } => {
                demands.push(format!("host {}", web::with_port(host, *port)));
            }
            CallEffect::Harm { .. } | CallEffect::Unknown(_) | CallEffect::RunsAnything(_) => {
                return Err(effect.in_words(facts.home));
            }
            CallEffect::Sets { .. } | CallEffect::Code(_) => {}
        }
    }
    let is_read = is_pure_read(part) && !facts.arguments.has_further_words();
    let is_unset =
        |effect: &CallEffect| !matches!(effect, CallEffect::Sets { is_harmless: false, .. });
    if is_read && demands.is_empty() && facts.project().is_some() {
        demands.push("reads workspace".to_owned());
    } else if (!is_read || demands.is_empty())
        && !(is_plain_request(part) && part.effects().all(is_unset))
    {
        demands.insert(0, format!("runs {}", quoted(&first_words(part)?)));
    }
    Ok(demands)
}

fn needs_directory(file: &FileUse, part: &Part, cover: &Cover<'_>) -> bool {
    let is_open = is_open(file, cover.facts);
    let is_covered = match is_pure_read(part) && !cover.facts.arguments.has_further_words() {
        true => cover.may_read(file) || file.zone == Zone::Elsewhere && is_open,
        false => is_open || cover.may_work_on(file, part),
    };
    !is_covered
}

/// Whether it lies where the part works, for which the offer has a condition already.
fn is_in_own_directory(file: &FileUse, part: &Part) -> bool {
    part.files().any(|it| {
        it.access == Access::WorksIn
            && it.zone == Zone::Elsewhere
            && file.path.starts_with(&it.path)
    })
}

/// The workspace, the temporary directory, the file's repository or its own directory.
fn directory_for(file: &FileUse, is_read: bool, facts: Facts<'_>) -> Option<String> {
    let place = file.place.as_ref()?;
    let real = place.readings.first()?;
    let is_narrow = |it: &&Path| !facts.home.starts_with(it);
    let is_directory =
        place.is_directory || !place.exists && real.extension().is_none() && !is_read;
    let own = if is_directory { Some(&**real) } else { real.parent() };
    let directory = match file.zone {
        Zone::Project if facts.project().is_some() => return Some("workspace".to_owned()),
        Zone::Temporary => file.area.as_deref()?,
        Zone::Project | Zone::Elsewhere => {
            file.area.as_deref().filter(is_narrow).or(own).filter(is_narrow)?
        }
    };
    // A program's own directory in the home holds its settings, and often its secrets.
    let in_home = Vec::from_iter(directory.strip_prefix(facts.home).into_iter().flatten());
    let is_hidden = in_home.first().is_some_and(|it| it.to_string_lossy().starts_with('.'));
    (!is_hidden || is_read && in_home.len() > 1).then(|| directory.to_str().map(quoted))?
}

/// Its variables, its runners, and its program with the subcommands.
fn first_words(part: &Part) -> Result<String, String> {
    let steps = part.steps.iter().map(|it| &it.invocation).filter(|it| it.does != Does::Wrap);
    let held = Vec::from_iter(steps.flat_map(|it| &it.words[..it.held]));
    let set = part.effects().filter_map(|it| {
        if let CallEffect::Sets { assignment, is_harmless: false } = it {
            Some(assignment)
        } else {
            None
        }
    });
    let words = Vec::from_iter(set.filter(|it| !held.contains(it)).chain(held.iter().copied()));
    let written = |word: &&Word| {
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,%".contains(c))
            && !word.is_empty();
        match word.as_assignment() {
            Some((name, _)) if may_be_secret(name) => {
                Err(format!("sets {name}, whose value no rule may hold"))
            }
            _ if !word.is_literal() => Err(format!("has {word}, which is computed")),
            _ if is_plain => Ok(word.to_string()),
            _ => Ok(format!("'{}'", word.replace('\'', r"'\''"))),
        }
    };
    Ok(words.iter().map(written).collect::<Result<Vec<_>, _>>()?.join(" "))
}
