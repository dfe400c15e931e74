//! A word of a command, with marks for what is not known before it runs.

use std::fmt;

/// Control characters that stand in a word for what is not plain text. A command that has one of
/// them itself is not read.
pub mod mark {
    /// Any text, within one word.
    pub const COMPUTED: char = '\x01';
    /// Any number of words.
    pub const WORDS: char = '\x02';
    /// Any number of words from the network.
    pub const DOWNLOADED: char = '\x03';
    /// A name or a number, which is no option and leaves no directory.
    pub const NAME: char = '\x04';
    /// An unquoted `*`, `?` and `[`.
    pub const STAR: char = '\x05';
    pub const ANY: char = '\x06';
    pub const CLASS: char = '\x07';
    /// Any directories below the path before it. A name may follow.
    pub const BELOW: char = '\x08';
    /// It follows `BELOW` where the files are only those that git does not ignore.
    pub const UNIGNORED: char = '\x0b';
    /// The rest are gone once a word is expanded.
    pub const OPEN: char = '\x0e';
    pub const COMMA: char = '\x0f';
    pub const CLOSE: char = '\x10';
    pub const TILDE: char = '\x11';
    pub const SPLIT: char = '\x12';
    /// It keeps a word that is empty.
    pub const QUOTED: char = '\x13';

    pub const ALL_COMPUTED: [char; 3] = [COMPUTED, WORDS, DOWNLOADED];
    pub const PATTERN: [char; 4] = [STAR, ANY, CLASS, BELOW];

    pub fn is_mark(c: char) -> bool {
        c <= QUOTED && !matches!(c, '\t' | '\n' | '\r')
    }

    /// The mark for a character that is not quoted.
    pub fn of_pattern(c: char) -> char {
        match c {
            '*' => STAR,
            '?' => ANY,
            '[' => CLASS,
            c => c,
        }
    }
}

/// It has no quotes or escapes, and its known variables are filled in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, derive_more::Deref)]
#[deref(forward)]
pub struct Word(pub(super) String);

impl Word {
    pub(super) fn new(marked: impl Into<String>) -> Self {
        Self(marked.into())
    }

    /// Whether the program gets just this text.
    pub fn is_literal(&self) -> bool {
        !self.0.contains(mark::is_mark)
    }

    pub fn is_computed(&self) -> bool {
        self.0.contains(mark::ALL_COMPUTED)
    }

    pub fn is_pattern(&self) -> bool {
        self.0.contains(mark::PATTERN)
    }

    pub fn is_option(&self) -> bool {
        self.0.starts_with('-') && self.0.len() > 1
    }

    /// Whether it may turn out to be an option, or several words.
    pub fn may_be_options(&self) -> bool {
        self.0.starts_with(mark::COMPUTED) || self.0.contains([mark::WORDS, mark::DOWNLOADED])
    }

    /// Whether it may turn out to be this text.
    pub fn may_be(&self, text: &str) -> bool {
        match self.0.split_once(mark::is_mark) {
            None => self.0 == text,
            Some(_) if self.0.contains([mark::WORDS, mark::DOWNLOADED]) => true,
            Some((start, _)) => {
                let end =
                    self.0.rsplit(|c| mark::is_mark(c) || c == ']').next().unwrap_or_default();
                text.starts_with(start) && text.ends_with(end)
            }
        }
    }

    /// The program that it names, without its directory, its case or `.exe`.
    pub fn program(&self) -> Self {
        let name = self.0.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        Self(name.strip_suffix(".exe").map(str::to_owned).unwrap_or(name))
    }

    /// The name and the value, if it is `NAME=VALUE`.
    pub fn as_assignment(&self) -> Option<(&str, &str)> {
        self.0.split_once('=').filter(|(name, _)| is_variable(name))
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.0))
    }
}

/// A text with marks as a person reads it. A pattern so becomes a glob.
pub(super) fn shown(marked: &str) -> String {
    let plain = |c: char| match c {
        mark::STAR | mark::BELOW => '*',
        mark::ANY => '?',
        mark::CLASS => '[',
        c if mark::is_mark(c) => '\u{2026}',
        c => c,
    };
    marked.chars().filter(|c| *c != mark::UNIGNORED).map(plain).collect()
}

pub(super) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_name)
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The words of a text in any language, without the marks between them.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_may_be_any_text_that_has_its_known_start_and_end() {
        let word = Word::new(format!("p{}h", mark::STAR));
        assert_eq!(["push", "pull", "rush"].map(|it| word.may_be(it)), [true, false, false]);
        assert!(Word::new(format!("a{}", mark::WORDS)).may_be("push"));
        assert!(!Word::new("pushy").may_be("push"));
    }
}
