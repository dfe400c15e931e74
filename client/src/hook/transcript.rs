//! Finding a no in the agent's own dialog, for an agent that notes it only in its transcript.
//!
//! After a no the agent may leave the hook waiting, or stop it as it also does when it quits.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    process,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use gatepost_proto::{HostReport, HostStage};
use serde_json::Value;
use signal_hook::consts::SIGTERM;

use crate::agents::{Event, Hooks};

/// The agent writes its transcript a moment after it has stopped the hook, and later on a busy machine.
const WAIT_AFTER_STOP: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);
const MAX_READ_BYTES: u64 = 1024 * 1024;

/// Gives `report` each call that gets a no while this process lasts. If the question's own call is
/// among them, that report ends the question, and so the process.
pub fn watch(hooks: &'static dyn Hooks, question: &Event, report: impl Fn(Event) + Send + 'static) {
    let Some(mut transcript) = question.transcript.clone().map(Tail::of) else { return };
    let declined = Event {
        stage: HostStage::After,
        report: Some(HostReport::Declined),
        // The call may be another than the question's, so only its id names it.
        input: Value::Null,
        ..question.clone()
    };
    let is_stopped = Arc::new(AtomicBool::new(false));
    let flag = is_stopped.clone();
    let watching = thread::Builder::new().spawn(move || {
        let mut deadline = None;
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            thread::sleep(PAUSE);
            for id in hooks.declined_calls(&transcript.new_lines().unwrap_or_default()) {
                report(Event { id: Some(id), ..declined.clone() });
            }
            deadline =
                deadline.or(is_stopped.load(Relaxed).then(|| Instant::now() + WAIT_AFTER_STOP));
        }
        process::exit(128 + SIGTERM);
    });
    if watching.is_ok() {
        // If this fails, a stop ends the process at once, and the call counts as given up.
        let _ = signal_hook::flag::register(SIGTERM, flag);
    }
}

/// The lines that are added to a file from now on.
struct Tail {
    path: PathBuf,
    /// Where the first line starts that has not been given.
    offset: u64,
}

impl Tail {
    fn of(path: PathBuf) -> Self {
        Self { offset: path.metadata().map_or(0, |it| it.len()), path }
    }

    /// Only whole lines, and of very many only the last.
    fn new_lines(&mut self) -> io::Result<String> {
        let length = self.path.metadata()?.len();
        if length <= self.offset {
            return Ok(String::new());
        }
        self.offset = self.offset.max(length.saturating_sub(MAX_READ_BYTES));
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut bytes = Vec::new();
        file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        self.offset += bytes.len() as u64;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_line_is_given_once_it_is_whole_and_only_once() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"earlier\n").unwrap();
        let mut tail = Tail::of(file.path().to_owned());
        let given = ["one\ntw", "o\n", ""].map(|text| {
            file.write_all(text.as_bytes()).unwrap();
            tail.new_lines().unwrap()
        });
        assert_eq!(given, ["one\n", "two\n", ""]);
    }
}
