//! All that is known of an entity set, a singleton, or the rows inside a row.

use std::collections::HashMap;

use super::examples::{Example, Members, Values, most_ordinary, object, to_create};
use super::fields::{self, type_text};
use super::lines::{Lines, quoted};
use super::{Context, operations};
use crate::domain::description::literals::{in_url, json_string};
use crate::domain::description::model::{Dialect, Entry, Field, Mark, Set, Trait};
use crate::domain::description::stored::{Damaged, apply_marks};

const SELECTED_FIELDS: usize = 4;
const MAX_OPERATION_EXAMPLES: usize = 8;
/// The service keeps these for a set with drafts, whatever its metadata says of them.
const DRAFT_FIELDS: [&str; 3] = ["IsActiveEntity", "HasActiveEntity", "HasDraftEntity"];

pub fn write(context: &Context, lines: &mut Lines, set: &Set) -> Result<(), Damaged> {
    let mut all = context.description.whole_shape(set.shape)?.fields;
    apply_marks(&mut all, &set.marks);
    let (navigations, properties): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|field| field.is(Mark::Navigation));

    let keys = Vec::from_iter(properties.iter().filter(|it| it.is(Mark::Key)).map(|it| &it.name));
    lines.add_list("Key:", keys.into_iter(), lines.room() / 8);
    facts(context.dialect(), set).iter().for_each(|fact| lines.add(fact));
    for (purpose, example) in examples(context, set, &properties)? {
        example.line(context, purpose).inspect(|line| lines.add(line));
    }
    let has_more = !navigations.is_empty() || !set.operations.is_empty();
    let room = if has_more { lines.room() * 3 / 4 } else { lines.room() * 9 / 10 };
    fields::list(context, lines, "Fields:", &properties, room);
    list_navigations(context, lines, set, &navigations);
    list_operations(context, lines, set)?;
    fields::list_inner_types(context, lines, properties.iter().map(|it| (it.name.as_str(), &it.of)))
}

fn facts(dialect: Dialect, set: &Set) -> Vec<String> {
    let has = |it| set.traits.contains(&it);
    let search = if dialect == Dialect::OData4 { "$search" } else { "search" };
    let searchable = format!("It can be searched with the query parameter {search}.");
    let sentences = [
        (Trait::Parameters, "Its keys are the parameters of a view, which give its rows."),
        (Trait::NoCreate, "Rows cannot be created."),
        (Trait::NoUpdate, "Rows cannot be updated."),
        (Trait::NoDelete, "Rows cannot be deleted."),
        (Trait::NoFilter, "It takes no $filter."),
        (Trait::NoSort, "It takes no $orderby."),
        (Trait::NoCount, "Rows cannot be counted."),
        (Trait::NoTop, "It takes no $top."),
        (Trait::NeedsFilter, "A list needs a $filter."),
        (Trait::Searchable, &searchable),
        (Trait::NeedsEtag, "To change or delete a row, read it first and give its ETag as etag."),
        (Trait::HasStream, "Each row has a file, at its path and /$value."),
        (
            Trait::HasDrafts,
            "Changes are made in a draft, which has IsActiveEntity=false in its key.",
        ),
    ];
    let holding = sentences.into_iter().filter(|(it, _)| has(*it));
    let mut facts = Vec::from_iter(holding.map(|(_, sentence)| sentence.to_owned()));
    facts.extend(set.draft_actions.as_ref().map(|(edit, activate)| {
        format!("A new row is a draft, and {edit} makes one of a row. {activate} saves a draft.")
    }));
    facts
}

fn examples<'a>(
    context: &Context,
    set: &'a Set,
    properties: &[Field],
) -> Result<Vec<(&'static str, Example<'a>)>, Damaged> {
    let allows =
        |refusal| !set.traits.contains(&refusal) && !set.traits.contains(&Trait::Parameters);
    let has_drafts = set.traits.contains(&Trait::HasDrafts);
    let is_own = |field: &&Field| !(has_drafts && DRAFT_FIELDS.contains(&&*field.name));
    let needs_etag = set.traits.contains(&Trait::NeedsEtag);
    let request =
        |method, path: &'a String| Example { method, path: path.into(), ..Example::default() };
    let mut examples = Vec::new();

    if let Some(path) = &set.list_path {
        let query = list_query(context.dialect(), set, properties);
        examples.push(("List", Example { query, ..request("GET", path) }));
    }
    if let Some(path) = set.row_path.as_ref().filter(|_| !set.traits.contains(&Trait::Parameters)) {
        examples.push(("Read one", request("GET", path)));
    }
    if let Some(path) = set.list_path.as_ref().filter(|_| allows(Trait::NoCreate)) {
        let needed = to_create(properties).into_iter().filter(is_own);
        let body = Some(object(&Values::new(context).members(needed)?));
        examples.push(("Create", Example { body, ..request("POST", path) }));
    }
    let Some(path) = &set.row_path else { return Ok(examples) };
    let updatable = properties.iter().filter(|it| !it.is(Mark::NoUpdate) && !it.is(Mark::Key));
    if let Some(field) = most_ordinary(updatable.filter(is_own)).filter(|_| allows(Trait::NoUpdate))
    {
        // PATCH came with version 3.
        let method = if context.dialect() == Dialect::OData2 { "MERGE" } else { "PATCH" };
        let body = Some(object(&Values::new(context).members([field])?));
        let path = match has_drafts {
            true => path.replace("IsActiveEntity=true", "IsActiveEntity=false").into(),
            false => path.into(),
        };
        examples.push(("Update", Example { method, path, body, needs_etag, query: Vec::new() }));
    }
    // A path with no key at its end is that of a singleton.
    if allows(Trait::NoDelete) && path.ends_with(')') {
        examples.push(("Delete", Example { needs_etag, ..request("DELETE", path) }));
    }
    Ok(examples)
}

fn list_query(dialect: Dialect, set: &Set, properties: &[Field]) -> Members {
    let allows = |refusal| !set.traits.contains(&refusal);
    // The rows of a view have other fields than its parameters.
    let properties = if allows(Trait::Parameters) { properties } else { &[] };
    let is_simple = |it: &&Field| {
        let is_large = ["Binary", "Stream", "Geo"].iter().any(|kind| it.of.name.starts_with(kind));
        it.of.shape.is_none() && it.of.lists == 0 && !is_large
    };
    let simple = || properties.iter().filter(is_simple);

    let mut filtered = Vec::from_iter(simple().filter(|it| it.is(Mark::NeededInFilter)));
    if filtered.is_empty() && allows(Trait::NoFilter) {
        filtered.extend(most_ordinary(simple().filter(|it| !it.is(Mark::NoFilter))));
    }
    let tests = filtered.iter().map(|it| format!("{} eq {}", it.name, in_url(&it.of, dialect)));
    let mut selected = Vec::from_iter(simple());
    selected.sort_by_key(|it| (!it.is(Mark::Key), it.is(Mark::NoFilter)));
    let selected = selected.iter().take(SELECTED_FIELDS).map(|it| it.name.as_str());
    let (count, all) = match dialect {
        Dialect::OData4 => ("$count", "true"),
        _ => ("$inlinecount", "allpages"),
    };
    let options = [
        ("$filter", Vec::from_iter(tests).join(" and ")),
        ("$select", Vec::from_iter(selected).join(",")),
        ("$top", if allows(Trait::NoTop) { "20" } else { "" }.to_owned()),
        (count, if allows(Trait::NoCount) { all } else { "" }.to_owned()),
    ];
    let given = options.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| (name.to_owned(), json_string(&value))).collect()
}

fn list_navigations(context: &Context, lines: &mut Lines, set: &Set, navigations: &[Field]) {
    let targets: HashMap<&String, &String> = set.targets.iter().map(|(a, b)| (a, b)).collect();
    let shown = navigations.iter().filter_map(|field| {
        let name = &field.name;
        let target = match targets.get(name) {
            Some(target) if context.hides("GET", target) => return None,
            Some(target) => format!(" in {target}"),
            None => String::new(),
        };
        Some(format!("{name} ({}{target}){}", type_text(&field.of), quoted(&field.label)))
    });
    let start = "Navigations, for $expand or after the path of a row:";
    lines.add_list(start, Vec::from_iter(shown).into_iter(), lines.room() / 2);
}

fn list_operations(context: &Context, lines: &mut Lines, set: &Set) -> Result<(), Damaged> {
    let shown = Vec::from_iter(set.operations.iter().copied().filter(|at| context.shows(*at)));
    let (first, rest) = shown.split_at(shown.len().min(MAX_OPERATION_EXAMPLES));
    for &at in first {
        let Entry::Operation(operation) = context.description.entry(at)? else {
            return Err(Damaged);
        };
        let heading = &context.headings[at];
        let purpose = format!("Operation {}", context.title_with_label(heading));
        operations::example(context, heading, &operation, &purpose)?
            .inspect(|line| lines.add(line));
    }
    let names = rest.iter().map(|at| context.headings[*at].name);
    lines.add_list("More operations:", names, lines.room() / 2);
    Ok(())
}
