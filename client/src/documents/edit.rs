//! One change to an agent's file, and its reverse. The ledger keeps these, so none holds a key.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    At, Document, below,
    matchers::Group,
    place::Place,
    transport::{TRANSPORT_KEYS, gatepost_command, program_place},
};

/// By file, in the order in which the files are written.
pub type Edits = Vec<(PathBuf, Step)>;

pub fn by_file(edits: Edits) -> IndexMap<PathBuf, Vec<Step>> {
    let mut groups = IndexMap::<PathBuf, Vec<Step>>::new();
    edits.into_iter().for_each(|(file, step)| groups.entry(file).or_default().push(step));
    groups
}

/// An edit with what it is for, by which it is found again when it is no longer wanted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(flatten)]
    pub edit: Edit,
    #[serde(default)]
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It is an entry, or makes room for other edits.
    #[default]
    Structure,
    Guard,
    /// It has the agent leave the asking about that entry's tools to Gatepost.
    Handover(Place),
    /// It was an entry, which Gatepost itself has since taken out.
    TakenOut,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "edit", rename_all = "snake_case")]
pub enum Edit {
    /// Makes an entry reach its server by these settings. The agent's own settings in it stay.
    Entry { at: At, with: IndexMap<String, Value> },
    Set {
        at: At,
        value: Value,
        /// The key that a new one follows, if it is not to be the last.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        after: Option<String>,
    },
    Push {
        at: At,
        value: Value,
        /// The item that it follows, if it is not to be the last.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        after: Option<Value>,
    },
    /// A block of text in a file that has no other kind of edit.
    File { text: String },
}

impl Edit {
    /// Whether the file already is as this edit would make it.
    pub fn is_made_in(&self, file: &Path) -> Result<bool> {
        Ok(!self.is_needed(&self.document(file, super::read(file)?)?))
    }

    pub fn set(at: At, value: impl Into<Value>) -> Self {
        Self::Set { at, value: value.into(), after: None }
    }

    pub fn push(at: At, value: impl Into<Value>) -> Self {
        Self::Push { at, value: value.into(), after: None }
    }

    pub fn to(self, file: &Path, purpose: Purpose) -> (PathBuf, Step) {
        (file.to_owned(), Step { edit: self, purpose })
    }

    /// The file in the form that this kind of edit works on.
    pub fn document(&self, file: &Path, bytes: Option<Vec<u8>>) -> Result<Document> {
        match self {
            Self::File { .. } => Document::plain(file, bytes),
            _ => Document::parse(file, bytes),
        }
    }

    /// Where it takes the place of a value, which only a backup could then bring back.
    pub fn replaces_at(&self) -> Option<&At> {
        match self {
            Self::Entry { at, .. } | Self::Set { at, .. } => Some(at),
            Self::Push { .. } | Self::File { .. } => None,
        }
    }

    pub fn is_needed(&self, document: &Document) -> bool {
        match self {
            Self::Set { at, value, .. } => document.get(at) != *value,
            Self::Push { at, value, .. } => match Group::of(value) {
                Some(group) => !group.is_in(&document.get(at)),
                None => !document.get(at).as_array().is_some_and(|list| list.contains(value)),
            },
            Self::File { text } => !document.text().contains(text),
            Self::Entry { .. } => true,
        }
    }

    pub fn apply(&self, document: &mut Document) -> Result<()> {
        match self {
            Self::Entry { at, with } => {
                with.iter().try_for_each(|(key, value)| document.set(&below(at, key), value))?;
                let others = TRANSPORT_KEYS.iter().filter(|key| !with.contains_key(**key));
                others.for_each(|key| document.remove(&below(at, key)));
                Ok(())
            }
            Self::Set { at, value, after } => {
                document.check_unambiguous(at).and_then(|()| match after {
                    Some(after) => document.insert(at, value, after),
                    None => document.set(at, value),
                })
            }
            Self::Push { at, value, after } => {
                document.check_unambiguous(at).and_then(|()| match Group::of(value) {
                    Some(group) => group.add(at, document),
                    None => document.push(at, value, after.as_ref()),
                })
            }
            Self::File { text } => {
                let old = document.text();
                let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
                document.set_text([&old, gap, text].concat());
                Ok(())
            }
        }
    }

    /// What the person has changed since stays as they have it. Says whether nothing of `before` is lost.
    pub fn revert(&self, document: &mut Document, before: &Document) -> Result<bool> {
        let at = match self {
            Self::Entry { at, .. } if gatepost_command(&document.get(at)).is_none() => {
                return Ok(before.get(at).is_null() || before.get(at) == document.get(at));
            }
            Self::Entry { at, with } => restore_entry(at, with, document, before).map(|()| at)?,
            Self::Set { at, value, .. } if document.get(at) == *value => {
                document.copy(at, before).map(|()| at)?
            }
            Self::Push { at, value, .. } => {
                match Group::of(value) {
                    Some(group) => group.remove(at, document)?,
                    None => document.pull(at, value),
                }
                at
            }
            Self::File { text } => {
                document.set_text(document.text().replacen(text, "", 1));
                return Ok(true);
            }
            Self::Set { .. } => return Ok(true),
        };
        for length in (1..=at.len()).rev() {
            let holder = document.get(&at[..length]);
            let is_empty = holder.as_array().is_some_and(Vec::is_empty)
                || holder.as_object().is_some_and(|it| it.is_empty());
            if is_empty && before.get(&at[..length]).is_null() {
                document.remove(&at[..length]);
            }
        }
        Ok(true)
    }
}

fn restore_entry(
    at: &[String],
    written: &IndexMap<String, Value>,
    document: &mut Document,
    before: &Document,
) -> Result<()> {
    let now = Document::parse(&document.path, Some(document.bytes()))?;
    document.copy(at, before)?;
    if before.get(at).is_null() {
        return Ok(());
    }
    // A variable that was added to Gatepost's entry was meant for the server.
    let (from, to) = (program_place(&now, at), program_place(before, at));
    for table in
        ["env", "environment"].into_iter().filter(|_| !before.get(&below(&to, "command")).is_null())
    {
        let is_added = |name: &String| written.get(table).is_none_or(|ours| ours[name].is_null());
        for name in now.keys(&below(&from, table)).into_iter().filter(is_added) {
            let value = now.get(&below(&below(&from, table), &name));
            document.set(&below(&below(&to, table), &name), &value)?;
        }
    }
    let own_keys = [now.keys(at), before.keys(at)]
        .concat()
        .into_iter()
        .filter(|key| !TRANSPORT_KEYS.contains(&&**key));
    let mut edited =
        own_keys.map(|key| below(at, &key)).filter(|key| now.get(key) != before.get(key));
    edited.try_for_each(|key| document.copy(&key, &now))
}
