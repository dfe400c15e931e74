//! The members of a write's body by which it may write rows of other entity sets.

use std::collections::BTreeSet;

use http::header::CONTENT_ENCODING;
use memchr::memmem;

use super::Outbound;

/// Whether each is a navigation, or only a structured field, is for the metadata to say.
#[derive(Default)]
pub struct NestedRows {
    /// The members that hold an object or a list.
    pub all: BTreeSet<String>,
    /// Those that hold a list. An update deletes the rows that such a list leaves out.
    pub lists: BTreeSet<String>,
    /// Whether the body may have further ones.
    pub has_unread: bool,
}

impl NestedRows {
    /// It goes by the quotes alone, so it also finds a member that is given twice or in faulty JSON.
    pub fn of(request: &Outbound, max_names: usize) -> Self {
        let body = request.body.trim_ascii_start();
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start();
        let has_unread = match body.first() {
            _ if request.headers.contains_key(CONTENT_ENCODING) => true,
            Some(b'<') => request.has_more || memmem::find(body, b"inline").is_some(),
            Some(b'{' | b'[') => request.has_more,
            _ => return Self::default(),
        };
        let mut found = Self { has_unread, ..Self::default() };
        let pieces = || body.split(|byte| *byte == b'"');
        for ((name, after), next) in
            pieces().zip(pieces().skip(1)).zip(pieces().skip(2).chain([&[][..]]))
        {
            let value = after.trim_ascii_start().strip_prefix(b":").unwrap_or_default();
            let is_list = match value.trim_ascii_start().first() {
                Some(b'[') => true,
                // Version 2 gives this for a navigation that was not followed, and takes it back.
                Some(b'{') if next != b"__deferred" => false,
                _ => continue,
            };
            if found.all.len() == max_names {
                found.has_unread = true;
                break;
            }
            let name = without_annotation(name);
            found.lists.extend(is_list.then(|| name.clone()));
            found.all.insert(name);
        }
        found
    }
}

fn without_annotation(name: &[u8]) -> String {
    let name: String = serde_json::from_slice(&[b"\"", name, b"\""].concat()).unwrap_or_default();
    name.split('@').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::super::testing::post;
    use super::*;

    fn nested(body: &'static str) -> NestedRows {
        NestedRows::of(&post("/Staff", "application/json", body), 4)
    }

    #[test]
    fn members_with_rows_are_found_at_any_depth_and_in_any_spelling() {
        let found = nested(
            r#"{"name": "pay", "boss" : {"p\u0061y@delta": [], "team": {"__deferred": {}}}}"#,
        );
        assert_eq!(Vec::from_iter(found.all), ["__deferred", "boss", "pay"]);
        assert_eq!(Vec::from_iter(found.lists), ["pay"]);
        assert!(!found.has_unread);
    }

    #[test]
    fn rows_in_xml_and_too_many_members_are_unread() {
        assert!(nested("<entry><link><m:inline/></link></entry>").has_unread);
        assert!(nested(r#"{"a":{},"b":{},"c":{},"d":{},"e":{}}"#).has_unread);
        assert!(!nested("<entry/>").has_unread);
    }
}
