//! The query of a request, from what follows the path and from the argument `query`.

use gatepost_proto::{Result, text};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use url::form_urlencoded;

use super::address::{UNSAFE, encoded};
use crate::domain::base::{Payload, json};

const IN_FIELD: &AsciiSet = &UNSAFE.add(b'&');
const IN_PLAIN_FIELD: &AsciiSet = &IN_FIELD.add(b'+').add(b';');
const IN_VALUE: &AsciiSet = &IN_PLAIN_FIELD.add(b'%').add(b'[').add(b']');
const IN_NAME: &AsciiSet = &IN_VALUE.add(b'=');
/// OData takes each option once, and these hold lists with commas.
const COMMA_LISTS: [&str; 3] = ["$expand", "$orderby", "$select"];

pub fn of(after_path: &str, given: Option<&Payload>) -> Result<Option<String>> {
    let mut fields = written(after_path);
    if let Some(given) = given {
        fields.extend(of_argument(given)?);
    }
    let mut kept = Vec::new();
    let mut options = std::collections::HashMap::new();
    for field in &fields {
        // A service would refuse an option that is given twice, or heed only one of the two.
        if let Some((name, value)) = form_urlencoded::parse(field.as_bytes()).next()
            && name.starts_with('$')
            && let Some(earlier) = options.insert(name.clone(), value.clone())
        {
            if earlier == value {
                continue;
            }
            let message = format!("the query has {} twice", text::excerpt(&name, 64));
            bail!(InvalidRequest, message, "give it once, in the path or in query");
        }
        kept.push(field.as_str());
    }
    Ok((!kept.is_empty()).then(|| kept.join("&")))
}

fn of_argument(given: &Payload) -> Result<Vec<String>> {
    let misfit = || {
        let hint = "write it like {\"$top\": 5}, with each name once";
        error!(InvalidRequest, "query is not a JSON object", hint)
    };
    let object = match given.read::<String>() {
        Some(text) if !text.trim_start().starts_with('{') && text.contains('=') => {
            return Ok(written(text.trim().trim_start_matches('?')));
        }
        Some(text) => {
            let parsed = Payload::parse(text).ok();
            parsed.filter(|it| json::check_unambiguous(it.get()).is_ok()).ok_or_else(misfit)?
        }
        None => given.clone(),
    };
    if !object.is_object() {
        return Err(misfit());
    }
    let mut fields = Vec::new();
    for (name, value) in object.object().iter() {
        // The value of an OData parameter alias may itself be a JSON list.
        let items = value.items().filter(|_| !name.starts_with('@'));
        let items = items.unwrap_or_else(|| vec![value.clone()]);
        let present = items.iter().filter(|it| it.get() != "null");
        let mut values =
            Vec::from_iter(present.map(|it| it.read().unwrap_or_else(|| it.get().to_owned())));
        if values.len() > 1 && COMMA_LISTS.contains(&&*name) {
            values = vec![values.join(",")];
        }
        if (fields.len() + values.len()).saturating_mul(name.len()) > super::MAX_READ_BYTES {
            bail!(TooLarge, "the query has too many values", "send them in several requests");
        }
        let name = utf8_percent_encode(&name, IN_NAME);
        fields.extend(
            values.iter().map(|value| format!("{name}={}", utf8_percent_encode(value, IN_VALUE))),
        );
    }
    Ok(fields)
}

/// The fields of a query as it stands in a URL. A link keeps its spelling, since the service may have
/// signed it. A field with a space is from no link, so its `+` stands for itself.
fn written(query: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    let last_quote = query.rfind('\'');
    for (at, byte) in query.bytes().enumerate() {
        match byte {
            b'\'' if is_quoted => is_quoted = false,
            b'\'' => is_quoted = query[start..].starts_with("$filter=") && Some(at) != last_quote,
            b'&' if !is_quoted => {
                fields.push(&query[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    fields.push(&query[start..]);
    let encode = |it: &str| encoded(it, if it.contains(' ') { IN_PLAIN_FIELD } else { IN_FIELD });
    fields.into_iter().filter(|field| !field.is_empty()).map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(after_path: &str, given: &str) -> Option<String> {
        of(after_path, Payload::parse(given).ok().as_ref()).ok()?
    }

    #[test]
    fn values_are_encoded_once_and_numbers_keep_their_digits() {
        let given =
            r#"{"$filter":"a eq 'x+y&z%20#'","n":1.10,"tag":[9007199254740993,true],"no":null}"#;
        let sent = "$filter=a%20eq%20'x%2By%26z%2520%23'&n=1.10&tag=9007199254740993&tag=true";
        assert_eq!(query("", given).unwrap(), sent);
        assert_eq!(query("", json::raw(given).get()).unwrap(), sent);
        assert_eq!(query("", r#"{"$select":["a","b"]}"#).unwrap(), "$select=a,b");
    }

    #[test]
    fn a_link_keeps_its_spelling_and_a_models_own_query_is_encoded() {
        let link = "%24filter=a+eq+1&$skiptoken='a%2Bb'&sig=x%3D";
        assert_eq!(query(link, "").unwrap(), link);
        let own = "$filter=a eq 'R&D +5%'&$top=2";
        assert_eq!(query(own, "").unwrap(), "$filter=a%20eq%20'R%26D%20%2B5%25'&$top=2");
    }

    #[test]
    fn an_option_with_two_values_is_refused() {
        assert_eq!(query("$top=1", r#"{"$top":1}"#).unwrap(), "$top=1");
        for given in [r#"{"$top":2}"#, "[]", r#""{broken""#] {
            assert_eq!(query("$top=1", given), None, "{given}");
        }
    }
}
