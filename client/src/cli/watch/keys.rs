//! What each key does.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use gatepost_proto::{Approve, Deny, Result};
use ratatui::crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};

use super::{
    condition_line,
    inbox::Item,
    line_editor::LineEditor,
    screen::{Dialog, Screen},
    search::Search,
};
use crate::{
    Control,
    cli::{browser, question},
    failure::with_hint,
};

const MAX_REASON_BYTES: usize = 2000;
const MAX_CONDITIONS_BYTES: usize = 8000;
/// How long a call that the person moved to is on the screen before a yes counts.
const GLANCE: Duration = Duration::from_millis(400);
/// A daemon that hangs must not take the keyboard with it.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(2);

impl Screen {
    /// Says whether to go on.
    pub fn take_key(&mut self, event: Event) -> bool {
        let key = match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => key,
            Event::Paste(text) => {
                self.search.iter_mut().for_each(|it| it.edit(|editor| editor.type_in(&text)));
                if let Some(Dialog::Reason(editor) | Dialog::Edit(editor, _)) = &mut self.dialog {
                    editor.type_in(&text);
                }
                return true;
            }
            _ => return true,
        };
        let was_still = self.inbox.is_still(Instant::now());
        self.inbox.note_key(Instant::now());
        // Both at once are AltGr.
        let is_chord = key.modifiers.contains(KeyModifiers::CONTROL)
            != key.modifiers.contains(KeyModifiers::ALT);
        let is_enter = key.code == KeyCode::Enter && !is_chord
            || is_chord && matches!(key.code, KeyCode::Char('j' | 'm'));
        match (key.code, &mut self.dialog) {
            (KeyCode::Char('c'), _) if is_chord => return false,
            (KeyCode::Esc, _) if self.search.is_some() => {
                self.search = None;
                self.close_dialog();
            }
            (code, _) if let Some(search) = &mut self.search => search.take_key(code, is_chord),
            (_, Some(Dialog::Reason(_))) if is_enter => self.deny(),
            (_, Some(Dialog::Edit(..))) if is_enter => self.take_draft(),
            (code, Some(Dialog::Reason(editor) | Dialog::Edit(editor, _))) if is_chord => {
                editor.take_chord(code)
            }
            _ if is_chord => {}
            (code, Some(Dialog::Confirm(answer, at))) => {
                let (answer, at) = (answer.clone(), *at);
                self.confirm_rule(code, answer, at);
            }
            (KeyCode::Esc, Some(_)) => self.close_dialog(),
            (code, Some(Dialog::Reason(editor) | Dialog::Edit(editor, _))) => editor.take_key(code),
            (KeyCode::Char('q'), None) => return false,
            (code, None) => self.command(code, was_still),
        }
        true
    }

    fn command(&mut self, code: KeyCode, was_still: bool) {
        // After a letter that did nothing the person may be typing words, whose next a is no answer.
        let is_letter = matches!(code, KeyCode::Char(_));
        self.is_typing &= !was_still;
        if !(is_letter && self.is_typing) || code == KeyCode::Char('n') {
            self.is_typing = self.obey(code).is_none() && is_letter;
        }
    }

    /// `None` if the key means nothing now.
    fn obey(&mut self, code: KeyCode) -> Option<()> {
        match code {
            KeyCode::Char('y') => self.approve(Approve::ONCE)?,
            KeyCode::Char('s') => self.approve(Approve::SESSION)?,
            KeyCode::Char('r') if self.offer().is_some() => self.ask_for_rule(Approve::SIMILAR)?,
            KeyCode::Char('a') if !self.shows_shell() => self.ask_for_rule(Approve::ALWAYS)?,
            KeyCode::Char('n') => self.refuse()?,
            KeyCode::Char('o') => self.open()?,
            KeyCode::Char('/') => self.search = Some(Search::open(self.searcher.clone())),
            KeyCode::Down | KeyCode::Tab | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::BackTab | KeyCode::Char('k') => self.step(-1),
            KeyCode::Enter if self.inbox.ending().is_some() => self.step(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll(1),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll(-1),
            KeyCode::End | KeyCode::Char('G') => self.scroll(isize::MAX),
            KeyCode::Home | KeyCode::Char('g') => self.scroll(isize::MIN),
            _ => return None,
        }
        Some(())
    }

    fn step(&mut self, by: isize) {
        self.message = None;
        self.glanced_at = Instant::now() + GLANCE;
        self.inbox.step(by);
    }

    fn scroll(&mut self, pages: isize) {
        self.drawn.iter_mut().for_each(|drawn| drawn.scroll(pages));
    }

    /// The item in front, if it still waits and the person can have seen it.
    fn seen(&self) -> Option<&Item> {
        let (_, item) = self.inbox.front().filter(|_| self.inbox.ending().is_none())?;
        self.drawn.as_ref().filter(|drawn| drawn.id == item.id()).map(|_| item)
    }

    fn shows_shell(&self) -> bool {
        matches!(self.seen(), Some(Item::Approval(approval)) if approval.is_shell)
    }

    /// Whether a yes would count now.
    pub fn takes_yes(&self, now: Instant) -> bool {
        let is_typing = self.is_typing && !self.inbox.is_still(now);
        self.seen().is_some() && now >= self.glanced_at && !is_typing
    }

    fn approve(&mut self, answer: Approve) -> Option<()> {
        let item = self
            .seen()
            .filter(|item| matches!(item, Item::Approval(_)) && self.takes_yes(Instant::now()))?;
        let id = item.id().to_owned();
        let title = item.title();
        self.conclude(move |control| {
            Ok(format!("{title} approved {}", question::approve(control, &id, &answer)?.how))
        });
        Some(())
    }

    fn ask_for_rule(&mut self, answer: Approve) -> Option<()> {
        let now = Instant::now();
        self.seen().filter(|item| matches!(item, Item::Approval(_)) && self.takes_yes(now))?;
        self.dialog = Some(Dialog::Confirm(answer, now + GLANCE));
        self.message = None;
        Some(())
    }

    /// Any other key means that the one before it may have been the start of a word.
    fn confirm_rule(&mut self, code: KeyCode, answer: Approve, counts_at: Instant) {
        let offer = self.offer().filter(|_| answer.similar);
        let names_workspace = offer.is_some_and(|it| it.names_workspace);
        let changed = |answer: Approve| Some(Dialog::Confirm(answer, Instant::now() + GLANCE));
        match (code, offer.and_then(|it| it.conditions.as_deref())) {
            (KeyCode::Enter, _)
                if Instant::now() < counts_at || self.previews.shown().is_none() => {}
            (KeyCode::Enter, _) => self.take_draft(),
            (KeyCode::Tab, Some(offered)) => {
                let editor = LineEditor::new(condition_line::join(offered), MAX_CONDITIONS_BYTES);
                self.dialog = Some(Dialog::Edit(editor, answer));
            }
            (KeyCode::Char('A'), Some(_)) => {
                self.dialog = changed(answer.clone().with_all_agents(!answer.all_agents));
            }
            (KeyCode::Char('P'), Some(_)) if names_workspace => {
                self.dialog = changed(answer.clone().with_all_projects(!answer.all_projects));
            }
            _ => {
                self.is_typing = matches!(code, KeyCode::Char(_));
                self.close_dialog();
            }
        }
    }

    /// The dialog stays if the daemon would refuse its rule, or if the rule would now let calls run
    /// that the screen has not counted. It then says so.
    fn take_draft(&mut self) {
        let Some((id, answer)) = self.draft() else { return };
        let draft = (id.clone(), answer.clone());
        let Some(preview) = self.ask_daemon(move |control| control.preview(&id, &answer)) else {
            self.message = Some(Err("The daemon does not answer; try again".to_owned()));
            return;
        };
        self.message = None;
        let is_refused = preview.is_err();
        if self.previews.replace(draft.clone(), preview) || is_refused {
            self.glanced_at = Instant::now() + if is_refused { Duration::ZERO } else { GLANCE };
        } else if self.approve(draft.1).is_some() && matches!(self.message, Some(Ok(_))) {
            self.close_dialog();
        }
    }

    fn close_dialog(&mut self) {
        self.dialog = None;
        self.glanced_at = Instant::now() + GLANCE;
    }

    /// A no is never held back. It only opens the prompt for a reason, with its call in sight.
    fn refuse(&mut self) -> Option<()> {
        if self.inbox.front().is_none() {
            self.step(0);
        }
        match self.inbox.front().filter(|_| self.inbox.ending().is_none())? {
            (_, Item::Approval(_)) => {
                self.dialog =
                    Some(Dialog::Reason(LineEditor::new(String::new(), MAX_REASON_BYTES)));
                self.message = None;
            }
            (_, Item::Consent(consent)) => {
                self.seen().filter(|_| !self.is_typing)?;
                let id = consent.id.clone();
                let done = format!("The sign-in to {} is cancelled", consent.label);
                self.conclude(move |control| control.consents().cancel(&id).map(|()| done));
            }
        }
        Some(())
    }

    fn deny(&mut self) {
        let Some(Dialog::Reason(reason)) = self.dialog.take() else { return };
        let answer = Deny::default().with_reason(reason.text().to_owned());
        let Some(item) = self.seen() else {
            let ending = self.inbox.ending().unwrap_or("It is not on the screen");
            self.message = Some(Err(format!("Not denied. {ending}.")));
            return;
        };
        let id = item.id().to_owned();
        let done = format!("{} denied", item.title());
        self.conclude(move |control| control.deny(&id, &answer).map(|()| done));
    }

    fn open(&mut self) -> Option<()> {
        let Item::Consent(consent) = self.seen()? else { return None };
        self.message = Some(if browser::is_at_hand() {
            let url = consent.url.clone();
            thread::spawn(move || browser::open_sign_in(&url));
            Ok("Opening your browser. If none appears, open the address above.".to_owned())
        } else {
            Err(format!("No browser here: run gatepost login {} --no-browser", consent.label))
        });
        Some(())
    }

    /// Nothing if the daemon takes too long.
    fn ask_daemon<T: Send + 'static>(
        &self,
        send: impl FnOnce(&Control) -> T + Send + 'static,
    ) -> Option<T> {
        let control = self.control.clone();
        let (sender, sent) = mpsc::channel();
        thread::spawn(move || drop(sender.send(send(&control))));
        sent.recv_timeout(DAEMON_TIMEOUT).ok()
    }

    fn conclude(&mut self, send: impl FnOnce(&Control) -> Result<String> + Send + 'static) {
        self.message = Some(match self.ask_daemon(send) {
            Some(Ok(done)) => {
                self.inbox.dismiss();
                Ok(done)
            }
            Some(Err(error)) => Err(with_hint(&error)),
            None => Err("The daemon has not answered yet; your answer may still count".to_owned()),
        });
    }
}
