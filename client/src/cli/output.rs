//! Writing for people and for programs. Text from agents, servers and providers is made visible here.

use std::{
    io::{self, IsTerminal, Write},
    mem,
};

use console::style;
use gatepost_proto::{Effect, Error, ErrorCode, Result, Rule, text};
use jiff::Timestamp;
use serde::Serialize;

/// Its effect and what it covers. A protection holds for every label, so it names none.
pub fn rule_in_words(rule: &Rule) -> String {
    let class = rule.class.map(|class| format!(" {class}")).unwrap_or_default();
    match rule.effect {
        Effect::Protect => format!("{} {}", rule.effect, rule.pattern),
        _ => format!("{} {}/{}{class}", rule.effect, rule.label, rule.pattern),
    }
}

/// Bytes of a result, as they are.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader has what it wanted, as after `| head`.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        written => written.map_err(|cause| {
            let message = format!("cannot write the result: {cause}");
            Error::new(ErrorCode::Internal, message, "check where stdout goes")
        }),
    }
}

/// Lines of a result.
pub fn say(lines: impl AsRef<str>) -> Result<()> {
    write((text::visible_lines(lines.as_ref()) + "\n").as_bytes())
}

/// A server's own text: exact in a pipe, and unable to steer a terminal.
pub fn relay(content: &str) -> Result<()> {
    if io::stdout().is_terminal() {
        return say(content);
    }
    // One write wakes the reader once.
    let end = if content.ends_with('\n') { "" } else { "\n" };
    write([content, end].concat().as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    // Raw payloads keep their white space, and an escaped return would not be JSON.
    say(serde_json::to_string_pretty(value).map_err(Error::internal)?.replace('\r', " "))
}

/// Rows in aligned columns. A cell cannot break out of its line.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| text::visible(cell)).collect()).collect();
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| console::measure_text_width(cell)).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let padded = cells
            .map(|(cell, &width)| console::pad_str(cell, width, console::Alignment::Left, None));
        format!("{indent}{}", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Breaks a text between its words, and inside a word that is wider than a line.
pub fn wrapped(words: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    let measure = console::measure_text_width;
    for word in text::visible(words).split_inclusive(' ') {
        if !line.is_empty() && measure(&line) + measure(word.trim_end()) > width {
            lines.push(mem::take(&mut line).trim_end().to_owned());
        }
        let mut used = measure(&line);
        for c in word.chars() {
            let columns = measure(c.encode_utf8(&mut [0; 4]));
            if c != ' ' && used > 0 && used + columns > width {
                lines.push(mem::take(&mut line));
                used = 0;
            }
            line.push(c);
            used += columns;
        }
    }
    lines.extend((!line.is_empty()).then(|| line.trim_end().to_owned()));
    lines
}

/// Lines for the person that are not the result.
pub fn note(lines: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", text::visible_lines(lines.as_ref()));
}

pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "{}: {}", heading("warning"), text::visible(message));
}

pub fn report(severity: &str, error: &Error) {
    let (message, hint) = (text::visible(&error.message), text::visible(&error.hint));
    let _ = writeln!(io::stderr(), "{}: {message}\n  hint: {hint}", heading(severity));
}

/// Reports each failure but the last, which it returns.
pub fn fail_with_last(mut failures: Vec<Error>) -> Result<()> {
    let last = failures.pop();
    failures.iter().for_each(|error| report("error", error));
    last.map_or(Ok(()), Err)
}

fn heading(severity: &str) -> impl std::fmt::Display {
    let heading = style(severity).for_stderr().bold();
    if severity == "error" { heading.red() } else { heading.yellow() }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Roughly how long it is until `deadline`.
pub fn time_left(deadline: Timestamp) -> String {
    match deadline.duration_since(Timestamp::now()).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1800) / 3600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    }
}

/// Compact JSON, even where a raw payload has line breaks.
pub fn one_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().replace(['\n', '\r', '\t'], " ")
}
