//! All that can happen to the screen, gathered in one queue.

use std::{
    iter,
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread,
    time::Duration,
};

use gatepost_proto::{AuditEntry, AuditFilter, AuditKind, Event, Offer, Result};
use ratatui::crossterm::event as terminal;

use super::search::MAX_FOUND;
use crate::{Control, cli::question};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const BACKLOG: usize = 256;
pub const RECENT_ENTRIES: usize = 60;

pub enum Input {
    /// Absent when the daemon has gone.
    Event(Option<Box<Event>>),
    /// It comes before the approval that has this id.
    Offer(String, Offer),
    Activity(Box<AuditEntry>),
    /// The calls that have these words.
    Found(String, Result<Vec<AuditEntry>>),
    Terminal(terminal::Event),
    Quit,
}

/// A stream that is opened again after each restart, with `None` where it broke. Only the first
/// attempt starts a daemon: one that its owner stopped stays stopped.
pub fn lasting<S: Iterator, F: Fn(&Control) -> Result<S>>(
    control: &Control,
    open: F,
) -> Result<impl Iterator<Item = Option<S::Item>> + use<S, F>> {
    let first = open(control)?;
    let streams = iter::once(first).chain(reopened(control.without_starting(), open));
    Ok(streams.flat_map(|stream| stream.map(Some).chain([None])))
}

fn reopened<S>(control: Control, open: impl Fn(&Control) -> Result<S>) -> impl Iterator<Item = S> {
    let attempts = iter::repeat_with(move || {
        thread::sleep(RECONNECT_PAUSE);
        open(&control)
    });
    attempts.flatten()
}

/// Also gives the way to ask for a search of the log.
pub fn gather(
    control: Control,
    events: impl Iterator<Item = Option<Event>> + Send + 'static,
) -> (Receiver<Input>, Sender<String>) {
    let (sender, inputs) = mpsc::sync_channel(BACKLOG);
    #[cfg(unix)]
    {
        use signal_hook::{consts::*, iterator::Signals};
        if let Ok(mut signals) = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM]) {
            let caught = iter::from_fn(move || signals.forever().next());
            forward(&sender, caught.map(|_| Input::Quit));
        }
    }
    let asking = control.clone();
    forward(
        &sender,
        events.flat_map(move |event| {
            let opened = match &event {
                Some(Event::Snapshot(all)) => &all.approvals[..],
                Some(Event::ApprovalOpened(one)) => std::slice::from_ref(one),
                _ => &[],
            };
            let offers = Vec::from_iter(
                opened
                    .iter()
                    .map(|it| Input::Offer(it.id.clone(), question::offer(&asking, &it.id))),
            );
            offers.into_iter().chain([Input::Event(event.map(Box::new))])
        }),
    );
    let (searcher, wanted) = mpsc::channel();
    forward(&sender, searches(control.clone(), wanted));
    let is_news = |entry: &AuditEntry| matches!(entry.kind, AuditKind::Call | AuditKind::SignIn);
    let activity = reopened(control, |control: &Control| {
        control.follow_audit(&AuditFilter::default().with_limit(RECENT_ENTRIES))
    });
    forward(&sender, activity.flatten().filter(is_news).map(|entry| Input::Activity(entry.into())));
    forward(&sender, iter::repeat_with(|| terminal::read().map_or(Input::Quit, Input::Terminal)));
    (inputs, searcher)
}

/// Of the words that were typed during one search, only the latest get the next.
fn searches(control: Control, wanted: Receiver<String>) -> impl Iterator<Item = Input> {
    iter::from_fn(move || {
        let first = wanted.recv().ok()?;
        let words = wanted.try_iter().last().unwrap_or(first);
        let mut filter = AuditFilter::default().with_kind(AuditKind::Call).with_limit(MAX_FOUND);
        filter.search = Some(words.clone()).filter(|it| !it.trim().is_empty());
        Some(Input::Found(words, control.audit(&filter).map(|found| found.entries)))
    })
}

fn forward(sender: &SyncSender<Input>, mut inputs: impl Iterator<Item = Input> + Send + 'static) {
    let sender = sender.clone();
    thread::spawn(move || inputs.try_for_each(|input| sender.send(input).map_err(drop)));
}
