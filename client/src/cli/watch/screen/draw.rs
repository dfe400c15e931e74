//! Where each part of the screen goes.

use gatepost_proto::{ServerState, ServerStatus};
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length, Max},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, BorderType, Cell, Padding, Paragraph, Row, Table, TableState, Wrap},
};

use super::{Screen, calls, foot};
use crate::cli::{
    output, status,
    watch::{inbox::Item, wrap::Wrapped},
};

/// Below this nobody could read a call, so none is drawn and none can be answered.
const SMALLEST: (u16, u16) = (30, 12);
/// From this width there is room for the servers and the activity.
const WIDE: u16 = 80;
const EMPTY_INBOX_HEIGHT: u16 = 6;
const ACTIVITY: &str = "Activity: / searches";

pub fn all(frame: &mut Frame<'_>, screen: &mut Screen) {
    let area = frame.area();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        screen.drawn = None;
        let words = format!("{} waiting. This window is too small.", screen.inbox.waiting());
        return frame.render_widget(Paragraph::new(words).wrap(Wrap { trim: true }), area);
    }
    if let Some(search) = &screen.search {
        screen.drawn = None;
        let [head, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        frame.render_widget(heading(screen), head);
        return calls::draw_search(frame, body, panel, search);
    }
    let foot_height =
        foot::height(screen, area.width).min(area.height / 2) + u16::from(area.width < WIDE);
    let [head, body, foot] =
        Layout::vertical([Length(1), Fill(1), Length(foot_height)]).areas(area);
    // While nothing waits, the finished calls have the whole width.
    let is_idle = screen.inbox.items.is_empty() && !screen.activity.is_empty();
    let idle_height = servers_height(screen).max(EMPTY_INBOX_HEIGHT).min(body.height / 2);
    let top_height = if is_idle { idle_height } else { body.height };
    let [body, below] = Layout::vertical([Length(top_height), Fill(1)]).areas(body);
    let side_width = if area.width >= WIDE { (area.width * 3 / 10).min(48) } else { 0 };
    let [main, side] = Layout::horizontal([Fill(1), Length(side_width)]).areas(body);
    let rows = u16::try_from(screen.inbox.items.len()).unwrap_or(u16::MAX);
    let list_height =
        if rows > 1 { rows.saturating_add(2).min((body.height / 3).max(3)) } else { 0 };
    // The list is below, so that the call does not move when another arrives.
    let [front, list] = Layout::vertical([Fill(1), Length(list_height)]).areas(main);

    frame.render_widget(heading(screen), head);
    draw_front(frame, front, screen);
    draw_list(frame, list, screen);
    let height = if is_idle { side.height } else { servers_height(screen).min(side.height / 2) };
    let [servers, beside] = Layout::vertical([Length(height), Fill(1)]).areas(side);
    draw_servers(frame, servers, screen);
    let activity = if is_idle { below } else { beside };
    calls::draw_recent(frame, activity, panel(ACTIVITY), &screen.activity);
    foot::draw(frame, foot, screen);
}

fn panel(title: &str) -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Style::new().dim())
        .padding(Padding::horizontal(1))
        .title(format!(" {title} ").not_dim().bold())
}

fn heading(screen: &Screen) -> Line<'static> {
    let state = match screen.inbox.waiting() {
        _ if !screen.is_connected => " The daemon has stopped. Reconnecting… ".red().bold(),
        0 if screen.inbox.ending().is_some() => " Nothing is waiting. ".dim(),
        0 => Span::default(),
        count => format!(" {count} waiting ").black().on_yellow(),
    };
    Line::from(vec![" Gatepost ".bold(), state])
}

fn draw_front(frame: &mut Frame<'_>, area: Rect, screen: &mut Screen) {
    let Some((index, item)) = screen.inbox.front() else {
        screen.drawn = None;
        let words = match screen.inbox.waiting() {
            0 => ["Nothing is waiting.", "Calls and sign-ins appear here."],
            _ => ["The next one comes in a moment.", "↓ shows it now."],
        };
        let block = panel("Inbox").padding(Padding::top(area.height.saturating_sub(4) / 2));
        let lines = vec![Line::from(words[0]), Line::from(words[1].dim())];
        return frame.render_widget(Paragraph::new(lines).centered().block(block), area);
    };
    let state = match screen.inbox.ending() {
        Some(how) => format!(" {how} ").not_dim().reversed(),
        None => format!(" {} left ", output::time_left(item.deadline())).not_dim(),
    };
    let title = format!("{} of {}", index + 1, screen.inbox.items.len());
    let mut block = panel(&title).title(Line::from(state).right_aligned());
    let inner = block.inner(area);
    let kept = screen.drawn.take().filter(|old| old.id == item.id() && old.width == inner.width);
    let drawn = screen.drawn.insert(
        kept.unwrap_or_else(|| Wrapped::new(item, screen.offers.get(item.id()), inner.width)),
    );
    let (lines, above, below) = drawn.view(inner.height);
    if below > 0 {
        let more = format!(" ↓ {} more: Space ", output::counted(below, "line"));
        block = block.title_bottom(Line::from(more.not_dim().black().on_yellow()).right_aligned());
    } else if above > 0 {
        block = block.title_bottom(Line::from(" the end; b goes back ").right_aligned());
    }
    let style = if screen.inbox.ending().is_some() { Style::new().dim() } else { Style::new() };
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(lines).style(style), inner);
}

fn draw_list(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let row = |item: &Item| {
        let (profile, preview) = match item {
            Item::Approval(approval) => (approval.asker(), approval.preview()),
            Item::Consent(_) => Default::default(),
        };
        Row::new([Cell::from(item.title()), profile.into(), preview.dim().into()])
    };
    let table = Table::new(screen.inbox.items.values().map(row), [Fill(2), Max(12), Fill(2)])
        .row_highlight_style(Style::new().not_dim().reversed())
        .block(panel("Waiting"));
    let selected = screen.inbox.front().map(|(index, _)| index);
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn servers_height(screen: &Screen) -> u16 {
    u16::try_from(screen.servers.len().max(1)).unwrap_or(u16::MAX).saturating_add(2)
}

fn draw_servers(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let mut servers: Vec<&ServerStatus> = screen.servers.values().collect();
    servers.sort_by_key(|server| server.error.is_none());
    let mut lines = Vec::from_iter(servers.into_iter().map(server_line));
    if lines.is_empty() {
        lines.push("None".dim().into());
    }
    frame.render_widget(Paragraph::new(lines).block(panel("Servers")), area);
}

fn server_line(server: &ServerStatus) -> Line<'static> {
    let (mark, detail) = match (server.state, &server.error) {
        (_, Some(_)) => ("✗ ".red(), status::condition(server).0.to_owned()),
        (ServerState::Attached, None) => {
            let mark = if server.running > 0 { "● " } else { "○ " };
            (mark.green(), output::counted(server.tools.len(), "tool"))
        }
        _ => ("○ ".dim(), status::condition(server).0.to_owned()),
    };
    Line::from(vec![mark, format!("{} ", server.label).into(), detail.dim()])
}
