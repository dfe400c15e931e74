//! Decoding text from agents, servers and providers, and making it safe to show.

use std::{borrow::Cow, fmt::Write};

use encoding_rs::{Encoding, UTF_8};

/// UTF-8 text, less the byte order mark that programs on Windows write. `None` if it is not UTF-8.
pub fn decode(bytes: &[u8]) -> Option<&str> {
    match UTF_8.decode_with_bom_removal(bytes) {
        (Cow::Borrowed(text), false) => Some(text),
        _ => None,
    }
}

/// The same for text that is already decoded, without another pass over it.
pub fn without_mark(text: &str) -> &str {
    Encoding::for_bom(text.as_bytes()).map_or(text, |(_, length)| &text[length..])
}

/// Writes every character that could move the cursor, reorder a line or hide text as `\uXXXX`.
/// Inside a JSON string the result still means the same.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_deceptive(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`visible`], but keeps line breaks and tabs.
pub fn visible_lines(text: &str) -> String {
    let lines = text.lines().map(|line| line.split('\t').map(visible).collect::<Vec<_>>());
    lines.map(|cells| cells.join("\t")).collect::<Vec<_>>().join("\n")
}

/// JSON on one line, without the escapes that its sender chose for characters that can be seen.
/// It means the same, and may have been cut anywhere.
pub fn readable_json(json: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        plain.push_str(&rest[..at]);
        let escape = &rest[at..];
        let unit = |at: usize| {
            let digits = escape.get(at..at + 6)?.strip_prefix("\\u")?;
            u16::from_str_radix(digits, 16).ok()
        };
        let decoded = char::decode_utf16([0, 6].into_iter().map_while(unit)).next();
        let length = match (decoded, escape[1..].chars().next()) {
            (Some(Ok(c)), _) if !is_deceptive(c) => {
                plain.extend(matches!(c, '"' | '\\').then_some('\\').into_iter().chain([c]));
                6 * c.len_utf16()
            }
            (_, next) => {
                plain.extend((next != Some('/')).then_some('\\').into_iter().chain(next));
                1 + next.map_or(0, char::len_utf8)
            }
        };
        rest = &escape[length..];
    }
    // In JSON these stand only between values.
    visible(&(plain + rest).replace(['\n', '\r', '\t'], " "))
}

/// The first `limit` characters made [`visible`], with a mark if there were more.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

/// Controls, line separators, annotation marks, and Unicode's default ignorable code points.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_utf8_is_decoded_and_its_byte_order_mark_is_dropped() {
        for text in ["", "é", "a\u{feff}"] {
            let marked = format!("\u{feff}{text}");
            assert_eq!([decode(text.as_bytes()), decode(marked.as_bytes())], [Some(text); 2]);
            assert_eq!([without_mark(text), without_mark(&marked)], [text; 2]);
        }
        assert_eq!([decode(b"a\xff"), decode(b"\xff\xfea\0")], [None; 2]);
    }

    #[test]
    fn json_keeps_only_the_escapes_that_it_needs_or_that_hide_something() {
        let sent =
            r#"["M\u00fcller \u0026 \ud83d\ude00 a\/b", "\\u0026 \u0022 \u202e \ud800 \n", "\u00"#;
        assert_eq!(
            readable_json(sent),
            r#"["Müller & 😀 a/b", "\\u0026 \" \u202e \ud800 \n", "\u00"#
        );
    }

    #[test]
    fn escaped_json_keeps_its_meaning() {
        let original = "a\u{9b}b\u{202e}c\u{e0041}é\u{fe01}";
        let shown = visible(&serde_json::to_string(original).unwrap());
        assert_eq!(shown, r#""a\u009bb\u202ec\udb40\udc41é\ufe01""#);
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), original);
    }

    #[test]
    fn a_shortened_text_is_marked() {
        assert_eq!(excerpt("ééé", 2), "éé…");
        assert_eq!(excerpt("éé", 2), "éé");
    }
}
