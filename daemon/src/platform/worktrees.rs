//! The worktrees of a git repository, as its own files list them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::links;

const MAX_WORKTREES: usize = 256;

/// The top of the worktree that a path lies in.
pub fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| it.join(".git").exists())
}

/// The directories that stand in the repository's other worktrees where the workspace stands in its own.
///
/// A worktree counts only if the repository lists it and it points back, so that no file in one
/// directory can claim another.
pub fn twins_of(workspace: &Path) -> Vec<PathBuf> {
    let Some(top) = top_of(workspace) else { return Vec::new() };
    let Some(common) = common_directory(top) else { return Vec::new() };
    let entries =
        common.join("worktrees").read_dir().into_iter().flatten().flatten().take(MAX_WORKTREES);
    let linked = entries.filter_map(|entry| {
        let top = pointed_to(&entry.path().join("gitdir"), "")?.parent()?.to_owned();
        (pointed_to(&top.join(".git"), "gitdir:")? == entry.path()).then_some(top)
    });
    let main = common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned);
    let tops = Vec::from_iter(linked.chain(main));
    let Some(below) = workspace.strip_prefix(top).ok().filter(|_| tops.iter().any(|it| it == top))
    else {
        return Vec::new();
    };
    let others = tops
        .iter()
        .filter(|it| *it != top)
        .map(|it| it.components().chain(below.components()).collect::<PathBuf>());
    others.filter(|it| !links::home().starts_with(it)).collect()
}

/// The `.git` that all worktrees share.
fn common_directory(top: &Path) -> Option<PathBuf> {
    let own = top.join(".git");
    if own.is_dir() {
        Some(own)
    } else {
        pointed_to(&pointed_to(&own, "gitdir:")?.join("commondir"), "")
    }
}

/// Where the path in a file leads, which may be relative to that file.
fn pointed_to(file: &Path, start: &str) -> Option<PathBuf> {
    let mut text = String::new();
    // Opening a pipe would wait for ever.
    File::open(Some(file).filter(|it| it.is_file())?)
        .ok()?
        .take(4096)
        .read_to_string(&mut text)
        .ok()?;
    links::resolve(&file.with_file_name(text.strip_prefix(start)?.trim())).ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_worktree_counts_only_if_it_and_its_repository_name_each_other() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().canonicalize().unwrap().join(name);
        let write = |name: &str, text: &str| {
            fs::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs::write(at(name), text).unwrap();
        };
        write("main/.git/worktrees/fix/gitdir", &format!("{}\n", at("fix/.git").display()));
        write("main/.git/worktrees/fix/commondir", "../..\n");
        write("main/.git/worktrees/other/gitdir", "../../../../other/.git");
        write("fix/.git", "gitdir: ../main/.git/worktrees/fix\n");
        write("claims/.git", "gitdir: ../main/.git/worktrees/fix\n");
        write("other/.git/HEAD", "");
        assert_eq!(twins_of(&at("main")), [at("fix")]);
        assert_eq!(twins_of(&at("fix/api")), [at("main/api")]);
        assert_eq!(twins_of(&at("claims")), [] as [PathBuf; 0]);
    }
}
