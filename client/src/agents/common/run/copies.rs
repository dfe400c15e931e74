//! The copies of an agent's settings that it gets in the sandbox. None ever goes back.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use gatepost_proto::{CopiedFile, Places, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::needs::Needs;
use crate::documents::{At, Document, below};
use crate::files;

impl Needs<'_> {
    /// Gives it this document at the document's own path, read-only.
    pub fn show_copy(&mut self, document: &Document) -> Result<()> {
        self.add_copy(document, None)
    }

    /// The same for a file that it rewrites. Each start makes the copy anew, but for the values at
    /// `lasting`, which stay as the last run in this project left them unless the person has their own.
    pub fn give_copy(&mut self, mut document: Document, lasting: &[At]) -> Result<()> {
        let left_at = self.place_of_copy(&document.path, "left")?;
        // What a run has left may be anything, and is worth no refusal.
        if let Ok(left) = Document::open(&left_at) {
            for at in lasting {
                fill_in(&mut document, at, &left.get(at));
            }
        }
        self.add_copy(&document, Some(left_at))
    }

    fn add_copy(&mut self, document: &Document, left_at: Option<PathBuf>) -> Result<()> {
        let source = self.place_of_copy(&document.path, "given")?;
        let content = document.bytes();
        if !fs::read(&source).is_ok_and(|old| old == content) {
            files::replace(&source, &content)?;
        }
        self.agent.copies.push(CopiedFile { path: document.path.clone(), source, left_at });
        Ok(())
    }

    fn place_of_copy(&self, path: &Path, kind: &str) -> Result<PathBuf> {
        let both = [&self.agent.project, path].map(|it| it.as_os_str().as_encoded_bytes());
        // A run whose keys are replaced never shares a copy with one that has them.
        let replaced = self.agent.replaced_keys.iter().map(String::as_bytes);
        let parts = Vec::from_iter(both.into_iter().chain(replaced));
        let digest = URL_SAFE_NO_PAD.encode(&Sha256::digest(parts.join(&0))[..12]);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let directory = Places::from_env()?.state_dir().join("agent-settings");
        Ok(directory.join(self.host().name()).join(format!("{kind}-{digest}-{name}")))
    }
}

/// Adds what the document lacks of a value. An agent writes `false` for what was never asked.
fn fill_in(document: &mut Document, at: &[String], value: &Value) {
    match (document.get(at), value) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().for_each(|(key, value)| fill_in(document, &below(at, key), value));
        }
        (Value::Null, _) | (Value::Bool(false), Value::Bool(true)) if !value.is_null() => {
            // Where the person's file has no place for it, it is dropped.
            let _ = document.set(at, value);
        }
        _ => {}
    }
}

/// Takes the other keys out of a table, and gives their names.
pub fn keep_only(
    document: &mut Document,
    table: &[String],
    is_kept: impl Fn(&str, &Value) -> bool,
) -> Vec<String> {
    let members = document.get(table);
    let mut others = document.keys(table);
    others.retain(|key| !is_kept(key, &members[key]));
    others.iter().for_each(|key| document.remove(&below(table, key)));
    others
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_lasts_from_a_run_never_replaces_what_the_person_has() {
        let own = json!({ "a": { "theme": "dark", "trusted": false } }).to_string();
        let mut document = Document::parse("a.json".as_ref(), Some(own.into())).unwrap();
        let left = json!({ "theme": "light", "trusted": true, "seen": 1 });
        fill_in(&mut document, &["a".to_owned()], &left);
        assert_eq!(
            document.get(&[]),
            json!({ "a": { "theme": "dark", "trusted": true, "seen": 1 } })
        );
    }
}
