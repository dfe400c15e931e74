//! The entity types, complex types and enumerations of a document.

use std::collections::HashMap;

use super::schemas::{Annotations, Schemas};
use super::xml::Element;
use crate::domain::description::limits::{MAX_DEPTH, Refusal, shown_choices, shown_name};
use crate::domain::description::literals::{in_url, json_string};
use crate::domain::description::model::{Field, Mark, Shape, ShapeId, Type, those_that_hold};

/// A navigation property.
pub struct Link<'a> {
    pub name: &'a str,
    pub element: Element<'a>,
    pub target: Option<ShapeId>,
    pub is_list: bool,
    pub is_contained: bool,
}

/// What only the reader needs to know of a type with fields.
#[derive(Default)]
pub struct Structure<'a> {
    pub name: String,
    pub label: String,
    pub note: String,
    pub links: Vec<Link<'a>>,
    pub has_stream: bool,
    pub has_etag: bool,
    pub is_parameters: bool,
    /// It is declared in another document.
    pub is_missing: bool,
    keys: Vec<Field>,
}

/// `shapes` and `structures` have the same positions.
pub struct Types<'a> {
    schemas: &'a Schemas<'a>,
    pub shapes: Vec<Shape>,
    pub structures: Vec<Structure<'a>>,
    by_name: HashMap<String, Type>,
    associations: HashMap<&'a str, Element<'a>>,
}

impl<'a> Types<'a> {
    pub fn read(schemas: &'a Schemas<'a>) -> Result<Self, Refusal> {
        let associations = schemas.all("Association").collect();
        let mut types = Self {
            schemas,
            shapes: Vec::new(),
            structures: Vec::new(),
            by_name: HashMap::new(),
            associations,
        };
        for (name, element) in schemas.all("EnumType") {
            let members = Vec::from_iter(element.all("Member").map(|it| it.value("Name")));
            let example = members.first().map(|it| json_string(&shown_name(it)));
            let choices = shown_choices(members.into_iter());
            let of = Type { name: shown_name(name), choices, example, ..Type::default() };
            types.by_name.insert(name.to_owned(), of);
        }
        for (name, element) in schemas.all("TypeDefinition") {
            let of = types.of(element.value("UnderlyingType"), element);
            types.by_name.insert(name.to_owned(), of);
        }
        let declared = schemas.all("EntityType").chain(schemas.all("ComplexType"));
        let declared = Vec::from_iter(declared.map(|it| (types.declare(it.0), it.0, it.1)));
        for (id, name, element) in declared {
            types.define(id, name, element);
            schemas.steps.take(1)?;
        }
        Ok(types)
    }

    /// The type of this name, with the facets that `holder` gives it.
    pub fn of(&mut self, name: &str, holder: Element) -> Type {
        let item = name.strip_prefix("Collection(").and_then(|it| it.strip_suffix(')'));
        let name = item.unwrap_or(name);
        let mut of = match name.strip_prefix("Edm.").or((!name.contains('.')).then_some(name)) {
            Some(primitive) => Type { name: shown_name(primitive), ..Type::default() },
            None => self.named(name),
        };
        of.lists = usize::from(item.is_some());
        let number = |facet: &str| holder.get(facet)?.parse::<u32>().ok();
        match (number("MaxLength"), number("Precision"), number("Scale")) {
            (Some(length), ..) => of.facets = length.to_string(),
            (_, Some(precision), Some(scale)) => of.facets = format!("{precision},{scale}"),
            (_, Some(precision), None) if of.name == "Decimal" => of.facets = precision.to_string(),
            _ => {}
        }
        of
    }

    /// The shape of this name, which is empty if the document does not declare it.
    pub fn shape_named(&mut self, name: &str) -> ShapeId {
        self.named(name).shape.unwrap_or_else(|| self.declare(name))
    }

    /// The type itself, and then those that it inherits from.
    pub fn lineage(&self, id: ShapeId) -> Result<Vec<ShapeId>, Refusal> {
        let mut lineage = vec![id];
        while let Some(&base) = self.shapes[lineage[lineage.len() - 1]].bases.first()
            && !lineage.contains(&base)
        {
            if lineage.len() == MAX_DEPTH {
                return Err(Refusal::TooDeep);
            }
            lineage.push(base);
        }
        self.schemas.steps.take(lineage.len())?;
        Ok(lineage)
    }

    /// An example of what follows a set's name in the path of one row.
    pub fn key_example(&self, lineage: &[ShapeId]) -> Option<String> {
        let keyed =
            lineage.iter().map(|id| &self.structures[*id]).find(|it| !it.keys.is_empty())?;
        let value = |key: &Field| in_url(&key.of, self.schemas.dialect);
        let values = match &keyed.keys[..] {
            [key] if !keyed.is_parameters => value(key),
            keys => {
                Vec::from_iter(keys.iter().map(|it| format!("{}={}", it.name, value(it)))).join(",")
            }
        };
        self.schemas.steps.take(values.len()).ok()?;
        Some(format!("({values})"))
    }

    fn named(&mut self, name: &str) -> Type {
        let name = self.schemas.whole_name(name);
        if !self.by_name.contains_key(&name) {
            self.declare(&name);
        }
        let of = self.by_name[&name].clone();
        let _checked_at_the_end = self.schemas.steps.take(of.choices.len() / 8);
        of
    }

    fn declare(&mut self, name: &str) -> ShapeId {
        let id = self.shapes.len();
        let own_name = shown_name(name.rsplit('.').next().unwrap_or(name));
        let of = Type { name: own_name, shape: Some(id), ..Type::default() };
        self.by_name.insert(name.to_owned(), of);
        self.shapes.push(Shape::default());
        let name = name.to_owned();
        self.structures.push(Structure { name, is_missing: true, ..Structure::default() });
        id
    }

    fn define(&mut self, id: ShapeId, name: &str, element: Element<'a>) {
        let mut shape = Shape::default();
        shape.bases.extend(element.get("BaseType").map(|base| self.shape_named(base)));
        let mut links = Vec::new();
        for child in element.children() {
            let Some(own_name) = child.get("Name") else { continue };
            let said = self.schemas.annotations(child, &[name, "/", own_name].concat());
            let mut marks = marks_of(&said);
            let of = match child.name() {
                "Property" => self.of(child.value("Type"), child),
                "NavigationProperty" => {
                    let of = self.target_of(child);
                    links.push(Link {
                        name: own_name,
                        element: child,
                        target: of.shape,
                        is_list: of.lists > 0,
                        is_contained: child.flag("ContainsTarget") == Some(true),
                    });
                    marks = vec![Mark::Navigation];
                    of
                }
                _ => continue,
            };
            let label = said.label_with_note();
            shape.fields.push(Field { name: shown_name(own_name), label, of, marks });
        }
        let keys = self.keys_of(element, &shape.fields);
        shape.marks.extend(keys.iter().map(|key| (key.name.clone(), Mark::Key)));
        let said = self.schemas.annotations(element, name);
        self.structures[id] = Structure {
            name: name.to_owned(),
            label: said.label(),
            note: said.note(),
            links,
            has_stream: element.flag("HasStream") == Some(true),
            has_etag: shape.fields.iter().any(|field| field.is(Mark::Etag)),
            is_parameters: element.value("semantics") == "parameters"
                || said.flag("Common", "ResultContext") == Some(true),
            is_missing: false,
            keys,
        };
        self.shapes[id] = shape;
    }

    /// A key inside a complex type goes by its alias, and is taken for a string.
    fn keys_of(&self, element: Element, fields: &[Field]) -> Vec<Field> {
        let keys = element.all("Key").flat_map(|key| key.all("PropertyRef"));
        let keys = keys.take_while(|_| self.schemas.steps.take(fields.len()).is_ok()).map(|key| {
            let name = shown_name(key.get("Alias").unwrap_or(key.value("Name")));
            let declared = fields.iter().find(|field| field.name == name).cloned();
            declared.unwrap_or(Field { name, ..Field::default() })
        });
        keys.collect()
    }

    /// Before version 4, the type is that of one end of an association.
    fn target_of(&mut self, link: Element<'a>) -> Type {
        let Some(association) = link.get("Relationship") else {
            return self.of(link.value("Type"), link);
        };
        let association = self.associations.get(&*self.schemas.whole_name(association));
        let is_far_end = |end: &Element| end.value("Role") == link.value("ToRole");
        let Some(end) = association.and_then(|it| it.all("End").find(is_far_end)) else {
            return Type { name: "unknown".to_owned(), ..Type::default() };
        };
        let lists = usize::from(end.value("Multiplicity") == "*");
        Type { lists, ..self.of(end.value("Type"), end) }
    }
}

fn marks_of(said: &Annotations) -> Vec<Mark> {
    let property = said.element;
    let denies = |attribute| property.flag(attribute) == Some(false);
    let holds = |name| said.flag("Core", name) == Some(true);
    let is_read_only = holds("Computed")
        || matches!(property.value("StoreGeneratedPattern"), "Identity" | "Computed")
        || said.is_member("Common", "FieldControl", "ReadOnly");
    // What must have a value and is not computed can only come with a new row, as a key does.
    let is_locked = said.is_member("Core", "Permissions", "Read");
    let no_create = is_read_only || denies("creatable") || is_locked && !denies("Nullable");
    let has_default = property.get("DefaultValue").is_some() || holds("ComputedDefaultValue");
    // For a collection, `Nullable` is about its items.
    let needs_value = denies("Nullable") && !property.value("Type").starts_with("Collection(");
    let is_required =
        needs_value && !has_default || said.is_member("Common", "FieldControl", "Mandatory");
    those_that_hold([
        (Mark::Required, is_required && !no_create),
        (Mark::NoCreate, no_create),
        (Mark::NoUpdate, is_read_only || is_locked || denies("updatable") || holds("Immutable")),
        (Mark::NeededInFilter, property.flag("required-in-filter") == Some(true)),
        (Mark::NoFilter, denies("filterable")),
        (Mark::NoSort, denies("sortable")),
        (Mark::Etag, property.value("ConcurrencyMode") == "Fixed"),
    ])
}
