//! All entries, by the words that name them.

use std::{cmp::Reverse, collections::HashMap, sync::LazyLock};

use serde::{Deserialize, de::IgnoredAny};

use super::entry::Entry;

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../../programs/", $name, ".toml")))),*]
    };
}

pub const FILES: &[(&str, &str)] = files!(
    "archives" "aws" "checkers" "clouds" "databases" "docker" "files" "filters" "gatepost" "gh"
    "git" "git-changes" "git-refs" "glab" "go" "kubernetes" "listing" "machine" "network" "node"
    "python" "rust" "scripting" "search" "shells" "system" "tasks" "terraform" "text" "wrappers"
);

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::read);

#[derive(Default)]
pub struct Catalog {
    programs: Node,
    /// The usual spelling of the words that have another.
    spellings: HashMap<String, String>,
}

/// A program or a subcommand.
#[derive(Default)]
pub struct Node {
    pub entry: Option<&'static Entry>,
    by_word: HashMap<String, Node>,
    /// For the subcommands that start with a text.
    by_start: Vec<(String, Node)>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    same: HashMap<String, String>,
    #[serde(default, rename = "examples")]
    _examples: Option<IgnoredAny>,
    #[serde(flatten)]
    entries: indexmap::IndexMap<String, Entry>,
}

impl Catalog {
    pub fn get() -> &'static Self {
        &CATALOG
    }

    fn read() -> Self {
        let mut catalog = Self::default();
        for (name, text) in FILES {
            // The files are part of the program, and each test of a command reads them.
            let file: File =
                toml_edit::de::from_str(text).unwrap_or_else(|it| panic!("{name}.toml: {it}"));
            for (others, usual) in file.same {
                catalog
                    .spellings
                    .extend(each_of(&others).iter().map(|it| (it.join(" "), usual.clone())));
            }
            for (names, entry) in file.entries {
                let entry = &*Box::leak(Box::new(entry));
                for words in each_of(&names) {
                    let node =
                        words.iter().fold(&mut catalog.programs, |node, word| node.child(word));
                    assert!(node.entry.replace(entry).is_none(), "{words:?} has two entries");
                }
            }
        }
        catalog
    }

    /// The words with `next` after them, in their usual spelling. Nothing if they name no entry.
    pub fn extended(&self, words: &[String], next: &str) -> Option<Vec<String>> {
        let words = [words, &[next.to_owned()]].concat();
        if let Some(usual) = self.spellings.get(&words.join(" ")) {
            return Some(usual.split(' ').map(str::to_owned).collect());
        }
        (!self.nodes(&words).is_empty()).then_some(words)
    }

    /// All that these words name, the most exact first.
    pub fn nodes(&self, words: &[String]) -> Vec<&Node> {
        words.iter().fold(vec![&self.programs], |nodes, word| {
            let exact = nodes.iter().filter_map(|node| node.by_word.get(word));
            let by_start = nodes.iter().flat_map(|node| &node.by_start);
            let mut by_start =
                Vec::from_iter(by_start.filter(|(start, _)| word.starts_with(start)));
            by_start.sort_by_key(|(start, _)| Reverse(start.len()));
            exact.chain(by_start.into_iter().map(|(_, node)| node)).collect()
        })
    }
}

impl Node {
    pub fn has_subcommands(&self) -> bool {
        !self.by_word.is_empty() || !self.by_start.is_empty()
    }

    fn child(&mut self, word: &str) -> &mut Self {
        let Some(start) = word.strip_suffix('*') else {
            return self.by_word.entry(word.to_owned()).or_default();
        };
        let at = self.by_start.iter().position(|it| it.0 == start).unwrap_or_else(|| {
            self.by_start.push((start.to_owned(), Self::default()));
            self.by_start.len() - 1
        });
        &mut self.by_start[at].1
    }
}

/// `a b|c` gives `a b` and `a c`.
fn each_of(names: &str) -> Vec<Vec<&str>> {
    names.split_whitespace().fold(vec![Vec::new()], |starts, choices| {
        let with_each = |start: &Vec<_>| {
            Vec::from_iter(choices.split('|').map(|it| [&start[..], &[it]].concat()))
        };
        starts.iter().flat_map(with_each).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_listed() {
        let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/programs")).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
        let mut listed = Vec::from_iter(FILES.iter().map(|(name, _)| format!("{name}.toml")));
        names.sort();
        listed.sort();
        assert_eq!(names, listed);
    }

    #[test]
    fn every_other_spelling_leads_to_an_entry() {
        for usual in Catalog::get().spellings.values() {
            let words = Vec::from_iter(usual.split(' ').map(str::to_owned));
            assert!(!Catalog::get().nodes(&words).is_empty(), "{usual}");
        }
    }
}
