//! The answer of `find_tools`, which must fit a model's context and say what it leaves out.

use gatepost_proto::text;

use super::tools::{FIND, MAX_RESULTS};
use crate::domain::base::{Object, json};

/// About 8,000 tokens, which is below where agents begin to cut a tool's result.
const MAX_DEFINITION_BYTES: usize = 32_000;
const SUMMARY_CHARS: usize = 160;

/// `tools` are the definitions, best first, and `further` counts the matches beyond them. The first
/// tool is always whole, so that a search for one name gives every schema.
pub fn of(tools: Vec<Object>, further: usize) -> Object {
    let mut bytes_left = MAX_DEFINITION_BYTES;
    let mut shortened = 0;
    let mut listed = Vec::new();
    for tool in tools {
        let whole = tool.to_payload();
        if listed.is_empty() || whole.len() <= bytes_left {
            bytes_left = bytes_left.saturating_sub(whole.len());
            listed.push(whole);
        } else {
            shortened += 1;
            listed.push(summary(tool).to_payload());
        }
    }
    let mut answer = Object::default().with("tools", json::raw(&listed));
    let mut notes = Vec::new();
    if shortened > 0 {
        notes.push(format!(
            "To save space, {shortened} of these lack their inputSchema. Call {FIND} with the name \
             of one before you use it."
        ));
    }
    if further > 0 {
        answer.set("further_matches", json::raw(&further));
        notes.push(format!(
            "{further} more tools match. Use more exact words, name a server, or raise limit up to {MAX_RESULTS}."
        ));
    }
    if !notes.is_empty() {
        answer.set("note", json::raw(&notes.join(" ")));
    }
    answer
}

fn summary(mut tool: Object) -> Object {
    let description = tool.read::<String>("description").unwrap_or_default();
    tool.retain(|member| matches!(member, "name" | "server"));
    tool.with("description", json::raw(&text::excerpt(&description, SUMMARY_CHARS)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_tool_is_whole_and_later_ones_are_while_they_fit() {
        let are_whole = |sizes: &[usize]| {
            let tool =
                |size: &usize| json::raw(&json!({ "inputSchema": "x".repeat(*size) })).object();
            let answer = of(sizes.iter().map(tool).collect(), 0);
            let tools = answer.items("tools").into_iter();
            Vec::from_iter(tools.map(|tool| tool.object().get("inputSchema").is_some()))
        };
        assert_eq!(are_whole(&[26_000, 26_000, 100]), [true, false, true]);
        assert_eq!(are_whole(&[90_000, 100]), [true, false]);
    }
}
