//! The files that a shell's pattern stands for.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::{Disk, word::mark};

const MAX_MATCHES: usize = 256;
const MAX_NAME_BYTES: usize = 255;

/// The directory before its first pattern.
pub fn fixed_start(pattern: &Path) -> PathBuf {
    pattern.components().take_while(|part| !is_pattern(part)).collect()
}

/// Nothing if there are too many, or if a shell may search all directories below for them.
pub fn matches(pattern: &Path, disk: &dyn Disk) -> Option<Vec<PathBuf>> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut found = vec![PathBuf::new()];
    for part in pattern.components() {
        if !is_pattern(&part) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let wanted = name_pattern(&part.as_os_str().to_string_lossy())?;
        let mut below = Vec::new();
        for directory in &found {
            let names = disk.names_in(directory)?.into_iter();
            let names = names.filter(|name| wanted.matches_with(name, options));
            below.extend(names.map(|name| directory.join(name)));
        }
        found = Some(below).filter(|all| all.len() <= MAX_MATCHES)?;
    }
    found.sort();
    Some(found)
}

fn is_pattern(part: &Component<'_>) -> bool {
    part.as_os_str().to_string_lossy().contains(mark::PATTERN)
}

fn name_pattern(marked: &str) -> Option<Pattern> {
    let is_deep = marked.contains(mark::BELOW) || marked == String::from_iter([mark::STAR; 2]);
    if is_deep || marked.len() > MAX_NAME_BYTES {
        return None;
    }
    let mut glob = String::new();
    let mut rest = marked;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            // A class counts as any character, since shells and locales differ on what it holds.
            mark::CLASS if rest.contains(']') => {
                let (class, after) = rest.rsplit_once(']')?;
                glob.push_str(if class.contains(']') { "?*" } else { "?" });
                rest = after;
            }
            mark::CLASS => glob.push_str("[[]"),
            mark::STAR if glob.ends_with('*') => {}
            mark::STAR => glob.push('*'),
            mark::ANY => glob.push('?'),
            c => glob.push_str(&Pattern::escape(c.encode_utf8(&mut [0; 4]))),
        }
    }
    Pattern::new(&glob).ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::domain::effects::testing::SampleDisk;

    fn found(pattern: &str) -> Option<String> {
        let marked = String::from_iter(pattern.chars().map(mark::of_pattern));
        let project = Path::new("/home/me/project");
        let paths = matches(&project.join(marked), &SampleDisk)?;
        let names = paths.iter().map(|it| it.strip_prefix(project).unwrap().to_str().unwrap());
        Some(Vec::from_iter(names).join(" "))
    }

    #[test]
    fn a_pattern_finds_a_hidden_file_only_by_its_dot() {
        assert_eq!(found("s*/?.rs").unwrap(), "src/a.rs src/b.rs");
        assert_eq!(found("*env").unwrap(), "");
        assert_eq!(found(".[a-z]n*").unwrap(), ".env");
        assert_eq!(found("**/a.rs"), None);
    }
}
