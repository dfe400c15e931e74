//! Finished calls in plain words: the recent ones, and those that a search has found.

use std::collections::BTreeMap;

use gatepost_proto::{AuditEntry, CallResult, text};
use jiff::{Timestamp, tz::TimeZone};
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, List, ListItem, ListState, Paragraph, Wrap},
};

use crate::cli::{
    output,
    watch::search::{MAX_FOUND, Search, State},
};

/// More than a line of any terminal holds.
const MAX_LINE_CHARS: usize = 400;
const DETAIL_HEIGHT: u16 = 8;

/// Newest first.
pub fn draw_recent(
    frame: &mut Frame<'_>,
    area: Rect,
    block: Block<'_>,
    entries: &BTreeMap<i64, AuditEntry>,
) {
    match entries.is_empty() {
        true => frame.render_widget(Paragraph::new("None yet".dim()).block(block), area),
        false => {
            frame.render_widget(List::new(entries.values().rev().map(item)).block(block), area)
        }
    }
}

/// `panel` makes a frame with a title.
pub fn draw_search(
    frame: &mut Frame<'_>,
    area: Rect,
    panel: fn(&str) -> Block<'static>,
    search: &Search,
) {
    let detail_height = DETAIL_HEIGHT.min(area.height / 3);
    let [list, detail, typed, keys] =
        Layout::vertical([Fill(1), Length(detail_height), Length(1), Length(1)]).areas(area);
    let count = search.found.len();
    let title = match &search.state {
        State::Searching => "Searching…".to_owned(),
        State::Failed(_) => "The search failed".to_owned(),
        State::Done if count == 0 => "No call matches".to_owned(),
        State::Done if count == MAX_FOUND => format!("The latest {count} calls"),
        State::Done => output::counted(count, "call"),
    };
    let place = search.place();
    // Each call takes two lines, and only the page that has the chosen one is put into words.
    let page = usize::from(list.height.saturating_sub(2) / 2).max(1);
    let items = search.found.values().rev().skip(place - place % page).take(page).map(item);
    let items = List::new(items).highlight_style(Style::new().reversed()).block(panel(&title));
    frame.render_stateful_widget(
        items,
        list,
        &mut ListState::default().with_selected(Some(place % page)),
    );
    let lines = match (&search.state, search.found.values().nth_back(place)) {
        (State::Failed(failure), _) => vec![text::visible(failure).red().into()],
        (_, entry) => entry.map(details).unwrap_or_default(),
    };
    frame.render_widget(
        Paragraph::new(lines).wrap(Wrap { trim: false }).block(panel("Details")),
        detail,
    );

    let [before, after] = search.editor.halves();
    let mut line = Line::from(vec![" Search: ".bold(), text::visible(before).into()]);
    let column = u16::try_from(line.width()).unwrap_or(u16::MAX);
    let hidden = column.saturating_sub(typed.width - 1);
    line.push_span(text::visible(after));
    frame.render_widget(Paragraph::new(line).scroll((0, hidden)), typed);
    frame.set_cursor_position((typed.x + column - hidden, typed.y));
    let offered = [" ↑↓".cyan().bold(), " choose ".into(), " Esc".cyan().bold(), " back".into()];
    frame.render_widget(Line::from_iter(offered), keys);
}

fn item(entry: &AuditEntry) -> ListItem<'static> {
    let action = text::excerpt(&entry.action_in_words(), MAX_LINE_CHARS);
    let ending = text::excerpt(&entry.ending_in_words(), MAX_LINE_CHARS);
    ListItem::new(vec![
        Line::from(vec![format!("{} ", time(entry)).dim(), mark(entry), action.into()]),
        Line::from(format!("  {ending}").dim()),
    ])
}

/// A call of another day has its date too.
fn time(entry: &AuditEntry) -> String {
    let local = |time: Timestamp, form: &str| {
        time.to_zoned_datetime(TimeZone::system()).strftime(form).to_string()
    };
    let is_today = local(entry.time, "%F") == local(Timestamp::now(), "%F");
    local(entry.time, if is_today { "%H:%M" } else { "%b %-d %H:%M" })
}

fn mark(entry: &AuditEntry) -> Span<'static> {
    match entry.result() {
        Some(CallResult::Ran) => "✓ ".green(),
        Some(CallResult::Failed) => "! ".magenta(),
        Some(CallResult::Refused) => "✗ ".red(),
        Some(CallResult::Unreported) => "? ".dim(),
        Some(_) => "– ".yellow(),
        None => "· ".dim(),
    }
}

fn details(entry: &AuditEntry) -> Vec<Line<'static>> {
    let profile = entry.profile.as_ref().map(|profile| format!("Profile {profile}"));
    let workspace = entry.workspace.as_ref().map(|path| format!("in {}", path.display()));
    let caller = Vec::from_iter(profile.into_iter().chain(workspace)).join(" ");
    vec![
        text::visible(&entry.action_in_words()).bold().into(),
        text::visible(&entry.ending_in_words()).into(),
        text::visible(&caller).dim().into(),
    ]
}
