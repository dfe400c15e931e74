//! Whether a change to a guarded file may stay.

use std::ffi::OsStr;
use std::path::Path;

use super::baseline::Baseline;
use super::scope::{self, Guard, Kind, Scope};
use super::version::{Content, Version};
use crate::platform::links;
use crate::platform::sandbox::linux::git::config::{self, Setting};
use crate::platform::sandbox::linux::git::harmless;

/// The commands of a rebase that run no program of their own choosing.
const STEPS: &str = "b break d drop e edit f fixup l label m merge noop p pick r reset revert reword s \
    squash t u update-ref";
const STRATEGIES: [&str; 6] = ["octopus", "ort", "ours", "recursive", "resolve", "subtree"];

/// What is done with a changed file.
#[must_use]
#[derive(Debug, PartialEq)]
pub enum Treatment {
    Stays,
    /// The file is set aside, and what was there before is put back.
    SetAside,
    /// A copy of the file is set aside, and it gets this content, which lacks these settings.
    Mend {
        content: Vec<u8>,
        settings: Vec<String>,
    },
}

/// A guarded file that is not as it was.
pub struct Change<'a> {
    pub path: &'a Path,
    pub guard: Guard,
    pub before: Option<&'a Version>,
    pub now: &'a Version,
}

/// While the run lasts, what no program outside will run meanwhile may stay, so that git's work
/// inside is not upset.
pub fn judge(change: &Change, baseline: &Baseline, has_ended: bool) -> Treatment {
    let Change { path, guard, now, .. } = *change;
    let scope = &baseline.scope;
    let holder = guard.split(path).0;
    // A program that writes a file empties it first.
    if !has_ended && now.bytes().is_some_and(<[u8]>::is_empty) {
        return Treatment::Stays;
    }
    let may_stay = match (guard.kind, now.bytes()) {
        (Kind::GitConfig, Some(bytes)) => return judge_config(change, bytes, &holder, scope),
        (Kind::Sequence, _) if !has_ended => true,
        (Kind::Sequence, Some(bytes)) => return judge_sequence(change, bytes),
        (Kind::Settings, _) => {
            is_copy(change, baseline) || !has_ended && is_checked_out(change, &holder, baseline)
        }
        (Kind::GitPointer, _) => leads_to_surveyed(&holder, now, scope),
        (Kind::CommonDirectory, Some(bytes)) => {
            let named =
                scope::path_in(bytes, "").and_then(|it| links::resolve(&holder.join(it)).ok());
            let is_its_repository =
                |common: &Path| holder.parent() == Some(&common.join("worktrees"));
            named.is_some_and(|it| it == holder || is_its_repository(&it))
        }
        _ => false,
    };
    if may_stay { Treatment::Stays } else { Treatment::SetAside }
}

/// A new worktree, or a directory that was renamed, has the settings that the person already had.
fn is_copy(change: &Change, baseline: &Baseline) -> bool {
    let name = change.guard.split(change.path).1;
    // A link in another place leads to another file.
    let is_file = change.now.bytes().is_some();
    let mut alike = baseline.files.iter().filter(|(_, (_, version))| version.is_like(change.now));
    is_file
        && change.before.is_none()
        && alike.any(|(path, (guard, _))| {
            change.guard.is_as_deep_as(*guard) && guard.split(path).1 == name
        })
}

/// Whether it lies in a repository that the run has made, or is what one of the branches had.
fn is_checked_out(change: &Change, holder: &Path, baseline: &Baseline) -> bool {
    let root = baseline.scope.root_of(holder).unwrap_or(holder);
    let mut above = holder.ancestors().take_while(|it| *it != root);
    let is_on_branch = || {
        let (top, branches) = baseline.branches.as_ref()?;
        Some(branches.have(change.path.strip_prefix(top).ok()?, change.now.bytes()?))
    };
    above.any(|it| !baseline.worktrees.contains(it) && it.join(".git").exists())
        || is_on_branch() == Some(true)
}

/// The survey follows a `.git` to any git directory that the run can write.
fn leads_to_surveyed(top: &Path, now: &Version, scope: &Scope) -> bool {
    let target = match &now.content {
        Some(Content::Link(target)) => Some(Path::new(target)),
        Some(Content::File { bytes, .. }) => scope::path_in(bytes, "gitdir: "),
        None => return false,
    };
    // Git would follow a link to a file further, to wherever that file says.
    target.is_none_or(|it| scope.resolve(&top.join(it)).is_some_and(|real| !real.is_file()))
}

fn judge_config(change: &Change, bytes: &[u8], git_directory: &Path, scope: &Scope) -> Treatment {
    let Some(now) = config::parse(bytes) else { return Treatment::SetAside };
    let old_bytes = change.before.and_then(Version::bytes);
    let before = old_bytes.and_then(config::parse).unwrap_or_default();
    let top = git_directory.parent().unwrap_or(git_directory);
    let is_harmless = |setting: &&Setting| match (&*setting.name(), &setting.value) {
        // A submodule has this. In any other repository it would turn git on other files.
        ("core.worktree", Some(path)) => {
            git_directory.iter().any(|it| it == "modules")
                && scope.resolve(&git_directory.join(path)).is_some()
        }
        _ => harmless::is_harmless(setting, |path| !scope.is_unguarded(&top.join(path))),
    };
    let mut lacking = Vec::from_iter(before.iter().filter(|it| !is_harmless(it)));
    let mut kept = Vec::new();
    let mut names = Vec::new();
    for setting in &now {
        let known = lacking.iter().position(|it| *it == setting).map(|at| lacking.remove(at));
        if known.is_some() || is_harmless(&setting) {
            kept.push(setting);
        } else {
            names.push(setting.name());
        }
    }
    names.extend(lacking.iter().map(|it| it.name()));
    if names.is_empty() {
        return Treatment::Stays;
    }
    names.sort();
    names.dedup();
    // The old text has the person's comments.
    let is_otherwise_same = now.iter().filter(is_harmless).eq(before.iter().filter(is_harmless));
    let content = match old_bytes.filter(|_| is_otherwise_same) {
        Some(old_bytes) => old_bytes.to_vec(),
        None => config::write(kept.into_iter().chain(lacking)).into_bytes(),
    };
    Treatment::Mend { content, settings: names }
}

/// `git rebase --continue` runs each `exec` line, and the program that a strategy names.
fn judge_sequence(change: &Change, bytes: &[u8]) -> Treatment {
    let is_strategy = |name: &str| STRATEGIES.contains(&name.trim_end());
    let may_stay = match change.path.file_name().and_then(OsStr::to_str) {
        Some("strategy") => is_strategy(&String::from_utf8_lossy(bytes)),
        Some("opts") => config::parse(bytes).is_some_and(|settings| {
            let mut strategies = settings.iter().filter(|it| it.key == "strategy");
            strategies.all(|it| it.value.as_deref().is_some_and(is_strategy))
        }),
        _ => return judge_steps(change.before.and_then(Version::bytes).unwrap_or_default(), bytes),
    };
    if may_stay { Treatment::Stays } else { Treatment::SetAside }
}

fn judge_steps(before: &[u8], now: &[u8]) -> Treatment {
    let lines = |text| <[u8]>::split_inclusive(text, |it| *it == b'\n');
    let (kept, taken): (Vec<_>, Vec<_>) = lines(now).partition(|line| {
        let text = String::from_utf8_lossy(line);
        let step = text.split_ascii_whitespace().next().unwrap_or("noop");
        !step.starts_with(|it: char| it.is_ascii_alphabetic())
            || STEPS.split_whitespace().any(|it| it == step)
            || lines(before).any(|it| it == *line)
    });
    match taken.is_empty() {
        true => Treatment::Stays,
        false => Treatment::Mend { content: kept.concat(), settings: vec!["exec".to_owned()] },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rebase_keeps_its_steps_and_the_persons_commands_and_loses_any_other_command() {
        let before = b"pick a\nexec make test\n";
        assert_eq!(judge_steps(before, b"# exec\n\nexec make test\nsquash b"), Treatment::Stays);
        let mended = judge_steps(before, b"pick a\n\tx planted\nexec planted\npick b\n");
        let content = b"pick a\npick b\n".to_vec();
        assert_eq!(mended, Treatment::Mend { content, settings: vec!["exec".into()] });
    }
}
