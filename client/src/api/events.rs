use std::io::{BufRead, BufReader, Lines};

use gatepost_proto::{Event, Result};
use http::Method;

use super::{dial::Dialer, exchange::Body};

/// Skipping one of these would hide a waiting call from the person.
const ESSENTIAL: [&str; 2] = ["snapshot", "approval_opened"];

/// A snapshot, then changes. It ends when the daemon stops, or sends a waiting call that this client
/// cannot read. Events of a newer daemon are skipped.
pub struct Events {
    lines: Lines<BufReader<Body>>,
    first: Option<Event>,
}

enum Frame {
    Read(Box<Event>),
    NotUnderstood,
}

impl Events {
    /// Waits for the snapshot, so that a daemon of another version is an error and not a silence.
    pub(crate) fn open(dialer: &Dialer, query: &str) -> Result<Self> {
        let body = dialer.request(Method::GET, format!("/v1/events{query}")).patient().stream()?;
        let mut events = Self { lines: BufReader::new(body).lines(), first: None };
        match events.next_frame() {
            Some(Frame::Read(event)) => events.first = Some(*event),
            Some(Frame::NotUnderstood) => return Err(dialer.not_understood()),
            None => {}
        }
        Ok(events)
    }

    fn next_frame(&mut self) -> Option<Frame> {
        let mut name = String::new();
        loop {
            match self.lines.next()?.ok()?.split_once(": ") {
                Some(("event", named)) => named.clone_into(&mut name),
                Some(("data", data)) => {
                    match serde_json::from_str(&format!("{{\"{name}\":{data}}}")) {
                        Ok(event) => return Some(Frame::Read(event)),
                        Err(_) if ESSENTIAL.contains(&&*name) => return Some(Frame::NotUnderstood),
                        Err(_) => {}
                    }
                }
                _ => {}
            }
        }
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.first.take().or_else(|| match self.next_frame()? {
            Frame::Read(event) => Some(*event),
            Frame::NotUnderstood => None,
        })
    }
}
