//! The name of an argument, such as `options.branch`.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use crate::domain::base::is_among;

const COMMANDS: &str = "cmd command commandline commands";
const WORDS: &str = "arg args arguments argv cmd command flags opts switches";
const PATHS: &str = "cwd dir directories directory dirs file filename filenames filepath files path pathname paths workdir";
/// These name a path in some tools, and a language, a selector or a text in others.
const PLACES: &str =
    "dest destination dst folder from input location output root source src target to";

/// The keys that lead to a value, from the outside in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Argument(Vec<Key>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Key {
    pub name: String,
    /// What is left of the name for a server that ignores case, marks and `[…]`.
    folded: String,
}

impl Argument {
    /// Stands for arguments that cannot be told apart.
    pub const WHOLE: Self = Self(Vec::new());

    pub fn of(keys: &[Key]) -> Self {
        Self(keys.to_vec())
    }

    /// An argument at the top level.
    pub fn named(name: &str) -> Self {
        Self(vec![Key::new(name)])
    }

    /// The name at the start of `text`, and what follows. A key may be in double quotes.
    pub fn read(mut text: &str) -> Option<(Self, &str)> {
        let mut keys = Vec::new();
        loop {
            let (name, end) = if text.starts_with('"') {
                let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
                (strings.next()?.ok()?, strings.byte_offset())
            } else {
                let end = text.find(|c: char| c == '.' || c.is_whitespace()).unwrap_or(text.len());
                (Some(&text[..end]).filter(|name| !name.is_empty())?.to_owned(), end)
            };
            keys.push(Key::new(&name));
            match text[end..].strip_prefix('.') {
                Some(rest) => text = rest,
                None => return Some((Self(keys), text[end..].trim_start())),
            }
        }
    }

    pub fn keys(&self) -> &[Key] {
        &self.0
    }

    /// Whether its name says that it is a path.
    pub fn names_path(&self) -> bool {
        self.ends_in(PATHS, ("file", "name"))
    }

    /// Whether it is a path wherever its value looks like one.
    pub fn may_name_path(&self) -> bool {
        self.names_path() || self.ends_in(PLACES, ("folder", "name"))
    }

    /// Whether this value of it is a path.
    pub fn holds_path(&self, text: &str) -> bool {
        self.names_path()
            || (text.starts_with('~') || Path::new(text).is_absolute()) && self.may_name_path()
    }

    pub fn names_source_or_destination(&self) -> bool {
        self.ends_in("dest destination dst source src", ("file", "name"))
            && self.to_string() != "new_source"
    }

    pub fn names_working_directory(&self) -> bool {
        self.0.len() == 1
            && is_among("cwd workdir workingdir workingdirectory directory dir", &self.0[0].folded)
    }

    pub fn names_command(&self) -> bool {
        self.ends_in(COMMANDS, ("command", "line"))
    }

    /// Whether a list of that name holds the words of one command.
    pub fn names_words(&self) -> bool {
        self.ends_in(WORDS, ("command", "line"))
    }

    /// Whether its last word is listed, or its last two are this pair.
    fn ends_in(&self, listed: &str, pair: (&str, &str)) -> bool {
        match &self.0.last().map_or_else(Vec::new, |key| words_of(&key.name).collect())[..] {
            [.., before, last] if (&**before, &**last) == pair => true,
            [.., last] => is_among(listed, last),
            [] => false,
        }
    }
}

/// `repoPath`, `repo_path` and "Repo path" all give `repo` and `path`.
pub fn words_of(text: &str) -> impl Iterator<Item = String> + use<> {
    let mut words = vec![String::new()];
    for (before, c) in [' '].into_iter().chain(text.chars()).zip(text.chars()).take(1000) {
        if !c.is_alphabetic() || c.is_uppercase() && before.is_lowercase() {
            words.push(String::new());
        }
        words
            .last_mut()
            .into_iter()
            .for_each(|word| word.extend(c.to_lowercase().filter(|c| c.is_alphabetic())));
    }
    words.into_iter().filter(|word| !word.is_empty())
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = self.0.iter().map(|Key { name, .. }| {
            let is_plain = |c: char| c.is_alphanumeric() || "_-$@[]".contains(c);
            match !name.is_empty()
                && name != "and"
                && !name.starts_with('-')
                && name.chars().all(is_plain)
            {
                true => name.clone(),
                false => serde_json::json!(name).to_string(),
            }
        });
        f.write_str(&Vec::from_iter(written).join("."))
    }
}

impl Key {
    pub fn new(name: &str) -> Self {
        let stem = name.chars().take_while(|&c| c != '[').flat_map(char::to_uppercase);
        let folded = stem.flat_map(char::to_lowercase).filter(|&c| c.is_alphanumeric() || c == '.');
        Self { name: name.to_owned(), folded: folded.collect() }
    }

    /// Whether it is these keys with dots between them, as a query writes a nested name.
    pub(super) fn spells(&self, keys: &[Self]) -> bool {
        self.name.split('.').eq(keys.iter().map(|key| &key.name))
    }

    pub(super) fn may_be_taken_for(&self, keys: &[Self]) -> bool {
        let wanted = keys.iter().flat_map(|key| key.folded.split('.'));
        self.folded.split('.').zip(wanted).all(|(own, wanted)| own == wanted)
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_reads_back_as_it_is_written() {
        let name = Argument::of(&["a b", "c.d", "", "é\"", "and", "$top"].map(Key::new));
        assert_eq!(Argument::read(&format!("{name}  is x")), Some((name, "is x")));
        assert_eq!(Argument::read("a..b is x"), None);
    }
}
