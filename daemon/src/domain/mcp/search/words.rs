//! From text to the terms that are searched for.

use std::collections::HashMap;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

/// A longer run of letters is a key or a hash.
const MAX_WORD_BYTES: usize = 48;

const STOP_WORDS: &str = "a an and any are as at be by can do does for from have how i if in into is it its me my \
    of on or our please so some that the their them these this those to us want was we what when where which who with you your";
const LONGEST_STOP_WORD: usize = "please".len();

/// Words that tools use for one another. They count for less than the word itself.
const ALIKE: [&str; 30] = [
    "create add new make open insert",
    "delete remove drop destroy erase uninstall",
    "list show browse all",
    "get read fetch retrieve show view describe",
    "search find query lookup look",
    "update edit change modify set patch rename",
    "run execute trigger start launch",
    "stop cancel abort kill terminate",
    "send post",
    "write save store",
    "complete finish done close",
    "comment reply note",
    "issue ticket bug",
    "directory folder",
    "repository repo",
    "database db",
    "configuration config setting",
    "application app",
    "user people person member",
    "image picture screenshot photo",
    "error exception crash failure",
    "record row entry item",
    "field column property",
    "url link website web site",
    "documentation docs",
    "navigate go visit open",
    "information info detail",
    "task todo",
    "several multiple batch bulk many",
    "pr pull",
];

/// Stems words, and remembers them, since a catalog repeats few words many times.
pub struct Terms {
    stemmer: Stemmer,
    stems: HashMap<String, Option<String>>,
}

impl Terms {
    pub fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), stems: HashMap::new() }
    }

    /// Gives each term of a text to `take`. A word in camel case counts as itself and as its parts.
    pub fn each(&mut self, text: &str, mut take: impl FnMut(&str)) {
        for run in
            text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() || c.is_whitespace())
        {
            if run.is_ascii() {
                self.word(run, &mut take);
                continue;
            }
            let letters = Vec::from_iter(run.graphemes(true));
            let is_letter = |it: &str| it.starts_with(char::is_alphanumeric);
            let kind = |it: &str| (is_letter(it), it.starts_with(has_no_spaces));
            for same in letters.chunk_by(|one, other| kind(one) == kind(other)) {
                match kind(same[0]) {
                    (false, _) => {}
                    (true, false) => self.word(&same.concat(), &mut take),
                    // Without a dictionary, the letters and their pairs stand for the words.
                    (true, true) => {
                        same.windows(1).chain(same.windows(2)).for_each(|it| take(&it.concat()))
                    }
                }
            }
        }
    }

    /// The other terms that may mean the same.
    pub fn alike(&mut self) -> Vec<Vec<String>> {
        let terms_of = |group: &str| {
            let mut terms = Vec::new();
            self.each(group, |term| terms.push(term.to_owned()));
            terms
        };
        ALIKE.into_iter().map(terms_of).collect()
    }

    fn word(&mut self, word: &str, take: &mut impl FnMut(&str)) {
        if word.is_empty() || word.len() > MAX_WORD_BYTES {
            return;
        }
        if word.chars().skip(1).any(char::is_uppercase) {
            let parts = word.to_snake_case();
            // The last letter of a plural such as URLs is no word.
            let is_whole = |part: &&str| parts.contains('_') && part.len() > 2;
            parts.split('_').filter(is_whole).for_each(|part| self.stem(part, take));
        }
        self.stem(word, take);
    }

    fn stem(&mut self, word: &str, take: &mut impl FnMut(&str)) {
        if let Some(stem) = self.stems.get(word) {
            return stem.as_deref().into_iter().for_each(take);
        }
        let lower = word.to_lowercase();
        let is_stop_word = lower.len() <= LONGEST_STOP_WORD
            && STOP_WORDS.split_ascii_whitespace().any(|stop| stop == lower);
        let stem = (!is_stop_word).then(|| self.stemmer.stem(&lower).into_owned());
        stem.as_deref().into_iter().for_each(take);
        self.stems.insert(word.to_owned(), stem);
    }
}

/// Thai, Lao, Myanmar, Khmer, and the scripts of Chinese, Japanese and Korean.
fn has_no_spaces(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> String {
        let mut all = Vec::new();
        Terms::new().each(text, |term| all.push(term.to_owned()));
        all.join(" ")
    }

    #[test]
    fn a_name_is_split_however_it_is_written_and_its_words_are_stemmed() {
        assert_eq!(terms("list_open-Issues.of the/repositories"), "list open issu repositori");
        assert_eq!(terms("getHTTPHeaders GitHub"), "get http header gethttphead git hub github");
        assert_eq!(terms("Größe—ändern"), "größe ändern");
    }

    #[test]
    fn text_without_spaces_is_cut_into_letters_and_pairs() {
        assert_eq!(terms("发送邮件。PDFを"), "发 送 邮 件 发送 送邮 邮件 pdf を");
    }
}
