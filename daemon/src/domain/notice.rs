//! What a desktop notification says.

use gatepost_proto::{Approval, Consent, Name, RowKind, text};
use jiff::Timestamp;

/// What the common desktops show without cutting it short.
const TITLE_CHARS: usize = 50;
const BODY_LINES: usize = 5;
const LINE_CHARS: usize = 48;

const WHERE_TO_ANSWER: &str = "Answer in gatepost watch or gatepost ui.";

#[derive(Debug)]
#[cfg_attr(any(windows, target_os = "macos"), expect(dead_code, reason = "they show only text"))]
pub struct Notice {
    pub title: String,
    /// For a notification without buttons.
    pub body: String,
    /// All of a call, if it fits. Only with this may a notification offer to approve it.
    pub whole_call: Option<String>,
    pub deadline: Timestamp,
}

impl Notice {
    pub fn of_approval(approval: &Approval) -> Self {
        let title = match approval.is_connection {
            true if approval.server == Name::host() => format!("Let {} connect?", approval.profile),
            true => format!("Let {} connect?", approval.server),
            false => format!("Run {}/{}?", approval.server, approval.tool),
        };
        let place = approval.workspace.as_ref().map(|path| format!(" in {}", path.display()));
        let asker =
            text::visible(&format!("{} asks{}", approval.asker(), place.unwrap_or_default()));
        let fits = text::visible(&title).chars().count() <= TITLE_CHARS;
        Self {
            title: text::excerpt(&title, TITLE_CHARS),
            body: format!("{}\n{WHERE_TO_ANSWER}", text::excerpt(&asker, 2 * LINE_CHARS)),
            whole_call: whole_call(approval, asker).filter(|_| fits),
            deadline: approval.deadline,
        }
    }

    pub fn of_consent(consent: &Consent) -> Self {
        Self {
            title: format!("Sign in to {}", consent.label),
            body: format!("Open it from gatepost watch, or run gatepost login {}.", consent.label),
            whole_call: None,
            deadline: consent.deadline,
        }
    }

    pub fn of_group(count: usize, deadline: Timestamp) -> Self {
        let title = format!("{count} requests wait for you");
        Self { title, body: WHERE_TO_ANSWER.to_owned(), whole_call: None, deadline }
    }
}

fn whole_call(approval: &Approval, asker: String) -> Option<String> {
    let is_small = approval.arguments.get().len() <= 4 * BODY_LINES * LINE_CHARS;
    if !is_small || approval.extra.is_some() || !approval.changes.is_empty() {
        return None;
    }
    let mut lines = vec![asker];
    for row in approval.layout().rows {
        match (row.kind, row.name) {
            (RowKind::Description | RowKind::Heading | RowKind::Diff, _) => {}
            // It may quote the arguments, so it stands only where they do.
            (RowKind::Why, _) => lines.push(row.text),
            (RowKind::Value, Some(name)) if row.depth == 1 => {
                lines.push(format!("{name}: {}", row.text));
            }
            (RowKind::Value, None) if approval.preview().is_empty() => {
                lines.push("No arguments".to_owned())
            }
            // Some desktops run lines together and drop indents.
            _ => return None,
        }
    }
    // Bytes, since what is not ASCII may be much wider.
    let height: usize = lines.iter().map(|line| line.len().div_ceil(LINE_CHARS)).sum();
    (height <= BODY_LINES).then(|| lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::fuzz::conditions::call;

    fn notice(why: &str) -> Notice {
        let approval = call("send", r#"{"to":"a"}"#).unwrap().approval();
        Notice::of_approval(&Approval { why: Some(why.to_owned()), ..approval })
    }

    #[test]
    fn a_call_can_be_approved_only_with_the_reason_for_its_question_in_sight() {
        let short = notice("private\n");
        assert!(short.whole_call.unwrap().contains("private\\u000a"));
        assert!(!short.body.contains("private"));
        assert_eq!(notice(&"private ".repeat(40)).whole_call, None);
    }
}
