//! What the schemas of a document declare, by their whole names, and the annotations on each.

use std::collections::HashMap;

use super::xml::{Document, Element, truth};
use crate::domain::description::limits::{MAX_LABEL_CHARS, MAX_NOTE_CHARS, Steps, one_line};
use crate::domain::description::model::Dialect;

pub struct Schemas<'a> {
    pub dialect: Dialect,
    pub steps: &'a Steps,
    /// The children of all schemas, in their order.
    pub declared: Vec<(String, Element<'a>)>,
    namespaces: HashMap<&'a str, &'a str>,
    /// The `Annotations` elements, by their targets.
    external: HashMap<String, Vec<Element<'a>>>,
}

impl<'a> Schemas<'a> {
    pub fn of(document: &'a Document) -> Self {
        let root = document.root();
        let services = root.first("DataServices");
        let schemas = Vec::from_iter(services.into_iter().flat_map(|it| it.all("Schema")));
        let dialect = match services.and_then(|it| it.get("DataServiceVersion")) {
            _ if root.value("Version").starts_with('4') => Dialect::OData4,
            Some(version) if version.starts_with('3') => Dialect::OData3,
            _ => Dialect::OData2,
        };
        let included = root.all("Reference").flat_map(|it| it.all("Include"));
        let used = schemas.iter().flat_map(|it| it.all("Using"));
        let namespaces = (included.chain(used).chain(schemas.iter().copied()))
            .filter_map(|it| it.get("Alias").zip(it.get("Namespace")))
            .collect();
        let mut all = Self {
            dialect,
            steps: &document.steps,
            declared: Vec::new(),
            namespaces,
            external: HashMap::new(),
        };
        for schema in schemas {
            let namespace = schema.value("Namespace");
            for child in schema.children() {
                if let Some(name) = child.get("Name") {
                    all.declared.push((all.counted(format!("{namespace}.{name}")), child));
                } else if child.name() == "Annotations" && child.get("Qualifier").is_none() {
                    let target = all.target(child.value("Target"));
                    all.external.entry(target).or_default().push(child);
                }
            }
        }
        all
    }

    pub fn all(&self, kind: &'static str) -> impl Iterator<Item = (&str, Element<'a>)> {
        let of_kind = self.declared.iter().filter(move |(_, element)| element.name() == kind);
        of_kind.map(|(name, element)| (name.as_str(), *element))
    }

    /// The name with its namespace in place of an alias.
    pub fn whole_name(&self, name: &str) -> String {
        self.counted(match name.rsplit_once('.') {
            Some((prefix, own)) => [self.namespace(prefix), ".", own].concat(),
            None => name.to_owned(),
        })
    }

    /// What is said of an element, inside it and at `target`.
    pub fn annotations(&self, element: Element<'a>, target: &str) -> Annotations<'a> {
        let external = self.external.get(target).map_or(&[][..], Vec::as_slice);
        let holders = external.iter().copied().take_while(|_| self.steps.take(1).is_ok());
        let terms = holders.chain([element]).flat_map(Element::children).filter_map(|child| {
            let term = child.get("Term").filter(|_| child.get("Qualifier").is_none())?;
            let (prefix, name) = term.rsplit_once('.')?;
            Some(((vocabulary(self.namespace(prefix)), name), child))
        });
        Annotations { element, terms: terms.collect() }
    }

    /// A long namespace is written once, and takes memory in each name.
    fn counted(&self, name: String) -> String {
        let _checked_at_the_end = self.steps.take(name.len() / 8);
        name
    }

    fn namespace<'b>(&self, prefix: &'b str) -> &'b str
    where
        'a: 'b,
    {
        self.namespaces.get(prefix).copied().unwrap_or(prefix)
    }

    /// The overloads of an operation share one target here.
    fn target(&self, path: &str) -> String {
        let (head, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        self.whole_name(head.split('(').next().unwrap_or(head)) + rest
    }
}

/// `Core` for `Org.OData.Core.V1`. An alias that was never declared is taken at its word.
fn vocabulary(namespace: &str) -> &str {
    let known = ["Org.OData.", "com.sap.vocabularies."];
    let rest = known.iter().find_map(|start| namespace.strip_prefix(start));
    rest.and_then(|rest| rest.split('.').next()).unwrap_or(namespace)
}

/// The terms on one element, with SAP's attributes of version 2 that say the same.
pub struct Annotations<'a> {
    pub element: Element<'a>,
    terms: Vec<((&'a str, &'a str), Element<'a>)>,
}

impl<'a> Annotations<'a> {
    pub fn get(&self, vocabulary: &str, name: &str) -> Option<Element<'a>> {
        self.terms.iter().find(|(term, _)| *term == (vocabulary, name)).map(|(_, it)| *it)
    }

    /// A term with no value is true. One whose value depends on the row is neither.
    pub fn flag(&self, vocabulary: &str, name: &str) -> Option<bool> {
        let term = self.get(vocabulary, name)?;
        let is_bare = term.get("Path").is_none() && term.children().next().is_none();
        constant(term, "Bool").map_or(is_bare.then_some(true), truth)
    }

    /// Whether an enumeration has this member as its value.
    pub fn is_member(&self, vocabulary: &str, name: &str, member: &str) -> bool {
        let value = self.get(vocabulary, name).and_then(|term| constant(term, "EnumMember"));
        value.is_some_and(|value| value.split(' ').all(|it| it.rsplit('/').next() == Some(member)))
    }

    /// A property of a term's record.
    pub fn property(&self, vocabulary: &str, name: &str, property: &str) -> Option<Element<'a>> {
        let record = self.get(vocabulary, name)?.first("Record")?;
        record.all("PropertyValue").find(|it| it.value("Property") == property)
    }

    /// What SAP's attribute says, or else the property of a term of `Capabilities`.
    pub fn capability(&self, attribute: &str, term: &str, property: &str) -> Option<bool> {
        let by_term = || truth(constant(self.property("Capabilities", term, property)?, "Bool")?);
        self.element.flag(attribute).or_else(by_term)
    }

    pub fn label(&self) -> String {
        let label = self.element.get("label").or_else(|| self.string("Common", "Label"));
        one_line(label.unwrap_or_default(), MAX_LABEL_CHARS)
    }

    pub fn note(&self) -> String {
        let note = (self.element.get("quickinfo"))
            .or_else(|| self.string("Core", "Description"))
            .or_else(|| self.string("Common", "QuickInfo"))
            .or_else(|| Some(self.element.first("Documentation")?.first("Summary")?.text()));
        one_line(note.unwrap_or_default(), MAX_NOTE_CHARS)
    }

    /// The label and the note in one, for a field.
    pub fn label_with_note(&self) -> String {
        let label = self.label();
        let note = self.note();
        if label.contains(&note) {
            label
        } else if note.contains(&label) {
            one_line(&note, MAX_LABEL_CHARS)
        } else {
            one_line(&format!("{label}: {note}"), MAX_LABEL_CHARS)
        }
    }

    fn string(&self, vocabulary: &str, name: &str) -> Option<&'a str> {
        constant(self.get(vocabulary, name)?, "String")
    }
}

/// A constant may be an attribute or an element.
pub fn constant<'a>(holder: Element<'a>, kind: &'static str) -> Option<&'a str> {
    holder.get(kind).or_else(|| Some(holder.first(kind)?.text()))
}
