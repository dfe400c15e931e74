//! What can be told from the words of a program that Gatepost does not know.

use super::{catalog::Catalog, entry::GivenOption};
use crate::domain::effects::{Word, is_among, tokens};

const MAX_HELD_WORDS: usize = 6;
const DESTRUCTIVE_VERBS: &str = "del delete destroy drop erase flush kill nuke prune purge remove reset revoke rm rmi terminate truncate uninstall wipe";
const DESTRUCTIVE_OPTIONS: &str =
    "--delete --destroy --drop --force --hard --overwrite --prune --purge --remove --reset --wipe";

/// How many of the words may be subcommands, or stand before one.
pub fn held_words(words: &[Word]) -> usize {
    let mut held = 0;
    // Once a subcommand has been seen, what follows an option is more likely its value.
    let mut is_expecting = true;
    for (at, word) in words.iter().enumerate().take(2 * MAX_HELD_WORDS) {
        if is_among("--help --version -h", word) && held == 0 {
            return at + 1;
        }
        let is_program = is_known(word) && at + 1 < words.len();
        if is_subcommand(word) && (is_expecting || is_program) && held < MAX_HELD_WORDS {
            held = at + 1;
            is_expecting = true;
        } else if held > 0 {
            is_expecting = &**word == "--";
        }
    }
    held
}

/// An id, a number or a file's name is none.
fn is_subcommand(word: &Word) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_:".contains(c);
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(is_plain)
        && word.chars().filter(char::is_ascii_digit).count() <= 1
}

/// A word with one dash may be one option or several.
pub fn options_in(word: &Word) -> Vec<GivenOption> {
    let (name, value) =
        word.split_once('=').map_or((&**word, None), |(name, it)| (name, Some(Word::new(it))));
    let is_joined = !name.starts_with("--") && (3..=6).contains(&name.len());
    let letters =
        name.chars().skip(1).filter(|_| is_joined).map(|letter| (format!("-{letter}"), None));
    letters.chain([(name.to_owned(), value)]).collect()
}

pub fn is_known(program: &Word) -> bool {
    Catalog::get().extended(&[], &program.program()).is_some()
}

/// Whether a task's name, or a word that nothing is known of, says that it destroys something.
pub fn sounds_destructive<'w>(mut words: impl Iterator<Item = &'w Word>) -> bool {
    let is_verb = |word: &str| is_among(DESTRUCTIVE_VERBS, &word.to_lowercase());
    let is_destructive = |word: &Word| match word.split_whitespace().next() {
        Some(option) if word.is_option() => {
            is_among(DESTRUCTIVE_OPTIONS, option.split('=').next().unwrap_or_default())
        }
        // It may be a command, or a statement for a database.
        Some(first) if first.len() < word.len() => {
            tokens(first).any(is_verb) || is_known(&Word::new(first)) && word.contains(" -")
        }
        _ => is_subcommand(word) && word.split([':', '-', '_']).any(is_verb),
    };
    words.any(is_destructive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_may_be_subcommands_are_held_and_values_are_not() {
        let held = |text: &str| held_words(&Vec::from_iter(text.split(' ').map(Word::new)));
        assert_eq!(held("compute instances list --zone west"), 3);
        assert_eq!(held("--profile x sync"), 3);
        assert_eq!(held("explain a1b2c3d"), 1);
        assert_eq!(held("run --quiet -- other status"), 5);
        assert_eq!(held("run -v git status"), 4);
        assert_eq!(held("notes.txt"), 0);
        assert_eq!(held("--version"), 1);
    }
}
