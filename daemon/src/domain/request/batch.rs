//! The requests inside an OData `$batch`, in JSON or in multipart form.
//!
//! The service reads the same bytes with another parser. So whatever two parsers could read
//! differently makes the whole batch unreadable.

use std::{collections::HashMap, convert::Infallible};

use bytes::Bytes;
use futures::{FutureExt, stream};
use gatepost_proto::Class;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use memchr::memmem;
use serde::Deserialize;
use url::Url;

use super::media_type::{MediaType, media_type};
use super::operation::{has_override, spellings};
use super::{Cause, Outbound, fields, git, graphql, meaning::Meaning, path, shown};
use crate::domain::{
    base::{Object, Payload, Root, json, root::decodings},
    call::{self, Contents, Description, Operation, UnreadableKind},
};

const SEGMENT: &str = "$batch";
/// What these name is never the part that has such an id.
const SYSTEM_RESOURCES: [&str; 7] =
    ["all", "batch", "crossjoin", "entity", "id", "metadata", "root"];
const MAX_PARTS: usize = 1000;
const MAX_HEADERS: usize = 64;
const MAX_TARGET_BYTES: usize = 16 * 1024;
/// For all the names of all parts together.
const MAX_NAME_BYTES: usize = 16 << 20;

struct Part {
    /// Its method and URL, for the person who is asked.
    line: String,
    operation: Operation,
    detours: Vec<Description>,
}

/// A part as it is written.
struct Written {
    id: Option<String>,
    method: String,
    target: String,
    headers: HeaderMap,
    body: Bytes,
}

/// Nothing if the request is no batch.
pub fn meaning(request: &Outbound, root: &Root, plain: &Operation) -> Option<Meaning> {
    let mut parts = match is_batch(request).then(|| parts(request, root))? {
        Ok(parts) => parts,
        Err(cause) => {
            return Some(Meaning::unreadable(request, plain.clone(), UnreadableKind::Batch, cause));
        }
    };
    let lines = json::raw(&Vec::from_iter(parts.iter().map(|part| &part.line)));
    let descriptions = parts.iter_mut().flat_map(|part| part.detours.drain(..)).collect();
    Some(Meaning {
        operation: Operation { class: Class::Unknown, ..plain.clone() },
        contents: Contents::Batch {
            is_at_root: root.path_under(&request.url).matches('/').count() == 1,
            parts: parts.into_iter().map(|part| call::Part::named(part.operation)).collect(),
        },
        arguments: fields::unread("it is in a batch"),
        descriptions,
        shown: shown::whole(request, Object::default().with("batch", lines)),
    })
}

/// Whether a service may take it for a batch, however it is spelled.
fn is_batch(request: &Outbound) -> bool {
    let kinds = request.headers.get_all(header::CONTENT_TYPE);
    let is_mixed =
        kinds.iter().any(|kind| has(&kind.as_bytes().to_ascii_lowercase(), "multipart/mixed"));
    let has_segment = |path: &String| path.split('/').any(|it| it.eq_ignore_ascii_case(SEGMENT));
    let may_hold_request =
        || request.has_more || has(&request.body.to_ascii_lowercase(), "application/http");
    request.has_body() && spellings(request.url.path()).iter().any(has_segment)
        || is_mixed && may_hold_request()
}

fn parts(request: &Outbound, root: &Root) -> Result<Vec<Part>, Cause> {
    if request.has_more {
        return Err("it is too long to read");
    }
    if !is_plain_envelope(request) {
        return Err("it is not a plain POST to $batch");
    }
    let kind = media_type(&request.headers)?;
    let mut written = Vec::new();
    match kind.essence.as_str() {
        "application/json" => written = in_json(&request.body)?,
        "multipart/mixed" => {
            let body = with_crlf(&request.body);
            let boundaries = in_multipart(&kind, body.clone(), true, &mut written)?;
            // Some parsers take any such line for a boundary.
            let dashed = body.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"--"));
            if written.len() <= MAX_PARTS && dashed.count() != boundaries {
                return Err("a line that is no boundary starts with --");
            }
        }
        _ => return Err("its content type is neither application/json nor multipart/mixed"),
    }
    if !(1..=MAX_PARTS).contains(&written.len()) {
        return Err("it has no parts, or more than 1,000");
    }
    let mut parts = Vec::new();
    let mut earlier = HashMap::new();
    let mut name_bytes = 0;
    for Written { id, method, target, headers, body } in written {
        let (url, other) = resolve(&target, &request.url, &earlier)?;
        let method = method.to_ascii_uppercase().parse().map_err(|_| "a part has no method")?;
        let part = Outbound::new(method, url, headers, body);
        if !root.covers(&part.url) || root.contradiction(&part.url, &part.headers).is_some() {
            return Err("a part leads out of the root");
        }
        if is_batch(&part) {
            return Err("a part is a batch itself");
        }
        let operation = Operation::of(&part, root, other.as_ref());
        if git::may_be_push(&part, &operation) || graphql::may_be_request(&part, &operation) {
            return Err("a part may be a git push or a GraphQL request");
        }
        name_bytes += operation.block_aliases.iter().map(String::len).sum::<usize>();
        if name_bytes > MAX_NAME_BYTES {
            return Err("its URLs are too long");
        }
        let detours = super::navigation::detours(&part, root);
        parts.push(Part { line: format!("{} {target}", part.method), operation, detours });
        if id
            .as_ref()
            .is_some_and(|id| SYSTEM_RESOURCES.iter().any(|name| name.eq_ignore_ascii_case(id)))
        {
            return Err("a part's id is the name of a system resource");
        }
        if id.is_some_and(|id| earlier.insert(id, part.url).is_some()) {
            return Err("two parts have the same id");
        }
    }
    Ok(parts)
}

/// A batch of reads runs unasked, so nothing in its URL may tell another kind of service to act.
fn is_plain_envelope(request: &Outbound) -> bool {
    let Outbound { method, url, .. } = request;
    let is_odatas =
        |name: &str| name.starts_with('$') || name.starts_with("sap-") || name == "api-version";
    let ends_early = |it: &String| it.contains(['?', '#', '\0']) || path::names_script(it);
    method == Method::POST
        && matches!(url.path().rsplit('/').next(), Some(SEGMENT | "%24batch"))
        && !decodings(url.path()).iter().any(ends_early)
        && url.query_pairs().all(|(name, _)| is_odatas(&name))
        && !has_override(request)
}

/// Where a part goes, and where else a service may think that it goes.
fn resolve(
    target: &str,
    batch: &Url,
    earlier: &HashMap<String, Url>,
) -> Result<(Url, Option<Url>), Cause> {
    if target.len() > MAX_TARGET_BYTES || target.contains(|c: char| c.is_control() || c == '#') {
        return Err("a part's URL is too long or has a control character or a #");
    }
    let join = |target: &str| batch.join(target).map_err(|_| "a part has no valid URL");
    let relative = target.trim_start_matches('/');
    let service = join("./")?;
    let (first, rest) = relative.split_at(relative.find(['/', '?']).unwrap_or(relative.len()));
    // `$1` stands for the entity that part 1 made or read.
    if let Some(url) = first.strip_prefix('$').and_then(|id| earlier.get(id)) {
        let made = join(&format!("{}({first}){rest}", url.path()))?;
        return Ok((join(&format!("{}{rest}", url.path()))?, Some(made)));
    }
    // By the standard a path with a slash starts at the host. Many services start it at their own root.
    let by_standard = join(target)?;
    let in_service = join(&format!("./{relative}"))?;
    let is_service_path =
        target.starts_with('/') && !by_standard.path().starts_with(service.path());
    Ok(match is_service_path && !target.starts_with("//") {
        true => (in_service, Some(by_standard)),
        false => (by_standard, target.starts_with('/').then_some(in_service)),
    })
}

fn in_json(body: &[u8]) -> Result<Vec<Written>, Cause> {
    // An unknown member may be another spelling of a known one.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Batch {
        requests: Vec<Payload>,
    }
    const MEMBERS: [&str; 8] =
        ["id", "method", "url", "headers", "body", "atomicityGroup", "dependsOn", "if"];
    const MALFORMED: Cause = "it is not a JSON batch";

    let whole: Payload = serde_json::from_slice(body).map_err(|_| MALFORMED)?;
    json::check_unambiguous(whole.get()).map_err(|_| "it has a key twice, or nests too deeply")?;
    let batch: Batch = whole.read().ok_or(MALFORMED)?;
    let written = |request: &Payload| {
        let request = json::Object::parse(request)?;
        request
            .iter()
            .all(|(name, _)| MEMBERS.contains(&&*name) || name.contains('@'))
            .then_some(())?;
        let mut headers = HeaderMap::new();
        for (name, value) in request.inner("headers").iter() {
            let text = serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned());
            (headers.len() < MAX_HEADERS).then_some(())?;
            headers.append(name.parse::<HeaderName>().ok()?, text.parse().ok()?);
        }
        let text = |member: &str| {
            request.read(member).or_else(|| Some(request.get(member)?.get().to_owned()))
        };
        let body: String = text("body").unwrap_or_default();
        Some(Written {
            id: text("id"),
            method: request.read("method")?,
            target: request.read("url")?,
            headers,
            body: body.into(),
        })
    };
    batch
        .requests
        .iter()
        .take(MAX_PARTS + 1)
        .map(|request| written(request).ok_or(MALFORMED))
        .collect()
}

/// A change set is a multipart body inside the batch, and cannot hold another.
/// Gives how many lines are boundaries.
fn in_multipart(
    kind: &MediaType,
    body: Bytes,
    is_outermost: bool,
    found: &mut Vec<Written>,
) -> Result<usize, Cause> {
    const MALFORMED: Cause = "its multipart body is malformed";
    let boundary = kind.boundary.as_ref().ok_or("its content type names no boundary")?;
    // A parser that looks for the boundary anywhere must find the same parts.
    let mut expected = 1;
    let mut inner = 0;
    let boundaries = memmem::find_iter(&body, format!("--{boundary}").as_bytes()).count();
    let mut fields =
        multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary.as_str());
    // The whole body is there, so nothing is ever pending.
    while let Some(field) =
        fields.next_field().now_or_never().and_then(Result::ok).ok_or(MALFORMED)?
    {
        let kind = media_type(field.headers())?;
        let id = content_id(field.headers());
        let content = field.bytes().now_or_never().and_then(Result::ok).ok_or(MALFORMED)?;
        match kind.essence.as_str() {
            _ if found.len() > MAX_PARTS => return Ok(0),
            "application/http" => {
                found.push(http_request(&content, id).ok_or("a part is not one HTTP request")?)
            }
            "multipart/mixed" if is_outermost => {
                inner += in_multipart(&kind, content, false, found)?
            }
            _ => return Err("a part is neither a request nor a change set"),
        }
        expected += 1;
    }
    (boundaries == expected)
        .then_some(expected + inner)
        .ok_or("its boundary also stands inside or after its parts")
}

fn http_request(content: &[u8], id: Option<String>) -> Option<Written> {
    let padded = [content.trim_ascii_start(), b"\r\n\r\n"].concat();
    let (line, rest) = padded.split_at(memmem::find(&padded, b"\r\n")? + 2);
    // People write filters with spaces in them, which httparse refuses in a request line.
    let line = str::from_utf8(line).ok()?.trim_end();
    let (method, target) = line.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
    let mut listed = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let httparse::Status::Complete((end, listed)) =
        httparse::parse_headers(rest, &mut listed).ok()?
    else {
        return None;
    };
    let mut headers = HeaderMap::new();
    for header in listed {
        headers.append(
            header.name.parse::<HeaderName>().ok()?,
            HeaderValue::from_bytes(header.value).ok()?,
        );
    }
    // A service that reads the part as a connection would find a second request here.
    let body = rest[end..].trim_ascii();
    let ends_as_request = |line: &[u8]| {
        line.trim_ascii_end()
            .rsplit(|&byte| byte == b' ')
            .next()
            .is_some_and(|last| last.starts_with(b"HTTP/") && last.len() == 8)
    };
    let may_have_body = !["GET", "HEAD"].iter().any(|read| read.eq_ignore_ascii_case(method));
    (!rest.split(|&byte| byte == b'\n').any(ends_as_request)
        && !has(target.as_bytes(), " HTTP/")
        && (may_have_body || body.is_empty()))
    .then(|| Written {
        id: id.or_else(|| content_id(&headers)),
        method: method.to_owned(),
        target: target.trim().to_owned(),
        headers,
        body: Bytes::copy_from_slice(body),
    })
}

fn content_id(headers: &HeaderMap) -> Option<String> {
    Some(headers.get("content-id")?.to_str().ok()?.trim_matches(['<', '>']).to_owned())
}

/// Some services take a bare line feed for the end of a line, and so find more parts.
fn with_crlf(body: &[u8]) -> Bytes {
    let mut lines = Vec::with_capacity(body.len());
    for line in body.split(|&byte| byte == b'\n') {
        lines.extend([line.strip_suffix(b"\r").unwrap_or(line), b"\r\n"].into_iter().flatten());
    }
    lines.into()
}

fn has(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MIXED: &str = "multipart/mixed; boundary=b";
    const JSON: &str = "application/json";

    fn read(kind: &str, body: &str) -> Result<Vec<String>, Cause> {
        let root = Root::parse("https://erp.example.test/odata").unwrap();
        let mut request =
            Outbound::get("https://erp.example.test/odata/shop/$batch".parse().unwrap());
        (request.method, request.body) = (Method::POST, body.to_owned().into());
        request.headers.insert(header::CONTENT_TYPE, kind.parse().unwrap());
        Ok(parts(&request, &root)?
            .into_iter()
            .map(|part| part.operation.aliases[0].clone())
            .collect())
    }

    fn part(boundary: &str, request: &str) -> String {
        format!("--{boundary}\r\nContent-Type: application/http\r\n\r\n{request}\r\n")
    }

    fn with_change_set() -> String {
        let made = part("c", "POST Orders HTTP/1.1\r\nContent-ID: 1\r\n\r\n{}");
        let set = made + &part("c", "delete $1/Items HTTP/1.1\r\nHost: erp\r\n");
        let read = part("b", "GET Books?$filter=a eq 1 HTTP/1.1\r\n\r\n");
        format!(
            "{read}--b\r\nContent-Type: multipart/mixed;boundary=\"c\"\r\n\r\n{set}--c--\r\n--b--"
        )
    }

    #[test]
    fn each_part_of_a_multipart_batch_is_found_with_either_line_ending() {
        let expected = ["GET:/shop/Books", "POST:/shop/Orders", "DELETE:/shop/Orders/Items"];
        assert_eq!(read(MIXED, &with_change_set()).unwrap(), expected);
        assert_eq!(read(MIXED, &with_change_set().replace('\r', "")).unwrap(), expected);
    }

    #[test]
    fn a_batch_whose_end_is_unseen_or_that_carries_a_mutation_is_not_read() {
        use super::super::testing::{post, verdict};
        let batch = |part: &str| post("/$batch", JSON, format!(r#"{{"requests":[{part}]}}"#));
        let read = batch(r#"{"method":"GET","url":"A"}"#);
        assert_eq!(verdict(&read, &[]), "runs");
        assert_eq!(verdict(&Outbound { has_more: true, ..read }, &["allow *"]), "asks each time");
        let mutation = batch(r#"{"method":"GET","url":"graphql?query=mutation{a}"}"#);
        assert_eq!(verdict(&mutation, &["block MUTATION:a"]), "refused");
    }

    #[test]
    fn the_habits_of_real_clients_are_read() {
        let body = part("b(1)", "POST Notes HTTP/1.1\r\n\r\n{\"text\":\"it said HTTP/1.1 500\"}")
            + "--b(1)--";
        assert_eq!(read("Multipart/Mixed ; boundary=b(1);", &body).unwrap(), ["POST:/shop/Notes"]);
    }

    #[test]
    fn a_url_that_may_mean_more_than_a_batch_is_not_taken_for_one() {
        let is_plain = |path: &str| {
            let url = format!("https://erp.example.test/{path}").parse().unwrap();
            is_plain_envelope(&Outbound { method: Method::POST, ..Outbound::get(url) })
        };
        assert!(is_plain("shop.svc;v=2/$batch?sap-language=EN"));
        assert!(
            !["api.php/$batch", "$batch?action=purge", "purge%3F/$batch", "$batch/x"]
                .into_iter()
                .any(is_plain)
        );
    }

    #[test]
    fn each_form_of_a_url_leads_to_the_same_name() {
        for url in ["A", "/A", "/odata/shop/A", "https://erp.example.test/odata/shop/A", "x/../A"] {
            let body = format!(r#"{{"requests":[{{"id":"1","method":"get","url":"{url}"}}]}}"#);
            assert_eq!(read(JSON, &body).unwrap(), ["GET:/shop/A"], "{url}");
        }
    }

    #[test]
    fn what_two_parsers_could_read_differently_is_not_read() {
        let (get, delete) = (part("b", "GET A HTTP/1.1\r\n"), part("b", "DELETE A HTTP/1.1\r\n"));
        for body in [
            format!("{get}--b--\r\n{delete}--b--"),
            format!("{get} {delete}--b--"),
            part("b", "GET A HTTP/1.1\r\n\r\nDELETE A HTTP/1.1\r\n") + "--b--",
            part("b", "POST $batch HTTP/1.1\r\n\r\n{}") + "--b--",
            get.replace("http\r\n", "http\r\nContent-Transfer-Encoding: base64\r\n") + "--b--",
            get.clone(),
            part("b", "POST A HTTP/1.1\r\n\r\n{}\r\n--other") + "--b--",
            "--b--".to_owned(),
        ] {
            assert!(read(MIXED, &body).is_err(), "{body}");
        }
        assert!(read("multipart/mixed; boundary=b; boundary=c", &format!("{get}--b--")).is_err());
        for request in [
            r#""method":"GET","url":"A","method":"DELETE""#,
            r#""method":"GET","url":"A","Method":"DELETE""#,
            r#""method":"GET","url":"../../admin""#,
            r#""id":"Batch","method":"GET","url":"A""#,
            r#""method":"GET","url":"//other.example.test/odata/A""#,
            r#""method":"GET","url":"A\r\nDELETE B""#,
        ] {
            assert!(
                read(JSON, &format!(r#"{{"requests":[{{{request}}}]}}"#)).is_err(),
                "{request}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_batch_never_hides_its_delete(at in any::<prop::sample::Index>(), insert in "[-b:;é\r\n \"$/]{0,4}", cut in 0..4usize) {
            let mut body = with_change_set();
            let at = at.index(body.len());
            body.replace_range(at..body.len().min(at + cut), &insert);
            if let (Ok(names), true) = (read(MIXED, &body), body.contains("\r\n\r\ndelete $1/Items HTTP/1.1\r\n")) {
                prop_assert!(names.iter().any(|name| name.starts_with("DELETE:")), "{body}");
            }
        }
    }
}
