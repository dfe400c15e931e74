//! Lists of fields, and of the types inside them.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};

use super::Context;
use super::lines::{Lines, quoted};
use crate::domain::description::model::{Field, Mark, Type};
use crate::domain::description::stored::Damaged;

/// The types inside an entry lead to ever more, and the first few are the ones that are used.
const MAX_INNER_TYPES: usize = 12;
const MAX_INNER_TYPE_BYTES: usize = 5000;

/// Where not all fit, those that the query names come first, and the last get only their names.
pub fn list(context: &Context, lines: &mut Lines, title: &str, fields: &[Field], room: usize) {
    if fields.is_empty() {
        return;
    }
    lines.add(title);
    let room = room.min(lines.room());
    let mut all = Vec::from_iter(fields.iter().map(|field| (field, line(field))));
    if all.iter().map(|(_, line)| line.len() + 1).sum::<usize>() < room {
        return all.iter().for_each(|(_, line)| lines.add(line));
    }
    all.sort_by_cached_key(|(field, _)| {
        let is_needed = field.is(Mark::Key) || field.is(Mark::NeededInFilter);
        Reverse((is_needed, context.fit_of(field), field.is(Mark::Required)))
    });
    let mut size = 0;
    let whole = all.iter().take_while(|(_, line)| {
        size += line.len() + 1;
        size < room / 2
    });
    let (whole, rest) = all.split_at(whole.count());
    whole.iter().for_each(|(_, line)| lines.add(line));
    let names = rest.iter().map(|(field, _)| &field.name);
    lines.add_list("More, which are described if the query also names them:", names, room / 2);
}

/// Lists the fields of these types, and then of the types in those, each under what leads to it.
pub fn list_inner_types<'a>(
    context: &Context,
    lines: &mut Lines,
    types: impl Iterator<Item = (&'a str, &'a Type)>,
) -> Result<(), Damaged> {
    let with_shapes = types.filter(|(_, of)| of.shape.is_some());
    let mut waiting =
        VecDeque::from_iter(with_shapes.map(|(way, of)| (way.to_owned(), of.clone())));
    let mut seen = HashSet::new();
    while seen.len() < MAX_INNER_TYPES
        && let Some((way, of)) = waiting.pop_front()
    {
        let Some(id) = of.shape.filter(|id| seen.insert(*id)) else { continue };
        let shape = context.description.whole_shape(id)?;
        let room = match seen.len() {
            1 => lines.room() * 2 / 3,
            _ => MAX_INNER_TYPE_BYTES,
        };
        let subject = format!("{way} ({})", of.name);
        list(context, lines, &format!("Fields of {subject}:"), &shape.fields, room);
        lines.add_list(
            &format!("{subject} is one of:"),
            shape.variants.iter().map(type_text),
            room,
        );

        let fields = shape.fields.into_iter().filter(|field| !field.is(Mark::Navigation));
        let inner = fields.map(|field| (format!("{way}.{}", field.name), field.of));
        let variants = shape.variants.into_iter().map(|variant| (way.clone(), variant));
        let mut next = Vec::from_iter(variants.chain(inner).filter(|(_, of)| of.shape.is_some()));
        next.sort_by_cached_key(|(way, _)| Reverse(context.words_in(&way.to_lowercase())));
        waiting.extend(next);
    }
    Ok(())
}

pub fn type_text(of: &Type) -> String {
    let mut text = "list of ".repeat(of.lists) + &of.name;
    if !of.facets.is_empty() {
        text += &format!("({})", of.facets);
    }
    if !of.choices.is_empty() {
        text += &format!(" [{}]", of.choices);
    }
    text
}

fn line(field: &Field) -> String {
    let mut line = format!("- {}: {}", field.name, type_text(&field.of));
    let is_read_only = field.is(Mark::NoCreate) && field.is(Mark::NoUpdate);
    for mark in &field.marks {
        let words = match mark {
            Mark::InPath => "in the path",
            Mark::InQuery => "in the query",
            Mark::InHeader => "a header, which the tools cannot send",
            Mark::InBody => "in the body",
            Mark::Key => "key",
            Mark::Required if is_read_only || field.is(Mark::Key) => continue,
            Mark::Required => "required",
            Mark::NoCreate if is_read_only => "read-only",
            Mark::NoCreate => "not set on create",
            Mark::NoUpdate if is_read_only => continue,
            Mark::NoUpdate => "not updatable",
            Mark::WriteOnly => "write-only",
            Mark::NeededInFilter => "required in $filter",
            Mark::NoFilter => "not filterable",
            Mark::NoSort => "not sortable",
            Mark::Etag => "part of the ETag",
            Mark::Deprecated => "deprecated",
            Mark::Navigation => continue,
        };
        line.extend([", ", words]);
    }
    if field.label != field.name {
        line += &quoted(&field.label);
    }
    line
}
