//! The files of a workspace that other programs run, or take commands from, outside the sandbox.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::git::config;
use crate::platform::files;

/// An agent, an editor, a shell or git's hooks run what these name, and nobody is asked.
const RUN_UNASKED: &str = ".agents .amp .claude .claude.json .cline .clinerules .codex .continue .copilot \
    .crush .crush.json .cursor .devin .gemini .junie .kilo .kilocode .kiro .mcp.json .opencode .qwen .roo \
    .warp .windsurf crush.json kilo.json kilo.jsonc mcp.json opencode.json opencode.jsonc \
    .devcontainer .devcontainer.json .dir-locals.el .exrc .helix .idea .nvim.lua .nvimrc .vscode .zed \
    .direnv .envrc .mise.local.toml .mise.toml mise.local.toml mise.toml \
    .githooks .husky .lefthook .lefthook-local.yml .lefthook.yml .pre-commit-config.yaml \
    lefthook-local.yml lefthook.yaml lefthook.yml";

/// The same in `.github`.
const RUN_UNASKED_IN_GITHUB: [&str; 2] = ["copilot", "hooks"];

/// These take effect when the person builds or pushes. A server has no business with them, but they
/// are an agent's ordinary work.
const OF_BUILDS: &str = ".cargo .github .gitlab-ci.yml .npmrc .pnpmfile.cjs .yarnrc .yarnrc.yml";

/// A mount needs something to lie on, so these get an empty directory while they do not exist. Git
/// does not show one. The other names get none, since there would be dozens, and some stop their agent.
pub const RESERVED: [&str; 9] = [
    ".claude",
    ".codex",
    ".cursor",
    ".envrc",
    ".gemini",
    ".git/commondir",
    ".git/hooks",
    ".mcp.json",
    ".vscode",
];

/// Git takes its config and hooks from the directory that this file names. It cannot read a directory
/// in its place, so the placeholder is a file that names the repository itself.
pub const COMMON_DIR: &str = "commondir";

/// In a repository's own directory, these name programs or lead to another such directory.
const OF_GIT: [&str; 5] = ["commondir", "config", "config.worktree", "gitdir", "hooks"];

/// These hold nobody's settings, and have too many directories to look through.
const SKIPPED: [&str; 5] = ["__pycache__", "node_modules", "target", "vendor", "venv"];
const MAX_DEPTH: usize = 4;
const MAX_DIRECTORIES: usize = 2000;
/// Each is a mount, and bubblewrap takes a few thousand at most.
const MAX_FOUND: usize = 500;

/// Those that exist, with links resolved. The ones nearest the top are found first.
pub fn find(workspace: &Path) -> BTreeSet<PathBuf> {
    let mut found = Vec::new();
    let mut directories = VecDeque::from([(workspace.to_owned(), 0)]);
    for _ in 0..MAX_DIRECTORIES {
        let Some((directory, depth)) = directories.pop_front() else { break };
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if name == ".git" && is_directory {
                find_in_repository(&entry.path(), 0, &mut found);
                found.extend(hooks_path(&entry.path()).map(|path| directory.join(path)));
            } else if name == ".git" || is_named(&name) {
                found.push(entry.path());
            } else if is_directory
                && depth < MAX_DEPTH
                && !name.starts_with('.')
                && !SKIPPED.contains(&&*name)
            {
                directories.push_back((entry.path(), depth + 1));
            }
        }
    }
    let real = found.iter().filter_map(|path| path.canonicalize().ok());
    real.filter(|path| path.starts_with(workspace) && path != workspace).take(MAX_FOUND).collect()
}

/// Whether a path below `top` is one of them, or lies in one.
pub fn is_within_one(path: &Path, top: &Path) -> bool {
    let below = path.strip_prefix(top).into_iter().flatten();
    below.map(|name| name.to_string_lossy()).any(|name| name == ".git" || is_named(&name))
}

/// Whether another program runs what is in this entry of a directory, with nobody asked.
pub fn is_run_unasked(directory: &Path, name: &OsStr) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| RUN_UNASKED.split_whitespace().collect());
    // Some file systems ignore case.
    let is_it = |known: &&str| name.eq_ignore_ascii_case(known);
    NAMES.iter().any(is_it)
        || name.as_encoded_bytes().ends_with(b".code-workspace")
        || RUN_UNASKED_IN_GITHUB.iter().any(is_it) && directory.ends_with(".github")
}

fn is_named(name: &str) -> bool {
    is_run_unasked(Path::new(""), name.as_ref()) || OF_BUILDS.split(' ').any(|it| it == name)
}

/// The same as [`find`], for a git directory that lies outside its worktree.
pub fn find_in_git_directory(directory: &Path) -> BTreeSet<PathBuf> {
    let mut found = Vec::new();
    find_in_repository(directory, 0, &mut found);
    let real = found.iter().filter_map(|path| path.canonicalize().ok());
    real.filter(|path| path.starts_with(directory) && path != directory).collect()
}

/// Also looks in the directories of the repository's submodules and worktrees.
fn find_in_repository(directory: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let is_repository = depth == 0 || directory.join("HEAD").exists();
    let holders = match is_repository {
        true => vec![directory.join("modules"), directory.join("worktrees")],
        // A submodule's name may have slashes in it.
        false => vec![directory.to_owned()],
    };
    found.extend(
        OF_GIT.iter().map(|name| directory.join(name)).filter(|it| is_repository && it.exists()),
    );
    let entries = holders.iter().flat_map(fs::read_dir).flatten().flatten().take(MAX_FOUND);
    for entry in entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())) {
        if depth < MAX_DEPTH && found.len() < MAX_FOUND {
            find_in_repository(&entry.path(), depth + 1, found);
        }
    }
}

/// The repository's `core.hooksPath`. Each line is read by itself, so that an odd one hides no other.
fn hooks_path(repository: &Path) -> Option<PathBuf> {
    let text = files::read_text(&repository.join("config")).ok()?;
    let lines = text.lines().filter_map(|line| config::parse(format!("[core]\n{line}").as_bytes()));
    config::value_of(&Vec::from_iter(lines.flatten()), "core.hookspath").map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn settings_are_found_in_subdirectories_and_submodules_and_where_links_and_git_lead() {
        let disk = Disk::with(&[
            "work/.git/index",
            "work/.git/modules/libs/kit/HEAD",
            "work/.git/modules/libs/kit/hooks/a",
            "work/libs/kit/.git",
            "work/app/.vscode/tasks.json",
            "work/app/main.rs",
            "work/node_modules/a/.npmrc",
            "work/scripts/hooks/a",
            "work/servers.json",
            "work/.mcp.json -> servers.json",
            "work/.envrc -> ../user/key",
        ]);
        let work = disk.0.join("work");
        fs::write(work.join(".git/config"), "[core]\n\thooksPath = scripts/hooks\n").unwrap();
        let expected = [
            ".git/config",
            ".git/modules/libs/kit/hooks",
            "app/.vscode",
            "libs/kit/.git",
            "scripts/hooks",
            "servers.json",
        ];
        assert_eq!(find(&work), expected.map(|path| work.join(path)).into());
    }

    #[test]
    fn the_directory_of_hooks_is_found_however_its_setting_is_written() {
        let disk = Disk::with(&["work/.git/config"]);
        let git = disk.0.join("work/.git");
        for text in [
            "[core]\n\thooksPath = tools/hooks # The team shares these.\n",
            "[core] hookspath = \"tools\"/hooks\r\n",
            "[alias]\n\tred = \u{1b}[31m\n[core]\n\thooksPath = tools/hooks\n",
        ] {
            fs::write(git.join("config"), text).unwrap();
            assert_eq!(hooks_path(&git), Some("tools/hooks".into()), "{text:?}");
        }
    }
}
