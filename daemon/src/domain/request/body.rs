//! How much of a body the gate must see, and the fields in it that name another method.

use std::collections::HashMap;

use gatepost_proto::MAX_MESSAGE_BYTES;
use http::{Method, header};
use serde::de::IgnoredAny;
use url::form_urlencoded;

use super::Outbound;

/// This holds the commands of a push of some thousand refs.
const START_BYTES: usize = 1024 * 1024;
/// No name of a field that a service takes for the method is longer.
const OVERLAP_BYTES: usize = 256;

/// What a body says that it is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Multipart,
    /// It names a form, or several types.
    Form,
    /// Some services read such a body as a form.
    Untyped,
    Git,
    Other,
}

/// How much of a body is read before its request is put to the gate.
#[derive(Debug, PartialEq)]
pub struct Reading {
    /// Whether the first piece is enough for a request that may run on that.
    pub tries_first_piece: bool,
    pub limit: usize,
}

/// Looks through the part of a form that the gate has not seen, as it passes.
pub struct FieldWatch {
    is_multipart: bool,
    /// The end of what has passed, in which a name may have begun.
    tail: Vec<u8>,
}

impl Outbound {
    /// Conditions test the fields of JSON and of forms, so those are read whole if they fit.
    pub fn reading(&self) -> Reading {
        let has_fields = matches!(self.kind(), Kind::Json | Kind::Form | Kind::Multipart);
        let length = self.headers.get(header::CONTENT_LENGTH);
        let length = length.and_then(|it| it.to_str().ok()?.parse::<usize>().ok());
        let is_read_whole = has_fields && length.is_none_or(|it| it <= MAX_MESSAGE_BYTES);
        Reading {
            tries_first_piece: !has_fields && length.is_none(),
            limit: if is_read_whole { MAX_MESSAGE_BYTES } else { START_BYTES },
        }
    }

    /// As a field of a form, a multipart body or a JSON object. A service may go by the content
    /// and not by its type, but none reads a form out of JSON that says that it is JSON.
    pub(super) fn has_field_override(&self) -> bool {
        let members = serde_json::from_slice::<HashMap<String, IgnoredAny>>(&self.body).ok();
        let in_json = members.iter().flat_map(HashMap::keys).any(|name| is_method_field(name));
        match self.kind() {
            Kind::Git => false,
            Kind::Json if self.has_more => self.method == Method::POST,
            Kind::Json if members.is_some() => in_json,
            _ => in_json || is_in_form(&self.body) || is_in_part(&self.body),
        }
    }

    /// Nothing if no service would find a method in the rest of the body, or if the gate has already seen one.
    pub fn field_watch(&self) -> Option<FieldWatch> {
        let may_have_fields = matches!(self.kind(), Kind::Form | Kind::Multipart | Kind::Untyped);
        if !self.has_more || self.method != Method::POST || !may_have_fields {
            return None;
        }
        let watch =
            FieldWatch { is_multipart: self.kind() == Kind::Multipart, tail: tail_of(&self.body) };
        (!self.has_field_override()).then_some(watch)
    }

    fn kind(&self) -> Kind {
        let named = Vec::from_iter(self.headers.get_all(header::CONTENT_TYPE));
        let name = match named[..] {
            [] => return Kind::Untyped,
            [name] => String::from_utf8_lossy(name.as_bytes()).to_ascii_lowercase(),
            _ => return Kind::Form,
        };
        if name.contains("x-www-form-urlencoded") {
            Kind::Form
        } else if name.contains("multipart") {
            Kind::Multipart
        } else if name.contains("/json") || name.contains("+json") {
            Kind::Json
        } else if name.starts_with("application/x-git-") {
            Kind::Git
        } else if name.trim().is_empty() {
            Kind::Untyped
        } else {
            Kind::Other
        }
    }
}

impl FieldWatch {
    pub fn finds_override(&mut self, piece: &[u8]) -> bool {
        let mut text = std::mem::take(&mut self.tail);
        text.extend_from_slice(piece);
        self.tail = tail_of(&text);
        is_in_part(&text) || !self.is_multipart && is_in_form(&text)
    }
}

/// It starts with a field if one starts near the end, so that no name loses its start.
fn tail_of(text: &[u8]) -> Vec<u8> {
    let end = &text[text.len().saturating_sub(OVERLAP_BYTES)..];
    end[memchr::memrchr(b'&', end).unwrap_or(0)..].to_vec()
}

fn is_in_form(text: &[u8]) -> bool {
    // Values are most of a form, so they are not decoded.
    let names = text.split(|&byte| byte == b'&').filter_map(|it| it.split(|&it| it == b'=').next());
    names.flat_map(form_urlencoded::parse).any(|(name, _)| is_method_field(&name))
}

fn is_in_part(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    ["name=\"_method", "name='_method", "name=_method"]
        .iter()
        .any(|disposition| memchr::memmem::find(&text, disposition.as_bytes()).is_some())
}

/// A plain `method` is most often data. PHP reads `.method` and `_method[]` as `_method`.
pub(super) fn is_method_field(name: &str) -> bool {
    let is_marked = !name.starts_with(char::is_alphanumeric);
    // The longest of these names has 19 letters.
    let start: String = letters(name).take(20).collect();
    match start.as_str() {
        "method" | "httpmethod" => is_marked,
        "methodoverride" | "httpmethodoverride" => true,
        "xhttpmethod" | "xhttpmethodoverride" | "xmethodoverride" => true,
        _ => false,
    }
}

pub(super) fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = "application/x-www-form-urlencoded";

    fn post(kind: &str, body: &str, has_more: bool) -> Outbound {
        let headers = [(header::CONTENT_TYPE, kind.parse().unwrap())].into_iter().collect();
        let url = "https://a.test/".parse().unwrap();
        Outbound { has_more, ..Outbound::new(Method::POST, url, headers, body.to_owned().into()) }
    }

    #[test]
    fn json_that_talks_about_forms_names_no_method() {
        let body = r#"{"text":"send a=1&_method=DELETE or name='_method'"}"#;
        assert!(!post("application/json", body, false).has_field_override());
        assert!(post(FORM, body, false).has_field_override());
        assert!(post("application/json", r#"{"_method":"DELETE"}"#, false).has_field_override());
        assert!(post("application/json", r#"{"a":"#, true).has_field_override());
    }

    #[test]
    fn a_method_in_the_unread_part_of_a_form_is_found_wherever_the_stream_is_cut() {
        let is_found = |kind, text: &str, cut| {
            let request = post(kind, &text[..cut], true);
            request.field_watch().is_none_or(|mut it| it.finds_override(&text.as_bytes()[cut..]))
        };
        for (kind, text, expected) in [
            (FORM, "a=1&%5Fmethod=DELETE", true),
            (FORM, "a=1&payment_method=card", false),
            ("multipart/form-data", "form-data; name=\"_method\"", true),
            ("multipart/form-data", "name=file\r\n\r\n&_method=x", false),
        ] {
            let cuts = 0..text.len() - 2;
            assert!(cuts.into_iter().all(|cut| is_found(kind, text, cut) == expected), "{text}");
        }
    }

    #[test]
    fn only_a_body_with_fields_that_fits_is_read_whole() {
        let reading = |kind, length: Option<usize>| {
            let mut request = post(kind, "", true);
            request.headers.extend(length.map(|it| (header::CONTENT_LENGTH, it.into())));
            let reading = request.reading();
            (reading.tries_first_piece, reading.limit)
        };
        assert_eq!(reading("application/json", None), (false, MAX_MESSAGE_BYTES));
        assert_eq!(reading(FORM, Some(1 << 30)), (false, START_BYTES));
        assert_eq!(reading("application/x-tar", None), (true, START_BYTES));
    }
}
