//! An entry that already starts Gatepost.

use super::{entry::Entry, survey::Survey};
use crate::documents::transport::gatepost_command;

pub struct Hookup<'a> {
    pub entry: &'a Entry,
    pub program: String,
    pub(super) words: Vec<String>,
    pub profile: Option<String>,
    /// All of the profile's servers if empty.
    pub labels: Vec<String>,
}

impl<'a> Hookup<'a> {
    pub fn all_in(survey: &'a Survey) -> Vec<Self> {
        survey.entries.iter().filter_map(Self::of).collect()
    }

    pub(super) fn of(entry: &'a Entry) -> Option<Self> {
        let words = gatepost_command(&entry.value)?;
        let values = |flag: &str| -> Vec<String> {
            let value = |pair: &[String]| match pair[1].split_once('=') {
                Some((name, value)) if name == flag => Some(value.to_owned()),
                _ => (pair[0] == flag).then(|| pair[1].clone()),
            };
            words.windows(2).filter_map(value).collect()
        };
        let profile = values("--profile").pop();
        let labels = values("--server");
        Some(Self { entry, program: words.first()?.clone(), profile, labels, words })
    }
}
