//! What `config.toml` means, and how commands edit its text without losing comments.

use std::{ops::Range, path::PathBuf, sync::Arc};

use gatepost_proto::{Error, ErrorCode, LabelSettings, Mode, Name, Period, Result, text};
use indexmap::IndexMap;
use serde::Deserialize;
use toml_edit::{Document, DocumentMut, Item, Table, Value};
use url::Url;

use super::{Definition, root::shown};

const SIGN_IN_TIMEOUT: Period = Period::seconds(300);

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub key_file: Option<PathBuf>,
    pub sign_in_timeout: Period,
    pub endpoint_port: Option<u16>,
    /// In the order of the file, which decides between equal tool names.
    pub labels: IndexMap<Name, Arc<Definition>>,
    pub profiles: IndexMap<Name, Profile>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub mode: Mode,
    /// Just under the minute after which many hosts give up on a call.
    pub approval_wait: Period,
    pub approval_timeout: Period,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            mode: Mode::Ask,
            approval_wait: Period::seconds(50),
            approval_timeout: Period::seconds(600),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    key_file: Option<PathBuf>,
    sign_in_timeout: Option<Period>,
    endpoint_port: Option<u16>,
    servers: IndexMap<Name, LabelSettings>,
    apis: IndexMap<Name, LabelSettings>,
    profiles: IndexMap<Name, Profile>,
}

/// What is wrong with a config's text. It never quotes the text, which may hold a key.
#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl Config {
    pub fn parse(source: &str) -> Result<Self, Fault> {
        let fault = |span: Option<Range<usize>>, message: &str| Fault {
            line: 1 + source
                .bytes()
                .take(span.unwrap_or_default().start)
                .filter(|&byte| byte == b'\n')
                .count(),
            message: without_value(message),
        };
        let document = Document::parse(source.to_owned())
            .map_err(|error| fault(error.span(), error.message()))?;
        let key_span =
            |section: &str, key: &str| document.get(section)?.as_table_like()?.key(key)?.span();
        let mut file: File = toml_edit::de::from_document(document.clone())
            .map_err(|error| fault(error.span(), error.message()))?;

        let mut labels = IndexMap::new();
        for (api, entries) in [(false, file.servers), (true, file.apis)] {
            for (label, settings) in entries {
                let at = |message: &str| {
                    fault(key_span(section(api), &label), &format!("{label}: {message}"))
                };
                let definition = Definition::new(label.clone(), api, settings);
                let definition =
                    definition.map_err(|error| at(&format!("{error}; {}", error.hint)))?;
                if labels.insert(label.clone(), Arc::new(definition)).is_some() {
                    return Err(at("a server and an API cannot have the same label"));
                }
            }
        }
        if file.key_file.as_ref().is_some_and(|path| !path.is_absolute()) {
            let span = document.get("key_file").and_then(Item::span);
            return Err(fault(
                span,
                "key_file is not an absolute path; give the whole path, without ~",
            ));
        }
        file.profiles.entry(Name::default_profile()).or_default();
        Ok(Self {
            key_file: file.key_file,
            sign_in_timeout: file.sign_in_timeout.unwrap_or(SIGN_IN_TIMEOUT),
            endpoint_port: file.endpoint_port,
            labels,
            profiles: file.profiles,
        })
    }

    pub fn label(&self, label: &Name) -> Result<&Arc<Definition>> {
        self.labels.get(label).ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no server or API named {label}"),
                "gatepost status lists them",
            )
        })
    }

    pub fn server(&self, label: &Name) -> Result<&Arc<Definition>> {
        Some(self.label(label)?).filter(|definition| !definition.is_api()).ok_or_else(|| {
            Error::invalid(
                format!("{label} is an API, which has no tools"),
                "use gatepost fetch or gatepost token",
            )
        })
    }

    pub fn servers(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.labels.values().filter(|definition| !definition.is_api())
    }

    pub fn profile(&self, name: &Name) -> Result<&Profile> {
        self.profiles.get(name).ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no profile named {name}"),
                "gatepost status lists them",
            )
        })
    }

    /// The label whose root covers `url` most closely, among all or the one named.
    pub fn covering(&self, url: &Url, label: Option<&Name>) -> Result<&Arc<Definition>> {
        let named = label.map(|label| self.label(label)).transpose()?;
        let candidates = self
            .labels
            .values()
            .filter(|definition| named.is_none_or(|named| named.label == definition.label));
        let mut covering: Vec<(usize, &Arc<Definition>)> = candidates
            .filter_map(|definition| {
                Some((definition.root().filter(|root| root.covers(url))?.depth(), definition))
            })
            .collect();
        covering.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
        match covering[..] {
            [(depth, first), (same, second), ..] if depth == same => Err(Error::invalid(
                format!("both {} and {} cover {}", first.label, second.label, shown(url)),
                "choose one with --label",
            )),
            [(_, deepest), ..] => Ok(deepest),
            [] => Err(Error::new(
                ErrorCode::NotFound,
                format!(
                    "{} is not under the root of {}",
                    shown(url),
                    label.map_or("any label", |label| label)
                ),
                "gatepost status lists the roots",
            )),
        }
    }
}

/// Serde quotes a value of the wrong type.
fn without_value(message: &str) -> String {
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) {
        Some((_, expected)) => format!("expected {expected}"),
        None => text::excerpt(message.trim(), 600),
    }
}

fn section(api: bool) -> &'static str {
    if api { "apis" } else { "servers" }
}

pub fn insert_label(document: &mut DocumentMut, definition: &Definition) -> Result<()> {
    let mut entry =
        toml_edit::ser::to_document(&definition.settings).map_err(Error::internal)?.into_table();
    if let Some(oauth) = entry.remove("oauth").and_then(|oauth| oauth.into_table().ok()) {
        entry.insert("oauth", Item::Table(oauth));
    }
    entry.set_implicit(false);
    entry.set_position(None);
    let section = document.entry(section(definition.is_api())).or_insert_with(|| {
        let mut section = Table::new();
        section.set_implicit(true);
        Item::Table(section)
    });
    match section {
        Item::Value(Value::InlineTable(inline)) => {
            drop(inline.insert(&*definition.label, entry.into_inline_table().into()))
        }
        section => section[&*definition.label] = Item::Table(entry),
    }
    Ok(())
}

/// The comments above the label stay: they may be about the whole file, or a label that is commented out.
pub fn remove_label(document: &mut DocumentMut, definition: &Definition) {
    let section = document.get_mut(section(definition.is_api())).and_then(Item::as_table_like_mut);
    let Some(Item::Table(removed)) = section.and_then(|section| section.remove(&definition.label))
    else {
        return;
    };
    let comments = removed
        .decor()
        .prefix()
        .and_then(|prefix| prefix.as_str())
        .filter(|prefix| prefix.contains('#'));
    let Some(comments) = comments else { return };
    let mut later = Vec::new();
    positions_after(document.as_table(), removed.position(), &mut Vec::new(), &mut later);
    let next = later.into_iter().min().and_then(|(_, path)| {
        path.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?.as_table_mut()
    });
    if let Some(next) = next {
        let own =
            next.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().to_owned();
        next.decor_mut().set_prefix(comments.to_owned() + &own);
    } else {
        let trailing = document.trailing().as_str().unwrap_or_default().to_owned();
        document.set_trailing(comments.to_owned() + &trailing);
    }
}

fn positions_after(
    table: &Table,
    after: Option<isize>,
    path: &mut Vec<String>,
    found: &mut Vec<(Option<isize>, Vec<String>)>,
) {
    for (key, inner) in table.iter().filter_map(|(key, item)| Some((key, item.as_table()?))) {
        path.push(key.to_owned());
        if inner.position() > after && !inner.is_implicit() {
            found.push((inner.position(), path.clone()));
        }
        positions_after(inner, after, path, found);
        path.pop();
    }
}
