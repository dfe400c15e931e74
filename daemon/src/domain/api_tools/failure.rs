//! The service's own message, from the body of an answer that reports a failure.

use gatepost_proto::text;
use indexmap::IndexSet;

use super::fit::fitted;
use crate::domain::base::{Object, Payload};

const MAX_CHARACTERS: usize = 4000;

pub fn message(body: &str) -> String {
    let message = match Payload::parse(body) {
        Ok(value) => of_odata(&value.object())
            .unwrap_or_else(|| text::readable_json(&fitted(&value, MAX_CHARACTERS).0)),
        Err(_) if body.trim_start().starts_with('<') => of_markup(body),
        Err(_) => body.trim().to_owned(),
    };
    match message.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message,
    }
}

/// The message and its details, without the stack trace and SAP's advice for administrators. An
/// error of any other shape is left to be shown whole, since any member may say what is wrong.
fn of_odata(body: &Object) -> Option<String> {
    let error = Object::parse(body.get("error").or(body.get("odata.error"))?)?;
    let is_odatas = |name: &str| {
        ["code", "message", "target", "details", "innererror"].contains(&name) || name.contains('@')
    };
    let inner = error.inner("innererror");
    let details = [error.items("details"), inner.items("errordetails")].concat();
    let details: Option<Vec<_>> = details.iter().map(|it| line_of(&it.object())).collect();
    let causes = [line_of(&inner), line_of(&inner.inner("internalexception"))];
    let lines = [line_of(&error)?].into_iter().chain(details?).chain(causes.into_iter().flatten());
    error.iter().all(|(name, _)| is_odatas(&name)).then(|| distinct(lines, "\n"))
}

fn line_of(error: &Object) -> Option<String> {
    let mut line: String =
        error.read("message").or_else(|| error.inner("message").read("value"))?;
    for name in ["code", "target", "propertyref"] {
        let value = error.get(name).filter(|it| !["null", "\"\""].contains(&it.get()));
        let value = value.map(|it| it.read().unwrap_or_else(|| it.get().to_owned()));
        line.extend(value.map(|value: String| format!(" ({name}: {value})")));
    }
    Some(line)
}

/// The codes and messages of an error in XML, or else all the text of the page.
fn of_markup(body: &str) -> String {
    let texts = texts(body);
    let has_message = texts.iter().any(|(element, _)| element == "message");
    let is_wanted = |element: &str| match has_message {
        true => ["code", "message", "propertyref", "target"].contains(&element),
        false => !["script", "style"].contains(&element),
    };
    let wanted = texts.into_iter().filter(|(element, _)| is_wanted(element));
    distinct(wanted.map(|(_, text)| text), if has_message { "\n" } else { " " })
}

/// Each piece of text with the element that starts just before it. An error page is seldom well
/// formed, so a strict parser would give nothing.
fn texts(mut rest: &str) -> Vec<(String, String)> {
    const MAX_TEXTS: usize = 1000;
    let mut texts = Vec::new();
    let mut element = String::new();
    while !rest.is_empty() && texts.len() < MAX_TEXTS {
        let until = |text: &str, end: &str| text.find(end).unwrap_or(text.len());
        let (text, used) = if let Some(data) = rest.strip_prefix("<![CDATA[") {
            let end = until(data, "]]>");
            (data[..end].to_owned(), "<![CDATA[]]>".len() + end)
        } else if rest.starts_with("<!--") {
            (String::new(), until(rest, "-->") + "-->".len())
        } else if ["script", "style"].contains(&&*element) && !rest.starts_with("</") {
            (String::new(), until(rest, "</"))
        } else if let Some(tag) = rest.strip_prefix('<') {
            let end = until(tag, ">");
            let name = tag[..end].split([' ', '\t', '\r', '\n', '/']).next().unwrap_or_default();
            element = name.rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
            (String::new(), end + "<>".len())
        } else {
            let written = &rest[..until(rest, "<")];
            let spaced = written.replace("&nbsp;", " ");
            let text = quick_xml::escape::unescape(&spaced).map(String::from);
            (text.unwrap_or(spaced), written.len())
        };
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        texts.extend((!text.is_empty()).then(|| (element.clone(), text)));
        rest = rest.get(used..).unwrap_or_default();
    }
    texts
}

fn distinct(parts: impl Iterator<Item = String>, between: &str) -> String {
    Vec::from_iter(parts.collect::<IndexSet<_>>()).join(between)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_error_gives_its_message_and_no_noise() {
        for (body, expected) in [
            (
                r#"{"error":{"code":"400","message":"No","details":[{"message":"Too long","target":"title"}]}}"#,
                "No (code: 400)\nToo long (target: title)",
            ),
            (
                r#"{"error":{"code":"","message":{"lang":"de","value":"Ung\u00fcltig"},"innererror":
                {"transactionid":"1","errordetails":[{"message":"Ung\u00fcltig"},{"code":"V/1","message":"Locked"}]}}}"#,
                "Ungültig\nLocked (code: V/1)",
            ),
            (
                r#"<?xml version="1.0"?><m:error><m:code/><m:message xml:lang="en">a &lt; b</m:message>
                <innererror><transactionid>1</transactionid><message><![CDATA[<c>]]></message></innererror></m:error>"#,
                "a < b\n<c>",
            ),
            (
                "<html><style>p{}</style><script>if(a<b)c</script><!-- a>b --><h1>Bad\n gateway</h1><p>R&D",
                "Bad gateway R&D",
            ),
            (
                r#"{"title":"No","detail":"Out of stock"}"#,
                r#"{"title":"No","detail":"Out of stock"}"#,
            ),
            (
                r#"{"error":{"message":"No","param":"a"}}"#,
                r#"{"error":{"message":"No","param":"a"}}"#,
            ),
            (" no such thing\n", "no such thing"),
        ] {
            assert_eq!(message(body), expected);
        }
    }

    #[test]
    fn a_message_is_bounded() {
        let long = "é".repeat(10 * MAX_CHARACTERS);
        for body in [format!("<p>{long}"), format!(r#"{{"detail":"{long}"}}"#), long] {
            assert!(message(&body).chars().count() <= MAX_CHARACTERS + 1);
        }
    }
}
