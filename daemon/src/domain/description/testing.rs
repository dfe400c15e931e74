//! What the tests of both readers share.

use super::{Description, describe};

/// The label is `erp`, and names that contain one of `hidden` are hidden.
pub fn text_of(stored: &Vec<u8>, query: Option<&str>, hidden: &[&str]) -> String {
    let is_hidden = |name: &str| hidden.iter().any(|part| name.contains(part));
    describe(&Description::open(stored).unwrap(), "erp", query, &is_hidden).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part} is in:\n{text}");
    }
}

pub fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}
