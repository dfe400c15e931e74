//! Telling whose message a line was, when the line itself cannot be kept.

const MAX_OUTLINE: usize = 4096;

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
            if self.kept.len() == MAX_OUTLINE {
                return;
            }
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
            self.kept.extend(kept);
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
