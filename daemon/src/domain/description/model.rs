//! The records of a description, which are the same for every dialect. All their text is bounded, on
//! one line and free of hidden characters, since the readers make it so.

use serde::{Deserialize, Serialize};

/// The two syntaxes of OData's URLs. Version 3 has that of version 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ODataVersion {
    V2,
    V4,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    OData2,
    OData3,
    OData4,
    OpenApi,
}

impl Dialect {
    pub fn odata_version(self) -> Option<ODataVersion> {
        match self {
            Self::OData2 | Self::OData3 => Some(ODataVersion::V2),
            Self::OData4 => Some(ODataVersion::V4),
            Self::OpenApi => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub dialect: Dialect,
    pub title: String,
    /// Sentences about what was left out or assumed.
    pub remarks: Vec<String>,
}

/// In the order of the overview.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Set,
    Singleton,
    Operation,
    BoundOperation,
    Contained,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Set, Self::Singleton, Self::Operation, Self::BoundOperation, Self::Contained];
}

/// What a list says of an entry.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub kind: Kind,
    /// Its name in OData, or its `operationId`, which may be empty.
    pub name: &'a str,
    pub method: &'a str,
    /// Under the root, with no slash before it.
    pub path: &'a str,
    pub label: &'a str,
    /// The tag of an operation in OpenAPI.
    pub group: &'a str,
    /// The earlier entry through which this one is reached.
    pub parent: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Set(Set),
    Operation(Operation),
}

impl Entry {
    /// What the service says about it, beside its label.
    pub fn note(&self) -> &str {
        match self {
            Self::Set(set) => &set.note,
            Self::Operation(operation) => &operation.note,
        }
    }
}

/// An entity set, a singleton, or what a row of either contains.
#[derive(Default, Serialize, Deserialize)]
pub struct Set {
    pub note: String,
    pub shape: ShapeId,
    /// An example of the path at which rows are listed and created, if they can be.
    pub list_path: Option<String>,
    /// An example of the path of one row.
    pub row_path: Option<String>,
    pub traits: Vec<Trait>,
    /// What holds for fields in this set, beside what their type says.
    pub marks: Vec<(String, Mark)>,
    /// The entity set to which each navigation leads, where that is known.
    pub targets: Vec<(String, String)>,
    /// The entries of the operations on it.
    pub operations: Vec<usize>,
    /// The actions that make a draft of a row and that activate it.
    pub draft_actions: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trait {
    NoCreate,
    NoUpdate,
    NoDelete,
    NoFilter,
    NoSort,
    NoCount,
    NoTop,
    NeedsFilter,
    NeedsEtag,
    Searchable,
    HasDrafts,
    HasStream,
    /// Its keys are the parameters of a view, and its list is that view's.
    Parameters,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Operation {
    pub note: String,
    /// With a value for each parameter in it.
    pub example_path: String,
    pub parameters: Vec<Field>,
    pub body: Option<Type>,
    /// Of the body, unless that is JSON.
    pub media_type: Option<String>,
    pub returns: Option<Type>,
    pub needs_etag: bool,
}

pub type ShapeId = usize;

/// A type that has fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bases: Vec<ShapeId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// What holds for its fields, the inherited ones included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<(String, Mark)>,
    /// A value is also of one of these types.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Type>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Type {
    /// A primitive type of OData has no `Edm.` here.
    pub name: String,
    /// The length, the precision and scale, or the format.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub facets: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<ShapeId>,
    /// How many lists lie around a value.
    #[serde(skip_serializing_if = "is_zero")]
    pub lists: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub choices: String,
    /// A value in JSON that the document gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
}

/// A property or a parameter.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Field {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    pub of: Type,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
}

impl Field {
    pub fn is(&self, mark: Mark) -> bool {
        self.marks.contains(&mark)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mark {
    InPath,
    InQuery,
    InHeader,
    InBody,
    Key,
    Required,
    NoCreate,
    NoUpdate,
    WriteOnly,
    NeededInFilter,
    NoFilter,
    NoSort,
    Etag,
    Deprecated,
    Navigation,
}

/// Those of the values whose condition holds.
pub fn those_that_hold<T, const N: usize>(values: [(T, bool); N]) -> Vec<T> {
    values.into_iter().filter_map(|(value, holds)| holds.then_some(value)).collect()
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}
