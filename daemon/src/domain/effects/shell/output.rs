//! What a program prints, as far as later parts of a command can depend on it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Reader, stream::Stream};
use crate::domain::effects::{
    CallEffect, FileUse, Step, Word, is_among,
    programs::{Prints, Reading},
    word::mark,
};

/// The start of the name that stands for one which `mktemp` chooses.
pub const TEMPORARY_NAME: &str = "tmp.";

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
            (["pwd"], _) => text(step.directory.as_deref()),
            (["git", "rev-parse", "--show-toplevel"], _) => text(
                step.directory
                    .as_deref()
                    .and_then(|it| self.site.disk.repository_of(it))
                    .as_deref(),
            ),
            (["mktemp", rest @ ..], _) => text(self.temporary_file(rest).as_deref()),
            (["echo", rest @ ..], _)
                if !rest.iter().any(|it| it.starts_with('-') || it.contains('\\')) =>
            {
                Stream::Text(rest.join(" ").into())
            }
            (_, Prints::Names) => Stream::Name,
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
                let below = |file: &Arc<FileUse>| {
                    Word(format!("{}/{}/", file.path.to_string_lossy(), mark::BELOW))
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
