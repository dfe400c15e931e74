//! The last lines that a label's servers wrote beside the protocol.

use std::{collections::VecDeque, path::PathBuf, time::Duration};

use gatepost_proto::{Secret, text};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::time::timeout;

use crate::domain::Destination;
use crate::service::network::{Journal, Progress};

const MAX_LINES: usize = 500;
const MAX_LINE_CHARS: usize = 1000;

/// Far more than is shown, so that a value is hidden before the line is cut.
const MAX_READ_BYTES: u64 = 64 * 1024;

/// Hiding every `-y` and `1` would leave nothing to read.
const SHORTEST_HIDDEN: usize = 4;

/// A line that stays unfinished for this long is a prompt, which the person needs to see.
const PROMPT_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Log {
    lines: Mutex<VecDeque<String>>,
    prompt: Mutex<Option<String>>,
    hidden: Mutex<Vec<Secret>>,
    lacking_hosts: Mutex<Vec<String>>,
    /// The last folder that macOS was found to keep from a call.
    pub(super) closed_folder: Mutex<Option<PathBuf>>,
}

impl Journal for Log {
    fn note(&self, destination: &Destination, progress: Progress<'_>) {
        match progress {
            Progress::Asks => {
                self.note(&format!(
                    "it asks to connect to {destination}; answer in gatepost watch"
                ));
                self.note_host(destination.to_string(), true);
            }
            Progress::Cleared => self.note_host(destination.to_string(), false),
            Progress::Blocked(error) | Progress::Refused(error) | Progress::Failed(error) => {
                self.note(&format!("it was not connected to {destination}: {error}"));
            }
        }
    }
}

impl Log {
    /// Programs echo their arguments and environment, which are never reported.
    pub fn hide<'a>(&self, values: impl IntoIterator<Item = &'a Secret>) {
        let parts = values.into_iter().flat_map(|value| {
            let whole = value.expose();
            whole.lines().chain([whole]).chain(whole.split_once('=').map(|(_, value)| value))
        });
        let mut hidden = self.hidden.lock();
        for part in parts.filter(|part| part.len() >= SHORTEST_HIDDEN).map(Secret::new) {
            if !hidden.contains(&part) {
                hidden.push(part);
            }
        }
        hidden.sort_by_key(|value| std::cmp::Reverse(value.expose().len()));
    }

    pub fn push(&self, line: &str) {
        self.keep(self.shown(line));
    }

    /// Adds a line of Gatepost's own, unless it is among the latest already.
    pub fn note(&self, line: &str) {
        const LATEST: usize = 20;
        let line = text::excerpt(&format!("gatepost: {line}"), MAX_LINE_CHARS);
        if !self.lines.lock().iter().rev().take(LATEST).any(|known| *known == line) {
            self.keep(line);
        }
    }

    /// Notes that a sandboxed server got to a host, or did not and lacks this grant.
    fn note_host(&self, grant: String, is_lacking: bool) {
        const MAX_HOSTS: usize = 16;
        let mut hosts = self.lacking_hosts.lock();
        hosts.retain(|known| *known != grant);
        hosts.extend(is_lacking.then_some(grant));
        if hosts.len() > MAX_HOSTS {
            hosts.remove(0);
        }
    }

    pub fn lacking_hosts(&self) -> Vec<String> {
        self.lacking_hosts.lock().clone()
    }

    fn keep(&self, line: String) {
        let mut lines = self.lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().iter().cloned().chain(self.prompt.lock().clone()).collect()
    }

    /// Of a very long line only the start is kept.
    pub async fn follow(&self, source: impl AsyncRead + Unpin) {
        let mut source = BufReader::new(source);
        let mut line = Vec::new();
        let mut is_start = true;
        loop {
            let has_ended = !source.fill_buf().await.is_ok_and(|unread| !unread.is_empty());
            let mut rest = (&mut source).take(MAX_READ_BYTES - line.len() as u64);
            let is_paused = !has_ended
                && timeout(PROMPT_PAUSE, rest.read_until(b'\n', &mut line)).await.is_err();
            let text = String::from_utf8_lossy(&line);
            let text = Some(&*text).filter(|text| is_start && !text.trim().is_empty());
            *self.prompt.lock() = text.filter(|_| is_paused).map(|text| self.shown(text));
            if is_paused {
                continue;
            }
            text.inspect(|text| self.push(text));
            if has_ended {
                return;
            }
            is_start = line.ends_with(b"\n");
            line.clear();
            tokio::task::consume_budget().await;
        }
    }

    /// The line with every hidden value taken out.
    pub fn shown(&self, line: &str) -> String {
        let line = self.hidden.lock().iter().fold(line.trim_end().to_owned(), |line, value| {
            line.replace(value.expose(), "[hidden]")
        });
        text::excerpt(&line.replace('\t', "    "), MAX_LINE_CHARS)
    }
}
