//! The words of `find`, which are an expression and not options.

use crate::domain::effects::{Word, is_among, word::mark};

const LEADING_OPTIONS: &str = "-H -L -P -E -X -d -s -x";
const WITH_VALUE: &str = "-path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type -xtype -maxdepth -mindepth \
    -size -perm -user -group -uid -gid -links -inum -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -samefile -printf -fstype";
const MAX_FOUND: usize = 32;

#[derive(Default)]
pub struct Find {
    pub roots: Vec<Word>,
    /// The words that stand for the files that it finds.
    pub found: Vec<Word>,
    /// The commands that it runs, each with whether it runs in the directory of a file.
    pub commands: Vec<(Vec<Word>, bool)>,
    pub outputs: Vec<Word>,
    pub deletes: bool,
    pub prints_paths: bool,
    /// Whether a part of it is computed, or it takes its roots from a file.
    pub is_unclear: bool,
}

impl Find {
    pub fn read(words: &[Word]) -> Self {
        let words = &words[words.iter().take_while(|it| is_among(LEADING_OPTIONS, it)).count()..];
        let (roots, expression) =
            words.split_at(words.iter().take_while(|it| !it.starts_with(['-', '(', '!'])).count());
        let roots = if roots.is_empty() { vec![Word::new(".")] } else { roots.to_vec() };
        let mut find = Self { roots, prints_paths: true, ..Self::default() };
        let mut names = Vec::new();
        // It holds while every file that reaches an action must have one of the names.
        let mut are_names_needed = true;
        let mut has_name = false;
        let mut is_negated = false;
        let mut rest = expression.iter();
        while let Some(word) = rest.next() {
            match &**word {
                "-name" | "-iname" => {
                    let name = rest.next().filter(|it| !is_negated && !it.is_computed());
                    has_name |= name.is_some();
                    names.extend(name);
                }
                "-o" | "-or" | "," => are_names_needed &= std::mem::take(&mut has_name),
                "(" => are_names_needed &= !is_negated,
                "-delete" => {
                    are_names_needed &= has_name;
                    find.deletes = true;
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    are_names_needed &= has_name;
                    let command = rest.by_ref().take_while(|it| !is_among("; +", it)).cloned();
                    find.commands.push((command.collect(), word.ends_with("dir")));
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    find.outputs.extend(rest.next().cloned())
                }
                "-files0-from" | "-f" => find.is_unclear = true,
                other if is_among(WITH_VALUE, other) => _ = rest.next(),
                _ => find.is_unclear |= word.is_computed(),
            }
            find.prints_paths &= !is_among("-printf -ls", word);
            is_negated = is_among("! -not", word);
        }
        find.is_unclear |= words.iter().any(|it| it.contains([mark::WORDS, mark::DOWNLOADED]));
        find.prints_paths &= find.commands.is_empty();
        let is_narrow = are_names_needed && has_name && names.len() * find.roots.len() <= MAX_FOUND;
        let names = if is_narrow {
            names.iter().map(|it| it.chars().map(mark::of_pattern).collect()).collect()
        } else {
            vec![String::new()]
        };
        let below = |root: &Word| {
            Vec::from_iter(
                names.iter().map(|name| Word(format!("{}/{}/{name}", &**root, mark::BELOW))),
            )
        };
        find.found = find.roots.iter().flat_map(below).collect();
        find
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_narrow_what_is_found_only_if_every_file_must_have_one() {
        let found = |text: &str| {
            let find = Find::read(&Vec::from_iter(text.split(' ').map(Word::new)));
            Vec::from_iter(find.found.iter().map(Word::to_string)).join(" ")
        };
        assert_eq!(found("a -name *.go -not -path x"), "a/*/*.go");
        assert_eq!(found("( -name a -o -name b ) -delete"), "./*/a ./*/b");
        for wide in [
            "! -name a",
            "-name a -o -type f",
            "-delete -name a",
            "-type f -o -name a",
            "! ( -name a )",
        ] {
            assert_eq!(found(wide), "./*/", "{wide}");
        }
    }
}
