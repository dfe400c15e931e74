//! What a program prints, as far as later parts of a command can depend on it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Reader, arguments::narrowing, builtins::TEMPORARY_NAME, stream::Stream};
use crate::domain::effects::{
    CallEffect, FileUse, Step, Word, is_among,
    programs::{Prints, Reading},
    word::mark,
};

impl Reader<'_> {
    pub(super) fn output(&self, reading: &Reading, step: &Step, input: &Stream) -> Stream {
        let words = Vec::from_iter(reading.invocation.words.iter().map(|it| &**it));
        let text = |path: Option<&Path>| {
            path.map_or(Stream::Unknown, |it| Stream::Text(it.to_string_lossy().into()))
        };
        let is_download = *input == Stream::Downloaded
            || step.all_effects().any(|it| matches!(it, CallEffect::Connects { .. }));
        let files = || {
            step.all_effects()
                .filter_map(|it| if let CallEffect::File(file) = it { Some(file) } else { None })
        };
        match (&words[..], reading.facts.prints) {
            (["pwd", ..], _) => text(step.directory.as_deref()),
            (["git", "rev-parse", "--show-toplevel"], _) => text(
                step.directory
                    .as_deref()
                    .and_then(|it| self.site.disk.repository_of(it))
                    .as_deref(),
            ),
            (["git", "rev-parse", "--git-dir" | "--git-common-dir" | "--absolute-git-dir"], _) => {
                let top = step.directory.as_deref().and_then(|it| self.site.disk.repository_of(it));
                text(top.map(|it| it.join(".git")).as_deref())
            }
            (["ls", rest @ ..], _) if lists_its_operands(rest) => {
                let paths = reading
                    .invocation
                    .operands
                    .iter()
                    .map(|it| Some(Word::new(step.directory.as_ref()?.join(&**it).to_str()?)));
                paths.collect::<Option<_>>().map_or(Stream::Unknown, Stream::Paths)
            }
            (["mktemp", rest @ ..], _) => text(self.temporary_file(rest).as_deref()),
            (["echo", rest @ ..], _)
                if !rest.iter().any(|it| it.starts_with('-') || it.contains('\\')) =>
            {
                Stream::Text(rest.join(" ").into())
            }
            (_, Prints::Names)
                if !reading
                    .invocation
                    .operands
                    .iter()
                    .any(|it| it.contains(char::is_whitespace) || it.is_computed()) =>
            {
                Stream::Name
            }
            _ if is_download => Stream::Downloaded,
            (_, Prints::Input) if words.len() == 1 => input.clone(),
            (_, Prints::Input | Prints::Lines)
                if files().next().is_none() && matches!(input, Stream::Paths(_) | Stream::Name) =>
            {
                input.clone()
            }
            (_, Prints::Paths)
                if (1..=16).contains(&files().count()) && files().all(|it| it.place.is_some()) =>
            {
                let narrowing = narrowing(reading);
                let flag = String::from_iter(
                    (narrowing.skips_ignored || words[0] == "git").then_some(mark::UNIGNORED),
                );
                let name = match &narrowing.includes[..] {
                    [only] if !only.contains(['/', '{']) => {
                        only.chars().map(mark::of_pattern).collect()
                    }
                    _ => String::new(),
                };
                let below = |file: &Arc<FileUse>| {
                    Word(format!("{}/{}{flag}/{name}", file.path.to_string_lossy(), mark::BELOW))
                };
                Stream::Paths(files().map(below).collect())
            }
            _ => Stream::Unknown,
        }
    }

    /// A path like the one that `mktemp` makes with these words.
    fn temporary_file(&self, words: &[&str]) -> Option<PathBuf> {
        let name = format!("{TEMPORARY_NAME}{}", mark::NAME);
        let mut operands = words.iter().filter(|it| !is_among("-d -q -u --directory", it));
        match (operands.next().copied(), operands.next(), operands.next()) {
            (None, ..) | (Some("-t"), Some(_), None) => {
                Some(self.site.temporary.first()?.join(name))
            }
            (Some(template), None, _) if template.starts_with('/') => {
                Some(Path::new(template).with_file_name(name))
            }
            _ => None,
        }
    }
}

/// For a directory, `ls` prints the names in it instead.
fn lists_its_operands(words: &[&str]) -> bool {
    let (options, operands): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|it| it.starts_with('-'));
    let are_files = operands.iter().all(|it| Path::new(it).extension().is_some())
        || options.iter().any(|it| it.contains('d'));
    !operands.is_empty()
        && are_files
        && options.iter().all(|it| it[1..].chars().all(|c| "1dtrS".contains(c)))
}
