//! An agent's conversations, which can be resumed on either side of the sandbox.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use gatepost_proto::{MixedHistory, text};
use rustix::fs::FileType;
use serde_json::Value;

use super::private_file::PrivateFile;
use super::store::{self, Store};
use crate::platform::files;

/// Each start looks at the newest conversations of all projects.
const MAX_LOOKED_AT: usize = 3000;
const MAX_COPIED_BYTES: u64 = 512 << 20;
const MAX_FIRST_LINE_BYTES: u64 = 1 << 20;
/// A conversation names its directory within its first few bytes, which saves reading the others.
const START_BYTES: usize = 4096;
/// Two files that end alike over this length are taken for the same conversation.
const COMPARED_BYTES: u64 = 64 << 10;

/// The length of each conversation when both sides last had it.
type Lengths = BTreeMap<PathBuf, u64>;

pub fn copy_in(mixed: &MixedHistory, project: &Path, store: &Store) -> io::Result<()> {
    let outside = PrivateFile { top: mixed.path.clone(), rest: PathBuf::new() };
    let inside = store.file(&mixed.path)?;
    let known: Lengths = store.recall(&mixed.path);
    let (mut copied, mut budget) = (Lengths::new(), MAX_COPIED_BYTES);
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
pub fn copy_out(mixed: &MixedHistory, project: &Path, store: &Store) -> Vec<String> {
    let Ok(inside) = store.file(&mixed.path) else { return Vec::new() };
    let known: Lengths = store.recall(&mixed.path);
    let (mut copied, mut budget, mut notes) = (Lengths::new(), MAX_COPIED_BYTES, Vec::new());
    for name in conversations(&inside).into_iter().take(MAX_LOOKED_AT) {
        let Ok(source) = inside.join(&name).open() else { continue };
        let length = source.metadata().map_or(0, |it| it.len());
        if known.get(&name) == Some(&length) || !is_of_project(&source, mixed, project) {
            continue;
        }
        let _turn = store::take_turn();
        match append(&source, length, &mixed.path.join(&name), &mut budget) {
            Ok(()) => drop(copied.insert(name, length)),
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

/// Nothing that the person has is ever changed or removed.
fn append(source: &File, length: u64, target: &Path, budget: &mut u64) -> io::Result<()> {
    let start = target.metadata().map_or(0, |it| it.len());
    *budget =
        budget.checked_sub(length.saturating_sub(start)).ok_or(io::ErrorKind::FileTooLarge)?;
    if let Some(directory) = target.parent().filter(|it| !it.exists()) {
        files::private_dir(directory).map_err(io::Error::other)?;
    }
    let mut file = files::private_file().append(true).open(target)?;
    let end_of = |file: &File| {
        let end = start.min(length);
        let mut bytes = vec![0; end.min(COMPARED_BYTES) as usize];
        file.read_exact_at(&mut bytes, end.saturating_sub(COMPARED_BYTES)).map(|()| bytes)
    };
    if end_of(&file)? != end_of(source)? {
        return Err(io::Error::other("it has gone on in another way outside"));
    }
    let mut rest = source;
    rest.seek(SeekFrom::Start(start))?;
    io::copy(&mut rest.take(length.saturating_sub(start)), &mut file).map(drop)
}

fn note_lengths(copied: Lengths, mixed: &MixedHistory, store: &Store) -> io::Result<()> {
    if copied.is_empty() {
        return Ok(());
    }
    let _turn = store::take_turn();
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
            directory.is_some_and(|it| Path::new(it).starts_with(project))
        })
}

/// The agent outside would read and write through a link in its history, and hang on a pipe.
pub fn remove_links(directory: &Path) -> Vec<String> {
    let top = PrivateFile { top: directory.to_owned(), rest: PathBuf::new() };
    let (found, mut is_whole) = top.files();
    let mut removed = Vec::new();
    for (name, _) in found.iter().filter(|(_, kind)| *kind != FileType::RegularFile) {
        let path = directory.join(name);
        // Agents link the files of their own history to each other.
        let is_harmless =
            path.canonicalize().is_ok_and(|real| real.starts_with(directory) && real.is_file());
        match is_harmless || top.join(name).remove().is_ok() {
            true => removed.extend((!is_harmless).then(|| printable(name))),
            false => is_whole = false,
        }
    }
    let directory = directory.display();
    let names = text::excerpt(&removed.join(", "), 200);
    let of_removed = (!removed.is_empty()).then(|| {
        format!("these were no plain history, and were removed from {directory}: {names}")
    });
    let of_rest = (!is_whole).then(|| format!("not all of {directory} could be checked; look for links there before you resume a conversation"));
    of_removed.into_iter().chain(of_rest).collect()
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
        let store = Store::new(&needs, &disk.0.join("private"));
        files::private_dir(&store.directory(&directory)).unwrap();
        let mixed = MixedHistory { path: directory.join("all"), directory_at: "/in".to_owned() };
        let (inside, outside) = (store.directory(&directory).join("all/1"), mixed.path.join("1"));
        let (own, other) = ("{\"in\":\"/app/src\"}\n", "{\"in\":\"/apple\"}\n");
        for (name, text) in [("own", own), ("changed", own), ("deleted", own), ("other", other)] {
            fs::write(outside.join(name).with_extension("jsonl"), text).unwrap();
        }
        copy_in(&mixed, project, &store).unwrap();
        assert!(!inside.join("other.jsonl").exists());

        let longer = format!("{own}more\n");
        fs::remove_file(outside.join("deleted.jsonl")).unwrap();
        let changed = "{\"in\":\"/app/else\"}\n";
        for (name, text) in
            [("own", &*longer), ("new", own), ("changed", changed), ("planted", other)]
        {
            fs::write(inside.join(name).with_extension("jsonl"), text).unwrap();
        }
        assert_eq!(copy_out(&mixed, project, &store).len(), 1);
        let texts = ["own", "new", "changed", "planted", "deleted"].map(|name| {
            fs::read_to_string(outside.join(name).with_extension("jsonl")).unwrap_or_default()
        });
        assert_eq!(texts, [&*longer, own, own, "", ""]);
    }

    #[test]
    fn a_link_that_leads_out_of_shared_history_is_removed_and_named() {
        let disk = Disk::with(&["chats/a", "chats/same -> a", "chats/deep/out -> ../../user/key"]);
        let notes = remove_links(&disk.0.join("chats"));
        assert!(notes.len() == 1 && notes[0].ends_with("deep/out"), "{notes:?}");
        let exist = ["chats/same", "chats/deep/out", "user/key"].map(|it| disk.0.join(it).exists());
        assert_eq!(exist, [true, false, true]);
    }
}
