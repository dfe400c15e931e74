//! An index as text, of which a query reads only its own terms.
//!
//! Each line is a term and then pairs of a position and a weight, with a space before each number.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use super::{Index, terms_of, words::Terms};

/// A weight is less than one, and is written as a whole number of these parts.
const PARTS: f32 = 10_000.0;

impl Index {
    /// The lines are in the order of their terms, and leave out the names of tools.
    pub fn to_lines(&self) -> String {
        let mut lines = String::new();
        for (term, postings) in &self.postings {
            lines += term;
            for (at, weight) in postings {
                let _ = write!(lines, " {at} {}", (weight * PARTS).ceil() as u32);
            }
            lines += "\n";
        }
        lines
    }

    /// As much of an index of `count` things as ranks `query`, unless the lines are damaged.
    pub fn from_lines(lines: &str, count: usize, query: &str) -> Option<Self> {
        let lines = Vec::from_iter(lines.split_terminator('\n'));
        let asked = terms_of(query);
        let alike = Terms::new().alike();
        let groups = alike.iter().filter(|group| asked.iter().any(|term| group.contains(term)));
        let mut postings = BTreeMap::new();
        for term in asked.iter().chain(groups.flatten()) {
            let first = lines.partition_point(|line| *line < term.as_str());
            let forms = lines[first..].iter().take_while(|line| line.starts_with(term));
            for line in forms.take(1 + super::MAX_COMPLETIONS) {
                let (form, numbers) = line.split_once(' ')?;
                postings.insert(form.into(), postings_in(numbers, count)?);
            }
        }
        Some(Self { postings, names: HashMap::new(), alike, count })
    }
}

fn postings_in(numbers: &str, count: usize) -> Option<Vec<(u32, f32)>> {
    let mut numbers = numbers.split(' ').map(|number| number.parse::<u32>().ok());
    let mut postings = Vec::new();
    while let Some(at) = numbers.next() {
        let at = at.filter(|at| (*at as usize) < count && postings.len() < count)?;
        postings.push((at, numbers.next()?? as f32 / PARTS));
    }
    Some(postings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_ranks_from_its_lines_as_it_did_before() {
        let names =
            ["remove_folder", "deleteDirectory of files", "screenshot", "screen", "发送邮件"];
        let texts = names.map(|name| [name, "", "", "", ""].map(str::to_owned));
        let index = Index::of_texts(texts.into_iter());
        for query in ["delete directory", "screen", "邮件"] {
            let read = Index::from_lines(&index.to_lines(), names.len(), query).unwrap();
            assert_eq!(Vec::from_iter(read.rank(query)), Vec::from_iter(index.rank(query)));
            assert_ne!(read.rank(query).count(), 0);
        }
        assert!(Index::from_lines("screen 7 1\n", names.len(), "screen").is_none());
    }
}
