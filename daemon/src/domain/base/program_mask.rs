//! Hiding a program's own keys in the messages that it sends.

use std::collections::BTreeSet;
use std::fmt::Write;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use gatepost_proto::{Error, Result};
use url::form_urlencoded;

use super::{json, mask::FILLER, program_keys::ProgramKeys};

/// The keys of one process, in the spellings in which they may come back. Only the strings of a
/// message are changed, so it stays JSON, and a string without a key keeps its very bytes.
#[derive(Clone)]
pub struct ProgramMask(AhoCorasick);

impl ProgramMask {
    /// Nothing if there is no key.
    pub fn of(keys: &ProgramKeys) -> Result<Option<Self>> {
        let spellings = BTreeSet::from_iter(keys.texts().flat_map(spellings));
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::ContiguousNFA));
        let build = || builder.build(&spellings).map(Self).map_err(Error::internal);
        (!spellings.is_empty()).then(build).transpose()
    }

    pub fn apply(&self, line: Vec<u8>) -> Vec<u8> {
        let mut masked = Vec::new();
        let mut copied = 0;
        let mut at = 0;
        while let Some((start, end)) = next_string(&line, at) {
            if let Some(string) = self.masked_string(&line[start..end]) {
                masked.extend_from_slice(&line[copied..start]);
                masked.extend(string);
                copied = end;
            }
            at = end;
        }
        if copied == 0 {
            return line;
        }
        masked.extend_from_slice(&line[copied..]);
        masked
    }

    /// For a text that is not JSON. Nothing if it holds no key.
    pub fn apply_to_text(&self, text: &str) -> Option<String> {
        self.masked(text.as_bytes()).map(|masked| String::from_utf8_lossy(&masked).into_owned())
    }

    /// `string` has its quotes. Nothing if it holds no key.
    fn masked_string(&self, string: &[u8]) -> Option<Vec<u8>> {
        let has_escapes = memchr::memchr(b'\\', string).is_some();
        match has_escapes.then(|| serde_json::from_slice::<String>(string)) {
            Some(Ok(text)) => {
                let masked = self.masked(text.as_bytes())?;
                serde_json::to_vec(&String::from_utf8_lossy(&masked)).ok()
            }
            // A string with half a surrogate pair cannot be decoded, and is searched as it is written.
            _ => Some([b"\"", &self.masked(&string[1..string.len() - 1])?[..], b"\""].concat()),
        }
    }

    fn masked(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked: Option<Vec<u8>> = None;
        for found in self.0.find_overlapping_iter(text) {
            masked.get_or_insert_with(|| text.to_vec())[found.range()].fill(FILLER);
        }
        masked
    }
}

/// A key as it is, as a URL has it, and as JSON inside a result's text has it.
fn spellings(key: &str) -> [String; 6] {
    let quoted = json::raw(key);
    let in_json = &quoted.get()[1..quoted.len() - 1];
    let in_ascii = in_json.encode_utf16().fold(String::new(), |mut text, unit| {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => text.push(byte.into()),
            None => _ = write!(text, "\\u{unit:04x}"),
        }
        text
    });
    let in_query = String::from_iter(form_urlencoded::byte_serialize(key.as_bytes()));
    let in_path = in_query.replace('+', "%20");
    [key.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_ascii, in_query, in_path]
}

/// Where the next string starts and ends, with its quotes.
fn next_string(line: &[u8], from: usize) -> Option<(usize, usize)> {
    let start = from + memchr::memchr(b'"', &line[from..])?;
    let mut at = start + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', line.get(at..)?)?;
        if line[at] == b'"' {
            return Some((start, at + 1));
        }
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(key: &str, line: &str) -> String {
        let mut keys = ProgramKeys::default();
        keys.add_referenced("KEY", key);
        String::from_utf8(ProgramMask::of(&keys).unwrap().unwrap().apply(line.into())).unwrap()
    }

    #[test]
    fn a_key_is_hidden_however_it_is_escaped() {
        for (key, line, expected) in [
            ("hunter-01", r#"["a hunter-01","\u0041"]"#, r#"["a *********","\u0041"]"#),
            ("hunter&01", r#""hunter\u002601\n""#, r#""*********\n""#),
            ("hunter\"01", r#""[\"hunter\\\"01\"]""#, r#""[\"**********\"]""#),
            ("hünter-01", r#""h\\u00fcnter-01""#, r#""**************""#),
            ("hunter-01", r#""\ud83d hunter-01""#, r#""\ud83d *********""#),
        ] {
            assert_eq!(masked(key, line), expected);
        }
    }

    #[test]
    fn numbers_escapes_and_broken_lines_stay_as_they_are() {
        for line in [r#"{"id":12345678}"#, r#""\u12345678""#, r#""1234\"#, "\"", ""] {
            assert_eq!(masked("12345678", line), line);
        }
    }
}
