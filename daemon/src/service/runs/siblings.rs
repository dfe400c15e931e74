//! What a run wrote beside its workspace, as with `git worktree add ../feature`. That lands in the
//! private home, where the person would not look for it.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The times of files come from a clock that lags by up to this.
const CLOCK_LAG: Duration = Duration::from_millis(4);
const MAX_ENTRIES: usize = 1000;
const MAX_NAMED: usize = 10;
/// Go keeps its caches under this name, where others use a hidden one.
const GO_CACHE: &str = "go";

#[derive(Clone, Serialize, Deserialize)]
pub struct Siblings {
    /// The workspace's parent as the run sees it.
    seen: PathBuf,
    /// Where that really is.
    kept: PathBuf,
    since: SystemTime,
}

impl Siblings {
    /// Nothing if the workspace does not lie in the home that the run sees.
    pub fn of(workspace: &Path, home: &Path, private_home: &Path) -> Option<Self> {
        let seen = workspace.parent()?.to_owned();
        let kept = private_home.join(seen.strip_prefix(home).ok()?);
        Some(Self { seen, kept, since: SystemTime::now() - CLOCK_LAG })
    }

    /// One for each new file or directory that has content.
    pub fn notes(&self) -> Vec<String> {
        let is_new = |entry: &DirEntry| {
            let Ok(found) = entry.metadata() else { return false };
            let time = if found.is_dir() { found.created() } else { found.modified() };
            let name = entry.file_name();
            let is_cache = name.as_encoded_bytes().starts_with(b".") || name == GO_CACHE;
            !is_cache && time.is_ok_and(|time| time > self.since) && has_content(entry.path())
        };
        let note = |entry: DirEntry| {
            let seen = self.seen.join(entry.file_name());
            let kept = entry.path();
            format!(
                "{} lies outside the project, so it was written to the private home, at {}",
                seen.display(),
                kept.display()
            )
        };
        let entries = fs::read_dir(&self.kept).into_iter().flatten().flatten().take(MAX_ENTRIES);
        entries.filter(is_new).take(MAX_NAMED).map(note).collect()
    }
}

/// What was made for the mounts is only directories, links and empty files.
fn has_content(path: PathBuf) -> bool {
    let mut unseen = vec![path];
    for _ in 0..MAX_ENTRIES {
        let Some(path) = unseen.pop() else { return false };
        match path.symlink_metadata() {
            Ok(found) if found.is_file() && found.len() > 0 => return true,
            Ok(found) if found.is_dir() => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                unseen.extend(entries.take(MAX_ENTRIES).map(|it| it.path()));
            }
            _ => {}
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_is_named_and_a_cache_an_empty_place_or_an_older_file_is_not() {
        let private = tempfile::tempdir().unwrap();
        let siblings = Siblings::of("/h/project".as_ref(), "/h".as_ref(), private.path()).unwrap();
        fs::create_dir(private.path().join("project")).unwrap();
        fs::create_dir(private.path().join("bin")).unwrap();
        for (name, content) in [("out.txt", "a"), (".cache", "a"), ("granted", ""), ("bin/own", "")]
        {
            fs::write(private.path().join(name), content).unwrap();
        }
        let notes = Siblings { since: SystemTime::UNIX_EPOCH, ..siblings.clone() }.notes();
        assert!(
            notes.len() == 1
                && notes[0].starts_with(&*Path::new("/h").join("out.txt").to_string_lossy()),
            "{notes:?}"
        );
        assert_eq!(Siblings { since: SystemTime::now(), ..siblings }.notes(), [""; 0]);
    }
}
