//! A waiting call laid out for reading, the same wherever a person is asked.

use std::borrow::Cow;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Approval, Name, text};

/// A server's words must not push the arguments out of sight.
const DESCRIPTION_CHARS: usize = 300;
/// The reason may quote a long command, which the arguments show whole.
const WHY_CHARS: usize = 500;
const PREVIEW_CHARS: usize = 160;
/// An object or list up to this long reads best on one line.
const SHORT_BYTES: usize = 60;
/// What is deeper or longer than these is shown as the JSON that it is.
const MAX_DEPTH: usize = 8;
const MAX_ROWS: usize = 4000;
/// The longest values of the sizes `Short` and `Wide`.
const NARROW_BYTES: usize = 300;
const WIDE_BYTES: usize = 4096;
/// A list of calls is drawn often, so longer arguments are previewed in the order that they have.
const MAX_SORTED_BYTES: usize = 16 * 1024;
const MAX_PARAMETERS: usize = 200;

/// A member of an object or a list, with the name that it is shown under.
type Member<'a> = (String, Cow<'a, RawValue>);

/// All of a call, safe to show. Nothing that the server will get is shortened.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Layout {
    /// From the top.
    pub rows: Vec<Row>,
}

/// One thing to show, which may take several lines.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Row {
    /// How to show it.
    pub kind: RowKind,
    /// How far it is indented.
    pub depth: usize,
    /// Stands before the text.
    pub name: Option<String>,
    /// With every deceptive character escaped.
    pub text: String,
}

/// What a row holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowKind {
    /// Which part of the call asks, and why. It may quote the arguments.
    Why,
    /// What the server says of its tool.
    Description,
    /// How the tool differs from when the owner last decided about it.
    Change,
    /// The start of a part.
    Heading,
    /// A string of several lines, without its quotes.
    Lines,
    /// The name of a diff of the arguments, or one of its lines, which starts with `-`, `+` or a space.
    Diff,
    /// A string in quotes, other JSON on one line, or nothing if its members follow.
    #[serde(other)]
    Value,
}

impl Approval {
    /// All of the call, laid out for reading.
    pub fn layout(&self) -> Layout {
        let mut layout = Layout { rows: Vec::new() };
        if let Some(why) = &self.why {
            layout.push(RowKind::Why, 0, Some("why it asks"), &text::excerpt(why, WHY_CHARS));
        }
        if let Some(description) = &self.description {
            let words: Vec<&str> = description.split_whitespace().collect();
            let said = text::excerpt(&text::visible(&words.join(" ")), DESCRIPTION_CHARS);
            let speaker =
                if self.server == Name::host() { "the agent says" } else { "the server says" };
            layout.push(RowKind::Description, 0, Some(speaker), &said);
        }
        if !self.changes.is_empty() {
            let parts: Vec<&str> = self.changes.iter().map(|change| &*change.part).collect();
            let parts = text::excerpt(&parts.join(", "), PREVIEW_CHARS);
            layout.push(RowKind::Change, 0, Some("changed since your earlier decision"), &parts);
        }
        layout.arguments(&self.arguments, self.is_request());
        if let Some(extra) = &self.extra {
            let members = layout.parts(extra);
            layout.section("beside its arguments", extra, members.as_deref());
        }
        for change in &self.changes {
            let heading = format!("the change of {}", change.part);
            layout.push(RowKind::Heading, 0, Some(&heading), "");
            for (name, value) in [("was", &change.before), ("now", &change.after)] {
                value.iter().for_each(|value| {
                    layout.push(RowKind::Change, 1, Some(name), &text::readable_json(value))
                });
            }
        }
        layout
    }

    /// The start of the arguments, for telling the calls of a list apart.
    pub fn preview(&self) -> String {
        let sorted = self.sorted_arguments();
        let json = sorted.as_deref().unwrap_or(self.arguments.get());
        let members = json.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let start: String =
            members.unwrap_or_default().chars().take(12 * PREVIEW_CHARS + 1).collect();
        let mut start = text::readable_json(&start);
        if self.is_request() {
            start = percent_decode_str(&start).decode_utf8_lossy().into_owned();
        }
        text::excerpt(&start, PREVIEW_CHARS).trim().to_owned()
    }

    fn sorted_arguments(&self) -> Option<String> {
        let json = Some(self.arguments.get()).filter(|it| it.len() <= MAX_SORTED_BYTES)?;
        let mut members: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        members.sort_by_cached_key(|_, value| size_of(value));
        serde_json::to_string(&members).ok()
    }

    /// Whether it is a request to an API, whose name starts with a method.
    fn is_request(&self) -> bool {
        let is_method = |word: &str| word.bytes().all(|it| it.is_ascii_uppercase() || it == b'-');
        self.tool.split_once(':').is_some_and(|(word, _)| !word.is_empty() && is_method(word))
    }
}

impl Layout {
    /// As plain text.
    pub fn lines(&self) -> Vec<String> {
        self.rows.iter().flat_map(Row::lines).collect()
    }

    /// The diff stands between the short arguments and the long ones.
    fn arguments(&mut self, object: &RawValue, is_request: bool) {
        let mut members = self.parts(object);
        if is_request {
            members = members.map(|all| all.into_iter().flat_map(with_readable_query).collect());
        }
        let diff = crate::diff::of_arguments(object);
        let mut long = Vec::new();
        if let Some(members) = members.as_mut().filter(|_| !diff.is_empty()) {
            long = members
                .split_off(members.iter().take_while(|it| size_of(&it.1) == Size::Short).count());
        }
        let is_all_long = !long.is_empty() && members.as_ref().is_some_and(Vec::is_empty);
        if !is_all_long {
            self.section("arguments", object, members.as_deref());
        }
        if !diff.is_empty() {
            self.push(RowKind::Diff, 0, Some("the edit as a diff"), "");
        }
        diff.iter().for_each(|line| self.push(RowKind::Diff, 1, None, line));
        if !long.is_empty() {
            let heading = if is_all_long { "arguments" } else { "further arguments" };
            self.section(heading, object, Some(&long));
        }
    }

    /// An object that has too many members for rows is shown as the JSON that it is.
    fn section(&mut self, heading: &str, object: &RawValue, members: Option<&[Member<'_>]>) {
        self.push(RowKind::Heading, 0, Some(heading), "");
        match members {
            Some([]) => self.push(RowKind::Value, 1, None, "(none)"),
            Some(members) => members.iter().for_each(|(name, value)| self.value(1, name, value)),
            None => self.push(RowKind::Value, 1, None, &text::readable_json(object.get())),
        }
    }

    fn value(&mut self, depth: usize, name: &str, value: &RawValue) {
        let json = value.get();
        if let Ok(text) = serde_json::from_str::<String>(json) {
            if !text.contains('\n') {
                return self.push(RowKind::Value, depth, Some(name), &format!("\"{text}\""));
            }
            let line = |line: &str| text::visible(&line.replace('\t', "→   "));
            let text = text.split('\n').map(line).collect::<Vec<_>>().join("\n");
            let name = Some(text::visible(name));
            return self.rows.push(Row { kind: RowKind::Lines, depth, name, text });
        }
        let is_short = json.len() <= SHORT_BYTES && !text::readable_json(json).contains('\\');
        let parts = (!is_short && depth < MAX_DEPTH).then(|| self.parts(value)).flatten();
        match parts.filter(|parts| !parts.is_empty()) {
            Some(parts) => {
                self.push(RowKind::Value, depth, Some(name), "");
                parts.iter().for_each(|(name, value)| self.value(depth + 1, name, value));
            }
            None => self.push(RowKind::Value, depth, Some(name), &text::readable_json(json)),
        }
    }

    /// The members of an object or list, if there is room for them. An object's long ones come last.
    fn parts<'a>(&self, value: &'a RawValue) -> Option<Vec<Member<'a>>> {
        let fits = |count: usize| self.rows.len() + count <= MAX_ROWS;
        if value.get().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
            let numbered = |(index, item)| (format!("[{index}]"), Cow::Borrowed(item));
            return fits(items.len())
                .then(|| items.into_iter().enumerate().map(numbered).collect());
        }
        let mut members: IndexMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
        members.sort_by_cached_key(|_, value| size_of(value));
        let named = |(name, value)| (shown_name(name), Cow::Borrowed(value));
        fits(members.len()).then(|| members.into_iter().map(named).collect())
    }

    fn push(&mut self, kind: RowKind, depth: usize, name: Option<&str>, text: &str) {
        let (name, text) = (name.map(text::visible), text::visible(text));
        self.rows.push(Row { kind, depth, name, text });
    }
}

/// A name that is not plain is quoted, so that it cannot pass for a name with its value.
fn shown_name(name: String) -> String {
    let is_plain =
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.$".contains(c));
    if is_plain { name } else { serde_json::json!(name).to_string() }
}

/// The members of an object are shown in this order, so that its target comes before its contents.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Short,
    /// One line that may still be a path or a URL.
    Wide,
    Long,
}

fn size_of(value: &RawValue) -> Size {
    let json = value.get();
    match json.len() {
        length if length > WIDE_BYTES || json.replace(r"\\", "").contains(r"\n") => Size::Long,
        length if length > NARROW_BYTES => Size::Wide,
        _ => Size::Short,
    }
}

/// A request's URL becomes the URL without its query, and a member for each parameter.
fn with_readable_query(member: Member<'_>) -> Vec<Member<'_>> {
    let split = || {
        if member.0 != "url" {
            return None;
        }
        let url: String = serde_json::from_str(member.1.get()).ok()?;
        let (address, query) = url.split_once('?')?;
        let parameters = Vec::from_iter(query.split('&').take(MAX_PARAMETERS + 1));
        if parameters.len() > MAX_PARAMETERS {
            return None;
        }
        let mut members = vec![("url".to_owned(), Cow::Owned(to_raw_value(address).ok()?))];
        for parameter in parameters {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let name = format!("query.{}", shown_name(decoded(name)?));
            members.push((name, Cow::Owned(to_raw_value(&decoded(value)?).ok()?)));
        }
        Some(members)
    };
    split().unwrap_or_else(|| vec![member])
}

/// Nothing if it is not text, since its URL must then be shown as it is.
fn decoded(encoded: &str) -> Option<String> {
    percent_decode_str(&encoded.replace('+', " ")).decode_utf8().ok().map(Cow::into_owned)
}

impl Row {
    /// The lines of a longer text stand behind a bar, so that none can pass for another member.
    pub fn lines(&self) -> Vec<String> {
        let indent = "  ".repeat(self.depth);
        match (&self.name, self.kind) {
            (Some(name), RowKind::Lines) => {
                let lines = self.text.split('\n').map(|line| format!("{indent}  | {line}"));
                [format!("{indent}{name}:")].into_iter().chain(lines).collect()
            }
            (Some(name), _) if self.text.is_empty() => vec![format!("{indent}{name}:")],
            (Some(name), _) => vec![format!("{indent}{name}: {}", self.text)],
            (None, _) => vec![format!("{indent}{}", self.text)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(arguments: &str) -> Vec<String> {
        let mut layout = Layout { rows: Vec::new() };
        layout.arguments(serde_json::from_str(arguments).unwrap(), true);
        layout.lines().split_off(1)
    }

    #[test]
    fn a_string_is_shown_as_the_server_reads_it() {
        let lines =
            lines_of(r#"{"a":"make \u0026\u0026 sed \"s\/\\.\/\u202e\/\"","b":["\u00fc"]}"#);
        assert_eq!(lines, [r#"  a: "make && sed "s/\./\u202e/"""#, r#"  b: ["ü"]"#]);
    }

    #[test]
    fn a_nested_text_is_shown_as_lines_that_cannot_pass_for_members() {
        let lines = lines_of(r#"{"edits":[{"new":"a\nsafe: true","at":1.10}],"x: 1":[1,2]}"#);
        let expected = [
            "  \"x: 1\": [1,2]",
            "  edits:",
            "    [0]:",
            "      at: 1.10",
            "      new:",
            "        | a",
            "        | safe: true",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn the_target_and_the_diff_come_before_the_long_texts() {
        let lines = lines_of(r#"{"old":"a\nb","new":"a\nc","path":"C:\\new"}"#);
        let start = [r#"  path: "C:\new""#, "the edit as a diff:", "    a", "  - b", "  + c"];
        assert_eq!(lines[..5], start);
        assert_eq!(lines[5..8], ["further arguments:", "  old:", "    | a"]);
    }

    #[test]
    fn a_query_is_shown_as_text_that_cannot_pass_for_another_parameter() {
        let lines =
            lines_of(r#"{"url":"http://a/b?%24filter=n%20eq+%27%C3%BC%26x=1%1B%27&a%3A=%2B"}"#);
        let filter = r#"  query.$filter: "n eq 'ü&x=1\u001b'""#;
        assert_eq!(lines, [r#"  url: "http://a/b""#, filter, r#"  query."a:": "+""#]);
        assert_eq!(lines_of(r#"{"url":"http://a/b?c=%FF"}"#), [r#"  url: "http://a/b?c=%FF""#]);
    }

    #[test]
    fn a_list_too_long_for_rows_is_still_shown_whole() {
        let list = format!("[{}\"last\"]", "0,".repeat(MAX_ROWS));
        assert_eq!(lines_of(&format!("{{\"list\":{list}}}")), [format!("  list: {list}")]);
    }
}
