//! Ranking tools by a few words: BM25 over fields, with no model.

pub mod answer;
mod lines;
pub mod tools;
mod words;

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::{cmp::Reverse, iter, ops::Bound};

use words::Terms;

use crate::domain::base::{Object, Payload};

/// For the name, the server, the first sentence, the rest of the description, and the parameters:
/// how much a term counts there, and how far a long text thins that out.
const FIELDS: [(f32, f32); 5] = [(4.0, 0.6), (2.0, 0.0), (2.0, 0.6), (0.7, 0.75), (0.4, 0.75)];
/// How soon more of the same term stops counting.
const SATURATION: f32 = 2.0;
const ALIKE_WEIGHT: f32 = 0.6;
/// For a term that only starts with the query's, such as `screenshot` for `screen`.
const PREFIX_WEIGHT: f32 = 0.4;
/// More than any tool gets by its terms.
const NAMED_SCORE: f32 = 1000.0;
const SHORTEST_PREFIX: usize = 3;
const MAX_COMPLETIONS: usize = 16;
const MAX_QUERY_TERMS: usize = 64;
/// Of each field. The rest of a very long text says little about the tool.
const MAX_TEXT_BYTES: usize = 4096;
const SCHEMA_DEPTH: usize = 4;

/// The tools of one view, which it knows by their positions.
pub struct Index {
    /// For each term, the tools that have it and how much it counts in each.
    postings: BTreeMap<Box<str>, Vec<(u32, f32)>>,
    /// The tools by their names, in lower case and with nothing between the words.
    names: HashMap<String, Vec<u32>>,
    alike: Vec<Vec<String>>,
    count: usize,
}

impl Index {
    /// Each tool is its server's label, its own name and its definition.
    pub fn new<'a>(tools: impl Iterator<Item = (&'a str, &'a str, &'a Payload)>) -> Self {
        let mut names = HashMap::<_, Vec<u32>>::new();
        let texts = tools.zip(0..).map(|((server, name, definition), at)| {
            [joined(name), joined(server) + &joined(name)]
                .into_iter()
                .for_each(|it| names.entry(it).or_default().push(at));
            fields(server, name, &definition.object()).map(|mut text| {
                text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
                text
            })
        });
        let index = Self::of_texts(texts);
        Self { names, ..index }
    }

    /// For anything that has five texts, which count as those of a tool do.
    pub fn of_texts(all_texts: impl Iterator<Item = [String; 5]>) -> Self {
        let mut terms = Terms::new();
        let mut lengths = Vec::new();
        let mut counts: HashMap<Box<str>, Vec<(u32, [u16; 5])>> = HashMap::new();
        for (texts, at) in all_texts.zip(0..) {
            let mut length = [0.0; 5];
            for (field, text) in texts.iter().enumerate() {
                terms.each(text, |term| {
                    let all = match counts.get_mut(term) {
                        Some(all) => all,
                        None => counts.entry(term.into()).or_default(),
                    };
                    if all.last().is_none_or(|(tool, _)| *tool != at) {
                        all.push((at, [0; 5]));
                    }
                    if let Some((_, times)) = all.last_mut() {
                        times[field] = times[field].saturating_add(1);
                    }
                    length[field] += 1.0;
                });
            }
            lengths.push(length);
        }
        let count = lengths.len();
        let usual: [f32; 5] = std::array::from_fn(|field| {
            (lengths.iter().map(|it| it[field]).sum::<f32>() / count as f32).max(1.0)
        });
        let weighed = |(tool, times): (u32, [u16; 5])| {
            let of_field = |field: usize| {
                let (weight, thinning) = FIELDS[field];
                weight * f32::from(times[field])
                    / (1.0 - thinning + thinning * lengths[tool as usize][field] / usual[field])
            };
            let sum: f32 = (0..FIELDS.len()).map(of_field).sum();
            (tool, sum / (SATURATION + sum))
        };
        let postings =
            counts.into_iter().map(|(term, all)| (term, all.into_iter().map(weighed).collect()));
        Self { postings: postings.collect(), names: HashMap::new(), alike: terms.alike(), count }
    }

    /// The tools that match at all, best first. Of equals, the earlier comes first.
    pub fn rank(&self, query: &str) -> impl Iterator<Item = usize> + use<> {
        let asked = terms_of(query);
        let (mut scores, mut best) = (vec![0.0; self.count], vec![0.0; self.count]);
        for term in &asked {
            // A tool counts once for each word, by whichever form fits it best.
            let own_rarity =
                self.postings.get(&**term).map_or(f32::MAX, |it| self.rarity(it.len()));
            for (tools, weight) in self.forms_of(term) {
                let worth = weight * self.rarity(tools.len()).min(own_rarity);
                tools.iter().for_each(|&(tool, fit)| {
                    best[tool as usize] = f32::max(best[tool as usize], worth * fit)
                });
            }
            scores
                .iter_mut()
                .zip(&mut best)
                .for_each(|(score, best)| *score += std::mem::take(best));
        }
        // Whoever gives tools' very names means those tools, in that order.
        for (tools, place) in self.named(query).into_iter().rev().zip(1_u16..) {
            for &tool in tools {
                let score = &mut scores[tool as usize];
                *score = NAMED_SCORE * f32::from(place) + *score % NAMED_SCORE;
            }
        }
        // The bits of positive numbers sort as the numbers do.
        let matching = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut ranked = BinaryHeap::from_iter(
            matching.map(|(at, score): (usize, f32)| (score.to_bits(), Reverse(at))),
        );
        iter::from_fn(move || ranked.pop().map(|(_, Reverse(at))| at))
    }

    /// The tools of each name that the query gives. A plain word such as `search` counts as a name
    /// only if all other words are names too.
    fn named(&self, query: &str) -> Vec<&Vec<u32>> {
        let tools_of = |word: &str| self.names.get(&joined(word.trim_start_matches("mcp__")));
        let is_list = words_in(query).all(|word| tools_of(word).is_some());
        let names = words_in(query).filter(|word| is_list || looks_like_name(word));
        iter::once(query).chain(names).filter_map(tools_of).collect()
    }

    fn forms_of<'a>(
        &'a self,
        term: &'a String,
    ) -> impl Iterator<Item = (&'a Vec<(u32, f32)>, f32)> {
        let alike = self
            .alike
            .iter()
            .filter(|group| group.contains(term))
            .flatten()
            .map(|it| (it, ALIKE_WEIGHT));
        let whole = iter::once((term, 1.0))
            .chain(alike)
            .filter_map(|(form, weight)| Some((self.postings.get(&**form)?, weight)));
        let later = self.postings.range::<str, _>((Bound::Excluded(&**term), Bound::Unbounded));
        let longer = later.take_while(|(form, _)| {
            term.chars().count() >= SHORTEST_PREFIX && form.starts_with(&**term)
        });
        whole.chain(longer.take(MAX_COMPLETIONS).map(|(_, tools)| (tools, PREFIX_WEIGHT)))
    }

    fn rarity(&self, tools: usize) -> f32 {
        (((self.count - tools) as f32 + 0.5) / (tools as f32 + 0.5)).ln_1p()
    }
}

/// Tells how much a text says beyond a query, unless it lacks one of the query's terms.
pub fn surplus_over(query: &str) -> impl FnMut(&str) -> Option<usize> {
    let asked = terms_of(query);
    let mut terms = Terms::new();
    move |text| {
        let mut found = vec![false; asked.len()];
        let mut surplus = 0;
        terms.each(text, |term| match asked.iter().position(|it| it == term) {
            Some(at) => found[at] = true,
            None => surplus += 1,
        });
        (!found.contains(&false)).then_some(surplus)
    }
}

/// How many of a query's words look like names of tools.
pub fn count_of_names(query: &str) -> usize {
    words_in(query).filter(|word| looks_like_name(word)).count()
}

fn words_in(query: &str) -> impl Iterator<Item = &str> {
    let words = query.split(|c: char| c.is_whitespace() || ",;:|".contains(c));
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).take(MAX_QUERY_TERMS)
}

fn looks_like_name(word: &str) -> bool {
    let has_hump =
        word.chars().skip(1).any(char::is_uppercase) && word.contains(char::is_lowercase);
    has_hump || word.contains(['_', '-', '/', '.'])
}

fn terms_of(query: &str) -> Vec<String> {
    let mut asked: Vec<String> = Vec::new();
    Terms::new().each(query, |term| {
        if asked.len() < MAX_QUERY_TERMS && !asked.iter().any(|known| known == term) {
            asked.push(term.to_owned());
        }
    });
    asked
}

fn fields(server: &str, name: &str, tool: &Object) -> [String; 5] {
    let description = tool.read::<String>("description").unwrap_or_default();
    let ends = [". ", "\n", "。"].into_iter().filter_map(|end| description.trim_start().find(end));
    let (first, rest) =
        description.trim_start().split_at(ends.min().unwrap_or(description.trim_start().len()));
    let title = tool
        .read::<String>("title")
        .or_else(|| tool.inner("annotations").read("title"))
        .unwrap_or_default();
    let mut parameters = String::new();
    describe(&tool.inner("inputSchema"), SCHEMA_DEPTH, &mut parameters);
    [name.to_owned(), server.to_owned(), format!("{title} {first}"), rest.to_owned(), parameters]
}

/// Adds the names, descriptions and choices in a schema.
fn describe(schema: &Object, depth: usize, text: &mut String) {
    let said = schema
        .read::<String>("description")
        .into_iter()
        .chain(schema.read::<Vec<String>>("enum").unwrap_or_default());
    text.extend(said.map(|it| it + " "));
    let Some(inner) = depth.checked_sub(1).filter(|_| text.len() < MAX_TEXT_BYTES) else { return };
    for (name, property) in schema.inner("properties").iter() {
        text.extend([&name, " "]);
        describe(&property.object(), inner, text);
    }
    let parts = ["anyOf", "oneOf"]
        .into_iter()
        .flat_map(|it| schema.items(it))
        .chain(schema.get("items").cloned());
    parts.for_each(|part| describe(&part.object(), inner, text));
}

fn joined(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::json;

    const TOOLS: [(&str, &str, &str, &str); 6] = [
        (
            "wiki",
            "edit_page",
            "Changes a page. Use it after create_issue to create a link to an issue.",
            "text",
        ),
        ("hub", "create_issue", "Opens a report.", "title"),
        ("lab", "create_issue", "Opens a report.", "title"),
        ("files", "deleteDirectory", "", "recursive"),
        ("mail", "post", "发送电子邮件给收件人", "to"),
        ("mail", "get", "读取日历", "to"),
    ];

    fn ranked(query: &str) -> Vec<usize> {
        let definitions = TOOLS.map(|it| {
            json::raw(
                &json!({ "description": it.2, "inputSchema": { "properties": { it.3: {} } } }),
            )
        });
        Index::new(TOOLS.iter().zip(&definitions).map(|(it, definition)| (it.0, it.1, definition)))
            .rank(query)
            .collect()
    }

    #[test]
    fn a_name_counts_for_more_than_a_mention_and_a_server_tells_equals_apart() {
        assert_eq!(ranked("creating issues"), [1, 2, 0]);
        assert_eq!(ranked("new issue in lab"), [2, 1, 0]);
    }

    #[test]
    fn a_tool_is_found_by_a_like_word_a_start_a_parameter_or_text_without_spaces() {
        assert_eq!([ranked("remove folder"), ranked("dir"), ranked("recursively")], [[3]; 3]);
        assert_eq!((ranked("邮件"), ranked("mail/get")[0]), (vec![4], 5));
    }

    #[test]
    fn tools_that_are_named_come_first_and_in_that_order() {
        assert_eq!(ranked("`deleteDirectory`, edit_page and how to create issues")[..2], [3, 0]);
        assert_eq!(ranked("get post")[..2], [5, 4]);
        assert_eq!(ranked("select:mcp__lab__create_issue")[0], 2);
        assert_eq!(ranked("get the report on creating issues")[..2], [1, 2]);
    }

    #[test]
    fn what_matches_nothing_finds_nothing() {
        assert!(
            ["", "the of", "zebra", "\0 \u{202e}"].iter().all(|query| ranked(query).is_empty())
        );
        assert_eq!(Index::new(iter::empty()).rank("any").count(), 0);
    }
}
