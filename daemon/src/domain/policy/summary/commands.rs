//! What a summary says of a shell command.

use std::path::Path;

use gatepost_proto::CommandSummary;

use super::{Draft, MAX_LISTED};
use crate::domain::{
    base::harmless::{self, LEFT_OUT},
    call::Call,
    effects::{Access, CallEffect, FileUse, Part, Standing, Zone, web},
};

pub fn add(draft: &mut Draft<'_>, call: &Call, home: &Path) {
    let all = call.arguments.commands().flat_map(|command| &command.parts);
    let all = Vec::from_iter(all.filter(|part| part.standing != Standing::Suspected));
    let parts = Vec::from_iter(all.iter().filter(|part| part.standing == Standing::Runs));
    for part in &parts {
        part.files().for_each(|file| add_file(draft, file));
        add_hosts(draft, part);
    }

    let own_start = call.arguments.commands().next().map(|command| &*command.start);
    let start = call.caller.workspace.as_deref().or(own_start);
    // A long command keeps its risky parts first, and then those that change something.
    let mut chosen =
        Vec::from_iter((0..all.len()).filter(|at| all[*at].standing == Standing::Runs));
    chosen.sort_by_cached_key(|at| {
        let part = all[*at];
        let is_risky = risk(part, home).is_some() || part.program().invocation.writes_to_service();
        (!is_risky, only_reads(part))
    });
    chosen.truncate(MAX_LISTED);
    chosen.sort_unstable();
    for &at in &chosen {
        let part = all[at];
        let risk = risk(part, home);
        let follows_listed = at.checked_sub(1).is_some_and(|before| chosen.contains(&before));
        let writes_to_service = part.program().invocation.writes_to_service();
        let is_grave = |it: &CallEffect| it.concern().is_some() || is_deletion(it);
        let moved = part.program().directory.as_deref().filter(|it| Some(*it) != start);
        let place =
            moved.map(|it| start.and_then(|start| it.strip_prefix(start).ok()).unwrap_or(it));
        let place = place.map(|it| format!(" (in {})", it.display())).unwrap_or_default();
        draft.summary.commands.push(CommandSummary {
            text: draft.kept(&(part.kept_words() + &place)),
            operator: part.operator.filter(|_| follows_listed).map(str::to_owned),
            program: draft.kept(&part.kept_name()),
            only_reads: only_reads(part) && risk.is_none(),
            writes_to_service,
            is_grave: risk.is_some() && (writes_to_service || part.effects().any(is_grave)),
            risk: risk.map(|it| draft.kept(&it)),
        });
    }
    draft.summary.is_partial |= parts.len() > MAX_LISTED || call.arguments.has_further_words();

    let doubt = call.arguments.commands().find_map(|command| command.unreadable);
    let unseen = "its files could not be looked at";
    if let Some(doubt) = doubt.or(call.arguments.commands().next().is_none().then_some(unseen)) {
        add_unread(draft, call, doubt);
    }
}

fn add_hosts(draft: &mut Draft<'_>, part: &Part) {
    let program = &part.program().invocation;
    for effect in part.effects() {
        match effect {
            CallEffect::Connects { host, .. } if host.is_empty() => draft.add_host(LEFT_OUT),
            CallEffect::Connects { host, port } if !program.names_bucket(host) => {
                draft.add_host(&web::with_port(host, *port));
            }
            _ => {}
        }
    }
}

fn add_file(draft: &mut Draft<'_>, file: &FileUse) {
    let exists = file.place.as_ref().is_some_and(|it| it.exists);
    let is_guess = matches!(file.access, Access::MayRead | Access::MayWrite);
    let path = if file.is_partial { file.path.join("(some files)") } else { file.path.clone() };
    if file.access != Access::WorksIn && (exists || !is_guess) {
        draft.add_file(file.access, &path.to_string_lossy());
    }
}

/// Only the first word of such a command is known to be no content.
fn add_unread(draft: &mut Draft<'_>, call: &Call, doubt: &str) {
    let leaves = call.arguments.leaves();
    let text = leaves.iter().find(|(name, _)| name.names_command()).and_then(|it| it.1.as_text());
    let first = text
        .and_then(|it| it.split_whitespace().next())
        .filter(|_| draft.summary.commands.is_empty());
    let program = draft.kept(&first.map_or(LEFT_OUT.to_owned(), harmless::word));
    let risk = Some(format!("cannot be judged, since {doubt}"));
    let text = program.clone();
    draft.summary.commands.push(CommandSummary { text, program, risk, ..Default::default() });
    draft.summary.is_partial = true;
}

fn only_reads(part: &Part) -> bool {
    part.is_reader() && !part.files().any(|file| file.access.changes())
}

/// The gravest reason comes first.
fn risk(part: &Part, home: &Path) -> Option<String> {
    let is_harm =
        |it: &&CallEffect| matches!(it, CallEffect::Harm { .. } | CallEffect::RunsAnything(_));
    let with_concern = part.effects().find(|it| it.concern().is_some());
    let effect = with_concern.or_else(|| part.effects().find(is_harm));
    let words = effect.map(|it| it.in_words(home));
    words.or_else(|| part.effects().any(is_deletion).then(|| "deletes files".to_owned()))
}

fn is_deletion(effect: &CallEffect) -> bool {
    effect.as_file().is_some_and(|it| it.access == Access::Deletes && it.zone != Zone::Temporary)
}
