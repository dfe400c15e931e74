//! The files that git or an agent runs because one of the person's settings or links leads to them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::scope::{Kind, Scope};
use super::survey::Survey;
use super::version::MAX_CONTENT_BYTES;
use crate::platform::sandbox::linux::directory;
use crate::platform::sandbox::linux::git::config::{self, Setting};

/// The keys whose value is a command that git runs in the course of its work.
const COMMANDS: &str = "askpass clean cmd command driver editor external fsmonitor gitproxy helper pager \
    process program smudge sshcommand textconv";

/// What is guarded where the hooks lie at the top of a project, among all its other files.
const HOOKS: &str = "commit-msg post-checkout post-commit post-index-change post-merge post-rewrite \
    pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase prepare-commit-msg reference-transaction";

const MAX_NAMED: usize = 500;

/// The settings that git obeys in the workspace, wherever they come from.
pub struct OfWorkspace<'a> {
    pub top: &'a Path,
    pub settings: Vec<&'a Setting>,
    /// The files that they come from.
    pub files: &'a [PathBuf],
    pub home: &'a Path,
}

/// Those that the run can write, with the links on the way to them. They need not exist.
pub fn find(scope: &Scope, survey: &Survey, workspace: &OfWorkspace) -> Vec<PathBuf> {
    let mut paths = workspace.files.to_vec();
    let home = workspace.home;
    paths.extend(workspace.settings.iter().flat_map(|it| run_by(it, workspace.top, home, scope)));
    for (path, guard) in &survey.files {
        let holder = guard.split(path).0;
        if guard.kind != Kind::GitPointer && path.is_symlink() {
            paths.push(path.clone());
        } else if guard.kind == Kind::GitConfig {
            let content = directory::read(path, MAX_CONTENT_BYTES).unwrap_or_default();
            let settings = config::parse(&content).unwrap_or_default();
            let usual = if holder.ends_with(".git") { ".." } else { "." };
            let top = holder.join(config::value_of(&settings, "core.worktree").unwrap_or(usual));
            paths.extend(settings.iter().flat_map(|it| run_by(it, &top, home, scope)));
            paths.extend(settings.iter().filter_map(|it| included_by(it, &holder, home)));
        }
    }
    let links = paths.iter().flat_map(|it| it.ancestors()).filter(|it| it.is_symlink());
    let links = links.filter_map(|it| Some(scope.resolve(it.parent()?)?.join(it.file_name()?)));
    let all = paths.iter().filter_map(|it| scope.resolve(it)).chain(links);
    let is_guarded = |path: &PathBuf| path.ancestors().any(|it| survey.tops.contains_key(it));
    let all =
        all.filter(|it| !scope.roots.contains(it) && !is_guarded(it) && it.to_str().is_some());
    BTreeSet::from_iter(all).into_iter().take(MAX_NAMED).collect()
}

fn whole(path: &str, start: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~/").map_or_else(|| start.join(path), |rest| home.join(rest))
}

/// The hooks or the programs that a setting names.
fn run_by(setting: &Setting, top: &Path, home: &Path, scope: &Scope) -> Vec<PathBuf> {
    let Some(value) = setting.value.as_deref().filter(|it| !it.is_empty()) else {
        return Vec::new();
    };
    if setting.name() == "core.hookspath" {
        let hooks = whole(value, top, home);
        return match scope.resolve(&hooks).is_some_and(|it| scope.roots.contains(&it)) {
            true => HOOKS.split_whitespace().map(|it| hooks.join(it)).collect(),
            false => vec![hooks],
        };
    }
    if setting.section != "pager" && !COMMANDS.split_whitespace().any(|it| it == setting.key) {
        return Vec::new();
    }
    let words = shlex::split(value.trim_start_matches('!')).unwrap_or_default();
    words.iter().map(|it| whole(it, top, home)).filter(|it| it.is_file()).collect()
}

fn included_by(setting: &Setting, git_directory: &Path, home: &Path) -> Option<PathBuf> {
    let is_include = matches!(&*setting.section, "include" | "includeif") && setting.key == "path";
    Some(whole(setting.value.as_deref().filter(|_| is_include)?, git_directory, home))
}
