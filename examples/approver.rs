//! An inbox of your own: shows each call that waits, and reads the answer from stdin.

use std::io;

use gatepost_client::{
    Control,
    proto::{Approval, Approve, Deny, Event, Result, text},
};

fn main() -> Result<()> {
    let control = Control::from_env()?;
    for event in control.events()? {
        let waiting = match event {
            Event::Snapshot(all) => all.approvals,
            Event::ApprovalOpened(approval) => vec![approval],
            _ => continue,
        };
        for approval in waiting {
            let Some(typed) = ask(&approval) else { return Ok(()) };
            let answered = match typed.trim() {
                "y" => control.approve(&approval.id, &Approve::ONCE),
                reason => {
                    control.deny(&approval.id, &Deny::default().with_reason(reason.to_owned()))
                }
            };
            // An answer from elsewhere may have come first.
            if let Err(late) = answered {
                eprintln!("{}", text::visible(&late.message));
            }
        }
    }
    Ok(())
}

fn ask(approval: &Approval) -> Option<String> {
    let Approval { profile, server, tool, .. } = approval;
    println!("{profile} calls {server}/{}", text::visible(tool));
    println!("{}\nType y, or why not:", approval.layout().lines().join("\n"));
    io::stdin().lines().next()?.ok()
}
