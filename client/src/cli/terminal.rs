//! The person at the terminal, if there is one.

use std::{
    io::{self, IsTerminal, Read, Write},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use gatepost_proto::{Error, MAX_DOCUMENT_BYTES, Result, Secret, text};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

use crate::adopt::shell;

/// A wait shorter than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(80);
const FRAMES: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

/// An agent may run its commands under a pseudo-terminal, where its model would answer.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && shell::agent().is_none()
}

/// Runs `work`, with a spinner if it takes a while.
pub fn waiting<T>(message: &str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || console::is_dumb() {
        return work();
    }
    let (done, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (screen, mut pause) = (console::Term::stderr(), PATIENCE);
            for frame in FRAMES.chars().cycle() {
                if is_done.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
                // A line that wrapped could not be cleared.
                let line = format!("\r{frame} {}", text::visible(message));
                let _ =
                    screen.write_str(&String::from_iter(line.chars().take(screen.size().1.into())));
                pause = TICK;
            }
            if pause == TICK {
                let _ = screen.clear_line();
            }
        });
        let _until_done = done;
        work()
    })
}

/// Runs `work`, which reports lines. A terminal shows the latest, and the last few if it fails.
pub fn with_progress<T>(work: impl FnOnce(&mut dyn FnMut(&str)) -> Result<T>) -> Result<T> {
    const KEPT: usize = 12;
    if !io::stderr().is_terminal() || console::is_dumb() {
        return work(&mut |line| interject(&format!("  {line}")));
    }
    let (screen, mut last) = (console::Term::stderr(), Vec::new());
    let outcome = work(&mut |line| {
        let _ = screen.clear_line();
        let width = usize::from(screen.size().1).saturating_sub(1);
        let _ = screen.write_str(&console::truncate_str(&text::visible(line), width, "…"));
        last.drain(..last.len().saturating_sub(KEPT - 1));
        last.push(format!("  {line}"));
    });
    let _ = screen.clear_line();
    outcome.inspect_err(|_| last.iter().for_each(|line| interject(line)))
}

/// Writes a line while a spinner may be showing.
pub fn interject(line: &str) {
    if io::stderr().is_terminal() {
        let _ = console::Term::stderr().clear_line();
    }
    let _ = writeln!(io::stderr(), "{}", text::visible(line));
}

pub fn show_qr_code(url: &str) {
    if io::stderr().is_terminal()
        && let Ok(code) = QrCode::with_error_correction_level(url, EcLevel::L)
    {
        // Its own colours, since scanners want dark on light whatever the terminal's theme.
        for line in code.render::<Dense1x2>().build().lines() {
            let line = console::style(line).for_stderr().black().on_white().on_bright();
            let _ = console::Term::stderr().write_line(&line.to_string());
        }
    }
}

pub fn prompt(question: &str) {
    let _ = write!(io::stderr(), "{} ", text::visible(question));
}

/// `None` at the end of the input.
pub fn read_line() -> Option<String> {
    io::stdin().lines().next()?.ok().map(|line| line.trim().to_owned())
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    prompt(&format!("{question} [y/N]"));
    read_line().is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// For an offer that most people want, so an empty line is a yes too.
pub fn agrees(question: &str) -> bool {
    prompt(&format!("{question} [Y/n]"));
    read_line().is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "" | "y" | "yes"))
}

/// All of stdin, or at a terminal one line that is not echoed.
pub fn read_secret(what: &str) -> Result<Secret> {
    let mut value = String::new();
    let read = if is_attended() {
        prompt(&format!("Enter the {what} (it is not shown):"));
        console::Term::stderr().read_secure_line().map(|line| value = line)
    } else {
        io::stdin().take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_string(&mut value).map(drop)
    };
    let value = Secret::new(value);
    let fault = match (read, value.expose().trim_start_matches('\u{feff}').trim()) {
        (Err(cause), _) => cause.to_string(),
        _ if value.expose().len() > MAX_DOCUMENT_BYTES => "it is larger than 1 MiB".to_owned(),
        (_, "") => "it is empty".to_owned(),
        (_, value) => return Ok(Secret::new(value)),
    };
    Err(Error::invalid(
        format!("cannot read the {what}: {fault}"),
        "give it on stdin, as UTF-8 text",
    ))
}
