//! A service's answer as a tool's result. The service's own text is one block, and all that Gatepost
//! says of it is a second one, so the first stays valid JSON.

use encoding_rs::{Encoding, UTF_8};
use gatepost_proto::{Name, text};
use http::header::{CONTENT_TYPE, IF_MATCH, LINK};
use http::{HeaderMap, Method, StatusCode};
use serde_json::json;
use url::Url;

use super::fit::{Cut, Unit, closed, fitted};
use super::{dialect, failure};
use crate::domain::{
    base::Payload,
    description::ODataVersion,
    mcp::{ApiTool, Reply},
    request::Outbound,
};

/// No more than this is read of an answer.
pub const MAX_READ_BYTES: usize = 8 << 20;
/// With the notes, a result stays near 50,000 characters.
const MAX_CHARACTERS: usize = 48_000;
const MAX_HEADER_CHARACTERS: usize = 2000;
const MAX_NAMED_CUTS: usize = 4;
const SHOWN_HEADERS: [&str; 5] =
    ["ETag", "Location", "OData-EntityId", "Retry-After", "sap-message"];
/// Where OData puts the rows of a collection, which `$skip` counts.
const ODATA_ROWS: [&str; 3] = ["value", "d.results", "d"];

/// What an answer is to.
pub struct Asked {
    pub label: Name,
    pub request: Outbound,
    pub version: Option<ODataVersion>,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why `body` is only the start, as a clause.
    pub unfinished: Option<&'static str>,
}

impl Answer {
    /// It takes time in proportion to the body.
    pub fn into_reply(self, asked: &Asked) -> Reply {
        let has_failed = !self.status.is_success();
        let version = dialect::version_in(&self.headers).or(asked.version);
        let mut notes = Vec::new();
        let (content, cuts) = match self.text() {
            Some(text) if has_failed => (failure::message(&text), Vec::new()),
            Some(text) => self.fit(text),
            None => {
                let kind = text::excerpt(&self.header("content-type").unwrap_or_default(), 100);
                let size = self.size(self.body.len());
                notes.push(format!(
                    "The answer is binary ({kind}, {size} bytes), and is not shown."
                ));
                (String::new(), Vec::new())
            }
        };
        notes.extend(SHOWN_HEADERS.into_iter().filter_map(|name| {
            let value = self.header(name)?;
            let is_in_body = name == "ETag" && content.contains(&json!(value).to_string());
            (!is_in_body)
                .then(|| format!("{name}: {}", text::excerpt(&value, MAX_HEADER_CHARACTERS)))
        }));
        notes.extend(
            self.unfinished
                .map(|why| format!("Only the start of the answer was read, since {why}.")),
        );
        notes.extend(cuts.iter().take(MAX_NAMED_CUTS).map(|cut| self.note_on_cut(cut)));
        notes.extend(cuts.first().map(|cut| advice_on_cut(asked, cut)));
        let has_all_rows =
            self.unfinished.is_none() && cuts.iter().all(|it| it.place.contains("[0]"));
        let next_page = self.next_page(&asked.request.url).filter(|_| has_all_rows);
        notes.extend(next_page.map(|link| format!("The next page's path: {link}")));
        notes.extend(self.advice_on_status(asked));
        notes.extend(version.and_then(|_| dialect::lacking_dollar(&asked.request)));
        notes.extend(version.and_then(|it| dialect::advice(it, &asked.request, has_failed)));

        let status = format!("{} answered HTTP {}.", asked.label, self.status_line());
        if has_failed {
            let lines = [status, content].into_iter().chain(notes).filter(|it| !it.is_empty());
            return Reply::tool_text(&Vec::from_iter(lines).join("\n"), true);
        }
        let is_read = asked.request.method == Method::GET;
        if !is_read || self.status != StatusCode::OK || content.is_empty() {
            notes.insert(0, status);
        }
        let blocks = [content, notes.join("\n")].into_iter().filter(|text| !text.is_empty());
        let blocks = Vec::from_iter(blocks.map(|text| json!({ "type": "text", "text": text })));
        // A write has taken effect however its answer ends, and must not be repeated.
        let has_broken = is_read && self.unfinished.is_some() && self.body.len() < MAX_READ_BYTES;
        Reply::result(&json!({ "content": blocks, "isError": has_broken }))
    }

    /// Nothing if the body is binary.
    fn text(&self) -> Option<String> {
        let kind = self.header(CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
        let charset = kind.split(';').find_map(|it| it.trim().strip_prefix("charset="));
        let encoding = charset.and_then(|it| Encoding::for_label(it.trim_matches('"').as_bytes()));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&self.body);
        let essence = kind.split(';').next().unwrap_or_default().trim();
        let is_text =
            essence.starts_with("text/") || essence.ends_with("json") || essence.ends_with("xml");
        let is_media = ["image/", "audio/", "video/", "application/pdf"]
            .iter()
            .any(|it| essence.starts_with(it));
        let has = |odd: char| text.chars().take(4096).any(|it| it == odd);
        let is_binary = has('\0') || !is_text && (is_media || has(char::REPLACEMENT_CHARACTER));
        (text.is_empty() || !is_binary).then(|| text.into_owned())
    }

    fn fit(&self, text: String) -> (String, Vec<Cut>) {
        let value = Payload::parse(text).or_else(|text| match self.unfinished {
            Some(_) => closed(&text).ok_or(text),
            None => Err(text),
        });
        let mut text = match value {
            Ok(value) => return fitted(&value, MAX_CHARACTERS),
            Err(text) => text,
        };
        let Some((end, _)) = text.char_indices().nth(MAX_CHARACTERS) else {
            return (text, Vec::new());
        };
        let total = text.chars().count();
        // The lines of a table or a log are its rows.
        text.truncate(text[..end].rfind('\n').filter(|line| *line > end / 2).unwrap_or(end));
        let shown = text.chars().count();
        (text, vec![Cut { place: String::new(), unit: Unit::Characters, shown, total }])
    }

    fn note_on_cut(&self, cut: &Cut) -> String {
        let unit = match cut.unit {
            Unit::Rows => "rows",
            Unit::Members => "members",
            Unit::Characters => "characters",
        };
        let place = match &*cut.place {
            "" => "the answer".to_owned(),
            place => format!("\"{}\"", text::excerpt(place, 80)),
        };
        let shown = cut.shown;
        let total = self.size(cut.total);
        format!("Gatepost cut {place} to fit: the first {shown} of {total} {unit} are shown.")
    }

    fn size(&self, read: usize) -> String {
        if self.unfinished.is_some() { format!("at least {read}") } else { read.to_string() }
    }

    fn advice_on_status(&self, asked: &Asked) -> Option<String> {
        let read = ApiTool::Read.name(&asked.label);
        let place = "from @odata.etag, __metadata.etag or the ETag line";
        let path = asked.request.url.path();
        match self.status.as_u16() {
            400 | 404 if path.contains("%7B") => {
                Some("Put a real value in the place of each {name} in the path.".to_owned())
            }
            404 if path.contains(&format!("/{}/", asked.label)) => {
                Some(format!("A path starts under the root, without the label {}.", asked.label))
            }
            412 if asked.request.headers.contains_key(IF_MATCH) => Some(format!(
                "The etag is not the record's current one. Read the record again with {read}, check that the change \
                 is still right, and give the new etag exactly, {place}."
            )),
            412 | 428 => Some(format!(
                "The service wants an etag. Read the record with {read}, and give its etag exactly, {place}."
            )),
            300..400 if asked.request.method == Method::GET => {
                Some("Gatepost follows no redirect out of the service's root.".to_owned())
            }
            300..400 => Some(
                "A write follows no redirect. It may have taken effect, so check before you repeat it.".to_owned(),
            ),
            _ => None,
        }
    }

    fn next_page(&self, base: &Url) -> Option<String> {
        let lines = self.headers.get_all(LINK).iter().filter_map(|line| line.to_str().ok());
        let mut links = lines.flat_map(|line| line.split('<')).filter_map(|it| it.split_once('>'));
        let is_next = |parameter: &str| {
            let relations = parameter.trim().strip_prefix("rel=").unwrap_or_default();
            relations.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next"))
        };
        let (link, _) = links.find(|(_, parameters)| parameters.split(';').any(is_next))?;
        Some(text::excerpt(base.join(link).ok()?.as_str(), MAX_HEADER_CHARACTERS))
    }

    fn status_line(&self) -> String {
        let reason = self.status.canonical_reason().map(|reason| format!(" {reason}"));
        format!("{}{}", self.status.as_u16(), reason.unwrap_or_default())
    }

    fn header(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.get(name)?.as_bytes()).into_owned())
    }
}

fn advice_on_cut(asked: &Asked, cut: &Cut) -> String {
    if asked.request.method != Method::GET {
        let read = ApiTool::Read.name(&asked.label);
        return format!(
            "The request was carried out, so do not repeat it. Get the rest with {read}."
        );
    }
    let option = |wanted: &str| {
        let mut fields = asked.request.url.query_pairs();
        fields.find(|(name, _)| name == wanted).map(|(_, value)| value)
    };
    let number = |name: &str| option(name).and_then(|value| value.parse::<usize>().ok());
    let shown = cut.shown;
    let is_collection = ODATA_ROWS.contains(&&*cut.place);
    match cut.unit {
        // Services differ in whether `$skip` counts from the token or from the first row.
        Unit::Rows if is_collection && option("$skiptoken").is_some() => format!(
            "To get the rest, start again without $skiptoken, with $top={shown} and a $skip of all the rows that you \
             have seen. $select makes rows smaller."
        ),
        Unit::Rows if is_collection => {
            let skip = number("$skip").unwrap_or(0).saturating_add(shown);
            let left = number("$top").and_then(|top| top.checked_sub(shown));
            let top = left.map(|left| format!(" and $top={left}")).unwrap_or_default();
            format!(
                "To get the rest, repeat the call with $skip={skip}{top}. $select and $filter make the answer smaller."
            )
        }
        Unit::Rows => format!(
            "To get the rest, ask for pages of at most {shown} rows with the service's own parameters (in OData, $top, \
             $skip and $select). A next link or cursor in this answer would skip the cut rows."
        ),
        Unit::Members | Unit::Characters => {
            "To get the rest, ask for a smaller part, such as one field by its own path (in OData, also by $select).".to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderName;

    use super::*;

    fn answer(status: u16, headers: &[(&'static str, &str)], body: impl Into<Vec<u8>>) -> Answer {
        let header = |(name, value): &(&'static str, &str)| {
            (HeaderName::from_static(name), value.parse().unwrap())
        };
        let (status, headers) = (status.try_into().unwrap(), headers.iter().map(header).collect());
        Answer { status, headers, body: body.into(), unfinished: None }
    }

    /// The blocks of the result, and whether it is an error.
    fn told(method: Method, query: &str, answer: Answer) -> (Vec<String>, bool) {
        let request = Outbound::get(format!("https://erp.test/A?{query}").parse().unwrap());
        let request = Outbound { method, ..request };
        let asked = Asked { label: "erp".parse().unwrap(), request, version: None };
        let Reply::Result(result) = answer.into_reply(&asked) else { panic!("no result") };
        let blocks =
            result.items("content").into_iter().map(|it| it.object().read("text").unwrap());
        (blocks.collect(), result.read("isError").unwrap())
    }

    fn many_rows() -> String {
        format!(r#"{{"value":[{}]}}"#, vec![format!("\"{}\"", "a".repeat(997)); 100].join(","))
    }

    #[test]
    fn a_cut_read_says_where_to_go_on_and_a_cut_write_is_not_to_be_repeated() {
        let link = [(
            "link",
            r#"<https://erp.test/A?p=0>; rel="prev", <https://erp.test/A?p=2,3>; rel="next""#,
        )];
        let (blocks, _) = told(Method::GET, "$skip=10&$top=100", answer(200, &link, many_rows()));
        assert!(blocks[1].contains("47 of 100 rows") && blocks[1].contains("$skip=57 and $top=53"));
        assert!(!blocks[1].contains("p=2"));
        assert!(told(Method::GET, "", answer(200, &link, "[]")).0[1].ends_with("/A?p=2,3"));
        let (blocks, _) = told(Method::POST, "", answer(200, &[], many_rows()));
        assert!(blocks[1].contains("do not repeat") && !blocks[1].contains("$skip"));
    }

    #[test]
    fn an_answer_that_broke_off_fails_a_read_and_not_a_write() {
        let broken = || Answer { unfinished: Some("it broke off"), ..answer(200, &[], "[1,2,3") };
        let (blocks, is_error) = told(Method::GET, "", broken());
        assert!(is_error && blocks[0] == "[1,2]" && blocks[1].contains("broke off"));
        assert!(!told(Method::POST, "", broken()).1);
    }

    #[test]
    fn text_is_decoded_and_binary_only_named() {
        let latin =
            answer(200, &[("content-type", "text/plain; charset=\"ISO-8859-1\"")], *b"M\xfcller");
        assert_eq!(told(Method::GET, "", latin).0, ["Müller"]);
        for (kind, body) in
            [("application/pdf", &b"%PDF"[..]), ("application/octet-stream", b"\x89PN\xff")]
        {
            let (blocks, _) = told(Method::GET, "", answer(200, &[("content-type", kind)], body));
            assert!(blocks[0].contains(&format!("binary ({kind}, 4 bytes)")), "{blocks:?}");
        }
    }

    #[test]
    fn an_option_without_its_dollar_is_named_only_for_odata() {
        let of_odata = answer(200, &[("odata-version", "4.0")], "{}");
        assert!(told(Method::GET, "top=1", of_odata).0[1].contains("$top"));
        assert_eq!(told(Method::GET, "top=1", answer(200, &[], "{}")).0, ["{}"]);
    }

    #[test]
    fn the_answers_own_version_names_an_option_that_was_ignored() {
        let ignored = answer(200, &[("dataserviceversion", "2.0")], "{}");
        assert!(told(Method::GET, "$count=true", ignored).0[1].contains("$inlinecount=allpages"));
    }
}
