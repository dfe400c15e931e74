//! An item's text, broken into lines of the screen's width.

use gatepost_proto::{Approval, Class, Consent, Offer, Row, RowKind, text};
use ratatui::{
    style::{Style, Stylize},
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::inbox::Item;

/// It is made once for an item and a width, so that megabytes scroll as fast as a line.
pub struct Wrapped {
    pub id: String,
    pub width: u16,
    lines: Vec<Line<'static>>,
    top: usize,
    height: usize,
}

impl Wrapped {
    pub fn new(item: &Item, offer: Option<&Offer>, width: u16) -> Self {
        let id = item.id().to_owned();
        let mut wrapped = Self { id, width, lines: Vec::new(), top: 0, height: 0 };
        match item {
            Item::Approval(approval) => {
                wrapped.approval(approval, offer.unwrap_or(&Offer::default()))
            }
            Item::Consent(consent) => wrapped.consent(consent),
        }
        wrapped
    }

    pub fn scroll(&mut self, pages: isize) {
        let page = isize::try_from(self.height.saturating_sub(1).max(1)).unwrap_or(1);
        self.top = self.top.saturating_add_signed(pages.saturating_mul(page)).min(self.last_top());
    }

    /// The lines in view, and how many are above and below them.
    pub fn view(&mut self, height: u16) -> (Vec<Line<'static>>, usize, usize) {
        self.height = height.into();
        self.top = self.top.min(self.last_top());
        let lines = self.lines.iter().skip(self.top).take(self.height).cloned().collect();
        (lines, self.top, self.last_top() - self.top)
    }

    fn last_top(&self) -> usize {
        self.lines.len().saturating_sub(self.height)
    }

    fn approval(&mut self, approval: &Approval, offer: &Offer) {
        let workspace = approval.workspace.as_ref().map(|path| path.display().to_string());
        let client = approval.client.as_ref().map(|client| text::excerpt(client, 60));
        let asker = client.map(|client| format!("{}, client \"{client}\"", approval.profile));
        let is_call = !approval.is_connection;
        let class = match approval.class {
            Class::Unknown => "unclassified".to_owned(),
            class => class.to_string(),
        };
        let facts = [
            ("tool", Some(format!("{}/{}", approval.server, approval.tool))),
            (
                "asked by",
                approval.is_connection.then(|| format!("{}, from its sandbox", approval.asker())),
            ),
            ("class", is_call.then_some(class)),
            ("profile", asker.or_else(|| is_call.then(|| approval.profile.to_string()))),
            ("workspace", workspace),
        ];
        for (name, value) in facts.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)))
        {
            let style = match (*name, value.as_str()) {
                ("tool", _) => Style::new().bold(),
                ("class", "destructive") => Style::new().red().bold(),
                _ => Style::new(),
            };
            self.flow(
                format!("{name:<11}").dim(),
                " ".repeat(11).into(),
                &text::visible(value),
                style,
            );
        }
        for row in approval.layout().rows {
            self.row(&row);
        }
        let notes = [
            ("near rule", &offer.near_rule, Style::new().yellow()),
            ("offer", &offer.words, Style::new().green()),
        ];
        for (name, note, style) in notes {
            if let Some(note) = note {
                self.lines.push(Line::default());
                self.flow(
                    format!("{name:<11}").dim(),
                    " ".repeat(11).into(),
                    &text::visible(note),
                    style,
                );
            }
        }
    }

    fn row(&mut self, row: &Row) {
        let indent = "  ".repeat(row.depth);
        let name = row.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let (name_style, style) = match row.kind {
            RowKind::Why => (Style::new().yellow(), Style::new().yellow().bold()),
            RowKind::Description => (Style::new().dim(), Style::new().italic()),
            RowKind::Change => (Style::new().yellow().bold(), Style::new().yellow()),
            RowKind::Diff if row.text.starts_with('-') => (Style::new(), Style::new().red()),
            RowKind::Diff if row.text.starts_with('+') => (Style::new(), Style::new().green()),
            RowKind::Heading | RowKind::Diff => (Style::new().dim(), Style::new()),
            _ => (Style::new().cyan(), Style::new()),
        };
        if row.depth == 0 {
            self.lines.push(Line::default());
        }
        // What is carried over is marked, so that it cannot pass for another member.
        let carried = format!("{indent}  ↪ ").dim();
        if row.kind == RowKind::Lines {
            self.flow(indent.clone().into(), carried.clone(), &name, name_style);
            for line in row.text.split('\n') {
                self.flow(format!("{indent}  │ ").dim(), carried.clone(), line, style);
            }
        } else if (indent.len() + name.width()) * 2 > usize::from(self.width) {
            self.flow(indent.into(), carried.clone(), &name, name_style);
            if !row.text.is_empty() {
                self.flow(carried.clone(), carried, &row.text, style);
            }
        } else {
            self.flow(Span::styled(indent + &name, name_style), carried, &row.text, style);
        }
    }

    fn consent(&mut self, consent: &Consent) {
        let mut say = |words: &str, style: Style| {
            self.flow(Span::default(), Span::default(), &text::visible(words), style);
            self.lines.push(Line::default());
        };
        say(&format!("{} needs you to sign in at", consent.label), Style::new().bold());
        say(&consent.url, Style::new().cyan());
        if let Some(code) = &consent.user_code {
            say(&format!("and enter the code {code}"), Style::new().bold());
        }
    }

    /// Breaks after a space where one is near the edge, and drops no character.
    fn flow(&mut self, first: Span<'static>, further: Span<'static>, text: &str, style: Style) {
        let mut lead = first;
        let mut rest = text;
        loop {
            let room = usize::from(self.width).saturating_sub(lead.width()).max(2);
            let mut used = 0;
            let mut after_space = None;
            let mut end = rest.len();
            for (at, grapheme) in rest.grapheme_indices(true) {
                used += grapheme.width();
                if used > room && at > 0 {
                    end = after_space.unwrap_or(at);
                    break;
                }
                if grapheme == " " && used * 2 > room {
                    after_space = Some(at + 1);
                }
            }
            let (line, left) = rest.split_at(end);
            self.lines.push(Line::from(vec![lead, Span::styled(line.to_owned(), style)]));
            if left.is_empty() {
                return;
            }
            lead = further.clone();
            rest = left;
        }
    }
}
