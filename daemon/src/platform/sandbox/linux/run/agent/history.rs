//! An agent's conversations, which can be resumed on either side of the sandbox.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use gatepost_proto::{MixedHistory, SharedHistory, text};
use rustix::fs::FileType;
use serde_json::Value;

use super::private_file::PrivateFile;
use super::store::{self, AgentStore};
use crate::platform::files;

/// Each start looks at the newest conversations of all projects.
const MAX_LOOKED_AT: usize = 3000;
const MAX_COPIED_BYTES: u64 = 512 << 20;
const MAX_FIRST_LINE_BYTES: u64 = 1 << 20;
/// A conversation names its directory within its first few bytes, which saves reading the others.
const START_BYTES: usize = 4096;
const MAX_LINE_BYTES: u64 = 32 << 20;

/// The length of each conversation when both sides last had it.
type Lengths = BTreeMap<PathBuf, u64>;

pub fn copy_in(mixed: &MixedHistory, project: &Path, store: &AgentStore) -> io::Result<()> {
    let outside = PrivateFile { top: mixed.path.clone(), rest: PathBuf::new() };
    let inside = store.file(&mixed.path)?;
    let known: Lengths = store.recall(&mixed.path);
    let mut copied = Lengths::new();
    let mut budget = MAX_COPIED_BYTES;
    for name in conversations(&outside).into_iter().take(MAX_LOOKED_AT) {
        let Ok(source) = outside.join(&name).open() else { continue };
        let status = source.metadata()?;
        let target = inside.join(&name);
        let length_inside = target.open().and_then(|it| it.metadata()).ok().map(|it| it.len());
        // One that has grown inside is still going on, or has gone another way.
        let is_stale =
            length_inside.is_none_or(|it| known.get(&name) == Some(&it) && it != status.len());
        if is_stale && status.len() <= budget && is_of_project(&source, mixed, project) {
            budget -= status.len();
            target.replace_with(|file| {
                (&source).rewind()?;
                io::copy(&mut (&source).take(status.len()), file)?;
                file.set_modified(status.modified()?)
            })?;
            copied.insert(name, status.len());
        }
    }
    note_lengths(copied, mixed, store)
}

/// Adds to the person's history what has been said inside, and says what it could not add.
pub fn copy_out(mixed: &MixedHistory, project: &Path, store: &AgentStore) -> Vec<String> {
    let Ok(inside) = store.file(&mixed.path) else { return Vec::new() };
    let known: Lengths = store.recall(&mixed.path);
    let mut copied = Lengths::new();
    let mut budget = MAX_COPIED_BYTES;
    let mut notes = Vec::new();
    for name in conversations(&inside).into_iter().take(MAX_LOOKED_AT) {
        let Ok(source) = inside.join(&name).open() else { continue };
        let length = source.metadata().map_or(0, |it| it.len());
        if known.get(&name) == Some(&length) || !is_of_project(&source, mixed, project) {
            continue;
        }
        let start = known.get(&name).copied().unwrap_or(0);
        let added = Added { source, start, mixed, project };
        let append = |_turn| added.append_to(&mixed.path.join(&name), &mut budget);
        match store::take_turn().and_then(append) {
            Ok(length) => drop(copied.insert(name, length)),
            Err(cause) if notes.is_empty() => notes.push(format!(
                "the conversation {} can be resumed only inside: {cause}",
                printable(&name)
            )),
            Err(_) => {}
        }
    }
    // Without the record, the next run only compares the files again.
    let _ = note_lengths(copied, mixed, store);
    notes
}

/// What a conversation has inside from `start` on.
struct Added<'a> {
    source: File,
    start: u64,
    mixed: &'a MixedHistory,
    project: &'a Path,
}

impl Added<'_> {
    /// Nothing that the person has is ever changed or removed. It gives the new length.
    fn append_to(mut self, target: &Path, budget: &mut u64) -> io::Result<u64> {
        if target.metadata().map_or(0, |it| it.len()) != self.start {
            return Err(io::Error::other("it has changed outside too"));
        }
        self.source.seek(SeekFrom::Start(self.start))?;
        let mut reader = BufReader::new(&self.source);
        let mut length = self.start;
        let mut opened = None;
        loop {
            let mut line = Vec::new();
            reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
            *budget = budget.checked_sub(line.len() as u64).ok_or(ErrorKind::FileTooLarge)?;
            if !line.ends_with(b"\n") {
                let is_cut = line.len() as u64 == MAX_LINE_BYTES;
                return if is_cut { Err(ErrorKind::FileTooLarge.into()) } else { Ok(length) };
            }
            let value = serde_json::from_slice(&line).unwrap_or(Value::Null);
            if value.is_null() || self.has_settings(&value) {
                if length == 0 {
                    return Err(io::Error::other("it has directories outside the project"));
                }
                line = self.emptied(value, line.len());
            }
            let file = match &mut opened {
                Some(file) => file,
                None => opened.insert(open_to_append(target)?),
            };
            file.write_all(&line)?;
            length += line.len() as u64;
        }
    }

    fn has_settings(&self, value: &Value) -> bool {
        let is_foreign = |directories: &Value| {
            let list =
                directories.as_array().map_or(std::slice::from_ref(directories), Vec::as_slice);
            list.iter().filter_map(Value::as_str).any(|it| !is_within(it, self.project))
        };
        let is_setting = |(key, value): (&String, &Value)| {
            self.mixed.keys_of_settings.contains(key)
                || self.mixed.keys_of_directories.contains(key) && is_foreign(value)
                || self.has_settings(value)
        };
        match value {
            Value::Object(members) => members.iter().any(is_setting),
            Value::Array(items) => items.iter().any(|it| self.has_settings(it)),
            _ => false,
        }
    }

    /// The agent counts lines and bytes, so the line keeps its numbers, its time and its length.
    fn emptied(&self, value: Value, length: usize) -> Vec<u8> {
        let mut members =
            if let Value::Object(members) = value { members } else { Default::default() };
        members.retain(|_, it| {
            it.is_number() || it.as_str().is_some_and(|it| it.parse::<jiff::Timestamp>().is_ok())
        });
        members.extend(self.mixed.empty_line.as_object().cloned().unwrap_or_default());
        let mut line = Value::Object(members).to_string().into_bytes();
        if line.len() >= length {
            line.clear();
        }
        line.resize(length - 1, b' ');
        line.push(b'\n');
        line
    }
}

fn open_to_append(path: &Path) -> io::Result<File> {
    if let Some(directory) = path.parent().filter(|it| !it.exists()) {
        files::private_dir(directory).map_err(io::Error::other)?;
    }
    files::private_file().append(true).open(path)
}

/// A link in the project may lead anywhere.
fn is_within(directory: &str, project: &Path) -> bool {
    let directory = Path::new(directory.trim_start_matches("file://"));
    let real = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
    real.starts_with(project) && !real.components().any(|it| it == Component::ParentDir)
}

fn note_lengths(copied: Lengths, mixed: &MixedHistory, store: &AgentStore) -> io::Result<()> {
    if copied.is_empty() {
        return Ok(());
    }
    let _turn = store::take_turn()?;
    let mut all: Lengths = store.recall(&mixed.path);
    all.extend(copied);
    store.note(&mixed.path, &all)
}

/// Their names begin with their dates, and the newest come first.
fn conversations(directory: &PrivateFile) -> Vec<PathBuf> {
    let names = directory.files().0.into_iter().map(|(name, _)| name);
    let mut names =
        Vec::from_iter(names.filter(|it| it.to_str().is_some_and(|it| it.ends_with(".jsonl"))));
    names.sort_by(|one, other| other.cmp(one));
    names
}

fn is_of_project(file: &File, mixed: &MixedHistory, project: &Path) -> bool {
    let mut reader = BufReader::with_capacity(START_BYTES, file.take(MAX_FIRST_LINE_BYTES));
    let quoted = Value::from(project.to_string_lossy()).to_string();
    let name = quoted.trim_end_matches('"').as_bytes();
    let mut line = String::new();
    reader.fill_buf().is_ok_and(|start| memchr::memmem::find(start, name).is_some())
        && reader.read_line(&mut line).is_ok()
        && serde_json::from_str::<Value>(&line).is_ok_and(|first| {
            let directory = first.pointer(&mixed.directory_at).and_then(Value::as_str);
            directory.is_some_and(|it| is_within(it, project))
        })
}

/// The agent outside would read and write through a link in its history, and hang on a pipe.
/// `read_only` has the paths that the sandbox could not write.
pub fn remove_links(shared: &SharedHistory, read_only: &[PathBuf]) -> Vec<String> {
    let top = PrivateFile { top: shared.path.clone(), rest: PathBuf::new() };
    let (found, mut is_whole) = top.files();
    let is_as_before = |name: &PathBuf| {
        let target = shared.path.join(name).read_link();
        target.is_ok_and(|target| shared.links.get(name) == Some(&target))
    };
    let replaced =
        Vec::from_iter(shared.links.keys().filter(|it| !is_as_before(it)).map(|it| printable(it)));
    let mut removed = Vec::new();
    for (name, _) in found.iter().filter(|(_, kind)| *kind != FileType::RegularFile) {
        let was_read_only = read_only
            .contains(&shared.path.join(name.iter().next().unwrap_or_default()))
            && name.components().count() > 1;
        if !was_read_only && !is_as_before(name) {
            is_whole &= top.join(name).remove().is_ok();
            removed.push(printable(name));
        }
    }
    let directory = shared.path.display();
    let mut notes = Vec::new();
    for (names, fate) in [
        (removed, "were no plain history, and were removed"),
        (replaced, "were links of yours, and have been replaced"),
    ] {
        if !names.is_empty() {
            notes.push(format!(
                "these files in {directory} {fate}: {}",
                text::excerpt(&names.join(", "), 200)
            ));
        }
    }
    if !is_whole {
        notes.push(format!(
            "not all of {directory} could be checked; look for links there before \
            you resume a conversation"
        ));
    }
    notes
}

fn printable(name: &Path) -> String {
    name.to_string_lossy().escape_debug().to_string()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use gatepost_proto::AgentNeeds;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn only_this_projects_conversations_go_in_and_only_what_was_added_comes_out() {
        let disk = Disk::with(&["kit/all/1/own.jsonl"]);
        let (directory, project) = (disk.0.join("kit"), Path::new("/app"));
        let needs = AgentNeeds::new("kit".parse().unwrap()).with_directories([directory.clone()]);
        let store = AgentStore::new(&needs, &disk.0.join("private"));
        files::private_dir(&store.directory(&directory)).unwrap();
        let mixed = MixedHistory {
            path: directory.join("all"),
            directory_at: "/in".to_owned(),
            keys_of_settings: vec!["mode".to_owned()],
            keys_of_directories: vec!["in".to_owned()],
            empty_line: serde_json::json!({ "a": 0 }),
        };
        let (inside, outside) = (store.directory(&directory).join("all/1"), mixed.path.join("1"));
        let (own, other) = ("{\"in\":\"/app/src\"}\n", "{\"in\":\"/apple\"}\n");
        for (name, text) in [("own", own), ("changed", own), ("deleted", own), ("other", other)] {
            fs::write(outside.join(name).with_extension("jsonl"), text).unwrap();
        }
        copy_in(&mixed, project, &store).unwrap();
        assert!(!inside.join("other.jsonl").exists());

        let said = format!("{own}[\"said\"]\n");
        let settings = "{\"n\":1,\"b\":[{\"mode\":2}]}\n{\"in\":\"/app/..\"}\n[\"unfinished";
        let longer = said.clone() + settings;
        fs::remove_file(outside.join("deleted.jsonl")).unwrap();
        fs::write(outside.join("changed.jsonl"), &said).unwrap();
        for (name, text) in
            [("own", &*longer), ("new", own), ("changed", &longer), ("planted", other)]
        {
            fs::write(inside.join(name).with_extension("jsonl"), text).unwrap();
        }
        assert_eq!(copy_out(&mixed, project, &store).len(), 1);
        let texts = ["own", "new", "changed", "planted", "deleted"].map(|name| {
            fs::read_to_string(outside.join(name).with_extension("jsonl")).unwrap_or_default()
        });
        let emptied = format!("{said}{:24}\n{:16}\n", "{\"a\":0,\"n\":1}", "{\"a\":0}");
        assert_eq!(texts, [&*emptied, own, &said, "", ""]);
    }

    #[test]
    fn a_new_link_in_shared_history_is_removed_and_named_and_the_persons_own_stay() {
        let files = ["chats/own -> a", "chats/notes/own -> a", "chats/deep/out -> ../../user/key"];
        let disk = Disk::with(&files);
        let path = disk.0.join("chats");
        let shared =
            SharedHistory { path: path.clone(), links: [("own".into(), "a".into())].into() };
        let notes = remove_links(&shared, &[path.join("notes")]);
        assert!(notes.len() == 1 && notes[0].ends_with(": deep/out"), "{notes:?}");
        let stay = ["own", "notes/own", "deep/out"].map(|it| path.join(it).is_symlink());
        assert_eq!(stay, [true, true, false]);
    }
}
