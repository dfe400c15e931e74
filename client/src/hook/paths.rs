//! The files that an agent may take a path in its tool's arguments for.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use crate::adopt::Host;

/// Gemini CLI looks through 50 directories, but passes over those that git ignores.
const MAX_SEARCHED: usize = 2000;

/// What an agent may read as more than a plain path stays as it is, and so cannot be judged.
/// `searches` says that the tool looks elsewhere for a file that is not where the path leads.
pub fn meanings(host: Host, text: &str, directory: &Path, searches: bool) -> Vec<String> {
    if text.starts_with(['~', '@', ' ', '"', '\'']) || text.contains("://") {
        return vec![text.to_owned()];
    }
    let direct = PathBuf::from_iter(directory.join(text).components());
    let is_searched = searches && Path::new(text).is_relative() && !direct.exists();
    let found = if is_searched { files_that_end_in(text, directory) } else { Vec::new() };
    let mut all =
        Vec::from_iter([direct].iter().chain(&found).map(|it| it.to_string_lossy().into_owned()));
    if host == Host::Gemini {
        // It decodes every path as if that were part of a URL.
        let decoded = all.iter().filter_map(|it| percent_decode_str(it).decode_utf8().ok());
        all.extend(Vec::from_iter(
            decoded.filter(|it| !all.iter().any(|own| own == it)).map(String::from),
        ));
    }
    // It also searches the directories that it was given at its start, which its hook is not told.
    all.extend(is_searched.then(|| text.to_owned()));
    all
}

fn files_that_end_in(text: &str, top: &Path) -> Vec<PathBuf> {
    let (mut waiting, mut found) = (VecDeque::from([top.to_owned()]), Vec::new());
    for _ in 0..MAX_SEARCHED {
        let Some(directory) = waiting.pop_front() else { break };
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_it =
                    Path::new(text).ends_with(name) && path.to_string_lossy().ends_with(text);
                found.extend(is_it.then_some(path));
            } else if name != ".git" && waiting.len() < MAX_SEARCHED {
                waiting.push_back(path);
            }
        }
    }
    found
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn gemini_may_mean_a_file_that_it_finds_or_one_whose_name_it_decodes() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name).display().to_string();
        fs::create_dir(at("secret")).unwrap();
        fs::write(at("secret/key"), "").unwrap();
        let of = |host, text, searches| meanings(host, text, top.path(), searches);
        assert_eq!(of(Host::Gemini, "key", true), [at("key"), at("secret/key"), "key".to_owned()]);
        assert_eq!(of(Host::Gemini, "secret/key", true), [at("secret/key")]);
        assert_eq!(of(Host::Gemini, "s%65cret", false), [at("s%65cret"), at("secret")]);
        assert_eq!(of(Host::Opencode, "s%65cret", false), [at("s%65cret")]);
    }
}
