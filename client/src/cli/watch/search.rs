//! The search of finished calls, which has the keyboard while it is open.

use std::{collections::BTreeMap, mem, sync::mpsc::Sender};

use gatepost_proto::{AuditEntry, AuditKind, Result};
use ratatui::crossterm::event::KeyCode;

use super::line_editor::LineEditor;
use crate::failure::with_hint;

pub const MAX_FOUND: usize = 500;
const MAX_WORDS_BYTES: usize = 200;
const PAGE_ROWS: isize = 10;

/// The words that the person has typed, and the latest calls that have them.
pub struct Search {
    pub editor: LineEditor,
    /// By their ids.
    pub found: BTreeMap<i64, AuditEntry>,
    pub state: State,
    /// The calls that came or changed while the daemon was searching, which its answer may lack.
    meanwhile: BTreeMap<i64, AuditEntry>,
    /// The id of the call that the person has moved to. Without one, the newest is chosen.
    chosen: Option<i64>,
    /// Takes the words to the thread that asks the daemon.
    searcher: Sender<String>,
}

pub enum State {
    /// What is found may still be that of earlier words.
    Searching,
    Done,
    Failed(String),
}

impl Search {
    pub fn open(searcher: Sender<String>) -> Self {
        let _ = searcher.send(String::new());
        let editor = LineEditor::new(String::new(), MAX_WORDS_BYTES);
        Self {
            editor,
            found: BTreeMap::new(),
            state: State::Searching,
            meanwhile: BTreeMap::new(),
            chosen: None,
            searcher,
        }
    }

    pub fn take_key(&mut self, code: KeyCode, is_chord: bool) {
        match code {
            KeyCode::Down => self.step(1),
            KeyCode::Up => self.step(-1),
            KeyCode::PageDown => self.step(PAGE_ROWS),
            KeyCode::PageUp => self.step(-PAGE_ROWS),
            _ if is_chord => self.edit(|editor| editor.take_chord(code)),
            _ => self.edit(|editor| editor.take_key(code)),
        }
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut LineEditor)) {
        let earlier = self.editor.text().to_owned();
        change(&mut self.editor);
        if self.editor.text() != earlier {
            self.state = State::Searching;
            self.chosen = None;
            let _ = self.searcher.send(self.editor.text().to_owned());
        }
    }

    /// An answer about other words than those that stand there now is dropped.
    pub fn take_answer(&mut self, words: &str, answer: Result<Vec<AuditEntry>>) {
        if words != self.editor.text() {
            return;
        }
        self.found.clear();
        self.state = match answer {
            Ok(entries) => {
                entries.into_iter().for_each(|entry| self.add(entry));
                State::Done
            }
            Err(error) => State::Failed(with_hint(&error)),
        };
        mem::take(&mut self.meanwhile).values().for_each(|entry| self.follow(entry));
    }

    /// Takes an entry that is new, or that has changed.
    pub fn follow(&mut self, entry: &AuditEntry) {
        if matches!(self.state, State::Searching) {
            self.meanwhile.insert(entry.id, entry.clone());
            if self.meanwhile.len() > MAX_FOUND {
                self.meanwhile.pop_first();
            }
        }
        self.found.remove(&entry.id);
        if entry.kind == AuditKind::Call && entry.has_words(self.editor.text()) {
            self.add(entry.clone());
        }
    }

    /// The place of the chosen call, counted from the newest.
    pub fn place(&self) -> usize {
        let newer =
            self.found.keys().rev().take_while(|id| self.chosen.is_some_and(|it| **id > it));
        newer.count().min(self.found.len().saturating_sub(1))
    }

    fn step(&mut self, by: isize) {
        let place = self.place().saturating_add_signed(by).min(self.found.len().saturating_sub(1));
        self.chosen = self.found.keys().nth_back(place).copied();
    }

    fn add(&mut self, mut entry: AuditEntry) {
        entry.arguments = None;
        self.found.insert(entry.id, entry);
        if self.found.len() > MAX_FOUND {
            self.found.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn call(id: i64, tool: &str) -> AuditEntry {
        AuditEntry { id, kind: AuditKind::Call, tool: Some(tool.to_owned()), ..Default::default() }
    }

    #[test]
    fn a_call_that_comes_during_a_search_outlasts_the_answer() {
        let mut search = Search::open(mpsc::channel().0);
        search.edit(|editor| editor.type_in("push"));
        search.follow(&call(2, "push"));
        search.follow(&call(3, "pull"));
        search.take_answer("push", Ok(vec![call(1, "push")]));
        assert_eq!(Vec::from_iter(search.found.keys().copied()), [1, 2]);
    }

    #[test]
    fn a_late_answer_is_dropped_and_a_new_call_does_not_move_the_choice() {
        let (searcher, asked) = mpsc::channel();
        let mut search = Search::open(searcher);
        search.edit(|editor| editor.type_in("push"));
        assert_eq!(Vec::from_iter(asked.try_iter()), ["", "push"]);
        search.take_answer("push", Ok(vec![call(1, "push"), call(2, "push")]));
        search.take_answer("", Ok(vec![call(3, "pull")]));
        search.take_key(KeyCode::Down, false);
        search.follow(&call(4, "push"));
        search.follow(&call(5, "pull"));
        assert_eq!(Vec::from_iter(search.found.keys().copied()), [1, 2, 4]);
        assert_eq!(search.place(), 2);
    }
}
