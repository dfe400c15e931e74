//! Finding a no in the agent's own dialog, for an agent that has no event for that. It stops the hook
//! that waits, as it also does when it quits, and only its transcript tells the two apart.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    process, thread,
    time::{Duration, Instant},
};

use gatepost_proto::{HostReport, HostStage};
use signal_hook::{consts::SIGTERM, iterator::Signals, low_level::emulate_default_handler};

use crate::agents::{Event, Hooks};

/// The agent writes its transcript a moment after it has stopped the hook.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(25);
const MAX_READ_BYTES: u64 = 1024 * 1024;

/// From now on, a stop of this process first gives `report` each call that got a no meanwhile.
pub fn watch(hooks: &'static dyn Hooks, question: &Event, report: impl Fn(Event) + Send + 'static) {
    let Some(transcript) = question.transcript.clone() else { return };
    let Ok(mut signals) = Signals::new([SIGTERM]) else { return };
    let start = transcript.metadata().map_or(0, |it| it.len());
    let question = question.clone();
    thread::spawn(move || {
        signals.forever().next();
        let deadline = Instant::now() + PATIENCE;
        let declined = loop {
            let declined = hooks.declined_calls(&read_from(&transcript, start).unwrap_or_default());
            if !declined.is_empty() || Instant::now() >= deadline {
                break declined;
            }
            thread::sleep(PAUSE);
        };
        for id in declined {
            report(Event {
                stage: HostStage::After,
                id: Some(id),
                report: Some(HostReport::Declined),
                ..question.clone()
            });
        }
        let _ = emulate_default_handler(SIGTERM);
        process::exit(1);
    });
}

/// What was added since the file had this length, or the end of that.
fn read_from(transcript: &Path, start: u64) -> io::Result<String> {
    let mut file = File::open(transcript)?;
    let start = start.max(file.metadata()?.len().saturating_sub(MAX_READ_BYTES));
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
