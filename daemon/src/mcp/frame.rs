//! The JSON-RPC envelope, and no more of a message than that.

use rmcp::model::RequestId;
use serde_json::value::RawValue;

use crate::domain::json::Object;

const MAX_OUTLINE: usize = 4096;
const MAX_BATCH: usize = 1024;

pub struct Frame<'a>(Object<'a>);

pub enum Kind<'a> {
    Request { id: RequestId, method: String },
    Notification { method: String },
    Response { id: Option<RequestId>, body: &'a RawValue, is_error: bool },
    Invalid { id: Option<RequestId> },
}

impl<'a> Frame<'a> {
    /// One message, or those of a 2025-03-26 batch. `None` if the text is neither.
    pub fn parse(text: &'a str) -> Option<Vec<Self>> {
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if text.starts_with('[') {
            let batch: Vec<Object<'a>> = serde_json::from_str(text).ok()?;
            return (1..=MAX_BATCH)
                .contains(&batch.len())
                .then(|| batch.into_iter().map(Self).collect());
        }
        Some(vec![Self(serde_json::from_str(text).ok()?)])
    }

    pub fn kind(&self) -> Kind<'_> {
        let present = |name: &str| self.0.get(name).filter(|value| value.get() != "null");
        let id = self.0.read::<RequestId>("id");
        match (self.0.read::<String>("method"), id, present("error"), self.0.get("result")) {
            (Some(method), Some(id), ..) => Kind::Request { id, method },
            (Some(method), None, ..) if present("id").is_none() => Kind::Notification { method },
            (None, id, Some(body), _) => Kind::Response { id, body, is_error: true },
            (None, id @ Some(_), None, Some(body)) => Kind::Response { id, body, is_error: false },
            (_, id, ..) => Kind::Invalid { id },
        }
    }

    pub fn is_json_rpc(&self) -> bool {
        self.0.get("jsonrpc").is_some()
    }

    pub fn params(&self) -> Object<'_> {
        self.0.get("params").and_then(Object::parse).unwrap_or_default()
    }

    pub fn whole(&self) -> Box<RawValue> {
        self.0.to_raw()
    }
}

/// The top level of a message that cannot be kept, with `0` for all that is nested. It shows whose
/// message it was wherever the id stands, so that only that request fails.
#[derive(Default)]
pub struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes);
        outline
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let mut kept = (self.depth <= 1).then_some(byte);
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => {
                    kept = if self.depth == 1 { Some(b'0') } else { kept };
                    self.depth += 1;
                }
                (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.kept.extend(kept.filter(|_| self.kept.len() < MAX_OUTLINE));
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.kept).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_finds_the_id_behind_a_body_in_any_chunking() {
        let message =
            br#"{"result":{"id":1,"text":"}\"{\\","list":[[NaN]]},"jsonrpc":"2.0","id":"a}"}"#;
        for size in 1..message.len() {
            let mut outline = Outline::default();
            message.chunks(size).for_each(|chunk| outline.feed(chunk));
            assert_eq!(outline.text(), r#"{"result":0,"jsonrpc":"2.0","id":"a}"}"#);
        }
    }
}
