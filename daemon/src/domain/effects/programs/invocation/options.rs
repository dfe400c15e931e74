//! Telling a program's options and their values apart, in all the ways in which they are written.

use std::borrow::Cow;

use super::{Does, Reader, Role};
use crate::domain::effects::Word;

impl Reader<'_> {
    /// Gives the words that are left.
    pub(super) fn read_option<'w>(&mut self, word: &Word, after: &'w [Word]) -> &'w [Word] {
        self.are_options_over = &**word == "--";
        let (name, role, attached) = self.split_option(word);
        let is_listed = role.is_some();
        let role = role.filter(|it| *it != Role::Flag);
        let taken = match (role, &attached) {
            (Some(Role::Pair), None) => 2.min(after.len()),
            (Some(_), None) => 1.min(after.len()),
            _ => 0,
        };
        self.has_unknown_option |= !is_listed && attached.is_none() && !self.are_options_over;
        let value = attached.or_else(|| after[..taken].last().cloned());
        self.reading.invocation.options.push((name.clone(), value.clone()));
        if role == Some(Role::Module) || role == Some(Role::Command) {
            self.held.push(Word::new(&*name));
            self.reading.command =
                value.into_iter().chain(after[taken..].iter().cloned()).collect();
            self.push(Role::Module, word.clone(), Some(name));
            return &[];
        }
        let own = [word].into_iter().chain(&after[..taken]).cloned();
        match role {
            Some(Role::Name | Role::Script) => self.held.extend(own),
            _ => self.rest.extend(own.map(|word| (word, None))),
        }
        if let Some(value) = value {
            self.push(role.unwrap_or(Role::Any), value, Some(name));
        }
        &after[taken..]
    }

    /// The last option in a word, with its role and the value that is attached to it. The short
    /// options before that one are noted here.
    fn split_option(&mut self, word: &Word) -> (String, Option<Role>, Option<Word>) {
        let (name, value) =
            word.split_once('=').map_or((&**word, None), |(name, it)| (name, Some(Word::new(it))));
        let is_single_dash = self.reading.entries.iter().any(|it| it.single_dash);
        if name.starts_with("--")
            || is_single_dash
            || self.option_role(name).is_some() && name.len() > 2
        {
            let name = match name.strip_prefix("--") {
                Some(bare)
                    if is_single_dash
                        && !bare.is_empty()
                        && !self.listed_options().any(|it| it == name) =>
                {
                    format!("-{bare}")
                }
                _ => self.written_out(name).to_owned(),
            };
            let role = self.option_role(&name);
            return (name, role, value);
        }
        let mut letters = word[1..].chars();
        loop {
            let name = String::from_iter(['-'].into_iter().chain(letters.next()));
            let role = self.option_role(&name);
            let rest = letters.as_str();
            if rest.is_empty()
                || rest.starts_with(['=', '/', '.'])
                || role.is_some_and(|it| it != Role::Flag)
            {
                return (
                    name,
                    role,
                    (!rest.is_empty()).then(|| Word::new(rest.strip_prefix('=').unwrap_or(rest))),
                );
            }
            self.has_unknown_option |= role.is_none();
            if !self.reading.invocation.options[self.own_options..]
                .iter()
                .take(64)
                .any(|it| it.0 == name)
            {
                self.reading.invocation.options.push((name, None));
            }
        }
    }

    fn option_role(&self, name: &str) -> Option<Role> {
        let shared = self.reading.entries.iter().rev().map(|entry| &entry.shared_options);
        self.entry
            .map(|it| &it.options)
            .into_iter()
            .chain(shared)
            .find_map(|it| it.get(name))
            .copied()
    }

    /// The options that the entries name anywhere, those of the variants first.
    fn listed_options(&self) -> impl Iterator<Item = &'static str> {
        let entries = || self.reading.entries.iter().rev().copied();
        let tested =
            entries().flat_map(|it| &it.when).flat_map(|it| it.with.iter().chain(&it.without));
        let tested =
            tested.flat_map(|it| it.split_whitespace()).filter_map(|it| it.split('=').next());
        tested.chain(
            entries()
                .flat_map(|it| it.options.keys().chain(it.shared_options.keys()))
                .map(String::as_str),
        )
    }

    /// Many programs take the start of a long option for the whole. An option that is not listed may
    /// itself be such a start, so only the options that do harm or reach a file are looked for.
    fn written_out<'n>(&self, name: &'n str) -> &'n str {
        if name.len() < 3 || !name.starts_with("--") || self.listed_options().any(|it| it == name) {
            return name;
        }
        let variants = self.reading.entries.iter().flat_map(|it| &it.when);
        let changing =
            variants.filter(|it| it.does != Some(Does::Read)).filter_map(|it| it.with.as_deref());
        let changing =
            changing.flat_map(str::split_whitespace).filter_map(|it| it.split('=').next());
        let is_reaching = |it: &&str| {
            matches!(
                self.option_role(it),
                Some(Role::Write | Role::Destination | Role::Shell | Role::Code | Role::Script)
            )
        };
        let mut wanted = changing.chain(self.listed_options().filter(is_reaching));
        // What ends at a dash is more likely an option of its own.
        let is_start = |it: &&str| it.strip_prefix(name).is_some_and(|rest| !rest.starts_with('-'));
        wanted.find(is_start).map_or(name, |it| it.trim_end_matches('*'))
    }
}

/// The first word of `tar` holds its options even without a dash, and their values follow in that order.
pub fn with_dash<'w>(program: &str, words: &'w [Word]) -> Cow<'w, [Word]> {
    let Some((first, rest)) = words.split_first() else { return words.into() };
    if !program.ends_with("tar") || !first.chars().all(|c| c.is_ascii_alphabetic()) {
        return words.into();
    }
    let mut rest = rest.iter().cloned();
    let mut spelt = Vec::new();
    for letter in first.chars() {
        spelt.push(Word(format!("-{letter}")));
        spelt.extend("bCfFgHIKLNTVX".contains(letter).then(|| rest.next()).flatten());
    }
    spelt.into_iter().chain(rest).collect()
}
