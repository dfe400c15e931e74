//! The arguments of an HTTP request: the fields of its query and of its body.

use http::header::CONTENT_TYPE;
use url::form_urlencoded;

use super::{Cause, Outbound};
use crate::domain::{
    arguments::{Arguments, Node},
    base::{Payload, json},
};

/// Arguments of which no condition can be judged, for this reason.
pub fn unread(cause: Cause) -> Arguments {
    Arguments::of_sources(vec![("body", Node::Unread(cause))])
}

/// The members of an object that a reader made from the body.
pub fn of_object(object: &Payload) -> Arguments {
    Arguments::of_sources(vec![("body", Node::of_json(object))])
}

pub fn of(request: &Outbound) -> Arguments {
    let mut sources = Vec::from_iter(
        form(request.url.query().unwrap_or_default().as_bytes()).map(|it| ("query", it)),
    );
    if request.has_more {
        sources.push(("body", Node::Unread("only the start of the body was read")));
        return Arguments::of_sources(sources);
    }
    let kinds = request.headers.get_all(CONTENT_TYPE).iter();
    let kinds =
        Vec::from_iter(kinds.map(|it| String::from_utf8_lossy(it.as_bytes()).to_ascii_lowercase()));
    let is_utf8 = |kind: &String| {
        kind.split("charset=").skip(1).all(|it| it.trim_start_matches('"').starts_with("utf-8"))
    };
    let is_form = kinds.iter().any(|kind| kind.contains("x-www-form-urlencoded"));
    let is_plain = kinds.iter().all(|kind| is_utf8(kind) && !kind.contains("multipart"))
        && !request.headers.contains_key("content-encoding");
    let text = str::from_utf8(&request.body).ok().filter(|_| is_plain);
    let value = text
        .and_then(|text| Payload::parse(text).ok())
        .filter(|it| json::check_unambiguous(it.get()).is_ok());
    let unread = || Node::Unread("the body is neither plain JSON nor a form");
    let body: Vec<Node> = match (text, value) {
        _ if request.body.is_empty() => Vec::new(),
        // A service may go by the content type or by the content, so both readings count.
        (Some(text), Some(value)) if is_form && text.contains('=') => {
            form(text.as_bytes()).chain([Node::of_json(&value)]).collect()
        }
        (_, Some(value)) => vec![Node::of_json(&value)],
        (Some(text), None) if is_form && !text.trim_start().starts_with(['{', '[', '<']) => {
            form(text.as_bytes()).collect()
        }
        (_, None) => vec![unread()],
    };
    sources.extend(body.into_iter().map(|it| ("body", it)));
    Arguments::of_sources(sources)
}

/// Some services also end a field at `;`, which gives a second reading.
fn form(text: &[u8]) -> impl Iterator<Item = Node> {
    let is_split = text
        .split(|&byte| byte == b'&')
        .any(|field| field.split(|&byte| byte == b';').skip(1).any(|it| it.contains(&b'=')));
    let split = is_split.then(|| {
        Node::of_fields(text.split(|&byte| byte == b';').flat_map(form_urlencoded::parse))
    });
    [Node::of_fields(form_urlencoded::parse(text))].into_iter().chain(split)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::arguments::{Argument, Found};

    fn found(name: &str, query: &str, kind: &str, body: &str) -> Vec<String> {
        let mut request = Outbound::get(format!("https://a.test/?{query}").parse().unwrap());
        request.headers.insert(CONTENT_TYPE, kind.parse().unwrap());
        request.body = body.to_owned().into();
        let shown = |found: Found<'_>| match found {
            Found::Value(value) => value.text.clone(),
            other => format!("{other:?}")[..7].to_owned(),
        };
        of(&request).find(&Argument::read(name).unwrap().0).into_iter().map(shown).collect()
    }

    #[test]
    fn a_name_is_found_wherever_a_service_may_find_it() {
        let (json, form) = ("application/json", "application/x-www-form-urlencoded");
        assert_eq!(
            found("a", "a=1&%61=2&b=;a=3", json, r#"{"a":4}"#),
            ["1", "2", "1", "2", "3", "4"]
        );
        assert_eq!(found("body.a", "a=1", json, r#"[{"a":4}]"#), ["4"]);
        assert_eq!(found("a.b", "a.b=1", form, "a.b=2"), ["1", "2"]);
        assert_eq!(found("a", "", form, r#"{"a":1,"b":"&a=2&"}"#), ["2", "1"]);
    }

    #[test]
    fn a_body_that_cannot_be_read_may_hold_any_argument() {
        let bodies = [
            ("text/xml", "<a/>"),
            ("application/json", r#"{"b":1,"b":2}"#),
            ("application/json; charset=utf-7", "{}"),
        ];
        for (kind, body) in bodies {
            assert_eq!(found("a", "a=1", kind, body), ["1", "Unclear"], "{body}");
        }
    }
}
