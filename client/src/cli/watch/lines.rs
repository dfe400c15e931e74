//! Events as lines of text.

use gatepost_proto::{Approval, Event, text};

use crate::cli::{pending, status};

pub fn of(event: &Event) -> Vec<String> {
    let opened = |approval: &Approval| {
        let Approval { id, server, tool, arguments, extra, .. } = approval;
        let extra =
            extra.as_ref().map(|extra| format!(" and {}", text::readable_json(extra.get())));
        let arguments = text::readable_json(arguments.get());
        let extra = extra.unwrap_or_default();
        let why = approval.why.as_ref().map(|why| format!("; why it asks: {why}"));
        let why = why.unwrap_or_default();
        format!("approval {id}: {server}/{tool} for {} {arguments}{extra}{why}", approval.asker())
    };
    let lines = match event {
        Event::Snapshot(all) => {
            let approvals = all.approvals.iter().map(opened);
            approvals.chain(all.consents.iter().map(pending::describe)).collect()
        }
        Event::ApprovalOpened(approval) => vec![opened(approval)],
        Event::ApprovalClosed { id, outcome, cause: Some(cause) } => {
            vec![format!("approval {id}: {outcome}, since {cause}")]
        }
        Event::ApprovalClosed { id, outcome, .. } => vec![format!("approval {id}: {outcome}")],
        Event::ConsentOpened(consent) => vec![pending::describe(consent)],
        Event::ConsentClosed { label, error: None, .. } => vec![format!("signed in to {label}")],
        Event::ConsentClosed { error: Some(error), .. } => vec![error.message.clone()],
        Event::ServerChanged(server) => {
            let (state, detail) = status::condition(server);
            vec![format!("server {}: {state} {detail}", server.label)]
        }
        Event::SlotChanged(slot) => {
            vec![format!("sign-in {}: {}", slot.label, status::sign_in_state(slot))]
        }
        _ => Vec::new(),
    };
    lines.iter().map(|line| text::visible(line.trim_end())).collect()
}
