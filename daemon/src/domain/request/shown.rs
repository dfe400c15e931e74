//! What a question shows of a request.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::header::CONTENT_LENGTH;

use super::{Cause, Outbound};
use crate::domain::base::{Object, Payload, json};

/// So much is shown of a body that was not read to its end, if it is text.
const START_BYTES: usize = 4096;
const BINARY_START_BYTES: usize = 96;

/// All that is known of the request, after the members that say what it `does`.
pub fn whole(request: &Outbound, does: Object) -> Object {
    let mut shown = head(request, does);
    if request.has_more {
        return with_start(shown, request, &request.body);
    }
    match str::from_utf8(&request.body) {
        Ok("") => {}
        Ok(text) => {
            shown.set("body", json::raw(&text));
            // As a string, the body would be shown with the escapes that the service decodes.
            let escaped = Some(text).filter(|text| text.contains("\\u"));
            if let Some(value) = escaped.and_then(|text| Payload::parse(text).ok())
                && json::check_unambiguous(value.get()).is_ok()
            {
                shown.set("body_as_json", value);
            }
        }
        Err(_) => shown.set("body_base64", json::raw(&BASE64_STANDARD.encode(&request.body))),
    }
    shown
}

/// The member that says why a request of this kind cannot be read.
pub fn warning(topic: &str, cause: Cause) -> Object {
    Object::default()
        .with(topic, json::raw(&format!("Gatepost cannot tell what it holds: {cause}")))
}

pub fn head(request: &Outbound, does: Object) -> Object {
    does.with("method", json::raw(&request.method.as_str()))
        .with("url", json::raw(&request.url))
        .with("headers", json::raw(&headers(request)))
}

/// Adds the first bytes of `start`, and says that the body goes on.
pub fn with_start(shown: Object, request: &Outbound, start: &[u8]) -> Object {
    let stated = request.headers.get(CONTENT_LENGTH);
    let stated = stated.and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let length = if request.has_more { stated } else { u64::try_from(request.body.len()).ok() };
    let size =
        length.map_or("its length is not known".to_owned(), |it| format!("{it} bytes in all"));
    let shown = shown.with("body_continues", json::raw(&format!("more follows unseen ({size})")));

    let start = &start[..start.len().min(START_BYTES)];
    let text = match str::from_utf8(start) {
        // The cut may fall inside a character.
        Err(error) if error.error_len().is_none() => str::from_utf8(&start[..error.valid_up_to()]),
        other => other,
    };
    match text {
        Ok(text) => shown.with("body_start", json::raw(&text)),
        Err(_) => {
            let encoded = BASE64_STANDARD.encode(&start[..start.len().min(BINARY_START_BYTES)]);
            shown.with("body_start_base64", json::raw(&encoded))
        }
    }
}

pub fn headers(request: &Outbound) -> BTreeMap<&str, String> {
    let joined = |name| {
        let values = request.headers.get_all(name).iter();
        Vec::from_iter(values.map(|value| String::from_utf8_lossy(value.as_bytes()))).join(", ")
    };
    request.headers.keys().map(|name| (name.as_str(), joined(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::{super::testing::*, *};

    #[test]
    fn a_body_that_goes_on_is_shown_by_its_start_and_meets_no_condition() {
        let start = format!(r#"{{"to":"a","text":"x{}"}}"#, "é".repeat(START_BYTES));
        let whole = post("/upload", "text/plain", start);
        let request =
            with_header(Outbound { has_more: true, ..whole.clone() }, "content-length: 99999");
        let shown = question(&request);
        assert_eq!(shown["body_continues"], "more follows unseen (99999 bytes in all)");
        assert_eq!(shown["body_start"].as_str().unwrap().len(), START_BYTES - 1);
        assert!(shown.get("body").is_none());

        let rules = ["allow POST:* where to is a"];
        assert_eq!([verdict(&whole, &rules), verdict(&request, &rules)], ["runs", "asks"]);
    }
}
