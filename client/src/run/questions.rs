//! Telling the person at the terminal why their command hangs.

use std::{collections::HashSet, thread, time::Duration};

use gatepost_proto::{Event, Name, built_in::CONNECT};

use crate::Control;

/// A command that ends sooner, or a question that is answered sooner, needs no word.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_HOSTS: usize = 16;

/// Gives each host that the run waits for to `tell`, once. It returns when the daemon stops.
pub fn follow(control: &Control, run: &Name, tell: impl Fn(&str)) {
    thread::sleep(FIRST_PAUSE);
    let (session, mut told) = (format!("run:{run}"), HashSet::new());
    let events = control.without_starting().events().into_iter().flatten();
    let approvals = events.flat_map(|event| match event {
        Event::Snapshot(all) => all.approvals,
        Event::ApprovalOpened(approval) => vec![approval],
        _ => Vec::new(),
    });
    for approval in approvals.filter(|it| it.session == session) {
        if told.len() < MAX_HOSTS && told.insert(approval.tool.clone()) {
            tell(approval.tool.trim_start_matches(CONNECT));
        }
    }
}
