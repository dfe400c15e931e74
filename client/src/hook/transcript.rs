//! Finding a no in the agent's own dialog, for an agent that notes it only in its transcript.
//!
//! After a no the agent may leave the hook waiting, or stop it as it also does when it quits.
//! Claude Code kills a stopped hook within 1.5 seconds, and on a busy machine writes its transcript
//! later than that. So a second process waits for the hook to end, and then goes on watching.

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

use gatepost_proto::{Error, HostReport, HostStage, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use signal_hook::consts::SIGTERM;

use super::report;
use crate::agents::{Event, Hooks, Host};

/// A stopped hook keeps its question open so long, so that the inbox can say how it ended.
const WAIT_AFTER_STOP: Duration = Duration::from_secs(3);
const WATCH_AFTER_END: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(50);
const MAX_READ_BYTES: u64 = 1024 * 1024;

/// Reports each call that gets a no while this process lasts. If the question's own call is among
/// them, that report ends the question, and so the process.
pub fn watch(host: Host, hooks: &'static dyn Hooks, question: &Event) {
    let Some(transcript) = question.transcript.clone().map(Tail::of) else { return };
    // The call may be another than the question's, so only its id names it.
    let mut watch = Watch { transcript, event: Event { input: Value::Null, ..question.clone() } };
    let is_stopped = Arc::new(AtomicBool::new(false));
    let flag = is_stopped.clone();
    let watching = thread::Builder::new().spawn(move || {
        // Most questions are answered by a rule before this, and need no second process.
        thread::sleep(PAUSE);
        // If this fails, a no that is noted late counts as a call that was given up.
        #[cfg(unix)]
        let _open_until_the_end = watch.start_successor(host);
        watch.report_until(host, hooks, || is_stopped.load(Relaxed));
        let deadline = Instant::now() + WAIT_AFTER_STOP;
        watch.report_until(host, hooks, || Instant::now() >= deadline);
        process::exit(128 + SIGTERM);
    });
    if watching.is_ok() {
        // If this fails, a stop ends the process at once, and the call counts as given up.
        let _ = signal_hook::flag::register(SIGTERM, flag);
    }
}

/// The whole of the second process. Its `input` ends when the hook does.
pub fn watch_after_end(host: Host, watch: &str, mut input: impl Read) -> Result<()> {
    let mut watch: Watch = serde_json::from_str(watch).map_err(|cause| {
        Error::invalid(format!("cannot read --after-end: {cause}"), "leave it to the hook itself")
    })?;
    io::copy(&mut input, &mut io::sink()).map_err(Error::internal)?;
    let deadline = Instant::now() + WATCH_AFTER_END;
    watch.report_until(host, host.required_hooks()?, || Instant::now() >= deadline);
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Watch {
    transcript: Tail,
    event: Event,
}

impl Watch {
    fn report_until(&mut self, host: Host, hooks: &'static dyn Hooks, is_over: impl Fn() -> bool) {
        while !is_over() {
            thread::sleep(PAUSE);
            for id in hooks.declined_calls(&self.transcript.new_lines().unwrap_or_default()) {
                let declined = Event {
                    stage: HostStage::After,
                    report: Some(HostReport::Declined),
                    id: Some(id),
                    ..self.event.clone()
                };
                report(host, hooks, declined);
            }
        }
    }

    /// Gives the second process's input. Both may report one no, and the daemon takes the first.
    #[cfg(unix)]
    fn start_successor(&self, host: Host) -> io::Result<io::PipeWriter> {
        use std::os::unix::process::CommandExt;

        let (input, until_the_end) = io::pipe()?;
        // The agent kills the hook's group and all its descendants, so the shell leaves an orphan.
        process::Command::new("/bin/sh")
            .args(["-c", r#"exec 3<&0; "$@" <&3 &"#, "sh"])
            .arg(std::env::current_exe()?)
            .args(["hook", host.name(), "--after-end", &serde_json::to_string(self)?])
            .process_group(0)
            .stdin(input)
            .stdout(process::Stdio::null())
            .stderr(process::Stdio::null())
            .status()?;
        Ok(until_the_end)
    }
}

/// The lines that are added to a file from now on.
#[derive(Serialize, Deserialize)]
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
