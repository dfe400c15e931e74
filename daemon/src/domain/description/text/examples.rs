//! The arguments of a read or a write, as a model would give them.

use std::borrow::Cow;

use super::Context;
use crate::domain::description::literals::{in_json, json_string};
use crate::domain::description::model::{Field, Mark, ShapeId, Type};
use crate::domain::description::stored::{Damaged, apply_marks};

/// Of one example's body.
const MAX_VALUES: usize = 120;
const MAX_LEVELS: usize = 6;
const ETAG: &str = "THE ETAG THAT YOU READ";

/// Names, each with its value in JSON.
pub type Members = Vec<(String, String)>;

#[derive(Default)]
pub struct Example<'a> {
    pub method: &'a str,
    pub path: Cow<'a, str>,
    pub query: Members,
    pub body: Option<String>,
    pub needs_etag: bool,
}

impl Example<'_> {
    /// There is none for a request that is hidden.
    pub fn line(&self, context: &Context, purpose: &str) -> Option<String> {
        if context.hides(self.method, &self.path) {
            return None;
        }
        let is_read = self.method == "GET";
        // The tool takes any body but an object as text.
        let body = self
            .body
            .as_ref()
            .map(|it| if it.starts_with('{') { it.clone() } else { json_string(it) });
        let arguments = [
            ("method", (!is_read).then(|| json_string(self.method))),
            ("path", Some(json_string(&self.path))),
            ("query", (!self.query.is_empty()).then(|| object(&self.query))),
            ("body", body.filter(|_| !is_read)),
            ("etag", (self.needs_etag && !is_read).then(|| json_string(ETAG))),
        ];
        let given =
            arguments.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let tool = if is_read { "read" } else { "write" };
        Some(format!("{purpose}: {}_{tool} {}", context.label, object(&Vec::from_iter(given))))
    }
}

pub fn object(members: &[(String, String)]) -> String {
    let members = members.iter().map(|(name, value)| format!("{}:{value}", json_string(name)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

/// Makes the values of one example. Types may contain each other, so it counts what it makes.
pub struct Values<'a> {
    context: &'a Context<'a>,
    made: usize,
    /// The shapes around the value that is being made.
    open: Vec<ShapeId>,
}

impl<'a> Values<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, made: 0, open: Vec::new() }
    }

    pub fn of(&mut self, of: &Type) -> Result<String, Damaged> {
        self.made += 1;
        let item = match of.shape {
            None => in_json(of, self.context.dialect()),
            Some(id) if self.open.contains(&id) || self.open.len() == MAX_LEVELS => {
                return Ok(if of.lists > 0 { "[]" } else { "{}" }.to_owned());
            }
            Some(id) => {
                self.open.push(id);
                let value = self.of_shape(id);
                self.open.pop();
                value?
            }
        };
        Ok("[".repeat(of.lists) + &item + &"]".repeat(of.lists))
    }

    pub fn members<'f>(
        &mut self,
        fields: impl IntoIterator<Item = &'f Field>,
    ) -> Result<Members, Damaged> {
        let mut members = Members::new();
        for field in fields {
            if self.made >= MAX_VALUES {
                break;
            }
            members.push((field.name.clone(), self.of(&field.of)?));
        }
        Ok(members)
    }

    fn of_shape(&mut self, id: ShapeId) -> Result<String, Damaged> {
        let mut shape = self.context.description.whole_shape(id)?;
        if let Some(variant) = shape.variants.first() {
            if shape.fields.is_empty() {
                return self.of(variant);
            }
            // The variant may add fields, or only require some of the shape's own.
            if let Some(id) = variant.shape {
                let variant = self.context.description.whole_shape(id)?;
                shape.fields.retain(|own| {
                    variant.fields.iter().take(MAX_VALUES).all(|it| it.name != own.name)
                });
                shape.fields.extend(variant.fields);
                apply_marks(&mut shape.fields, &[shape.marks, variant.marks].concat());
            }
        }
        Ok(object(&self.members(to_create(&shape.fields))?))
    }
}

/// The fields that a new value needs, or else one that it may have.
pub fn to_create(fields: &[Field]) -> Vec<&Field> {
    let settable = || fields.iter().filter(|it| !it.is(Mark::NoCreate) && !it.is(Mark::Navigation));
    let needed = Vec::from_iter(settable().filter(|it| it.is(Mark::Required)));
    if needed.is_empty() { Vec::from_iter(most_ordinary(settable())) } else { needed }
}

/// The first field that is a plain string, or else the first with no fields of its own.
pub fn most_ordinary<'a>(fields: impl Iterator<Item = &'a Field>) -> Option<&'a Field> {
    fields.min_by_key(|it| {
        let is_special = it.is(Mark::Key) || it.is(Mark::Etag) || it.is(Mark::Deprecated);
        (is_special, it.of.shape.is_some(), it.of.lists, !it.of.name.eq_ignore_ascii_case("string"))
    })
}
