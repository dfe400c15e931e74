//! What is known of the text that goes through a pipe or comes out of a substitution.

use std::rc::Rc;

use crate::domain::effects::{Word, word::mark};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Stream {
    Nothing,
    /// It has the marks of a word.
    Text(Rc<str>),
    /// One name or number.
    Name,
    /// The paths of files that these words stand for.
    Paths(Vec<Word>),
    Downloaded,
    #[default]
    Unknown,
}

impl Stream {
    /// For a stream that has either or both of two texts.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (Self::Downloaded, _) | (_, Self::Downloaded) => Self::Downloaded,
            (Self::Paths(one), Self::Paths(other)) if one == other => Self::Paths(one),
            _ => Self::Unknown,
        }
    }

    /// As the value of a variable or of a substitution.
    pub fn as_value(&self) -> String {
        match self {
            Self::Nothing => String::new(),
            Self::Text(text) => text.trim_end_matches('\n').to_owned(),
            Self::Name => mark::NAME.into(),
            Self::Paths(words) => {
                Vec::from_iter(words.iter().map(|it| &**it)).join(&mark::SPLIT.to_string())
            }
            Self::Downloaded => mark::DOWNLOADED.into(),
            Self::Unknown => mark::COMPUTED.into(),
        }
    }

    /// As the words that `xargs` or `read` takes from it.
    pub fn as_words(&self) -> Vec<Word> {
        match self {
            Self::Paths(words) => words.clone(),
            // They take quotes and backslashes off.
            Self::Text(text) if !text.contains(['\'', '"', '\\']) => text
                .replace(mark::COMPUTED, &mark::WORDS.to_string())
                .split_whitespace()
                .map(Word::new)
                .collect(),
            Self::Name | Self::Downloaded => vec![Word(self.as_value())],
            _ => vec![Word::new(mark::WORDS)],
        }
    }
}
