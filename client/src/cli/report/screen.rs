//! One session's report as lines. Only a command to paste may be wider than the screen.

use std::{env, mem, path::Path};

use console::measure_text_width;
use gatepost_proto::{ReportCounts, ReportList, ReportRemedy, ReportRow, SessionReport, text};
use jiff::{Timestamp, tz::TimeZone};

use crate::cli::{output, paste};

const WIDTH: usize = 100;
/// Where the rows start, to the right of their lists' titles.
const ROWS_AT: usize = 12;
/// Where a row's reason and its rule start.
const DETAILS_AT: usize = ROWS_AT + 2;
/// A text that is too long goes on further in than any line starts, so it cannot pass for one.
const HANGING: usize = 4;

/// How many rows of each list are shown.
#[derive(Clone, Copy)]
pub struct Size {
    risky: usize,
    service_writes: usize,
    refusals: usize,
    /// For the lists whose rows share their lines. It is the largest.
    pub words: usize,
    /// How many lines each of those may take.
    shared_lines: usize,
}

impl Size {
    pub const SHORT: Self =
        Self { risky: 4, service_writes: 3, refusals: 3, words: 8, shared_lines: 1 };
    pub const SCREEN: Self =
        Self { risky: 8, service_writes: 6, refusals: 5, words: 20, shared_lines: 3 };
    pub const WHOLE: Self = Self {
        risky: usize::MAX,
        service_writes: usize::MAX,
        refusals: usize::MAX,
        words: usize::MAX,
        shared_lines: usize::MAX,
    };
}

/// The lists of one session.
pub struct Screen<'a> {
    pub lines: Vec<String>,
    /// Whether a list has more rows than are shown.
    pub is_cut: bool,
    session: &'a SessionReport,
    size: Size,
}

impl<'a> Screen<'a> {
    pub fn of(session: &'a SessionReport, size: Size) -> Self {
        let mut screen = Self { lines: Vec::new(), is_cut: false, session, size };
        screen.words("Written", &session.written, file);
        screen.words("Deleted", &session.deleted, file);
        screen.rows("Risky", &session.risky, size.risky);
        screen.words("Commands", &session.commands, counted);
        screen.words("Tools", &session.other_tools, counted);
        if session.reads.total() > 0 {
            let reads = format!("{}{}", session.reads.total(), marks(session.reads));
            screen.titled("Reads", wrapped(&reads, ROWS_AT));
        }
        screen.rows("Services", &session.service_writes, size.service_writes);
        screen.words("Hosts", &session.hosts, counted);
        screen.refusals();
        screen.rows("Notes", &session.notes, size.service_writes);
        let gaps = [
            (session.without_summary, "only the tool and not what it did"),
            (session.partly_known, "only a part of what it did"),
        ];
        let gaps = gaps.into_iter().filter(|gap| gap.0 > 0).flat_map(|(count, kept)| {
            let calls = output::counted(count as usize, "call");
            wrapped(&format!("For {calls}, the log has {kept}."), ROWS_AT)
        });
        screen.titled("Unknown", gaps.collect());
        screen
    }

    pub fn command(&mut self, title: &str, command: &str) {
        self.titled(title, vec![indented(command, ROWS_AT)]);
    }

    /// Puts the title in the margin of the first line.
    fn titled(&mut self, title: &str, mut lines: Vec<String>) {
        if let Some(first) = lines.first_mut() {
            first.replace_range(2..2 + title.len(), title);
        }
        self.lines.extend(lines);
    }

    /// What ends a list of which so many rows are shown.
    fn more(&mut self, list: &ReportList, shown: usize) -> Option<String> {
        let more = list.more + list.rows.len().saturating_sub(shown) as u64;
        self.is_cut |= more > 0;
        (more > 0).then(|| format!("and {more} more"))
    }

    /// Short rows, as many on each line as fit.
    fn words(&mut self, title: &str, list: &ReportList, word_of: fn(&ReportRow, &str) -> String) {
        let mut lines = Vec::<String>::new();
        let mut shown = 0;
        // An agent that reports no outcomes would have the same mark on each row.
        let is_unknown = |row: &ReportRow| row.calls.unknown == row.calls.total();
        let is_all_unknown = list.rows.len() > 1 && list.rows.iter().all(is_unknown);
        lines.extend(is_all_unknown.then(|| indented("(outcome unknown for each)", ROWS_AT)));
        for row in list.rows.iter().take(self.size.words) {
            let marks = if is_all_unknown { String::new() } else { marks(row.calls) };
            let word = text::visible(&word_of(row, &marks)) + ",";
            if !append(&mut lines, &word) {
                if shown > 0 && lines.len() >= self.size.shared_lines {
                    break;
                }
                lines.extend(wrapped(&word, ROWS_AT));
            }
            shown += 1;
        }
        lines.last_mut().map(String::pop);
        if let Some(more) = self.more(list, shown)
            && !append(&mut lines, &more)
        {
            lines.push(indented(&more, ROWS_AT));
        }
        self.titled(title, lines);
    }

    /// Rows in full, each with its reason.
    fn rows(&mut self, title: &str, list: &ReportList, limit: usize) {
        let in_full = |row: &ReportRow| {
            let reason = row.reason.as_ref().map(|reason| format!(" \u{b7} {reason}"));
            wrapped(&(counted(row, &marks(row.calls)) + &reason.unwrap_or_default()), ROWS_AT)
        };
        let mut lines = Vec::from_iter(list.rows.iter().take(limit).flat_map(in_full));
        lines.extend(self.more(list, limit).map(|more| indented(&more, ROWS_AT)));
        self.titled(title, lines);
    }

    fn refusals(&mut self) {
        let list = &self.session.refused;
        let mut lines = Vec::new();
        for row in list.rows.iter().take(self.size.refusals) {
            lines.extend(wrapped(&counted(row, ""), ROWS_AT));
            lines.extend(row.reason.iter().flat_map(|reason| wrapped(reason, DETAILS_AT)));
            lines.extend(row.remedy.iter().flat_map(|remedy| self.remedy(remedy)));
        }
        lines.extend(self.more(list, self.size.refusals).map(|more| indented(&more, ROWS_AT)));
        self.titled("Refused", lines);
    }

    fn remedy(&self, remedy: &ReportRemedy) -> Vec<String> {
        let mut lines = Vec::from_iter(remedy.words.iter().flat_map(|it| wrapped(it, DETAILS_AT)));
        if let Some(rule) = &remedy.allow {
            let allow = paste::allow(rule, self.session.profile.as_ref());
            lines.push(indented(&allow, DETAILS_AT));
        }
        if let Some(rule) = &remedy.revoke {
            lines.extend(wrapped(&format!("In the way: {}", rule.words), DETAILS_AT));
            lines.extend(paste::revoke(&rule.id).map(|it| indented(&it, DETAILS_AT)));
        }
        lines
    }
}

/// Who worked, where and when, and what its calls came to.
pub fn heading(session: &SessionReport) -> Vec<String> {
    let place = session.workspace.as_ref().map(|path| format!(" in {}", from_home(path)));
    let profile = session.profile.as_ref().filter(|profile| ***profile != *session.agent);
    let (began, last) = (day_and_time(session.began), day_and_time(session.last_call));
    let facts = [
        Some(format!("{}{}", session.agent, place.unwrap_or_default())),
        session.run.as_ref().map(|id| format!("run {id}")),
        profile.map(|profile| format!("profile {profile}")),
        Some(match last.split_once(' ') {
            _ if began == last => began,
            Some((day, time)) if began.starts_with(day) => format!("{began} to {time}"),
            _ => format!("{began} to {last}"),
        }),
    ];
    let first = Vec::from_iter(facts.into_iter().flatten()).join(" \u{b7} ");
    [wrapped(&first, 0), wrapped(&totals(session.calls), 2)].concat()
}

pub fn totals(calls: ReportCounts) -> String {
    let parts = [
        (calls.ran, "ran"),
        (calls.failed, "failed"),
        (calls.unknown, "with an unknown outcome"),
        (calls.refused, "refused or missed"),
    ];
    let parts = parts.iter().filter(|it| it.0 > 0).map(|(count, end)| format!("{count} {end}"));
    match calls.total() {
        0 => "No calls".to_owned(),
        total => {
            let all = output::counted(total as usize, "call");
            format!("{all}: {}", Vec::from_iter(parts).join(", "))
        }
    }
}

pub fn day_and_time(moment: Timestamp) -> String {
    TimeZone::system().to_datetime(moment).strftime("%F %R").to_string()
}

/// A file counts as changed if any call to it ran, however many others failed.
fn file(row: &ReportRow, marks: &str) -> String {
    from_home(Path::new(&row.text)) + if row.calls.ran > 0 { "" } else { marks }
}

fn counted(row: &ReportRow, marks: &str) -> String {
    match row.calls.total() {
        0 | 1 => format!("{}{marks}", row.text),
        total => format!("{} \u{d7}{total}{marks}", row.text),
    }
}

/// Says which of the calls are not known to have worked.
fn marks(calls: ReportCounts) -> String {
    let mark = |(count, end): (u64, &str)| match count {
        0 => None,
        _ if count == calls.total() => Some(end.to_owned()),
        _ => Some(format!("{count} {end}")),
    };
    let all = [(calls.failed, "failed"), (calls.unknown, "outcome unknown")];
    match Vec::from_iter(all.into_iter().filter_map(mark)).join(", ") {
        none if none.is_empty() => none,
        marks => format!(" ({marks})"),
    }
}

fn from_home(path: &Path) -> String {
    let home = env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(inside) if inside.as_os_str().is_empty() => "~".to_owned(),
        Some(inside) => Path::new("~").join(inside).display().to_string(),
        None => path.display().to_string(),
    }
}

/// Adds a word to the last line, if that has room for it.
fn append(lines: &mut [String], word: &str) -> bool {
    let has_room = |line: &&mut String| measure_text_width(line) + measure_text_width(word) < WIDTH;
    lines.last_mut().filter(has_room).map(|line| line.extend([" ", word])).is_some()
}

fn indented(line: &str, indent: usize) -> String {
    format!("{:indent$}{line}", "")
}

pub fn wrapped(words: &str, indent: usize) -> Vec<String> {
    let words = text::visible(words);
    if indent + measure_text_width(&words) <= WIDTH {
        return vec![indented(&words, indent)];
    }
    let mut start = indent;
    let lines = output::wrapped(&words, WIDTH - indent - HANGING).into_iter();
    lines.map(|line| indented(&line, mem::replace(&mut start, indent + HANGING))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(texts: impl IntoIterator<Item = String>, calls: ReportCounts) -> ReportList {
        let row = |text| ReportRow { text, calls, ..ReportRow::default() };
        ReportList { rows: texts.into_iter().map(row).collect(), more: 0 }
    }

    #[test]
    fn wide_and_hostile_text_keeps_within_its_column() {
        let texts = ["\u{4e16}".repeat(300), "a\n\u{1b}[2Jb ".repeat(40), String::new()];
        let rows = list(texts, ReportCounts { ran: 1, ..Default::default() });
        let session = SessionReport { written: rows.clone(), risky: rows, ..Default::default() };
        let lines = Screen::of(&session, Size::WHOLE).lines;
        assert!(lines.iter().all(|it| measure_text_width(it) <= WIDTH), "{lines:#?}");
        assert!(!lines.concat().contains(['\n', '\u{1b}']));
        assert_eq!(lines.concat().matches('\u{4e16}').count(), 600);
    }

    #[test]
    fn a_mark_that_all_rows_have_is_given_once() {
        let unknown = ReportCounts { unknown: 1, ..Default::default() };
        let written = list(["a", "b"].map(str::to_owned), unknown);
        let session = SessionReport { written, ..Default::default() };
        let lines = Screen::of(&session, Size::SHORT).lines;
        assert_eq!(lines, ["  Written   (outcome unknown for each) a, b"]);
    }

    #[test]
    fn a_long_list_ends_with_the_count_of_all_that_is_not_shown() {
        let calls = ReportCounts { ran: 2, failed: 1, ..Default::default() };
        let mut commands = list((0..30).map(|at| format!("tool{at}")), calls);
        commands.more = 100;
        let session = SessionReport { commands, ..Default::default() };
        let screen = Screen::of(&session, Size::SCREEN);
        let text = screen.lines.join("\n");
        assert!(text.starts_with("  Commands  tool0 \u{d7}3 (1 failed), tool1 "), "{text}");
        let more = format!("and {} more", 130 - text.matches("tool").count());
        assert!(screen.is_cut && text.ends_with(&more) && screen.lines.len() <= 4, "{text}");
    }
}
