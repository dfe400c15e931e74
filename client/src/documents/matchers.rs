//! Groups of hooks that differ only in their matcher, which a list holds as one group.
//!
//! A matcher that starts with `^` is a regular expression, so `^a|^b` stands for both. Each is still
//! added and taken out by itself, and groups that an earlier release wrote singly are found too.

use gatepost_proto::Result;
use serde_json::Value;

use super::{Document, items};

const KEY: &str = "matcher";

/// A group whose matcher can be one alternative among others.
pub struct Group<'a> {
    whole: &'a Value,
    matcher: &'a str,
}

impl<'a> Group<'a> {
    pub fn of(whole: &'a Value) -> Option<Self> {
        let matcher = whole[KEY].as_str().filter(|it| it.starts_with('^') && !it.contains('|'))?;
        Some(Self { whole, matcher })
    }

    pub fn is_in(&self, list: &Value) -> bool {
        self.alike_in(list).any(|(_, matchers)| matchers.contains(&self.matcher))
    }

    pub fn add(&self, at: &[String], document: &mut Document) -> Result<()> {
        let list = document.get(at);
        let Some((old, mut matchers)) = self.alike_in(&list).next() else {
            return document.push(at, self.whole, None);
        };
        matchers.push(self.matcher);
        document.push(at, &self.with(&matchers.join("|")), Some(old))?;
        document.pull(at, old);
        Ok(())
    }

    pub fn remove(&self, at: &[String], document: &mut Document) -> Result<()> {
        let list = document.get(at);
        let holder = self.alike_in(&list).find(|(_, matchers)| matchers.contains(&self.matcher));
        let Some((old, mut matchers)) = holder else { return Ok(()) };
        matchers.retain(|matcher| *matcher != self.matcher);
        if !matchers.is_empty() {
            document.push(at, &self.with(&matchers.join("|")), Some(old))?;
        }
        document.pull(at, old);
        Ok(())
    }

    /// The groups that have the same hooks, each with the alternatives of its matcher.
    fn alike_in<'b>(&self, list: &'b Value) -> impl Iterator<Item = (&'b Value, Vec<&'b str>)> {
        items(list).filter_map(|item| {
            let matcher = item[KEY].as_str()?;
            let matchers = Vec::from_iter(matcher.split('|'));
            let is_alike =
                matchers.iter().all(|it| it.starts_with('^')) && self.with(matcher) == *item;
            is_alike.then_some((item, matchers))
        })
    }

    fn with(&self, matcher: &str) -> Value {
        let mut group = self.whole.clone();
        group[KEY] = matcher.into();
        group
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::documents::{Edit, at};

    fn group(matcher: &str, command: &str) -> Value {
        json!({ "matcher": matcher, "hooks": [command] })
    }

    fn document(list: &[Value]) -> Document {
        let text = json!({ "list": list }).to_string();
        Document::parse(Path::new("a.json"), Some(text.into_bytes())).unwrap()
    }

    #[test]
    fn groups_with_the_same_hooks_are_joined_and_each_comes_out_by_itself() {
        let (own, list) = (group("^a.*", "own"), at(&["list"]));
        let before = document(std::slice::from_ref(&own));
        let mut now = document(std::slice::from_ref(&own));
        let edits = ["^a.*", "^b.*"].map(|it| Edit::push(list.clone(), group(it, "ours")));
        for edit in &edits {
            assert!(edit.is_needed(&now));
            edit.apply(&mut now).unwrap();
        }
        assert_eq!(now.get(&list), json!([own, group("^a.*|^b.*", "ours")]));
        assert!(!edits.iter().any(|edit| edit.is_needed(&now)));

        edits[0].revert(&mut now, &before).unwrap();
        assert_eq!(now.get(&list), json!([own, group("^b.*", "ours")]));
        edits[1].revert(&mut now, &before).unwrap();
        assert_eq!(now.get(&list), json!([own]));
    }

    #[test]
    fn groups_that_were_written_singly_are_found_and_taken_out() {
        let mut now = document(&[group("^a.*", "ours"), group("^b.*", "ours")]);
        let second = Edit::push(at(&["list"]), group("^b.*", "ours"));
        assert!(!second.is_needed(&now));
        second.revert(&mut now, &document(&[])).unwrap();
        assert_eq!(now.get(&at(&["list"])), json!([group("^a.*", "ours")]));
    }
}
