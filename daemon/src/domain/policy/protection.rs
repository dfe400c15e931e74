//! The files that a protection keeps from every tool.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use gatepost_proto::{Result, text};
use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use super::conditions::{Fit, after_home, without_quotes};
use crate::domain::{base::Pattern, effects::path};

/// A stored record, so fields are only ever added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Protection {
    /// The path up to its first glob. It is absent if the glob holds in every directory.
    start: Option<PathBuf>,
    /// Where `start` led when the rule was made.
    pub real: Option<PathBuf>,
    glob: Option<Pattern>,
    pub writes_only: bool,
    pub servers_only: bool,
    /// The glob by its letter and in any case.
    #[serde(skip)]
    matchers: OnceLock<[GlobSet; 2]>,
}

impl Protection {
    pub fn typed(typed: &str, workspace: Option<&Path>, home: &Path) -> Result<Self> {
        let trimmed = text::without_mark(typed).trim();
        let typed = without_quotes(trimmed).unwrap_or(trimmed).replace("\\ ", " ");
        let typed = if cfg!(windows) { typed.replace('\\', "/") } else { typed };
        let shown = text::excerpt(&typed, 80);
        if typed.is_empty()
            || typed.len() > 4096
            || text::visible(&typed) != typed
            || typed.starts_with('!')
        {
            bail!(
                InvalidRequest,
                format!("\"{shown}\" is no path or glob"),
                "write it like ~/.ssh, .env or '*.pem'"
            );
        }
        let is_name =
            !typed.contains('/') && !matches!(&*typed, "." | "..") && after_home(&typed).is_none();
        let (base, rest) = match after_home(&typed) {
            Some(rest) => (Some(home), rest.trim_start_matches('/')),
            None if typed.starts_with(['~', '$']) => {
                bail!(
                    InvalidRequest,
                    format!("Gatepost cannot tell which directory {shown} starts in"),
                    "give the whole path"
                )
            }
            None if is_name || typed.starts_with("**/") => (None, typed.trim_start_matches("**/")),
            None if Path::new(&typed).is_absolute() => (Some(Path::new("")), &*typed),
            None => match workspace {
                Some(workspace) => (Some(workspace), &*typed),
                None => bail!(
                    InvalidRequest,
                    format!("{shown} is a relative path"),
                    "give the whole path"
                ),
            },
        };
        let rest = rest.strip_suffix("/**").unwrap_or(rest);
        let (start, glob) = match base {
            None => (None, rest),
            Some(base) => {
                let (plain, glob) = split_at_glob(rest);
                (Some(path::lexical(&base.join(plain))), glob)
            }
        };
        let glob = glob.trim_end_matches('/');
        if glob.split('/').any(|name| name == "..") || start.is_none() && glob.is_empty() {
            bail!(
                InvalidRequest,
                format!("no path can match {shown}"),
                "write it like ~/.ssh, .env or '*.pem'"
            );
        }
        let glob = (!glob.is_empty())
            .then(|| Pattern::try_from(path::composed(glob).into_owned()))
            .transpose()?;
        Ok(Self {
            real: start.clone(),
            start,
            glob,
            writes_only: false,
            servers_only: false,
            matchers: OnceLock::new(),
        })
    }

    /// It covers this very path, whatever characters that has, and all below it.
    pub fn of_path(path: PathBuf, writes_only: bool) -> Self {
        let start = Some(path.clone());
        let real = Some(path);
        Self {
            start,
            real,
            glob: None,
            writes_only,
            servers_only: false,
            matchers: OnceLock::new(),
        }
    }

    /// The path or glob, in a form that reads back as this protection.
    pub fn target(&self) -> String {
        let glob = self.glob.as_ref().map(Pattern::as_str);
        let start = self.start.as_deref().map(|it| {
            Pattern::literal(&it.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
        });
        match (start, glob) {
            (Some(start), Some(glob)) => format!("{}/{glob}", start.trim_end_matches('/')),
            (Some(start), None) => start,
            (None, Some(glob)) if glob.contains('/') => format!("**/{glob}"),
            (None, glob) => glob.unwrap_or_default().to_owned(),
        }
    }

    /// The directories that all of its files lie in. There are none if they may lie anywhere.
    pub fn directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.start.iter().chain(self.real.iter().filter(|_| self.real != self.start))
    }

    /// It also covers all that lies below a match.
    pub fn covers(&self, file: &Path) -> Fit {
        let file = path::as_composed(file);
        let of_start = |start: &PathBuf| match file.strip_prefix(path::as_composed(start)) {
            Ok(rest) => self.covers_rest(rest),
            Err(_) => path::as_folded(&file)
                .strip_prefix(path::as_folded(start))
                .map_or(Fit::Fails, |rest| self.covers_rest(rest).min(OTHER_CASE)),
        };
        self.directories().map(of_start).max().unwrap_or_else(|| self.covers_rest(&file))
    }

    fn covers_rest(&self, rest: &Path) -> Fit {
        let Some(glob) = &self.glob else { return Fit::Holds };
        let [exact, any_case] =
            self.matchers.get_or_init(|| [false, true].map(|it| self.matcher(glob, it)));
        match any_case.is_match(rest) {
            true if exact.is_match(rest) => Fit::Holds,
            true => OTHER_CASE,
            false => Fit::Fails,
        }
    }

    /// Brackets may be meant by their letter, as in `[id].tsx`, so both readings count.
    fn matcher(&self, glob: &Pattern, in_any_case: bool) -> GlobSet {
        let above = if self.start.is_some() { "" } else { "**/" };
        let by_letter = glob.as_str().replace('[', "\\[").replace(']', "\\]");
        let texts = [glob.as_str(), &by_letter]
            .map(|it| [format!("{above}{it}"), format!("{above}{it}/**")]);
        let built = |text: &String| {
            GlobBuilder::new(text)
                .literal_separator(true)
                .backslash_escape(true)
                .case_insensitive(in_any_case)
                .build()
                .ok()
        };
        GlobSet::new(texts.as_flattened().iter().filter_map(built)).unwrap_or_default()
    }
}

/// What a sandbox asks, which only Linux has.
#[cfg(target_os = "linux")]
impl Protection {
    /// The same protection below another directory.
    pub fn starting_at(&self, start: PathBuf) -> Self {
        Self { start: Some(start), real: None, ..self.clone() }
    }

    pub fn has_glob(&self) -> bool {
        self.glob.is_some()
    }

    /// Whether only a file's own name counts, and not the directory that it lies in.
    pub fn is_of_name(&self) -> bool {
        self.start.is_none() && self.glob.as_ref().is_some_and(|it| !it.as_str().contains('/'))
    }

    /// Whether it covers the file, or would on a file system that ignores case.
    pub fn may_cover(&self, file: &Path) -> bool {
        self.covers(file) != Fit::Fails
    }
}

/// Some file systems ignore case, and nothing tells which do.
const OTHER_CASE: Fit = Fit::Unclear("its name differs only in case");

/// The names before the first that has a glob, without their escapes, and the rest.
fn split_at_glob(text: &str) -> (String, &str) {
    let mut plain = String::new();
    let mut chars = text.char_indices();
    let mut end_of_name = (0, 0);
    while let Some((at, c)) = chars.next() {
        match c {
            '*' | '?' | '[' | '{' => {
                return (plain[..end_of_name.0].to_owned(), &text[end_of_name.1..]);
            }
            '\\' => plain.extend(chars.next().map(|it| it.1)),
            c => plain.push(c),
        }
        if c == '/' {
            end_of_name = (plain.len(), at + 1);
        }
    }
    (plain, "")
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = match (self.writes_only, self.servers_only) {
            (false, false) => "",
            (true, false) => " from writes",
            (false, true) => " from servers",
            (true, true) => " from the writes of servers",
        };
        write!(f, "{}{from}", self.target())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn typed(text: &str) -> Result<Protection> {
        Protection::typed(text, Some("/w[1]".as_ref()), "/h".as_ref())
    }

    #[test]
    fn a_protection_is_read_as_it_is_meant_and_reads_back() {
        for (text, target) in [
            ("~/.ssh/", "/h/.ssh"),
            ("\u{201c}$HOME/My\\ Keys\u{201d}", "/h/My Keys"),
            (".env", ".env"),
            ("./.env", r"/w\[1\]/.env"),
            ("../a/**", "/a"),
            ("config/*.yml", r"/w\[1\]/config/*.yml"),
            ("**/a/b/", "**/a/b"),
        ] {
            assert_eq!([text, target].map(|it| typed(it).unwrap().target()), [target; 2]);
        }
        ["", "~ann/a", "!a", "*/../a", "a\u{200b}", "**/", "[a"]
            .iter()
            .for_each(|it| assert!(typed(it).is_err(), "{it}"));
    }

    #[test]
    fn an_absolute_path_needs_no_workspace_and_also_holds_where_it_led() {
        let mut protection = Protection::typed("/a/b", None, "/h".as_ref()).unwrap();
        protection.real = Some("/c".into());
        assert_eq!(["/a/b/x", "/c/x"].map(|it| protection.covers(it.as_ref())), [Fit::Holds; 2]);
        assert!(
            Protection::typed("a/b", None, "/h".as_ref()).is_err()
                && typed(&"/a".repeat(3000)).is_err()
        );
    }

    #[test]
    fn it_covers_a_match_and_all_below_it() {
        let covers = |text: &str, file: &str| typed(text).unwrap().covers(file.as_ref());
        for (text, file) in [
            ("*.{pem,key}", "/a/b.key"),
            ("secrets", "/a/secrets/b"),
            ("/a/*.md", "/a/b.md"),
            ("/a/[id]/b", "/a/[id]/b"),
            ("~", "/h/a"),
        ] {
            assert_eq!(covers(text, file), Fit::Holds, "{text}");
        }
        for (text, file) in [
            (".env", "/a/.env.example"),
            ("/a/*.md", "/a/b/c.md"),
            ("/a/b", "/a/bc"),
            ("/a/b", "/a"),
        ] {
            assert_eq!(covers(text, file), Fit::Fails, "{text}");
        }
        assert_eq!([covers(".env", "/a/.ENV"), covers("/a/b", "/A/b/c")], [OTHER_CASE; 2]);
    }
}
