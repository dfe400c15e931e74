//! The narrowest useful rule for a call that asks: where and to whom stay fixed, and the rest is free.

mod commands;
pub mod projects;
pub mod push;
pub(super) mod roles;
#[cfg(all(test, unix))]
mod tests;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use self::roles::Role;
pub(super) use self::{
    commands::lack_in_words,
    roles::{is_base, is_prose},
};
use gatepost_proto::{
    built_in::{LEAVES_SANDBOX, Shared},
    text,
};
use indexmap::{IndexMap, IndexSet};

use super::{
    conditions::{Condition, Conditions, Cover, Facts, Test, quoted},
    schema::Schema,
};
use crate::domain::{
    arguments::{Argument, Kind, LONG_TEXT, Leaf, Value},
    base::is_among,
    call::{Call, Contents},
    effects::{path, web},
};

const MAX_CONDITIONS: usize = 64;
const MAX_ARGUMENTS: usize = 256;
const MAX_LEAVES: usize = 2048;
/// Nobody reads a longer value before they say yes to it for good.
const MAX_VALUE_BYTES: usize = 1024;

/// Nothing if no rule would be safe. What is offered always covers the call itself, together with
/// the allows `beside` it, which may cover some parts of a command.
pub fn for_call(call: &Call, beside: &[Conditions], home: &Path) -> Option<Conditions> {
    let facts =
        Facts { arguments: &call.arguments, workspace: call.caller.workspace.as_deref(), home };
    if let Some(push) = call.push() {
        let conditions = push::conditions(push).filter(|it| it.len() <= MAX_CONDITIONS)?;
        return with_arguments_of(call, conditions).filter(|offer| offer.allow(facts));
    }
    let schema = Schema::of(call.definition.as_ref());
    let leaves = call.arguments.leaves();
    if leaves.len() > MAX_LEAVES {
        return None;
    }
    let mut held = Vec::new();
    let mut wholes = IndexSet::new();
    for (name, leaf) in &leaves {
        let value = match *leaf {
            Leaf::Value(value) => Some(value),
            Leaf::Empty => None,
            Leaf::Unread(doubt) if doubt == LONG_TEXT => None,
            Leaf::Unread(_) => return None,
        };
        match roles::of(&call.tool, name, &schema, value)? {
            Role::Free => {}
            _ if free_arguments(call).contains(name) => {}
            role if matches!(leaf, Leaf::Empty) || is_held_whole(name, role, facts) => {
                wholes.insert(name);
            }
            role => held.push((name, role, value)),
        }
    }
    if could_be_recombined(&held) {
        return None;
    }
    let anchors = Anchors::among(&held, facts);
    let mut written: Vec<(&Argument, String)> = Vec::new();
    let commands = Vec::from_iter(held.iter().filter(|it| it.1 == Role::Command).map(|it| it.0));
    for (name, role, value) in held {
        let demands = match role {
            Role::Command => {
                let shares =
                    beside.iter().filter_map(|it| it.share(facts)).filter(|it| it.0 == name);
                let cover = Cover { grants: shares.map(|it| it.1).collect(), facts };
                commands::demands(call.arguments.command(value?).ok()?, &cover)?
            }
            _ => demands(role, value, &anchors, facts)?,
        };
        written.extend(demands.into_iter().map(|it| (name, it)));
    }
    // A rule with no condition on one of the commands would allow every command in that argument.
    if commands.iter().any(|command| written.iter().all(|(name, _)| name != command)) {
        return None;
    }
    for name in wholes {
        written.extend(call.arguments.wholes(name)?.iter().map(|it| (name, format!("are {it}"))));
    }
    let mut conditions = Vec::new();
    for (name, demand) in written {
        let condition = Condition::parse(&format!("{name} {demand}"), home).ok()?;
        conditions.extend((!conditions.contains(&condition)).then_some(condition));
        if demand.len() > MAX_VALUE_BYTES || conditions.len() > MAX_CONDITIONS {
            return None;
        }
    }
    pin_directories(&mut conditions, facts);
    Some(with_arguments_of(call, conditions)?).filter(|offer| offer.allow_beside(beside, facts))
}

/// The arguments that hold commands.
pub fn command_arguments(call: &Call) -> BTreeSet<Argument> {
    let leaves = call.arguments.leaves();
    let texts = || {
        leaves.iter().take(MAX_LEAVES).filter_map(|(name, leaf)| {
            if let Leaf::Value(value) = leaf { Some((name, *value)) } else { None }
        })
    };
    let by_name =
        BTreeSet::from_iter(texts().map(|it| it.0).filter(|it| it.names_command()).cloned());
    // This finds "command" and "Command", and spares most calls the reading of their schema.
    let may_describe_one =
        call.definition.as_ref().is_some_and(|it| it.definition.get().contains("ommand"));
    if !by_name.is_empty() || !may_describe_one {
        return by_name;
    }
    let schema = Schema::of(call.definition.as_ref());
    let described = texts().filter(|(name, value)| {
        roles::of(&call.tool, name, &schema, Some(value)) == Some(Role::Command)
    });
    described.map(|it| it.0.clone()).collect()
}

/// The arguments of an agent's own tool that its offer leaves free, also if this call lacks them.
/// So one rule covers both ways to change a file, and a command's parts say where it may run.
fn free_arguments(call: &Call) -> Vec<Argument> {
    let names = call
        .hosted
        .shared
        .filter(|it| matches!(it, Shared::Shell | Shared::Edit))
        .map_or(&[][..], Shared::arguments);
    let free = names.iter().filter(|it| !["command", "path", LEAVES_SANDBOX].contains(it));
    free.map(|name| Argument::named(name)).collect()
}

/// A list is held whole unless each member says where or to whom, since fewer words may do more.
fn is_held_whole(name: &Argument, role: Role, facts: Facts<'_>) -> bool {
    let is_by_members = !name.names_words()
        && (matches!(role, Role::Path | Role::Url | Role::Command | Role::Patch)
            || roles::is_list_of_parties(name));
    !is_by_members && facts.arguments.wholes(name).is_some_and(|all| !all.is_empty())
}

/// Whether a list of objects has two arguments that vary. Conditions would let the value of one
/// member go with that of another.
fn could_be_recombined(held: &[(&Argument, Role, Option<&Value>)]) -> bool {
    let mut values = IndexMap::<&Argument, BTreeSet<&str>>::new();
    for (name, _, value) in held.iter().filter(|(name, ..)| name.keys().len() > 1) {
        values.entry(name).or_default().extend(value.map(|it| &*it.text));
    }
    let varying =
        Vec::from_iter(values.iter().filter(|it| it.1.len() > 1).map(|it| &it.0.keys()[0]));
    varying.iter().enumerate().any(|(at, list)| varying[..at].contains(list))
}

/// A value that is held by `is` keeps to where it leads now, as a typed one does.
fn pin_directories(conditions: &mut [Condition], facts: Facts<'_>) {
    for directory in conditions.iter_mut().filter_map(Condition::directory) {
        if let Some(place) = directory.to_str().and_then(|it| facts.arguments.place(it).ok()) {
            directory.clone_from(&place.readings[0]);
        }
    }
}

/// These conditions, for calls that have no argument that this one lacks.
pub fn with_arguments_of(call: &Call, conditions: Vec<Condition>) -> Option<Conditions> {
    let names = call.arguments.leaves().into_iter().map(|(name, _)| name);
    // Nothing but `cwd` would keep a command that is held whole to its directory.
    let is_held_whole =
        conditions.iter().any(|it| it.argument.names_command() && !it.is_of_parts());
    let names = BTreeSet::from_iter(
        names.chain(free_arguments(call).into_iter().filter(|_| !is_held_whole)),
    );
    let is_single =
        matches!(call.contents, Contents::Single | Contents::Push(_)) && !call.is_overridden();
    let are_known = is_single && names.len() <= MAX_ARGUMENTS && !names.contains(&Argument::WHOLE);
    are_known.then(|| Conditions::new(conditions, Some(names)))
}

/// What a relative path or a patch of the same call is about.
struct Anchors<'a> {
    directory: Option<&'a Argument>,
    has_path: bool,
    has_repository: bool,
}

impl<'a> Anchors<'a> {
    fn among(held: &[(&'a Argument, Role, Option<&Value>)], facts: Facts<'_>) -> Self {
        let place = |value: &Option<&Value>| facts.arguments.place(&(*value)?.text).ok();
        let directory = held.iter().find(|(name, _, value)| {
            roles::is_base(name) && place(value).is_some_and(|it| it.is_directory)
        });
        Self {
            directory: directory.map(|(name, ..)| *name),
            has_path: held.iter().any(|(_, role, _)| *role == Role::Path),
            has_repository: held
                .iter()
                .any(|(name, role, _)| *role == Role::Fixed && roles::is_repository(name)),
        }
    }
}

/// The tests and values that hold one value fixed.
fn demands(
    role: Role,
    value: Option<&Value>,
    anchors: &Anchors<'_>,
    facts: Facts<'_>,
) -> Option<Vec<String>> {
    if role == Role::Patch {
        // A patch may name the files that it changes.
        return anchors.has_path.then(Vec::new);
    }
    let value = value?;
    let is = match value.kind {
        Kind::Number | Kind::Word => format!("is {}", value.text),
        Kind::Text | Kind::Field => format!("is {}", quoted(&value.text)),
    };
    Some(vec![match (role, anchors.directory) {
        (Role::Url, _) => {
            let (host, port) = web::host_of(&value.text).ok()?;
            format!("host {}", web::with_port(&host, port))
        }
        (Role::Path, _) if Path::new(&value.text).is_absolute() && !anchors.has_repository => {
            format!("under {}", quoted(directory_for(&value.text, facts)?.to_str()?))
        }
        (Role::Path, Some(base)) => format!("inside {base}"),
        // The path is in that repository, and not on this machine.
        (Role::Path, None) if anchors.has_repository => {
            Some(is).filter(|_| !path::is_protected(value.text.as_ref()))?
        }
        (Role::Path, None) => return None,
        _ => is,
    }])
}

/// The workspace if the path is in it, or else the directory that it names or lies in.
fn directory_for(text: &str, facts: Facts<'_>) -> Option<PathBuf> {
    let place = facts.arguments.place(text).ok()?;
    let real = place.readings.first()?;
    let is_narrow = |it: &&Path| !facts.home.starts_with(it);
    if let Some(workspace) = facts.project().filter(|it| place.in_workspace[0].starts_with(it)) {
        return Some(workspace.to_owned());
    }
    let directory =
        if place.is_directory { Some(&**real) } else { real.parent() }.filter(is_narrow)?;
    (!path::is_protected(path::beyond_home(directory, facts.home))).then(|| directory.to_owned())
}

/// Such as "Allow write_file under ~/project".
pub fn in_words(tool: &str, conditions: &Conditions, home: &Path) -> String {
    let mut phrases: IndexMap<String, Vec<String>> = IndexMap::new();
    for condition in conditions.all() {
        let name = &condition.argument;
        let (test, value) = condition.test_and_value();
        let (lead, value) = match condition.test.as_written() {
            Test::Under(directory) => (
                "under".to_owned(),
                path::with_tilde(&directory.written, home).display().to_string(),
            ),
            Test::UnderWorkspace(part) if part.as_os_str().is_empty() => {
                ("under".to_owned(), "the workspace".to_owned())
            }
            Test::Host { .. } => ("on".to_owned(), value.to_owned()),
            Test::Runs(start) if is_among("rm rmdir unlink", &start.program().names[0]) => {
                ("to run".to_owned(), format!("{value} (in the temporary directory)"))
            }
            Test::Runs(_) => ("to run".to_owned(), value.to_owned()),
            Test::Reads(_) | Test::Within(_) => {
                let lead = if test == "reads" { "to read in" } else { "to work in" };
                let place = match value {
                    "workspace" => "the workspace".to_owned(),
                    _ => path::with_tilde(value.as_ref(), home).display().to_string(),
                };
                (lead.to_owned(), place)
            }
            Test::Is(..) if name.to_string() == "to" => ("to".to_owned(), value.to_owned()),
            Test::Is(..) | Test::Are(_) => (format!("with {name}"), value.to_owned()),
            _ => (format!("with {name} {test}"), value.to_owned()),
        };
        let values = phrases.entry(lead).or_default();
        values.extend((!values.contains(&value)).then_some(value));
    }
    let phrases = phrases.iter().map(|(lead, values)| format!("{lead} {}", values.join(" or ")));
    let phrases = Some(Vec::from_iter(phrases).join(", ")).filter(|it| !it.is_empty());
    let phrases = phrases.unwrap_or(match conditions.takes_arguments() {
        true => "with any values of these arguments".to_owned(),
        false => "with no arguments".to_owned(),
    });
    text::visible(&format!("Allow {} {phrases}", text::excerpt(tool, 128)))
}
