//! The full-screen inbox: what it knows, and the loop that keeps it drawn.

mod calls;
mod draw;
mod foot;

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
    iter,
    sync::mpsc::{Receiver, RecvTimeoutError, Sender},
    time::{Duration, Instant},
};

use gatepost_proto::{
    Approve, AuditEntry, Error, ErrorCode, Event, Name, Offer, Result, ServerStatus,
};
use indexmap::IndexMap;
use ratatui::{
    DefaultTerminal,
    crossterm::{
        cursor,
        event::{DisableBracketedPaste, EnableBracketedPaste},
        execute,
        style::Print,
        terminal::SetTitle,
    },
};

use super::{
    condition_line,
    feed::{self, Input},
    inbox::Inbox,
    line_editor::LineEditor,
    preview::{Draft, Previews},
    search::Search,
    wrap::Wrapped,
};
use crate::Control;

/// For the time left.
const TICK: Duration = Duration::from_secs(1);
const BELL_PAUSE: Duration = Duration::from_secs(3);
/// A flood of events still leaves time to draw.
const INPUTS_PER_FRAME: usize = 256;
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

pub struct Screen {
    pub control: Control,
    pub is_connected: bool,
    pub inbox: Inbox,
    pub servers: IndexMap<Name, ServerStatus>,
    pub activity: BTreeMap<i64, AuditEntry>,
    /// While it is open, it covers the inbox.
    pub search: Option<Search>,
    pub searcher: Sender<String>,
    /// The item that is on the screen. No other can be answered.
    pub drawn: Option<Wrapped>,
    /// By the id of their approvals.
    pub offers: HashMap<String, Offer>,
    pub dialog: Option<Dialog>,
    pub previews: Previews,
    /// What came of the last key.
    pub message: Option<Result<String, String>>,
    /// Whether the latest letters did nothing.
    pub is_typing: bool,
    /// When the person has had time to see the item that they moved to.
    pub glanced_at: Instant,
    has_news: bool,
}

/// A question at the foot of the screen, about the item in front.
pub enum Dialog {
    /// The reason for a denial, while it is typed.
    Reason(LineEditor),
    /// From this moment Enter gives the answer, which makes a rule.
    Confirm(Approve, Instant),
    /// The same answer, while the conditions of its rule are typed.
    Edit(LineEditor, Approve),
}

/// Gives the terminal back as it was, however the loop ends.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, Print(RESTORE_TITLE), cursor::Show);
        let _ = ratatui::try_restore();
    }
}

pub fn run(
    control: Control,
    events: impl Iterator<Item = Option<Event>> + Send + 'static,
) -> Result<()> {
    let (inputs, searcher) = feed::gather(control.clone(), events);
    let mut screen = Screen {
        control,
        is_connected: true,
        inbox: Inbox::new(Instant::now()),
        servers: IndexMap::new(),
        activity: BTreeMap::new(),
        search: None,
        searcher,
        drawn: None,
        offers: HashMap::new(),
        dialog: None,
        previews: Previews::default(),
        message: None,
        is_typing: false,
        glanced_at: Instant::now(),
        has_news: false,
    };
    let _restore = Restore;
    // Pasted text then comes in one piece, and its letters answer nothing.
    let _ = execute!(io::stdout(), Print(SAVE_TITLE), EnableBracketedPaste);
    ratatui::try_init().and_then(|terminal| screen.attend(terminal, &inputs)).map_err(|cause| {
        let message = format!("cannot use the terminal: {cause}");
        Error::new(ErrorCode::Internal, message, "gatepost watch | cat prints lines instead")
    })
}

impl Screen {
    /// What the item in front offers.
    pub fn offer(&self) -> Option<&Offer> {
        self.offers.get(self.inbox.front()?.1.id()).filter(|offer| offer.conditions.is_some())
    }

    /// The answer that the open dialog would give.
    pub fn draft(&self) -> Option<Draft> {
        let answer = match self.dialog.as_ref()? {
            Dialog::Reason(_) => return None,
            Dialog::Confirm(answer, _) => answer.clone(),
            Dialog::Edit(editor, answer) => {
                answer.clone().with_conditions(condition_line::split(editor.text()))
            }
        };
        Some((self.inbox.front()?.1.id().to_owned(), answer))
    }

    /// A dialog goes with its call. What the person is still typing must then not count as keys.
    fn close_ended_dialog(&mut self) {
        if let Some(ending) = self.inbox.ending().filter(|_| self.dialog.is_some()) {
            self.message = Some(Err(format!("Your answer was not sent. {ending}.")));
            self.dialog = None;
            self.is_typing = true;
        }
    }

    fn attend(
        &mut self,
        mut terminal: DefaultTerminal,
        inputs: &Receiver<Input>,
    ) -> io::Result<()> {
        let mut titled = None;
        let mut may_ring_at = Instant::now();
        loop {
            let now = Instant::now();
            let due = self.dialog.is_none().then(|| self.inbox.settle(now)).flatten();
            let draft = self.draft();
            self.previews.follow(&self.control, draft);
            terminal.draw(|frame| draw::all(frame, self))?;
            let waiting = self.inbox.waiting();
            if titled.replace(waiting) != Some(waiting) {
                let count = if waiting > 0 { format!("({waiting}) ") } else { String::new() };
                execute!(io::stdout(), SetTitle(format!("{count}Gatepost")))?;
            }
            if std::mem::take(&mut self.has_news) && now >= may_ring_at {
                may_ring_at = now + BELL_PAUSE;
                io::stdout().write_all(b"\x07").and_then(|()| io::stdout().flush())?;
            }

            let is_arming = now < self.glanced_at || !self.inbox.is_still(now);
            let tick = if is_arming || self.previews.is_asking() { TICK / 20 } else { TICK };
            let first = match inputs.recv_timeout(due.map_or(tick, |due| tick.min(due - now))) {
                Ok(input) => input,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            let mut batch = iter::once(first).chain(inputs.try_iter().take(INPUTS_PER_FRAME));
            if !batch.all(|input| self.take(input)) {
                return Ok(());
            }
        }
    }

    /// Says whether to go on.
    fn take(&mut self, input: Input) -> bool {
        match input {
            Input::Quit => return false,
            Input::Terminal(event) => return self.take_key(event),
            Input::Offer(id, offer) => drop(self.offers.entry(id).or_insert(offer)),
            Input::Found(words, answer) => {
                if let Some(search) = &mut self.search {
                    search.take_answer(&words, answer);
                }
            }
            Input::Activity(mut entry) => {
                self.search.iter_mut().for_each(|search| search.follow(&entry));
                entry.arguments = None;
                self.activity.insert(entry.id, *entry);
                if self.activity.len() > feed::RECENT_ENTRIES {
                    self.activity.pop_first();
                }
            }
            Input::Event(None) => {
                self.is_connected = false;
                self.servers.clear();
                self.inbox.end_where(|_| true, "The daemon stopped", None);
            }
            Input::Event(Some(event)) => {
                self.is_connected = true;
                let labelled = |server: &ServerStatus| (server.label.clone(), server.clone());
                match &*event {
                    Event::Snapshot(all) => {
                        self.servers = all.servers.iter().map(labelled).collect()
                    }
                    Event::ServerChanged(server) => self.servers.extend([labelled(server)]),
                    _ => {}
                }
                self.has_news |= self.inbox.follow(*event, Instant::now());
                self.offers.retain(|id, _| self.inbox.items.contains_key(id));
                self.previews.is_stale = true;
            }
        }
        self.close_ended_dialog();
        true
    }
}
