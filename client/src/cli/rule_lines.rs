//! Rules as short lines: what each covers, for whom, and how it was used.

use console::measure_text_width;
use gatepost_proto::{Effect, Rule, text};
use jiff::Timestamp;

use super::output;

pub const WIDTH: usize = 100;
/// A rule that is longer than this has its facts on the next line.
const MAX_COLUMN: usize = 36;
const MAX_NAMED_TOOLS: usize = 30;
/// A rule that is too long for a line is broken before each of these.
const JOINTS: [&str; 4] = [" where ", " and ", " or ", ", with no "];

pub fn of(rules: &[Rule]) -> String {
    let widths = rules.iter().map(|rule| measure_text_width(&words(rule)));
    let column = widths.filter(|&it| it <= MAX_COLUMN).max();
    let lines = rules.iter().flat_map(|rule| lines(rule, column));
    Vec::from_iter(lines).join("\n")
}

/// `column` is the width of the rules that share a line with their facts, if any does.
fn lines(rule: &Rule, column: Option<usize>) -> Vec<String> {
    let lead = format!("{}  ", text::visible(&rule.id));
    let room = WIDTH.saturating_sub(lead.len());
    let words = words(rule);
    let facts = facts(rule);
    let column = column.filter(|it| it + 2 + measure_text_width(&facts) <= room);
    let mut lines = broken(&words, room);
    match column {
        Some(column) if measure_text_width(&words) <= column => {
            let padding = " ".repeat(column - measure_text_width(&words));
            lines = vec![format!("{words}{padding}  {facts}")];
        }
        Some(column) => lines.push(format!("{}  {facts}", " ".repeat(column))),
        None => lines.extend(indented(&facts, room)),
    }
    lines.extend(notes(rule).iter().flat_map(|note| indented(note, room)));
    let blank = " ".repeat(lead.len());
    let with_lead = |(at, line)| format!("{}{line}", if at == 0 { &lead } else { &blank });
    lines.into_iter().enumerate().map(with_lead).collect()
}

fn words(rule: &Rule) -> String {
    let name = rule.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    text::visible(&format!("{}{name}", output::rule_in_words(rule)))
}

fn broken(words: &str, room: usize) -> Vec<String> {
    if measure_text_width(words) <= room {
        return vec![words.to_owned()];
    }
    let with_break =
        |words: String, joint: &&str| words.replace(joint, &joint.replacen(' ', "\n", 1));
    let clauses = JOINTS.iter().fold(words.to_owned(), with_break);
    let mut clauses = clauses.lines();
    let mut lines = output::wrapped(clauses.next().unwrap_or_default(), room);
    lines.extend(clauses.flat_map(|clause| indented(clause, room)));
    lines
}

fn indented(words: &str, room: usize) -> Vec<String> {
    output::wrapped(words, room.saturating_sub(2)).iter().map(|it| format!("  {it}")).collect()
}

fn facts(rule: &Rule) -> String {
    let whom =
        rule.profile.as_ref().map_or("all profiles".to_owned(), |name| format!("profile {name}"));
    let lasts = match (&rule.session, rule.expires_at) {
        (Some(_), _) => Some("for one session".to_owned()),
        (None, end) => end.map(|end| format!("for {}", output::time_left(end))),
    };
    Vec::from_iter([Some(whom), lasts, uses(rule)].into_iter().flatten()).join("  ")
}

/// The log does not say which calls a class decided.
fn uses(rule: &Rule) -> Option<String> {
    let usage = rule.usage.as_ref().filter(|_| rule.effect != Effect::Classify)?;
    Some(match (usage.last_used, usage.calls) {
        (Some(last), 1) => format!("used once, {}", ago(last)),
        (Some(last), calls) => format!("used {calls} times, last {}", ago(last)),
        (None, _) if !usage.is_complete => "no use in the log".to_owned(),
        (None, _) if rule.effect.restricts() => "no call has met it".to_owned(),
        (None, _) => "never used".to_owned(),
    })
}

fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

fn notes(rule: &Rule) -> Vec<String> {
    let mut notes = Vec::new();
    if !rule.tools.is_empty() && rule.tools != [&*rule.glob] && rule.session.is_none() {
        let (named, rest) = rule.tools.split_at(rule.tools.len().min(MAX_NAMED_TOOLS));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        notes.push(format!("tools: {}{more}", named.join(", ")));
    }
    notes.extend(rule.reason.iter().map(|reason| format!("\"{reason}\"")));
    if rule.is_void {
        notes.push(format!("void: {} has been changed since", rule.label));
    } else if rule.covers_nothing() {
        notes.push("void: its tools have changed or gone".to_owned());
    }
    notes
}
