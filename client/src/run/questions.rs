//! Telling the person at the terminal why their command hangs.

use std::{collections::HashSet, thread, time::Duration};

use gatepost_proto::{Approval, Event, Name, built_in::CONNECT, text};

use crate::Control;

/// A command that ends sooner, or a question that is answered sooner, needs no word.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_LINES: usize = 16;
const MAX_NAME_LENGTH: usize = 120;

/// Says once of each connection and request that the run waits for it. It returns when the daemon stops.
pub fn follow(control: &Control, run: &Name, say: fn(&str)) {
    thread::sleep(FIRST_PAUSE);
    let session = format!("run:{run}");
    let mut told = HashSet::new();
    let events = control.without_starting().events().into_iter().flatten();
    let approvals = events.flat_map(|event| match event {
        Event::Snapshot(all) => all.approvals,
        Event::ApprovalOpened(approval) => vec![approval],
        _ => Vec::new(),
    });
    for Approval { server, tool, .. } in approvals.filter(|it| it.session == session) {
        let what = subject(&server, &tool);
        if told.len() < MAX_LINES && told.insert(what.clone()) && shows_lines() {
            say(&format!("{what} waits for your answer in gatepost watch."));
        }
    }
}

fn subject(label: &Name, name: &str) -> String {
    let name = text::excerpt(name, MAX_NAME_LENGTH);
    match (name.strip_prefix(CONNECT), name.split_once(":/")) {
        (Some(host), _) => format!("The connection to {host}"),
        (_, Some(("PUSH" | "PUSH-DELETE", repository))) => {
            format!("The push to {repository} on {label}")
        }
        _ => format!("The request {label}/{name}"),
    }
}

/// Whether a line on stderr is safe now. It would spoil the screen of a program that draws its own.
#[cfg(unix)]
fn shows_lines() -> bool {
    use rustix::termios::{LocalModes, tcgetattr};
    tcgetattr(std::io::stderr()).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
}

/// Windows does not tell whether a program draws its own screen.
#[cfg(windows)]
fn shows_lines() -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_a_push_and_a_request_are_each_called_what_they_are() {
        let of = |label: &str, name| subject(&label.parse().unwrap(), name);
        assert_eq!(of("host", "connect:a.test:443"), "The connection to a.test:443");
        assert_eq!(of("forge", "PUSH:/o/r"), "The push to o/r on forge");
        assert_eq!(of("forge", "POST:/issues"), "The request forge/POST:/issues");
    }
}
