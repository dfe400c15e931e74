//! The words of a push.

use gatepost_proto::{Approval, Consent, Name, RowKind, text};

/// What a phone's notification shows above its buttons. It cuts the rest off.
const BODY_LINES: usize = 8;
const LINE_BYTES: usize = 40;
const TITLE_CHARS: usize = 80;
const WHY_CHARS: usize = 160;
const WHERE_TO_ANSWER: &str = "gatepost watch or gatepost ui";

#[derive(Debug)]
pub struct Message {
    pub title: String,
    pub body: String,
    /// Only a message whose notification shows all of its call may offer to approve it.
    pub is_whole: bool,
}

impl Message {
    pub fn of_approval(approval: &Approval, shows_arguments: bool) -> Self {
        let name = text::visible(&format!("{}/{}", approval.server, approval.tool));
        // ntfy passes a title through a header, where this would begin an encoded word.
        let title = format!("Run {}?", text::excerpt(&name, TITLE_CHARS).replace("=?", "= ?"));
        let whole = shows_arguments.then(|| whole_call(approval, &name)).flatten();
        let obstacle = if shows_arguments {
            "It is too long to show here"
        } else {
            "Its arguments are not sent here"
        };
        let mut short = format!(
            "{} asks. {obstacle}, so it can be approved only in {WHERE_TO_ANSWER}.",
            approval.asker()
        );
        // It may quote the arguments, so it is sent only where they may be.
        if let Some(why) = approval.why.as_ref().filter(|_| shows_arguments) {
            short += &format!("\nwhy it asks: {}", text::excerpt(why, WHY_CHARS));
        }
        Self { title, is_whole: whole.is_some(), body: whole.unwrap_or(short) }
    }

    /// Whoever has a sign-in's URL or code can finish it with their own account.
    pub fn of_consent(consent: &Consent) -> Self {
        let body = format!(
            "A sign-in waits for you. Run gatepost login {} at your computer.",
            consent.label
        );
        Self::plain(format!("Sign in to {}", consent.label), body)
    }

    pub fn of_count(count: usize) -> Self {
        Self::plain(
            format!("{count} requests wait for you"),
            format!("Answer these {count} in {WHERE_TO_ANSWER}."),
        )
    }

    pub fn of_test() -> Self {
        Self::plain(
            "Gatepost".to_owned(),
            "This is a test. Questions that wait for you will come here.".to_owned(),
        )
    }

    fn plain(title: String, body: String) -> Self {
        Self { title, body, is_whole: false }
    }
}

fn whole_call(approval: &Approval, name: &str) -> Option<String> {
    (approval.arguments.get().len() <= 6 * BODY_LINES * LINE_BYTES).then_some(())?;
    let place = approval.workspace.as_ref().map(|path| format!(" in {}", path.display()));
    let asker = text::visible(&format!("{} asks{}", approval.asker(), place.unwrap_or_default()));
    // A server's description is no part of the call, but an agent's reason is.
    let is_needed = |kind: RowKind| {
        kind != RowKind::Diff && (kind != RowKind::Description || approval.server == Name::host())
    };
    let rows = approval.layout().rows.into_iter().filter(|row| is_needed(row.kind));
    let lines =
        [format!("{asker} to run {name}")].into_iter().chain(rows.flat_map(|row| row.lines()));
    let whole = Vec::from_iter(lines).join("\n");
    // Bytes, since what is not ASCII may be much wider.
    let height: usize = whole.lines().map(|line| line.len().div_ceil(LINE_BYTES).max(1)).sum();
    (height <= BODY_LINES).then_some(whole)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::fuzz::conditions::call;

    fn message(text: &str, shows_arguments: bool) -> Message {
        let call = call("=?send", &json!({ "text": text }).to_string()).unwrap();
        Message::of_approval(&call.approval(), shows_arguments)
    }

    #[test]
    fn the_reason_for_a_question_is_sent_only_where_arguments_are() {
        for (text, is_whole) in [("a".to_owned(), true), ("a".repeat(4000), false)] {
            let call = call("send", &json!({ "text": text }).to_string()).unwrap();
            let approval = Approval { why: Some("private\n".to_owned()), ..call.approval() };
            let shown = Message::of_approval(&approval, true);
            assert!(
                shown.is_whole == is_whole && shown.body.contains("private\\u000a"),
                "{shown:?}"
            );
            assert!(!Message::of_approval(&approval, false).body.contains("private"));
        }
    }

    #[test]
    fn a_call_is_shown_whole_or_not_at_all() {
        let whole = message("one\ntwo\u{202e}", true);
        assert!(whole.is_whole && whole.body.ends_with("| one\n    | two\\u202e"), "{whole:?}");
        assert_eq!(whole.title, "Run host/= ?send?");
        for cut in [
            message("private", false),
            message(&"private".repeat(400), true),
            message(&format!("{}private", "x\n".repeat(8)), true),
            message(&"private ".repeat(40), true),
        ] {
            assert!(!cut.is_whole && !cut.body.contains("private"), "{cut:?}");
        }
    }
}
