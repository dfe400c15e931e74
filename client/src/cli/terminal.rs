//! The person at the terminal, if there is one.

use std::{
    io::{self, IsTerminal, Read, Write},
    sync::mpsc,
    thread,
};

use gatepost_proto::{Error, MAX_DOCUMENT_BYTES, Result, Secret, text};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

use super::spinner;
use crate::adopt::shell;

/// An agent may run its commands under a pseudo-terminal, where its model would answer.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && shell::agent().is_none()
}

/// Runs `work`, with a spinner if it takes a while.
pub fn waiting<T>(message: &str, work: impl FnOnce() -> T) -> T {
    if !spinner::can_show() {
        return work();
    }
    let (done, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || spinner::show_until(&is_done, message));
        let _until_done = done;
        work()
    })
}

/// Runs `work` behind one line. Of the lines that it reports, the last are shown if it fails.
pub fn with_progress<T>(
    message: &str,
    work: impl FnOnce(&mut dyn FnMut(&str)) -> Result<T>,
) -> Result<T> {
    const KEPT: usize = 40;
    if !spinner::can_show() {
        interject(message);
    }
    let mut last = Vec::new();
    let mut keep = |line: &str| {
        last.drain(..last.len().saturating_sub(KEPT - 1));
        last.push(format!("  {line}"));
    };
    let outcome = waiting(message, || work(&mut keep));
    outcome.inspect_err(|_| last.iter().for_each(|line| interject(line)))
}

/// Writes a line while a spinner may be showing.
pub fn interject(line: &str) {
    spinner::replace_with(&(text::visible(line) + "\n"));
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
    let fault = match (read, text::without_mark(value.expose()).trim()) {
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
