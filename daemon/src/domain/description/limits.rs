//! How much of a document is read, and why one is refused.

use std::cell::Cell;

use derive_more::Display;
use gatepost_proto::text;
use serde::{Deserialize, Serialize};

pub const MAX_DOCUMENT_BYTES: usize = 32 << 20;
pub const MAX_DEPTH: usize = 100;
/// Of elements and attributes in XML, or of values in JSON and YAML with each alias written out.
pub const MAX_VALUES: usize = 2_000_000;
/// Of one type, with those that it inherits.
pub const MAX_FIELDS: usize = 20_000;
const MAX_STEPS: usize = 20_000_000;
/// Copying a field takes about as long as this many steps, and takes memory too.
pub const STEPS_OF_A_COPY: usize = 50;

const MAX_NAME_CHARS: usize = 200;
pub const MAX_LABEL_CHARS: usize = 200;
pub const MAX_NOTE_CHARS: usize = 800;
const MAX_CHOICES_BYTES: usize = 600;

/// Why a document is not used, as a clause about it.
#[derive(Debug, Clone, PartialEq, Display, Serialize, Deserialize)]
pub enum Refusal {
    #[display("it is another kind of document")]
    OtherKind,
    #[display("it is larger than {} MiB, which is the limit", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[display("it is nested deeper than {MAX_DEPTH} levels, which is the limit")]
    TooDeep,
    #[display("it holds or expands to more than {MAX_VALUES} values, which is the limit")]
    TooManyValues,
    #[display("its parts have too many fields, or refer to each other too often")]
    TooComplex,
    #[display("it has a DTD, which Gatepost does not read")]
    HasDtd,
    #[display("it is not valid {_0}: {_1}")]
    Malformed(String, String),
}

impl Refusal {
    pub(super) fn malformed(format: &'static str, cause: impl ToString) -> Self {
        Self::Malformed(format.to_owned(), one_line(&cause.to_string(), MAX_LABEL_CHARS))
    }
}

/// Counts the work on one document, in which a few references can stand for very much.
#[derive(Default)]
pub struct Steps(Cell<usize>);

impl Steps {
    /// Once this has failed, it always fails.
    pub fn take(&self, steps: usize) -> Result<(), Refusal> {
        self.0.set(self.0.get().saturating_add(steps));
        if self.0.get() > MAX_STEPS { Err(Refusal::TooComplex) } else { Ok(()) }
    }
}

/// A service's prose on one line, with at most `limit` characters and none that hides.
pub fn one_line(prose: &str, limit: usize) -> String {
    let start = &prose[..prose.floor_char_boundary(8 * limit)];
    text::excerpt(&Vec::from_iter(start.split_whitespace()).join(" "), limit)
}

/// A name that a service chose, made safe in the same way.
pub fn shown_name(name: &str) -> String {
    text::excerpt(name, MAX_NAME_CHARS)
}

/// The values of an enumeration, as far as they fit on a line.
pub fn shown_choices<'a>(mut choices: impl ExactSizeIterator<Item = &'a str>) -> String {
    let mut shown = String::new();
    while shown.len() < MAX_CHOICES_BYTES
        && let Some(choice) = choices.next()
    {
        shown += if shown.is_empty() { "" } else { " | " };
        shown += &if choice.is_empty() { "\"\"".to_owned() } else { shown_name(choice) };
    }
    match choices.len() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
