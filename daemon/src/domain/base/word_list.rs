//! Lists of words that are written as one text, with spaces between the words.

pub fn is_among(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|listed| listed == word)
}
