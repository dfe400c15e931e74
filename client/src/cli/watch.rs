use std::{sync::mpsc, thread};

use clap::Args;
use gatepost_proto::{Approval, Error, ErrorCode, Event, Result, text};
use indexmap::IndexMap;

use super::{
    ask,
    output::{self, one_line},
    pending, terminal,
};
use crate::{Control, Events};

#[derive(Args)]
pub struct Watch {
    /// Print each event as a line of JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

enum Input {
    Event(Option<Box<Event>>),
    Typed(Option<String>),
}

impl Watch {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let mut events = control.events()?;
        if self.json {
            events.try_for_each(|event| output::say(one_line(&event)))?;
        } else if terminal::is_attended() {
            return attend(&control, events);
        } else {
            events.flat_map(|event| lines(&event, true)).try_for_each(output::say)?;
        }
        Err(stopped())
    }
}

/// Puts the waiting calls to the person one at a time, oldest first.
fn attend(control: &Control, events: Events) -> Result<()> {
    let (sender, inputs) = mpsc::sync_channel(64);
    let tell = sender.clone();
    thread::spawn(move || {
        let mut events = events.map(Box::new).map(Some).chain([None]);
        events.try_for_each(|event| tell.send(Input::Event(event)).map_err(drop))
    });
    thread::spawn(move || while sender.send(Input::Typed(terminal::read_line())).is_ok() {});
    output::note("Watching for calls and sign-ins. Ctrl-C leaves.");

    let mut waiting: IndexMap<String, Approval> = IndexMap::new();
    // A typed line always answers the call that was shown last, even one that has gone since.
    let mut shown: Option<String> = None;
    for input in inputs {
        let was_open = shown.as_ref().is_some_and(|id| waiting.contains_key(id));
        match input {
            Input::Event(None) => break,
            Input::Typed(None) => return Ok(()),
            Input::Event(Some(event)) => {
                lines(&event, false).into_iter().for_each(output::note);
                follow(&mut waiting, *event);
                if was_open && shown.as_ref().is_some_and(|id| !waiting.contains_key(id)) {
                    terminal::prompt(
                        "It was answered elsewhere or withdrawn. Press Enter to go on.",
                    );
                }
            }
            Input::Typed(Some(typed)) => match shown.take().filter(|_| was_open) {
                None => {}
                Some(id) => match ask::answer(control, &id, &typed) {
                    Ok(true) => drop(waiting.shift_remove(&id)),
                    Ok(false) => {}
                    Err(error) => output::report("warning", &error),
                },
            },
        }
        if let (None, Some((id, next))) = (&shown, waiting.first()) {
            output::note(format!("\n{}", ask::describe(next)));
            terminal::prompt(ask::QUESTION);
            shown = Some(id.clone());
        }
    }
    Err(stopped())
}

fn follow(waiting: &mut IndexMap<String, Approval>, event: Event) {
    let keyed = |approval: Approval| (approval.id.clone(), approval);
    match event {
        Event::Snapshot(all) => *waiting = all.approvals.into_iter().map(keyed).collect(),
        Event::ApprovalOpened(approval) => waiting.extend([keyed(approval)]),
        Event::ApprovalClosed { id, .. } => drop(waiting.shift_remove(&id)),
        _ => {}
    }
}

fn lines(event: &Event, with_approvals: bool) -> Vec<String> {
    let opened = |approval: &Approval| {
        let Approval { id, server, tool, profile, arguments, .. } = approval;
        let arguments = one_line(arguments);
        text::visible(&format!("approval {id}: {server}/{tool} for {profile} {arguments}"))
    };
    match event {
        Event::Snapshot(all) => {
            let approvals = all.approvals.iter().filter(|_| with_approvals).map(opened);
            approvals.chain(all.consents.iter().map(pending::describe)).collect()
        }
        Event::ApprovalOpened(approval) if with_approvals => vec![opened(approval)],
        Event::ApprovalClosed { id, outcome } if with_approvals => {
            vec![format!("approval {id}: {}", one_line(outcome).trim_matches('"'))]
        }
        Event::ConsentOpened(consent) => vec![pending::describe(consent)],
        Event::ConsentClosed { label, error: None, .. } => vec![format!("signed in to {label}")],
        Event::ConsentClosed { error: Some(error), .. } => vec![text::visible(&error.message)],
        _ => Vec::new(),
    }
}

pub fn stopped() -> Error {
    let hint = "run the command again, which starts it";
    Error::new(ErrorCode::DaemonUnavailable, "the daemon has stopped", hint).retryable()
}
