use std::io::{BufRead, BufReader, Lines};

use gatepost_proto::{Event, Result};
use http::Method;

use super::{dial::Dialer, exchange::Body};

/// A snapshot, then changes. It ends when the daemon stops. Events of a newer daemon are skipped.
pub struct Events(Lines<BufReader<Body>>);

impl Events {
    pub(crate) fn open(dialer: &Dialer, query: &str) -> Result<Self> {
        let body = dialer.request(Method::GET, format!("/v1/events{query}")).patient().stream()?;
        Ok(Self(BufReader::new(body).lines()))
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut name = String::new();
        loop {
            match self.0.next()?.ok()?.split_once(": ") {
                Some(("event", named)) => named.clone_into(&mut name),
                Some(("data", data)) => {
                    if let Ok(event) = serde_json::from_str(&format!("{{\"{name}\":{data}}}")) {
                        return Some(event);
                    }
                }
                _ => {}
            }
        }
    }
}
