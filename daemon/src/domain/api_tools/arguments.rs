//! The request that a tool's arguments stand for.

use bytes::Bytes;
use gatepost_proto::{Name, Result, text};
use http::header::{ACCEPT, CONTENT_TYPE, IF_MATCH};
use http::{HeaderMap, HeaderValue, Method};

use super::{address::url_of, query};
use crate::domain::{
    base::{Object, Payload, Root},
    mcp::{ApiTool, search::tools::MAX_QUERY_BYTES},
    request::Outbound,
};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const PLAIN: &str = "text/plain; charset=utf-8";
/// The HTTP library takes no URL of 64 KiB, and the root's own query is yet to be added.
const MAX_URL_BYTES: usize = 60 * 1024;

pub fn words_to_describe(label: &Name, arguments: Object) -> Result<Option<String>> {
    let words = string(&given(ApiTool::Describe, label, arguments)?, "query")?;
    if words.as_ref().is_some_and(|words| words.len() > MAX_QUERY_BYTES) {
        bail!(InvalidRequest, "the query is over {MAX_QUERY_BYTES} bytes long", "use a few words");
    }
    Ok(words.filter(|words| !words.trim().is_empty()))
}

/// For a read or a write.
pub fn request_of(tool: ApiTool, label: &Name, root: &Root, arguments: Object) -> Result<Outbound> {
    let arguments = given(tool, label, arguments)?;
    let method = if tool == ApiTool::Write { method(label, &arguments)? } else { Method::GET };
    let Some(path) = string(&arguments, "path")? else {
        let hint = format!("give one under the root; {} lists them", ApiTool::Describe.name(label));
        bail!(InvalidRequest, "the call has no path", hint);
    };
    let (mut url, after_path) = url_of(root, &path)?;
    url.set_query(query::of(after_path, arguments.get("query"))?.as_deref());
    if url.as_str().len() > MAX_URL_BYTES {
        bail!(TooLarge, "the URL is longer than 60 KiB, which is the limit", "shorten it");
    }

    // OData has no JSON for these, and a strict service answers 406 if it is asked for that.
    let ends_in = |name| url.path().trim_end_matches('/').replace("%24", "$").ends_with(name);
    let is_raw = ["/$count", "/$metadata", "/$value"].into_iter().any(ends_in);
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static(if is_raw { "*/*" } else { JSON }));
    if let Some(etag) = string(&arguments, "etag")? {
        let etag = HeaderValue::from_bytes(etag.as_bytes()).map_err(|_| {
            error!(InvalidRequest, "the etag has a control character", "give it as it was read")
        })?;
        headers.insert(IF_MATCH, etag);
    }
    let mut content = Bytes::new();
    if let Some(given) = arguments.get("body") {
        let (kind, text) = body(given, is_raw)?;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        content = text.into();
    }
    Ok(Outbound::new(method, url, headers, content))
}

/// Some models fill each argument that they do not need with null or an empty string. Any other that
/// the tool does not have is refused, since the model would believe that it had been heeded.
fn given(tool: ApiTool, label: &Name, arguments: Object) -> Result<Object> {
    let mut given = Object::default();
    for (name, value) in arguments.iter() {
        let is_blank = value.get() == "null" || value.get() == "\"\"" && name != "path";
        if is_blank {
            continue;
        }
        if !tool.arguments().contains(&&*name) {
            let message =
                format!("{} has no argument {}", tool.name(label), text::excerpt(&name, 64));
            let hint = format!("its arguments are {}", tool.arguments().join(", "));
            bail!(InvalidRequest, message, hint);
        }
        given.set(&name, value.clone());
    }
    Ok(given)
}

/// A number counts as its digits.
fn string(arguments: &Object, name: &str) -> Result<Option<String>> {
    let read = |value: &Payload| {
        let is_number = value.get().starts_with(|first: char| first.is_ascii_digit());
        let text = if is_number { Some(value.get().to_owned()) } else { value.read() };
        text.ok_or_else(|| error!(InvalidRequest, "{name} is not text", "give it as a string"))
    };
    arguments.get(name).map(read).transpose()
}

fn method(label: &Name, arguments: &Object) -> Result<Method> {
    let name = string(arguments, "method")?.unwrap_or_default().trim().to_ascii_uppercase();
    match name.parse() {
        Ok(Method::GET | Method::HEAD) => {
            let hint = format!("use {}", ApiTool::Read.name(label));
            Err(error!(InvalidRequest, "{name} is not a write", hint))
        }
        Ok(method) => Ok(method),
        Err(_) => {
            let hint = "give method as POST, PATCH, PUT or DELETE";
            Err(error!(InvalidRequest, "the call has no HTTP method", hint))
        }
    }
}

/// The content type and the text, which is the model's own in every case.
fn body(given: &Payload, is_raw: bool) -> Result<(&'static str, String)> {
    let Some(text) = given.read::<String>() else { return Ok((JSON, given.get().to_owned())) };
    match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
        _ if is_raw => Ok((PLAIN, text)),
        Ok(_) => Ok((JSON, text)),
        Err(fault) if text.trim_start().starts_with(['{', '[']) => {
            Err(error!(InvalidRequest, "the body is not valid JSON: {fault}", "mend it"))
        }
        Err(_) if is_form(&text) => Ok((FORM, text)),
        Err(_) => Ok((PLAIN, text)),
    }
}

/// Some services take only forms, which a model writes as `a=1&b=2`.
fn is_form(text: &str) -> bool {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"%-.[]_".contains(&byte);
    let is_field = |field: &str| {
        field
            .split_once('=')
            .is_some_and(|(name, _)| !name.is_empty() && name.bytes().all(is_in_name))
    };
    !text.contains('\n') && text.split('&').all(is_field)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::base::json;

    fn request(tool: ApiTool, arguments: &str) -> Result<Outbound> {
        let root = Root::parse("https://erp.test/v1").unwrap();
        request_of(
            tool,
            &"erp".parse().unwrap(),
            &root,
            Payload::parse(arguments).unwrap().object(),
        )
    }

    #[test]
    fn a_body_goes_as_it_was_written_whether_as_json_or_as_text() {
        let body = r#"{"b": 1.10, "a":12345678901234567890123}"#;
        for given in [body, json::raw(body).get()] {
            let arguments =
                format!(r#"{{"method":"patch","path":"A(1)","etag":"W/\"1\"","body":{given}}}"#);
            let sent = request(ApiTool::Write, &arguments).unwrap();
            assert_eq!((sent.method, &sent.body[..]), (Method::PATCH, body.as_bytes()));
            assert_eq!(sent.headers[IF_MATCH], "W/\"1\"");
            assert_eq!(sent.headers[CONTENT_TYPE], JSON);
        }
    }

    #[test]
    fn a_body_that_is_other_text_goes_as_a_form_or_as_plain_text() {
        for (path, body, kind) in
            [("A", "a=1&b[c]=x+y", FORM), ("A", "so a=1", PLAIN), ("A(1)/b/$value", "{a=1", PLAIN)]
        {
            let arguments = format!(r#"{{"method":"PUT","path":"{path}","body":"{body}"}}"#);
            let sent = request(ApiTool::Write, &arguments).unwrap();
            assert_eq!(sent.headers[CONTENT_TYPE], kind);
            assert_eq!(sent.body, body);
        }
    }

    #[test]
    fn a_blank_argument_is_absent_and_no_etag_is_invented() {
        let arguments = r#"{"method":"DELETE","path":"A(1)","etag":"","body":null,"query":{}}"#;
        let sent = request(ApiTool::Write, arguments).unwrap();
        assert_eq!(Vec::from_iter(sent.headers.keys()), [ACCEPT]);
        assert_eq!((sent.url.query(), sent.body.len()), (None, 0));
    }

    #[test]
    fn a_call_that_would_not_do_what_it_says_is_refused() {
        for (tool, arguments) in [
            (ApiTool::Read, r#"{"path":"A","$top":1}"#),
            (ApiTool::Read, r#"{"path":"A","method":"DELETE"}"#),
            (ApiTool::Read, r#"{"path":["A"]}"#),
            (ApiTool::Read, "{}"),
            (ApiTool::Write, r#"{"path":"A"}"#),
            (ApiTool::Write, r#"{"path":"A","method":"head"}"#),
            (ApiTool::Write, r#"{"path":"A","method":"POST","body":"{\"a\":"}"#),
            (ApiTool::Write, r#"{"path":"A","method":"PUT","etag":"a\r\nb: c"}"#),
        ] {
            assert!(request(tool, arguments).is_err(), "{arguments}");
        }
    }
}
