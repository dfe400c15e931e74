//! Naming the right form where a request mixes up OData 2 and 4. No request is ever rewritten.

use gatepost_proto::{Name, Result};
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;

use crate::domain::{description::ODataVersion, request::Outbound};

/// One form in a request that belongs to the other version.
struct MixUp {
    advice: &'static str,
    /// Whether no service heeds it. Some take a form of the other version all the same.
    is_certain: bool,
}

/// Refuses a request that cannot work, or that would be answered as if a part of it were not there.
pub fn check(label: &Name, version: ODataVersion, request: &Outbound) -> Result<()> {
    let found = mix_ups(version, request);
    if found.iter().any(|it| it.is_certain) {
        let message = format!("{label} speaks {}, so the request was not sent", name(version));
        bail!(InvalidRequest, message, joined(&found));
    }
    Ok(())
}

/// What to tell the model beside the answer. A doubtful form that has worked needs no word.
pub(super) fn advice(
    version: ODataVersion,
    request: &Outbound,
    has_failed: bool,
) -> Option<String> {
    let mut found = mix_ups(version, request);
    found.retain(|it| has_failed || it.is_certain);
    (!found.is_empty())
        .then(|| format!("This service speaks {}: {}.", name(version), joined(&found)))
}

/// Such a request is sent all the same, since OData 4.01 takes it and an operation may have that parameter.
pub(super) fn lacking_dollar(request: &Outbound) -> Option<String> {
    let options = ["count", "expand", "filter", "inlinecount", "orderby", "select", "skip", "top"];
    let (name, _) = request.url.query_pairs().find(|(name, _)| options.contains(&&**name))?;
    Some(format!("The service may have ignored {name}. OData's option is ${name}."))
}

pub(super) fn version_in(headers: &HeaderMap) -> Option<ODataVersion> {
    let major = |name: &str| headers.get(name)?.as_bytes().first().copied();
    match major("odata-version").or_else(|| major("dataserviceversion"))? {
        b'4' => Some(ODataVersion::V4),
        b'1'..=b'3' => Some(ODataVersion::V2),
        _ => None,
    }
}

fn name(version: ODataVersion) -> &'static str {
    match version {
        ODataVersion::V2 => "OData 2",
        ODataVersion::V4 => "OData 4",
    }
}

fn joined(found: &[MixUp]) -> String {
    Vec::from_iter(found.iter().map(|it| it.advice)).join("; ")
}

fn mix_ups(version: ODataVersion, request: &Outbound) -> Vec<MixUp> {
    let option = |wanted: &str| {
        let mut fields = request.url.query_pairs();
        fields.find(|(name, _)| name == wanted).map(|(_, value)| without_strings(&value))
    };
    let [filter, expand] = ["$filter", "$expand"].map(|name| option(name).unwrap_or_default());
    let path = without_strings(&percent_decode_str(request.url.path()).decode_utf8_lossy());
    let keys = path.split_once('(').map_or("", |(_, keys)| keys);
    let expressions = format!("{filter} {expand} {keys}");
    let has = |start: &str| has_word(&expressions, start);
    let has_literal =
        |shape: fn(&str) -> bool| expressions.split([' ', '(', ')', ',', '=']).any(shape);
    let certain = |is_found: bool, advice| is_found.then_some(MixUp { advice, is_certain: true });
    let likely = |is_found: bool, advice| is_found.then_some(MixUp { advice, is_certain: false });
    let found = match version {
        ODataVersion::V4 => vec![
            certain(option("$inlinecount").is_some(), "write $count=true in place of $inlinecount"),
            certain(
                has("substringof("),
                "write contains(Field,'text') in place of substringof('text',Field)",
            ),
            certain(
                has("datetime'") || has("datetimeoffset'"),
                "write a date or time bare, as 2024-01-31 or 2024-01-31T00:00:00Z, in place of datetime'…'",
            ),
            certain(has("guid'"), "write a GUID bare, with no quotes, in place of guid'…'"),
            likely(
                expand.split('(').next().is_some_and(|it| it.contains('/')),
                "write $expand=A($expand=B) in place of $expand=A/B",
            ),
            likely(has_literal(is_suffixed_number), "write a number with no M or L after it"),
            likely(request.method.as_str() == "MERGE", "use PATCH in place of MERGE"),
        ],
        ODataVersion::V2 => vec![
            certain(
                option("$count").is_some(),
                "write $inlinecount=allpages in place of $count=true",
            ),
            certain(
                has("contains("),
                "write substringof('text',Field) in place of contains(Field,'text')",
            ),
            certain(
                expand.contains('('),
                "$expand takes no options in parentheses, so write $expand=A,A/B and $select=A/Field",
            ),
            likely(
                filter.contains("/any(") || filter.contains("/all("),
                "there is no any or all, so filter the related entity set itself",
            ),
            likely(filter.contains(" in ("), "there is no in, so write A eq 1 or A eq 2"),
            likely(has_literal(is_date), "write a date as datetime'2024-01-31T00:00:00'"),
            likely(has_literal(is_guid), "write a GUID as guid'…'"),
            likely(
                option("$search").is_some(),
                "there is no $search, so use substringof in $filter, or SAP's parameter search",
            ),
            likely(request.method == Method::PATCH, "if it does not take PATCH, use MERGE"),
        ],
    };
    found.into_iter().flatten().collect()
}

/// The text with nothing left between its quotes, since a value may hold any word.
fn without_strings(text: &str) -> String {
    Vec::from_iter(text.split('\'').step_by(2)).join("''").to_ascii_lowercase()
}

/// A name of the service's own may end in the same letters.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |last: char| last.is_alphanumeric() || "_./".contains(last);
    text.match_indices(word).any(|(at, _)| !text[..at].ends_with(is_in_name))
}

fn is_date(word: &str) -> bool {
    word.get(..10).is_some_and(|it| it.contains('-') && it.parse::<jiff::civil::Date>().is_ok())
}

fn is_guid(word: &str) -> bool {
    word.len() == 36 && uuid::Uuid::try_parse(word).is_ok()
}

fn is_suffixed_number(word: &str) -> bool {
    word.strip_suffix(['m', 'l']).is_some_and(|digits| digits.parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ODataVersion::{V2, V4};

    fn get(rest: &str) -> Outbound {
        Outbound::get(format!("https://erp.test/v1/{rest}").parse().unwrap())
    }

    fn refusal(version: ODataVersion, rest: &str) -> Option<String> {
        check(&"erp".parse().unwrap(), version, &get(rest)).err().map(|error| error.hint)
    }

    #[test]
    fn a_form_of_the_other_version_is_refused_with_the_right_one_and_passes_in_its_own() {
        for (version, own, rest, right) in [
            (V4, V2, "A?$inlinecount=allpages", "$count=true"),
            (V4, V2, "A?$filter=substringof('a',B)", "contains("),
            (V4, V2, "A?$filter=B gt datetime'2024-01-31T00:00'", "2024-01-31T00:00:00Z"),
            (V4, V2, "A(guid'1')", "bare"),
            (V2, V4, "A?%24count=true", "$inlinecount=allpages"),
            (V2, V4, "A?$filter=not contains(B,'a')", "substringof("),
            (V2, V4, "A?$expand=B($select=C)", "$select=A/Field"),
        ] {
            assert!(refusal(version, rest).unwrap().contains(right), "{rest}");
            assert_eq!(refusal(own, rest), None, "{rest}");
        }
    }

    #[test]
    fn values_and_names_are_not_taken_for_forms() {
        let text = "A?$filter=B eq 'it''s contains(x) substringof(y) guid'";
        let others = ["A/$count", "A?$filter=geo.contains(B) or C eq Shop.Guid'x'", "A('guid')"];
        for rest in others.into_iter().chain([text]) {
            assert_eq!([refusal(V2, rest), refusal(V4, rest)], [None, None], "{rest}");
        }
    }

    #[test]
    fn a_form_that_some_services_take_is_sent_and_named_only_after_a_failure() {
        for (version, rest) in [
            (V2, "A?$filter=B/any(b:b/C eq 1)"),
            (V2, "A?$filter=B gt 2024-01-31T00:00:00Z"),
            (V2, "A(01234567-89ab-cdef-0123-456789abcdef)"),
            (V4, "A?$expand=B/C"),
            (V4, "A?$filter=B gt 1.5M"),
        ] {
            assert_eq!(refusal(version, rest).or(advice(version, &get(rest), false)), None);
            assert!(advice(version, &get(rest), true).is_some(), "{rest}");
        }
    }
}
