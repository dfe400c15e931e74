//! The list of all that a service has, in as much detail as fits.

use std::collections::BTreeMap;

use super::{Context, lines::Lines};
use crate::domain::description::model::{Heading, Kind};

/// An overview is the first thing that a model asks for, so it takes only a part of a context.
const MAX_BYTES: usize = 24_000;

pub fn write(context: &Context) -> String {
    let visible = (0..context.headings.len()).filter(|at| context.shows(*at));
    let visible = Vec::from_iter(visible.map(|at| &context.headings[at]));
    let of_kind = |kind| Vec::from_iter(visible.iter().copied().filter(|it| it.kind == kind));
    let mut kinds = Vec::from(Kind::ALL.map(|kind| (title_of(kind), of_kind(kind))));
    kinds.retain(|(_, headings)| !headings.is_empty());

    let mut lines = Lines::new(MAX_BYTES);
    context.introduce(&mut lines);
    if kinds.is_empty() {
        lines.add("Its description lists nothing that you may use.");
        return lines.text;
    }
    lines.add(&format!(
        "For keys, fields and examples, call {}_describe with a query: a name or a few words. \
         The query also finds what is not shown here.",
        context.label
    ));
    let mut later_kinds = kinds.len();
    for (title, headings) in kinds {
        later_kinds -= 1;
        let room = if later_kinds == 0 { lines.room() } else { lines.room() * 3 / 4 };
        lines.add(&format!("\n{title} ({}):", headings.len()));
        list(context, &mut lines, &headings, room.saturating_sub(title.len() + 20));
    }
    lines.text
}

fn list(context: &Context, lines: &mut Lines, headings: &[&Heading], room: usize) {
    let mut size = 0;
    let with_labels = headings.iter().map(|it| format!("- {}", context.title_with_label(it)));
    let fitting = Vec::from_iter(with_labels.take_while(|line| {
        size += line.len() + 1;
        size < room
    }));
    if fitting.len() == headings.len() {
        return fitting.iter().for_each(|line| lines.add(line));
    }
    let mut groups: BTreeMap<&str, usize> = BTreeMap::new();
    for heading in headings.iter().filter(|it| !it.group.is_empty()) {
        *groups.entry(heading.group).or_default() += 1;
    }
    let groups = groups.iter().map(|(group, count)| format!("{group} ({count})"));
    lines.add_list("By topic:", groups, room / 2);
    lines.add_list("Names:", headings.iter().map(|it| context.title(it)), room);
}

fn title_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Set => "Entity sets",
        Kind::Singleton => "Singletons",
        Kind::Operation => "Operations",
        Kind::BoundOperation => "Operations on entity sets",
        Kind::Contained => "Rows inside rows",
    }
}
