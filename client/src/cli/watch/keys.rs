//! What each key does.

use std::{thread, time::Instant};

use gatepost_proto::{Approve, Deny, Result};
use ratatui::crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};

use super::{inbox::Item, screen::Screen};
use crate::cli::{ask, browser};

const MAX_REASON_BYTES: usize = 2000;

impl Screen {
    /// Says whether to go on.
    pub fn take_key(&mut self, event: Event) -> bool {
        let key = match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => key,
            Event::Paste(text) => {
                self.type_in(&text);
                return true;
            }
            _ => return true,
        };
        self.inbox.note_key(Instant::now());
        // Both at once are AltGr.
        let is_chord = key.modifiers.contains(KeyModifiers::CONTROL)
            != key.modifiers.contains(KeyModifiers::ALT);
        match (key.code, &mut self.reason) {
            (KeyCode::Char('c'), _) if is_chord => return false,
            (KeyCode::Char('j' | 'm'), Some(_)) if is_chord => self.deny(),
            (KeyCode::Char('u'), Some(reason)) if is_chord => reason.clear(),
            _ if is_chord => {}
            (KeyCode::Enter, Some(_)) => self.deny(),
            (KeyCode::Esc, Some(_)) => self.reason = None,
            (KeyCode::Backspace, Some(reason)) => drop(reason.pop()),
            (KeyCode::Char(typed), Some(_)) => self.type_in(&typed.to_string()),
            (_, Some(_)) => {}
            (KeyCode::Char('q'), None) => return false,
            (code, None) => self.command(code),
        }
        true
    }

    fn command(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char('y') => self.approve(&Approve::ONCE),
            KeyCode::Char('s') => self.approve(&Approve::SESSION),
            KeyCode::Char('a') => self.approve(&Approve::ALWAYS),
            KeyCode::Char('n') => self.refuse(),
            KeyCode::Char('o') => self.open(),
            KeyCode::Down | KeyCode::Tab | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::BackTab | KeyCode::Char('k') => self.step(-1),
            KeyCode::Enter if self.inbox.ending().is_some() => self.step(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll(1),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll(-1),
            KeyCode::End | KeyCode::Char('G') => self.scroll(isize::MAX),
            KeyCode::Home | KeyCode::Char('g') => self.scroll(isize::MIN),
            _ => {}
        }
    }

    fn step(&mut self, by: isize) {
        self.message = None;
        self.inbox.step(by);
    }

    fn scroll(&mut self, pages: isize) {
        self.drawn.iter_mut().for_each(|drawn| drawn.scroll(pages));
    }

    fn type_in(&mut self, text: &str) {
        if let Some(reason) = &mut self.reason {
            let room = MAX_REASON_BYTES.saturating_sub(reason.len());
            reason.extend(text.chars().take(room).map(|c| if c.is_control() { ' ' } else { c }));
        }
    }

    /// The item in front, if it still waits and the person can have seen it.
    fn seen(&self) -> Option<&Item> {
        let (_, item) = self.inbox.front().filter(|_| self.inbox.ending().is_none())?;
        self.drawn.as_ref().filter(|drawn| drawn.id == item.id()).map(|_| item)
    }

    fn approve(&mut self, answer: &Approve) {
        if let Some(item @ Item::Approval(_)) = self.seen() {
            let done = format!("{} approved {}", item.title(), ask::reach(answer));
            self.conclude(self.control.approve(item.id(), answer), done);
        }
    }

    fn refuse(&mut self) {
        match self.seen() {
            Some(Item::Approval(_)) => (self.reason, self.message) = (Some(String::new()), None),
            Some(Item::Consent(consent)) => {
                let done = format!("The sign-in to {} is cancelled", consent.label);
                self.conclude(self.control.consents().cancel(&consent.id), done);
            }
            None => {}
        }
    }

    fn deny(&mut self) {
        let answer = Deny { reason: self.reason.take() };
        if let Some(item) = self.seen() {
            let done = format!("{} denied", item.title());
            self.conclude(self.control.deny(item.id(), &answer), done);
        }
    }

    fn open(&mut self) {
        let Some(Item::Consent(consent)) = self.seen() else { return };
        self.message = Some(if browser::is_at_hand() {
            let url = consent.url.clone();
            thread::spawn(move || browser::open(&url));
            Ok("Opening your browser. If none appears, open the address above.".to_owned())
        } else {
            Err(format!("No browser here: run gatepost login {} --no-browser", consent.label))
        });
    }

    fn conclude(&mut self, answered: Result<()>, done: String) {
        if answered.is_ok() {
            self.inbox.dismiss();
        }
        self.message =
            Some(answered.map(|()| done).map_err(|error| format!("{error}; {}", error.hint)));
    }
}
