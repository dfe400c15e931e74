//! A waiting call as lines of text, the same wherever a person is asked.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{Approval, text};

const DESCRIPTION_CHARS: usize = 300;

impl Approval {
    /// What the call is, safe to print. Nothing that the server will get is shortened.
    pub fn layout(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.description.iter().map(|description| {
            let words: Vec<&str> = description.split_whitespace().collect();
            format!("the server says: {}", text::excerpt(&words.join(" "), DESCRIPTION_CHARS))
        }));
        for change in &self.changes {
            lines.push(format!("changed since your earlier decision: {}", change.part));
            lines.extend(change.before.iter().map(|before| format!("  was: {before}")));
            lines.extend(change.after.iter().map(|after| format!("  now: {after}")));
        }
        lines.push("arguments:".to_owned());
        lines.extend(members(&self.arguments));
        if let Some(extra) = &self.extra {
            lines.push("beside its arguments:".to_owned());
            lines.extend(members(extra));
        }
        lines.iter().map(|line| text::visible(line)).collect()
    }
}

/// A line for each member, as the JSON that it is. The lines of a longer text stand behind a
/// bar, so that none can pass for another member.
fn members(object: &RawValue) -> Vec<String> {
    let flat = |value: &RawValue| value.get().replace(['\n', '\r', '\t'], " ");
    let Ok(members) = serde_json::from_str::<IndexMap<String, &RawValue>>(object.get()) else {
        return vec![format!("  {}", flat(object))];
    };
    if members.is_empty() {
        return vec!["  (none)".to_owned()];
    }
    let member = |(name, value): (&String, &&RawValue)| {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let name = if is_plain { name.clone() } else { serde_json::json!(name).to_string() };
        match serde_json::from_str::<String>(value.get()) {
            Ok(text) if text.contains('\n') => {
                let lines = text.split('\n').map(|line| format!("    | {line}"));
                [format!("  {name}:")].into_iter().chain(lines).collect()
            }
            _ => vec![format!("  {name}: {}", flat(value))],
        }
    };
    members.iter().flat_map(member).collect()
}
