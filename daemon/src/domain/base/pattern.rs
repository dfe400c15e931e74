use std::sync::OnceLock;

use derive_more::Display;
use gatepost_proto::{Error, Result, text};
use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// A glob in which `*` also matches `/`. It is compiled when first used: most never are.
#[derive(Debug, Clone, Serialize, Deserialize, Display)]
#[serde(try_from = "String", into = "String")]
#[display("{}", self.as_str())]
pub struct Pattern {
    globs: [Glob; 2],
    matchers: [OnceLock<GlobMatcher>; 2],
}

impl Pattern {
    /// The characters that do not stand for themselves.
    pub const MARKS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

    /// The pattern that matches this name and no other.
    pub fn literal(name: &str) -> String {
        let escaped = |c: char| Self::MARKS.contains(&c).then_some('\\').into_iter().chain([c]);
        name.chars().flat_map(escaped).collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matcher(0).is_match(name)
    }

    pub fn matches_in_any_case(&self, name: &str) -> bool {
        self.matcher(1).is_match(name)
    }

    pub fn as_str(&self) -> &str {
        self.globs[0].glob()
    }

    fn matcher(&self, index: usize) -> &GlobMatcher {
        self.matchers[index].get_or_init(|| self.globs[index].compile_matcher())
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(pattern: String) -> Result<Self> {
        let invalid = |cause: &str| {
            let message =
                format!("\"{}\" is not a usable pattern: {cause}", text::excerpt(&pattern, 64));
            error!(InvalidRequest, message, "use * for any text, as in files/read_*")
        };
        // Compiling panics on a pattern that is too large or too deeply nested.
        if pattern.is_empty() || pattern.len() > 256 || pattern.matches('{').count() > 8 {
            return Err(invalid("it must have 1 to 256 characters and at most 8 groups"));
        }
        let glob = |any_case: bool| {
            let built = GlobBuilder::new(&pattern)
                .backslash_escape(true)
                .case_insensitive(any_case)
                .build();
            built.map_err(|error| invalid(&error.kind().to_string()))
        };
        Ok(Self { globs: [glob(false)?, glob(true)?], matchers: Default::default() })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.as_str().to_owned()
    }
}
