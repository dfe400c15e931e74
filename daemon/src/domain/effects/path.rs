//! Paths in arguments: which can be judged, and what lies under a directory.

use std::borrow::Cow;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf, Prefix};

use unicode_normalization::UnicodeNormalization;

use super::Doubt;

const MAX_BYTES: usize = 4096;
/// The files without a leading dot from which agents take instructions, servers or permissions.
const AGENTS_FILES: [&str; 15] = [
    "agent.md",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "crush.json",
    "crush.md",
    "gemini.md",
    "kilo.json",
    "kilo.jsonc",
    "mcp.json",
    "opencode.json",
    "opencode.jsonc",
    "qwen.md",
    "warp.md",
];

/// Where a path led when the gate looked.
#[derive(Debug, Clone)]
pub struct Place {
    /// With links resolved. The system applies `..` after a link and many servers apply it before,
    /// so there may be two.
    pub readings: Vec<PathBuf>,
    /// The path as it is written, and as seen from each blocked directory that now leads there.
    pub names: Vec<PathBuf>,
    /// Each of `readings`, moved to the workspace if it lies in another worktree of its repository.
    pub in_workspace: Vec<PathBuf>,
    pub exists: bool,
    pub is_directory: bool,
}

impl Place {
    /// All that a block may know it by.
    pub fn spellings(&self) -> impl Iterator<Item = &PathBuf> {
        self.readings.iter().chain(&self.names).chain(&self.in_workspace)
    }
}

/// One spelling for the names that programs take for the same: those in another Unicode form, and
/// those with a typographic space or apostrophe.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c: char| match c {
        '\u{a0}' | '\u{202f}' => ' ',
        '\u{2018}' | '\u{2019}' => '\'',
        c => c,
    };
    text.nfc().map(plain).collect::<String>().into()
}

/// Whether [`composed`] gives this name for another. Unicode has twins even of `K`, `;` and `` ` ``.
pub fn has_look_alikes(name: &str) -> bool {
    !name.is_ascii() || name.contains([' ', '\'', 'K', ';', '`'])
}

pub fn as_composed(path: &Path) -> PathBuf {
    composed(&path.to_string_lossy()).into_owned().into()
}

/// The same for a file system that also ignores case.
pub fn as_folded(path: &Path) -> PathBuf {
    composed(&path.to_string_lossy()).to_lowercase().into()
}

pub fn check_absolute(text: &str) -> Result<(), Doubt> {
    check_local(text.as_ref()).and_then(|()| check_plain(text))
}

pub fn check_local(path: &Path) -> Result<(), Doubt> {
    // Even looking at a path on another machine would send it the person's credentials.
    let is_remote = matches!(path.components().next(),
        Some(Component::Prefix(prefix)) if !matches!(prefix.kind(), Prefix::Disk(_)));
    (path.is_absolute() && !is_remote).then_some(()).ok_or("it is not an absolute path")
}

/// A path as it is read from the directory `base`.
pub fn joined(base: &str, text: &str) -> Result<String, Doubt> {
    if text.starts_with(['~', '-', ':', '$']) || text.is_empty() {
        return Err("a server may not read it as a plain path");
    }
    check_plain(text).map(|()| Path::new(base).join(text).to_string_lossy().into_owned())
}

/// Servers trim paths, take their quotes off, expand patterns in them, and turn backslashes round.
fn check_plain(text: &str) -> Result<(), Doubt> {
    let is_odd = |c: char| c.is_control() || "*?".contains(c) || c == '\\' && c != MAIN_SEPARATOR;
    let is_trimmed = text.trim().trim_matches(['"', '\'']) == text;
    let is_plain =
        is_trimmed && text.len() <= MAX_BYTES && !text.contains(is_odd) && !text.contains("${");
    is_plain.then_some(()).ok_or("a server may not read it as a plain path")
}

/// The path with `..` applied, as if it had no links.
pub fn lexical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut kept, part| {
        match part {
            Component::ParentDir => _ = kept.pop(),
            part => kept.push(part),
        }
        kept
    })
}

/// The path with `~` in the place of the home, for a person to read.
pub fn with_tilde(path: &Path, home: &Path) -> PathBuf {
    path.strip_prefix(home).map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest))
}

/// The path without the directories that it has in common with the home. The home may itself lie
/// under a hidden directory, which must not make all paths near it protected.
pub fn beyond_home<'a>(path: &'a Path, home: &Path) -> &'a Path {
    let shared = path.ancestors().find(|it| home.starts_with(it));
    shared.and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path)
}

/// Whether a part of this relative path is hidden, or names a file that steers an agent.
pub fn is_protected(path: &Path) -> bool {
    let parts = path.iter().filter(|part| *part != ".");
    parts.map(|part| part.to_string_lossy().to_uppercase().to_lowercase()).any(|name| {
        // Windows drops a final dot or space, and takes what follows a colon for a stream.
        let stem = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
        let is_short_name = cfg!(windows) && name.contains('~');
        name.starts_with('.')
            || is_short_name
            || AGENTS_FILES.contains(&stem)
            || stem.ends_with(".code-workspace")
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_absolute_path_can_be_judged() {
        assert_eq!(check_absolute("/app/[id]/$slug é.tsx"), Ok(()));
        for text in
            ["a", "~/a", "./a", "/a/.. ", "/a/..\"", "/a\\..\\b", "/a/.ss*", "/a\0", "file:///a"]
        {
            assert!(check_absolute(text).is_err(), "{text}");
        }
    }

    #[test]
    fn hidden_files_and_those_of_agents_are_protected_at_any_depth_and_in_any_case() {
        let paths = [".env", "a/.git/hooks/x", "src/Claude.MD", "opencode.jsonc", "src/a.b.rs", ""];
        assert_eq!(
            paths.map(|it| is_protected(it.as_ref())),
            [true, true, true, true, false, false]
        );
    }
}
