//! One line on standard error that shows that a command is still working.
//!
//! The usual crate for this links the maths library, whose loading would slow every token and hook.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::Duration,
};

use console::Term;
use gatepost_proto::text;

/// A wait shorter than this shows nothing.
const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(80);
const FRAMES: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

static IS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Whether standard error is a terminal that can redraw a line.
pub fn can_show() -> bool {
    io::stderr().is_terminal() && !console::is_dumb()
}

/// Of several at once, only the first is shown.
pub fn show_until(is_done: &Receiver<()>, message: &str) {
    let outlasts = |time| is_done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !outlasts(DELAY) || IS_SHOWN.swap(true, Relaxed) {
        return;
    }
    for frame in FRAMES.chars().cycle() {
        let line = format!("{frame} {}", text::visible(message));
        // A line that wrapped could not be taken back.
        let width = usize::from(Term::stderr().size().1).saturating_sub(1);
        replace_with(&console::truncate_str(&line, width, ""));
        if !outlasts(TICK) {
            break;
        }
    }
    replace_with("");
    IS_SHOWN.store(false, Relaxed);
}

/// Writes the text where a spinner may be.
pub fn replace_with(text: &str) {
    let mut stderr = io::stderr().lock();
    if IS_SHOWN.load(Relaxed) {
        let _ = Term::stderr().clear_line();
    }
    let _ = stderr.write_all(text.as_bytes());
}
