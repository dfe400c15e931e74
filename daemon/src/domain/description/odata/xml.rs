//! An EDMX document as a tree. Names lose their prefixes, since each service chooses its own.

use std::{iter, ops::Range};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape::resolve_xml_entity};

use crate::domain::description::limits::{MAX_DEPTH, MAX_VALUES, Refusal, Steps};

const ROOT: &str = "Edmx";
const MAX_ATTRIBUTES: usize = 256;
/// No name is as long, and no more of a label is shown.
const MAX_VALUE_BYTES: usize = 2048;

/// A part of [`Document::text`].
type Span = Range<u32>;

#[derive(Default)]
pub struct Document {
    text: String,
    attributes: Vec<(Span, Span)>,
    /// In the order in which they start.
    elements: Vec<Record>,
    /// Once these are used up, no element has children, and the reader must refuse the document.
    pub steps: Steps,
}

struct Record {
    name: Span,
    attributes: Range<usize>,
    text: Span,
    /// The first element that is not inside this one.
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    document: &'a Document,
    at: usize,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let mut document = Self::default();
        let mut reader = Reader::from_str(text);
        let mut open: Vec<usize> = Vec::new();
        let mut has_dtd = false;
        loop {
            let event = match reader.read_event() {
                Ok(event) => event,
                Err(_) if open.is_empty() => return Err(Refusal::OtherKind),
                Err(cause) => {
                    let at = reader.error_position();
                    return Err(Refusal::malformed("XML", format!("at byte {at}, {cause}")));
                }
            };
            match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    if open.is_empty() && tag.local_name().into_inner() != ROOT {
                        return Err(Refusal::OtherKind);
                    } else if has_dtd {
                        return Err(Refusal::HasDtd);
                    } else if open.len() == MAX_DEPTH {
                        return Err(Refusal::TooDeep);
                    }
                    open.push(document.elements.len());
                    document.start(tag)?;
                }
                Event::Text(text) => document.add_text(&open, &text.xml10_content()),
                Event::CData(text) => document.add_text(&open, &text.xml10_content()),
                Event::GeneralRef(name) => match name.resolve_char_ref() {
                    Ok(Some(letter)) => document.add_text(&open, letter.encode_utf8(&mut [0; 4])),
                    _ => {
                        let text = resolve_xml_entity(&name.xml10_content());
                        document.add_text(&open, text.unwrap_or_default());
                    }
                },
                Event::DocType(_) => has_dtd = true,
                Event::Eof if open.is_empty() => return Err(Refusal::OtherKind),
                Event::Eof => return Err(Refusal::malformed("XML", "it ends inside an element")),
                _ => {}
            }
            if matches!(event, Event::End(_) | Event::Empty(_))
                && let Some(closed) = open.pop()
            {
                document.elements[closed].end = document.elements.len();
                if open.is_empty() {
                    return Ok(document);
                }
            }
        }
    }

    pub fn root(&self) -> Element<'_> {
        Element { document: self, at: 0 }
    }

    fn start(&mut self, tag: &BytesStart) -> Result<(), Refusal> {
        let first = self.attributes.len();
        // The check for an attribute that is given twice takes quadratic time.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|cause| Refusal::malformed("XML", cause))?;
            if self.attributes.len() - first == MAX_ATTRIBUTES {
                return Err(Refusal::TooComplex);
            }
            if attribute.key.as_namespace_binding().is_none() {
                // A stray ampersand in a label is no reason to go without the whole description.
                let value = attribute.normalized_value(XmlVersion::Implicit1_0);
                let name = self.keep(attribute.key.local_name().into_inner());
                let value = self.keep(value.as_ref().unwrap_or(&attribute.value));
                self.attributes.push((name, value));
            }
        }
        if self.elements.len() + self.attributes.len() >= MAX_VALUES {
            return Err(Refusal::TooManyValues);
        }
        let name = self.keep(tag.local_name().into_inner());
        let text = name.end..name.end;
        self.elements.push(Record { name, attributes: first..self.attributes.len(), text, end: 0 });
        Ok(())
    }

    /// Only the text before an element's first child is kept, which lies in one piece.
    fn add_text(&mut self, open: &[usize], text: &str) {
        if let Some(&at) = open.last().filter(|at| **at + 1 == self.elements.len()) {
            self.elements[at].text.end = self.keep(text).end;
        }
    }

    fn keep(&mut self, text: &str) -> Span {
        let start = self.text.len() as u32;
        self.text += &text[..text.floor_char_boundary(MAX_VALUE_BYTES)];
        start..self.text.len() as u32
    }

    fn text_at(&self, span: &Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }
}

impl<'a> Element<'a> {
    pub fn name(self) -> &'a str {
        self.document.text_at(&self.record().name)
    }

    pub fn text(self) -> &'a str {
        let text = self.document.text_at(&self.record().text);
        text[..text.floor_char_boundary(MAX_VALUE_BYTES)].trim()
    }

    pub fn get(self, attribute: &str) -> Option<&'a str> {
        let document = self.document;
        let mut all = document.attributes[self.record().attributes.clone()].iter();
        let found = all
            .find(|(name, _)| name.len() == attribute.len() && document.text_at(name) == attribute);
        found.map(|(_, value)| document.text_at(value))
    }

    /// The attribute's value, which is empty if there is none.
    pub fn value(self, attribute: &str) -> &'a str {
        self.get(attribute).unwrap_or_default()
    }

    pub fn flag(self, attribute: &str) -> Option<bool> {
        self.get(attribute).and_then(truth)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let Self { document, at } = self;
        let inside = move |at: usize| {
            let is_inside = at < self.record().end && document.steps.take(1).is_ok();
            is_inside.then_some(Self { document, at })
        };
        iter::successors(inside(at + 1), move |child| inside(child.record().end))
    }

    pub fn all(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    pub fn first(self, name: &'static str) -> Option<Self> {
        self.all(name).next()
    }

    fn record(self) -> &'a Record {
        &self.document.elements[self.at]
    }
}

pub fn truth(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "1" => Some(true),
        "false" | "False" | "0" => Some(false),
        _ => None,
    }
}
