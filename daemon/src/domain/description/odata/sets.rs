//! The entity sets and singletons of a document, and the rows that those contain.

use std::collections::HashMap;

use super::schemas::{Annotations, Schemas, constant};
use super::types::{Link, Types};
use super::xml::Element;
use crate::domain::description::limits::{Refusal, STEPS_OF_A_COPY, shown_name};
use crate::domain::description::model::{Kind, Mark, Set, ShapeId, Trait, those_that_hold};

/// Rows can contain rows without end, so only the first levels get entries of their own.
const CONTAINED_LEVELS: usize = 2;
const MAX_CONTAINED: usize = 3000;

/// The lists of fields in the terms of `Capabilities`.
const MARKED_FIELDS: [(&str, &str, Mark); 6] = [
    ("FilterRestrictions", "RequiredProperties", Mark::NeededInFilter),
    ("FilterRestrictions", "NonFilterableProperties", Mark::NoFilter),
    ("SortRestrictions", "NonSortableProperties", Mark::NoSort),
    ("InsertRestrictions", "RequiredProperties", Mark::Required),
    ("InsertRestrictions", "NonInsertableProperties", Mark::NoCreate),
    ("UpdateRestrictions", "NonUpdatableProperties", Mark::NoUpdate),
];

/// An entry that has rows, while the document is read.
pub struct Rows<'a> {
    pub kind: Kind,
    /// As the document has it. For contained rows it is that of the navigation property.
    pub own_name: &'a str,
    pub name: String,
    pub path: String,
    pub label: String,
    pub parent: Option<usize>,
    pub lineage: Vec<ShapeId>,
    /// The path of a navigation property, and the name of the set to which it leads.
    pub bindings: Vec<(&'a str, &'a str)>,
    pub set: Set,
    /// How annotations name it.
    target: String,
}

/// What the names of a container's members start with. Only the default one needs no prefix.
pub fn prefix_of(container: Element, has_default: bool) -> String {
    match has_default && !is_default(container) {
        true => format!("{}.", container.value("Name")),
        false => String::new(),
    }
}

pub fn is_default(container: Element) -> bool {
    container.flag("IsDefaultEntityContainer") == Some(true)
}

/// The sets and singletons come first.
pub fn read<'a>(schemas: &'a Schemas<'a>, types: &mut Types<'a>) -> Result<Vec<Rows<'a>>, Refusal> {
    let mut all = Vec::new();
    let has_default = schemas.all("EntityContainer").any(|(_, it)| is_default(it));
    for (container_name, container) in schemas.all("EntityContainer") {
        let prefix = prefix_of(container, has_default);
        for element in container.children() {
            let (kind, of) = match element.name() {
                "EntitySet" => (Kind::Set, element.value("EntityType")),
                "Singleton" => (Kind::Singleton, element.value("Type")),
                _ => continue,
            };
            let own_name = element.value("Name");
            let target = format!("{container_name}/{own_name}");
            let name = shown_name(&format!("{prefix}{own_name}"));
            let shape = types.shape_named(of);
            let said = schemas.annotations(element, &target);
            let rows = Rows::new(&said, types, shape, name, kind == Kind::Set)?;
            let bindings = element.all("NavigationPropertyBinding");
            let bindings = bindings.map(|it| (it.value("Path"), set_in(it.value("Target"))));
            schemas.steps.take(STEPS_OF_A_COPY + target.len() / 8)?;
            all.push(Rows { kind, target, bindings: bindings.collect(), ..rows });
        }
    }
    bind_associations(schemas, types, &mut all)?;
    lead_to_lists(schemas, types, &mut all)?;
    add_contained(schemas, types, &mut all)?;
    Ok(all)
}

/// The set in a path such as `Shop.Container/Books`.
pub fn set_in(path: &str) -> &str {
    path.split('/').find(|segment| !segment.contains('.')).unwrap_or(path)
}

impl<'a> Rows<'a> {
    fn new(
        said: &Annotations<'a>,
        types: &Types,
        shape: ShapeId,
        path: String,
        is_list: bool,
    ) -> Result<Self, Refusal> {
        let lineage = types.lineage(shape)?;
        let structure = &types.structures[shape];
        let inherited = || lineage.iter().map(|id| &types.structures[*id]);
        let mut traits = traits_of(said);
        traits.extend(those_that_hold([
            (Trait::NeedsEtag, inherited().any(|it| it.has_etag)),
            (Trait::HasStream, inherited().any(|it| it.has_stream)),
            (Trait::Parameters, structure.is_parameters),
        ]));
        let is_listed = is_list
            && said.capability("addressable", "ReadRestrictions", "Readable") != Some(false);
        let or_else = |own: String, of_type: &String| match own.is_empty() {
            true => of_type.clone(),
            false => own,
        };
        let action =
            |name| constant(said.property("Common", "DraftRoot", name)?, "String").map(shown_name);
        let set = Set {
            note: or_else(said.note(), &structure.note),
            shape,
            list_path: is_listed.then(|| path.clone()),
            row_path: match is_list {
                true => types.key_example(&lineage).map(|key| format!("{path}{key}")),
                false => Some(path.clone()),
            },
            traits,
            marks: marks_of(said),
            draft_actions: action("EditAction").zip(action("ActivationAction")),
            ..Set::default()
        };
        Ok(Self {
            kind: Kind::Contained,
            own_name: said.element.value("Name"),
            name: path.clone(),
            path,
            label: or_else(said.label(), &structure.label),
            parent: None,
            lineage,
            bindings: Vec::new(),
            set,
            target: String::new(),
        })
    }

    pub fn links<'t>(&self, types: &'t Types<'a>) -> Vec<&'t Link<'a>> {
        self.lineage.iter().flat_map(|id| &types.structures[*id].links).collect()
    }
}

fn traits_of(said: &Annotations) -> Vec<Trait> {
    let denies =
        |attribute, term, property| said.capability(attribute, term, property) == Some(false);
    let grants =
        |attribute, term, property| said.capability(attribute, term, property) == Some(true);
    let has = |vocabulary, name| said.get(vocabulary, name).is_some();
    let has_no_top = [said.element.flag("pageable"), said.element.flag("topable")]
        .contains(&Some(false))
        || said.flag("Capabilities", "TopSupported") == Some(false);
    those_that_hold([
        (Trait::NoCreate, denies("creatable", "InsertRestrictions", "Insertable")),
        (Trait::NoUpdate, denies("updatable", "UpdateRestrictions", "Updatable")),
        (Trait::NoDelete, denies("deletable", "DeleteRestrictions", "Deletable")),
        (Trait::NoFilter, denies("filterable", "FilterRestrictions", "Filterable")),
        (Trait::NoSort, denies("sortable", "SortRestrictions", "Sortable")),
        (Trait::NoCount, denies("countable", "CountRestrictions", "Countable")),
        (Trait::NoTop, has_no_top),
        (Trait::NeedsFilter, grants("requires-filter", "FilterRestrictions", "RequiresFilter")),
        (Trait::Searchable, grants("searchable", "SearchRestrictions", "Searchable")),
        (Trait::NeedsEtag, has("Core", "OptimisticConcurrency")),
        (Trait::HasDrafts, has("Common", "DraftRoot") || has("Common", "DraftNode")),
    ])
}

fn marks_of(said: &Annotations) -> Vec<(String, Mark)> {
    let restricted = MARKED_FIELDS
        .iter()
        .map(|(term, property, mark)| (said.property("Capabilities", term, property), *mark));
    let lists = restricted.chain([(said.get("Core", "OptimisticConcurrency"), Mark::Etag)]);
    let mut marks = Vec::new();
    for (holder, mark) in lists {
        let paths = holder.and_then(|it| it.first("Collection")).into_iter();
        marks.extend(paths.flat_map(Element::children).map(|it| (shown_name(it.text()), mark)));
    }
    marks
}

/// An association set says what the bindings of version 4 say.
fn bind_associations<'a>(
    schemas: &'a Schemas<'a>,
    types: &Types<'a>,
    all: &mut [Rows<'a>],
) -> Result<(), Refusal> {
    let mut links_to: HashMap<(String, &str), Vec<&str>> = HashMap::new();
    for link in types.structures.iter().flat_map(|it| &it.links) {
        if let Some(association) = link.element.get("Relationship") {
            let end = (schemas.whole_name(association), link.element.value("ToRole"));
            links_to.entry(end).or_default().push(link.name);
        }
    }
    let positions = positions(all);
    let containers = schemas.all("EntityContainer");
    for element in containers.flat_map(|(_, it)| it.all("AssociationSet")) {
        let [one, other] = Vec::from_iter(element.all("End"))[..] else { continue };
        for (from, to) in [(one, other), (other, one)] {
            let Some(&at) = positions.get(from.value("EntitySet")) else { continue };
            let end = (schemas.whole_name(element.value("Association")), to.value("Role"));
            let links = links_to.get(&end).map_or(&[][..], Vec::as_slice);
            schemas.steps.take(4 * links.len())?;
            all[at].bindings.extend(links.iter().map(|name| (*name, to.value("EntitySet"))));
        }
    }
    Ok(())
}

/// A view with parameters, and a set that is not addressable, are listed through a row of another.
fn lead_to_lists<'a>(
    schemas: &Schemas,
    types: &Types<'a>,
    all: &mut [Rows<'a>],
) -> Result<(), Refusal> {
    let positions = positions(all);
    for at in 0..all.len() {
        let Some(row_path) = all[at].set.row_path.clone() else { continue };
        let is_parameters = all[at].set.traits.contains(&Trait::Parameters);
        let links = all[at].links(types);
        schemas.steps.take(links.len() * (1 + all[at].bindings.len() / 8))?;
        for link in links.into_iter().filter(|link| link.is_list) {
            let path = format!("{row_path}/{}", shown_name(link.name));
            let bound = all[at].bindings.iter().find(|(name, _)| *name == link.name);
            if let Some(&target) = bound.and_then(|(_, set)| positions.get(set))
                && (is_parameters || all[target].set.list_path.is_none())
            {
                all[target].set.list_path = Some(path.clone());
            }
            if is_parameters {
                all[at].set.list_path = Some(path);
            }
        }
    }
    Ok(())
}

fn add_contained<'a>(
    schemas: &'a Schemas<'a>,
    types: &Types<'a>,
    all: &mut Vec<Rows<'a>>,
) -> Result<(), Refusal> {
    let most = all.len() + MAX_CONTAINED;
    let mut parents = 0..all.len();
    for _ in 0..CONTAINED_LEVELS {
        for at in parents.clone() {
            let Some(row_path) = all[at].set.row_path.clone() else { continue };
            let links = all[at].links(types);
            schemas.steps.take(links.len())?;
            for link in links.into_iter().filter(|link| link.is_contained) {
                let Some(shape) = link.target.filter(|_| all.len() < most) else { continue };
                let own_name = shown_name(link.name);
                let target = format!("{}/{}", all[at].target, link.name);
                let said = schemas.annotations(link.element, &target);
                let path = format!("{row_path}/{own_name}");
                let rows = Rows::new(&said, types, shape, path, link.is_list)?;
                let name = format!("{}/{own_name}", all[at].name);
                all.push(Rows { name, target, parent: Some(at), ..rows });
            }
        }
        parents = parents.end..all.len();
    }
    Ok(())
}

fn positions<'a>(all: &[Rows<'a>]) -> HashMap<&'a str, usize> {
    all.iter().enumerate().map(|(at, rows)| (rows.own_name, at)).collect()
}
