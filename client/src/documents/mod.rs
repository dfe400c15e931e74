//! An agent's settings file, read as values and edited without losing its comments or order.

mod edit;
mod json;
mod matchers;
pub mod members;
mod place;
mod toml;
pub mod transport;
mod values;

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use edit::{Edit, Edits, Purpose, Step, by_file};
use gatepost_proto::{Error, ErrorCode, Result};
pub use place::Place;
use serde_json::Value;

use self::{json::Json, toml::Toml};

/// An agent may keep its history in the same file as its servers.
const MAX_BYTES: u64 = 64 << 20;

/// The keys that lead from the top of a document to a value.
pub type At = Vec<String>;

pub fn at(keys: &[&str]) -> At {
    keys.iter().map(|&key| key.to_owned()).collect()
}

pub fn below(at: &[String], key: &str) -> At {
    at.iter().cloned().chain([key.to_owned()]).collect()
}

/// The texts of a list, or the one text that stands in its place.
pub fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The items of a list, and none of anything else.
pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The files of a directory whose names end so, in the order of their names.
pub fn files_in(directory: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found = Vec::from_iter(paths.filter(|path| path.to_string_lossy().ends_with(ending)));
    found.sort();
    found
}

pub struct Document {
    pub path: PathBuf,
    /// What it was read from. Nothing for a file that does not exist.
    pub original: Option<Vec<u8>>,
    has_bom: bool,
    content: Content,
}

enum Content {
    Json(Json),
    Toml(Toml),
    /// A file that is edited in whole blocks of text, whatever its language.
    Text(String),
}

/// What is wrong with a text. It never quotes the text, which may hold keys.
struct Fault {
    line: usize,
    cause: String,
}

impl Fault {
    fn at_offset(text: &str, offset: usize, cause: impl Into<String>) -> Self {
        let breaks = text.bytes().take(offset).filter(|&byte| byte == b'\n');
        Self { line: breaks.count() + 1, cause: cause.into() }
    }

    fn in_file(&self, path: &Path) -> Error {
        let message = format!("{}, line {}: {}", path.display(), self.line, self.cause);
        Error::new(ErrorCode::InvalidConfig, message, "mend that line, then run this again")
    }
}

impl Document {
    /// A file that is missing or empty is a document with nothing in it.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, read(path)?)
    }

    pub fn parse(path: &Path, original: Option<Vec<u8>>) -> Result<Self> {
        let is_toml = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        Self::with_content(path, original, |text| match is_toml {
            true => Toml::parse(&text).map(Content::Toml),
            false => Json::parse(&text).map(Content::Json),
        })
    }

    /// It has no values, only [`Self::text`].
    pub fn plain(path: &Path, original: Option<Vec<u8>>) -> Result<Self> {
        Self::with_content(path, original, |text| Ok(Content::Text(text)))
    }

    fn with_content(
        path: &Path,
        original: Option<Vec<u8>>,
        parse: impl FnOnce(String) -> Result<Content, Fault>,
    ) -> Result<Self> {
        let bytes = original.as_deref().unwrap_or_default();
        let content = parse(decode(path, bytes)?).map_err(|fault| fault.in_file(path))?;
        let has_bom = bytes.starts_with("\u{feff}".as_bytes());
        Ok(Self { path: path.to_owned(), original, has_bom, content })
    }

    pub fn is_toml(&self) -> bool {
        matches!(self.content, Content::Toml(_))
    }

    /// Null where there is nothing.
    pub fn get(&self, at: &[String]) -> Value {
        match &self.content {
            Content::Json(json) => json.get(at),
            Content::Toml(toml) => toml.get(at),
            Content::Text(_) => Value::Null,
        }
    }

    /// The keys of a table, in the file's order.
    pub fn keys(&self, at: &[String]) -> Vec<String> {
        match &self.content {
            Content::Json(json) => json.keys(at),
            Content::Toml(toml) => toml.keys(at),
            Content::Text(_) => Vec::new(),
        }
    }

    /// Agents differ in which of two equal keys they take, so a value with one is ambiguous.
    pub fn check_unambiguous(&self, at: &[String]) -> Result<()> {
        let Content::Json(json) = &self.content else { return Ok(()) };
        json.repetition(at).map_or(Ok(()), |fault| Err(fault.in_file(&self.path)))
    }

    pub fn set(&mut self, at: &[String], value: &Value) -> Result<()> {
        let done = match &mut self.content {
            Content::Json(json) => json.edit().and_then(|tree| tree.set(at, value)),
            Content::Toml(toml) => toml.set(at, value),
            Content::Text(_) => None,
        };
        done.ok_or_else(|| self.misshapen(at))
    }

    pub fn remove(&mut self, at: &[String]) {
        match &mut self.content {
            Content::Json(json) => json.edit().and_then(|tree| tree.remove(at)),
            Content::Toml(toml) => toml.remove(at),
            Content::Text(_) => None,
        };
    }

    /// Adds a key just after its sibling `after`, for a table whose order matters.
    pub fn insert(&mut self, at: &[String], value: &Value, after: &str) -> Result<()> {
        let done = self.json().and_then(|tree| tree.insert(at, value, after));
        done.ok_or_else(|| self.misshapen(at))
    }

    /// Adds to a list, at its end or just after an item. Only JSON files have lists that Gatepost adds to.
    pub fn push(&mut self, at: &[String], value: &Value, after: Option<&Value>) -> Result<()> {
        let done = self.json().and_then(|tree| tree.push(at, value, after));
        done.ok_or_else(|| self.misshapen(at))
    }

    pub fn pull(&mut self, at: &[String], value: &Value) {
        if let Some(tree) = self.json() {
            tree.pull(at, value);
        }
    }

    /// Makes a value what it is in `other`, comments included, or removes it if it is not there.
    pub fn copy(&mut self, at: &[String], other: &Self) -> Result<()> {
        if other.get(at).is_null() {
            self.remove(at);
            return Ok(());
        }
        let done = match (&mut self.content, &other.content) {
            (Content::Json(json), Content::Json(other)) => {
                json.edit().zip(other.text_at(at)).and_then(|(tree, text)| tree.splice(at, text))
            }
            (Content::Toml(toml), Content::Toml(other)) => toml.copy(at, other),
            _ => None,
        };
        done.ok_or_else(|| self.misshapen(at))
    }

    pub fn text(&self) -> String {
        match &self.content {
            Content::Json(json) => json.text(),
            Content::Toml(toml) => toml.text(),
            Content::Text(text) => text.clone(),
        }
    }

    pub fn set_text(&mut self, text: String) {
        self.content = Content::Text(text);
    }

    /// Always UTF-8, which every agent reads.
    pub fn bytes(&self) -> Vec<u8> {
        [if self.has_bom { "\u{feff}" } else { "" }, &self.text()].concat().into_bytes()
    }

    fn json(&mut self) -> Option<&mut json::Tree> {
        match &mut self.content {
            Content::Json(json) => json.edit(),
            Content::Toml(_) | Content::Text(_) => None,
        }
    }

    fn misshapen(&self, at: &[String]) -> Error {
        let message = format!("{}: there is no place for {}", self.path.display(), at.join("."));
        let hint = "check the type of each of those keys, then run this again";
        Error::new(ErrorCode::InvalidConfig, message, hint)
    }
}

/// Nothing if the file is missing.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(io::Error::other("it is not a regular file of at most 64 MiB"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    };
    match read() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| {
            let message = format!("cannot read {}: {cause}", path.display());
            Error::new(ErrorCode::InvalidConfig, message, "check the path and its permissions")
        }),
    }
}

pub fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
    let mut error = Fault::at_offset(&text, offset, "this is not UTF-8 text").in_file(path);
    error.hint = "save the file as UTF-8, then run this again".to_owned();
    Err(error)
}

/// Nothing if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    read(path)?.map(|bytes| decode(path, &bytes)).transpose()
}
