//! A description as bytes, of which a query reads only the parts that it needs.
//!
//! The bytes are a table with the start and the length of each part, and then the parts. The first
//! four are fixed. Those of the entries follow, and then those of the shapes.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use serde::{Serialize, de::DeserializeOwned};

use super::limits::{MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_FIELDS, Refusal};
use super::model::{Entry, Field, Heading, Kind, Mark, ODataVersion, Shape, ShapeId, Summary};
use super::navigations::Navigations;
use crate::domain::mcp::search::Index;

/// Raise it when the records or their meaning change, so that no older copy is used.
pub const FORMAT: u8 = 1;

const SUMMARY: usize = 0;
const HEADINGS: usize = 1;
const INDEX: usize = 2;
const NAVIGATIONS: usize = 3;
const FIRST_ENTRY: usize = 4;
/// A row of the table is two numbers of four bytes.
const ROW_BYTES: usize = 8;
const MAX_STORED_BYTES: usize = 2 * MAX_DOCUMENT_BYTES;
const MAX_ENTRIES: usize = 100_000;
/// Past this, further entries are found by their names and labels alone.
const MAX_FIELD_WORDS_BYTES: usize = 8 << 20;
/// For one answer. Past this, shapes seem empty, so that no document makes a query take long.
const MAX_FIELDS_READ: usize = 20 * MAX_FIELDS;

/// The bytes are not what was written.
#[derive(Debug)]
pub struct Damaged;

/// Where the bytes of a description are.
pub trait Source {
    fn read(&self, start: usize, length: usize) -> Option<Vec<u8>>;
}

impl Source for Vec<u8> {
    fn read(&self, start: usize, length: usize) -> Option<Vec<u8>> {
        Some(self.get(start..)?.get(..length)?.to_vec())
    }
}

/// Collects the entries of a description.
#[derive(Default)]
pub struct Writer {
    headings: String,
    searched: Vec<[String; 5]>,
    field_words_bytes: usize,
    records: Vec<u8>,
    record_lengths: Vec<usize>,
}

impl Writer {
    /// A search finds the entry by its heading, its note and `fields`.
    pub fn add<'a>(
        &mut self,
        heading: Heading,
        entry: &Entry,
        fields: impl Iterator<Item = &'a str>,
    ) -> Result<(), Refusal> {
        if self.searched.len() == MAX_ENTRIES {
            return Err(Refusal::TooComplex);
        }
        let Heading { kind, name, method, path, label, group, parent } = heading;
        let parent = parent.map(|it| it.to_string()).unwrap_or_default();
        let kind = kind as usize;
        let _ =
            writeln!(self.headings, "{kind}\t{name}\t{method}\t{path}\t{label}\t{group}\t{parent}");

        let room = MAX_FIELD_WORDS_BYTES.saturating_sub(self.field_words_bytes);
        let mut words = String::new();
        for field in fields {
            if words.len() >= room {
                break;
            }
            words.extend([field, " "]);
        }
        self.field_words_bytes += words.len();
        // Only OpenAPI has groups. In OData, a path adds nothing to the name but examples of keys.
        let (names, group) = match group {
            "" => (name.to_owned(), String::new()),
            _ => {
                let fixed = path.split('/').filter(|segment| !segment.starts_with('{'));
                (format!("{name} {}", Vec::from_iter(fixed).join(" ")), format!("{method} {group}"))
            }
        };
        self.searched.push([names, group, label.to_owned(), entry.note().to_owned(), words]);
        self.add_record(entry)
    }

    pub fn finish(
        mut self,
        summary: &Summary,
        shapes: &[Shape],
        navigations: &Navigations,
    ) -> Result<Vec<u8>, Refusal> {
        for shape in shapes {
            if shape.fields.len() > MAX_FIELDS {
                return Err(Refusal::TooComplex);
            }
            self.add_record(shape)?;
        }
        let fixed = [
            to_json(&(summary, self.searched.len()))?,
            self.headings.into_bytes(),
            Index::of_texts(self.searched.into_iter()).to_lines().into_bytes(),
            to_json(navigations)?,
        ];
        let lengths = Vec::from_iter(fixed.iter().map(Vec::len).chain(self.record_lengths));
        let mut start = lengths.len() * ROW_BYTES;
        let total = start + lengths.iter().sum::<usize>();
        if total > MAX_STORED_BYTES {
            return Err(Refusal::TooComplex);
        }
        let mut bytes = Vec::with_capacity(total);
        for length in lengths {
            bytes.extend([start, length].map(|it| (it as u32).to_le_bytes()).as_flattened());
            start += length;
        }
        fixed.iter().chain([&self.records]).for_each(|part| bytes.extend_from_slice(part));
        Ok(bytes)
    }

    fn add_record(&mut self, record: &impl Serialize) -> Result<(), Refusal> {
        let start = self.records.len();
        serde_json::to_writer(&mut self.records, record).map_err(|_| Refusal::TooComplex)?;
        self.record_lengths.push(self.records.len() - start);
        let is_full = self.records.len() + self.headings.len() > MAX_STORED_BYTES;
        if is_full { Err(Refusal::TooComplex) } else { Ok(()) }
    }
}

fn to_json(record: &impl Serialize) -> Result<Vec<u8>, Refusal> {
    serde_json::to_vec(record).map_err(|_| Refusal::TooComplex)
}

/// Reads what a [`Writer`] made. It holds only the summary.
pub struct Description<'a> {
    source: &'a dyn Source,
    pub(super) summary: Summary,
    entries: usize,
    fields_read: Cell<usize>,
}

impl<'a> Description<'a> {
    pub fn open(source: &'a dyn Source) -> Result<Self, Damaged> {
        let (summary, entries) = record(source, SUMMARY)?;
        if entries > MAX_ENTRIES {
            return Err(Damaged);
        }
        Ok(Self { source, summary, entries, fields_read: Cell::new(0) })
    }

    pub fn odata_version(&self) -> Option<ODataVersion> {
        self.summary.dialect.odata_version()
    }

    pub fn navigations(&self) -> Result<Navigations, Damaged> {
        record(self.source, NAVIGATIONS)
    }

    /// The headings borrow their text from `buffer`.
    pub(super) fn headings<'b>(&self, buffer: &'b mut String) -> Result<Vec<Heading<'b>>, Damaged> {
        *buffer = self.text(HEADINGS)?;
        let heading = |(at, line): (usize, &'b str)| {
            let mut cells = line.split('\t');
            Some(Heading {
                kind: *Kind::ALL.get(cells.next()?.parse::<usize>().ok()?)?,
                name: cells.next()?,
                method: cells.next()?,
                path: cells.next()?,
                label: cells.next()?,
                group: cells.next()?,
                parent: cells.next()?.parse().ok().filter(|parent| *parent < at),
            })
        };
        let headings: Option<Vec<_>> = buffer.lines().enumerate().map(heading).collect();
        headings.filter(|all| all.len() == self.entries).ok_or(Damaged)
    }

    /// The entries that match at all, best first.
    pub(super) fn rank(&self, query: &str) -> Result<Vec<usize>, Damaged> {
        let index = Index::from_lines(&self.text(INDEX)?, self.entries, query).ok_or(Damaged)?;
        Ok(index.rank(query).collect())
    }

    pub(super) fn entry(&self, at: usize) -> Result<Entry, Damaged> {
        record(self.source, FIRST_ENTRY + at)
    }

    /// The shape with all that it inherits, and with its marks on its fields.
    pub(super) fn whole_shape(&self, id: ShapeId) -> Result<Shape, Damaged> {
        let mut whole = Shape::default();
        self.add_shape(id, &mut whole, &mut Vec::new())?;
        // A field that is declared again replaces the inherited one.
        let mut seen = HashSet::new();
        whole.fields.reverse();
        whole.fields.retain(|field| seen.insert(field.name.clone()));
        whole.fields.reverse();
        apply_marks(&mut whole.fields, &whole.marks);
        Ok(whole)
    }

    fn add_shape(
        &self,
        id: ShapeId,
        whole: &mut Shape,
        seen: &mut Vec<ShapeId>,
    ) -> Result<(), Damaged> {
        if seen.len() == MAX_DEPTH || seen.contains(&id) || self.fields_read.get() > MAX_FIELDS_READ
        {
            return Ok(());
        }
        seen.push(id);
        let shape: Shape = record(self.source, id.saturating_add(FIRST_ENTRY + self.entries))?;
        let size =
            1 + shape.fields.len() + shape.marks.len() + shape.variants.len() + shape.bases.len();
        self.fields_read.update(|read| read + size);
        for base in shape.bases {
            self.add_shape(base, whole, seen)?;
        }
        whole.fields.extend(shape.fields.into_iter().take(MAX_FIELDS - whole.fields.len()));
        whole.marks.extend(shape.marks);
        whole.variants.extend(shape.variants);
        Ok(())
    }

    fn text(&self, at: usize) -> Result<String, Damaged> {
        String::from_utf8(part(self.source, at).ok_or(Damaged)?).map_err(|_| Damaged)
    }
}

pub fn apply_marks(fields: &mut [Field], marks: &[(String, Mark)]) {
    let mut by_name: HashMap<&str, Vec<Mark>> = HashMap::new();
    for (name, mark) in marks {
        let known = by_name.entry(name).or_default();
        if !known.contains(mark) {
            known.push(*mark);
        }
    }
    for field in fields {
        field.marks.extend(by_name.get(field.name.as_str()).into_iter().flatten());
        field.marks.sort();
        field.marks.dedup();
    }
}

fn record<T: DeserializeOwned>(source: &dyn Source, at: usize) -> Result<T, Damaged> {
    serde_json::from_slice(&part(source, at).ok_or(Damaged)?).map_err(|_| Damaged)
}

fn part(source: &dyn Source, at: usize) -> Option<Vec<u8>> {
    let row = source.read(at.checked_mul(ROW_BYTES)?, ROW_BYTES)?;
    let start = u32::from_le_bytes(*row.first_chunk()?) as usize;
    let length = u32::from_le_bytes(*row.last_chunk()?) as usize;
    source.read(start, Some(length).filter(|it| *it <= MAX_STORED_BYTES)?)
}
