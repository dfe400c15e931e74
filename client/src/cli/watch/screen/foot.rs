//! The foot of the screen: a question or what came of the last key, and the keys that count now.

use std::time::Instant;

use gatepost_proto::text;
use ratatui::Frame;
use ratatui::layout::{
    Constraint::{Fill, Length},
    Layout, Rect,
};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};

use super::{Dialog, Screen};
use crate::cli::watch::inbox::Item;

/// A rule is confirmed only with all of its words in sight.
pub fn height(screen: &Screen, width: u16) -> u16 {
    1 + said_height(screen, width) + u16::from(refusal(screen).is_some())
}

fn said_height(screen: &Screen, width: u16) -> u16 {
    let Some(Dialog::Confirm(..)) = screen.dialog else { return 1 };
    // Lines break between words, so they are not filled.
    let lines = said(screen).0.width().div_ceil(usize::from(width) * 3 / 4);
    u16::try_from(lines).unwrap_or(u16::MAX / 2).max(1)
}

/// Why the daemon did not take an edited rule.
fn refusal(screen: &Screen) -> Option<&String> {
    screen
        .message
        .as_ref()?
        .as_ref()
        .err()
        .filter(|_| matches!(screen.dialog, Some(Dialog::Edit(_))))
}

/// With the column of the cursor, if something is being typed.
fn said(screen: &Screen) -> (Line<'static>, Option<usize>) {
    let typed = |prompt: &'static str, [before, after]: [&str; 2]| {
        let mut line = Line::from(vec![prompt.bold(), text::visible(before).into()]);
        let cursor = line.width();
        line.push_span(text::visible(after));
        (line, Some(cursor))
    };
    let line = match (&screen.dialog, &screen.message) {
        (Some(Dialog::Reason(reason)), _) => return typed(" Reason (optional): ", reason.halves()),
        (Some(Dialog::Edit(editor)), _) => {
            return typed(" Allow where: ", editor.halves());
        }
        (Some(Dialog::Confirm(answer, _)), _) => {
            match screen.offer().and_then(|it| it.words.as_ref()) {
                Some(words) if answer.similar => {
                    format!(" {}, from now on?", text::visible(words)).bold()
                }
                _ => " Allow this tool from now on, with any arguments?".bold(),
            }
        }
        (_, Some(Ok(done))) => format!(" {}", text::visible(done)).green(),
        (_, Some(Err(failure))) => format!(" {}", text::visible(failure)).red(),
        (None, None) => "".into(),
    };
    (line.into(), None)
}

fn keys(screen: &Screen) -> Vec<(&'static str, &'static str)> {
    let mut keys = match (&screen.dialog, screen.inbox.front()) {
        (Some(Dialog::Reason(_)), _) => return vec![("Enter", "deny"), ("Esc", "back")],
        (Some(Dialog::Confirm(answer, _)), _) if answer.similar => {
            return vec![("Enter", "make the rule"), ("Tab", "edit it"), ("Esc", "back")];
        }
        (Some(_), _) => return vec![("Enter", "make the rule"), ("Esc", "back")],
        (_, Some(_)) if screen.inbox.ending().is_some() => vec![("Enter", "next")],
        (_, Some((_, Item::Approval(approval)))) => {
            let is_alike = |other: &&Item| matches!(other, Item::Approval(it) if (&it.session, &it.server, &it.tool) == (&approval.session, &approval.server, &approval.tool));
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
    keys.push(("q", "quit"));
    keys
}

pub fn draw(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let heights =
        [refusal(screen).is_some().into(), said_height(screen, area.width).min(area.height - 1)];
    let [refused, top, offered] =
        Layout::vertical([Length(heights[0]), Length(heights[1]), Fill(1)]).areas(area);
    refusal(screen)
        .inspect(|it| frame.render_widget(format!(" {}", text::visible(it)).red(), refused));
    match said(screen) {
        (line, None) if top.height > 1 => {
            frame.render_widget(Paragraph::new(line).wrap(Wrap { trim: false }), top)
        }
        (line, None) => frame.render_widget(line, top),
        (line, Some(cursor)) => {
            let cursor = u16::try_from(cursor).unwrap_or(u16::MAX);
            let hidden = cursor.saturating_sub(top.width - 1);
            frame.render_widget(Paragraph::new(line).scroll((0, hidden)), top);
            frame.set_cursor_position((top.x + cursor - hidden, top.y));
        }
    }
    let now = Instant::now();
    let is_held_back = |key: &str| match key {
        "Enter" => matches!(screen.dialog, Some(Dialog::Confirm(_, at)) if now < at),
        "y" | "r" | "s" | "a" => !screen.takes_yes(now),
        _ => false,
    };
    let spans = keys(screen).into_iter().flat_map(|(key, does)| match is_held_back(key) {
        true => [format!(" {key}").dim(), format!(" {does} ").dim()],
        false => [format!(" {key}").cyan().bold(), format!(" {does} ").into()],
    });
    frame.render_widget(Paragraph::new(Line::from_iter(spans)).wrap(Wrap { trim: false }), offered);
}
