//! The foot of the screen: a question or what came of the last key, and the keys that count now.

use std::time::Instant;

use gatepost_proto::text;
use ratatui::Frame;
use ratatui::layout::{
    Constraint::{Fill, Length},
    Layout, Rect,
};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};

use super::{Dialog, Screen};
use crate::{
    cli::{output, watch::inbox::Item},
    failure::with_hint,
};

/// A rule is confirmed only with all of its words in sight.
pub fn height(screen: &Screen, width: u16) -> u16 {
    let rows = rule_lines(screen, width).len() + usize::from(said(screen).is_some());
    u16::try_from(rows).unwrap_or(u16::MAX / 2) + 1
}

/// What the rule of the open dialog would do, or why the daemon would not make it.
fn rule_lines(screen: &Screen, width: u16) -> Vec<Line<'static>> {
    if !matches!(screen.dialog, Some(Dialog::Confirm(..) | Dialog::Edit(..))) {
        return Vec::new();
    }
    let mut parts = match screen.previews.shown() {
        None => vec![("Working out the rule…".to_owned(), Style::new().dim())],
        Some(Err(error)) => vec![(with_hint(error), Style::new().red())],
        Some(Ok(preview)) => {
            let mut details = preview.details.clone();
            let released = details.pop_if(|_| !preview.released.is_empty());
            // The count comes before the rest, for which a small window may have no room.
            let mut parts = vec![(format!("{}?", preview.words), Style::new().bold())];
            parts.extend(released.map(|words| (words, Style::new().yellow().bold())));
            parts.push((details.join(" "), Style::new()));
            parts
        }
    };
    if let Some(Err(failure)) = &screen.message {
        parts.insert(0, (failure.clone(), Style::new().red()));
    }
    let lines = |(words, style): (String, Style)| {
        let lines = output::wrapped(&words, usize::from(width).saturating_sub(1));
        lines.into_iter().map(move |line| Line::styled(format!(" {line}"), style))
    };
    parts.into_iter().flat_map(lines).collect()
}

/// What is being typed, with the column of its cursor, or else what came of the last key.
fn said(screen: &Screen) -> Option<(Line<'static>, Option<usize>)> {
    let typed = |prompt: &'static str, [before, after]: [&str; 2]| {
        let mut line = Line::from(vec![prompt.bold(), text::visible(before).into()]);
        let cursor = line.width();
        line.push_span(text::visible(after));
        Some((line, Some(cursor)))
    };
    let line = match (&screen.dialog, &screen.message) {
        (Some(Dialog::Reason(reason)), _) => return typed(" Reason (optional): ", reason.halves()),
        (Some(Dialog::Edit(editor, _)), _) => return typed(" Allow where: ", editor.halves()),
        (Some(Dialog::Confirm(..)), _) => return None,
        (_, Some(Ok(done))) => format!(" {}", text::visible(done)).green(),
        (_, Some(Err(failure))) => format!(" {}", text::visible(failure)).red(),
        (None, None) => "".into(),
    };
    Some((line.into(), None))
}

fn keys(screen: &Screen) -> Vec<(&'static str, &'static str)> {
    let mut keys = match (&screen.dialog, screen.inbox.front()) {
        (Some(Dialog::Reason(_)), _) => return vec![("Enter", "deny"), ("Esc", "back")],
        (Some(Dialog::Confirm(answer, _)), _) if answer.similar => {
            let mut keys = vec![("Enter", "make the rule"), ("Tab", "edit it")];
            keys.push(("A", if answer.all_agents { "this agent" } else { "all agents" }));
            if screen.offer().is_some_and(|it| it.names_workspace) {
                keys.push(("P", if answer.all_projects { "this project" } else { "all projects" }));
            }
            keys.push(("Esc", "back"));
            return keys;
        }
        (Some(_), _) => return vec![("Enter", "make the rule"), ("Esc", "back")],
        (_, Some(_)) if screen.inbox.ending().is_some() => vec![("Enter", "next")],
        (_, Some((_, Item::Approval(approval)))) => {
            let is_alike = |other: &&Item| match other {
                Item::Approval(it) => {
                    it.session == approval.session
                        && it.server == approval.server
                        && it.tool == approval.tool
                }
                Item::Consent(_) => false,
            };
            let has_alike = screen.inbox.items.values().filter(is_alike).count() > 1;
            let answers = [
                ("y", "once"),
                ("r", "offered rule"),
                ("s", if has_alike { "session, and its waiting calls" } else { "session" }),
                ("a", "always"),
                ("n", "deny"),
            ];
            let applies = |key: &str| match key {
                "s" => !approval.stateless,
                "r" => screen.offer().is_some(),
                "a" => !approval.is_shell,
                _ => true,
            };
            answers.into_iter().filter(|(key, _)| applies(key)).collect()
        }
        (_, Some((_, Item::Consent(_)))) => vec![("o", "open"), ("n", "cancel")],
        (_, None) => Vec::new(),
    };
    keys.extend((screen.inbox.items.len() > 1).then_some(("↑↓", "choose")));
    keys.extend(screen.inbox.items.is_empty().then_some(("/", "search finished calls")));
    keys.push(("q", "quit"));
    keys
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let rule = rule_lines(screen, area.width);
    let said = said(screen);
    let said_height = u16::from(said.is_some());
    let room = area.height.saturating_sub(said_height + 1);
    let rule_height = u16::try_from(rule.len()).unwrap_or(u16::MAX).min(room);
    let [about, top, offered] =
        Layout::vertical([Length(rule_height), Length(said_height), Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(rule), about);
    match said {
        None => {}
        Some((line, None)) => frame.render_widget(line, top),
        Some((line, Some(cursor))) => {
            let cursor = u16::try_from(cursor).unwrap_or(u16::MAX);
            let hidden = cursor.saturating_sub(top.width - 1);
            frame.render_widget(Paragraph::new(line).scroll((0, hidden)), top);
            frame.set_cursor_position((top.x + cursor - hidden, top.y));
        }
    }
    let now = Instant::now();
    let is_held_back = |key: &str| match key {
        "Enter" => match screen.dialog {
            Some(Dialog::Confirm(_, at)) => now < at || screen.previews.shown().is_none(),
            Some(Dialog::Edit(..)) => now < screen.glanced_at,
            _ => false,
        },
        "y" | "r" | "s" | "a" => !screen.takes_yes(now),
        _ => false,
    };
    let spans = keys(screen).into_iter().flat_map(|(key, does)| match is_held_back(key) {
        true => [format!(" {key}").dim(), format!(" {does} ").dim()],
        false => [format!(" {key}").cyan().bold(), format!(" {does} ").into()],
    });
    frame.render_widget(Paragraph::new(Line::from_iter(spans)).wrap(Wrap { trim: false }), offered);
}
