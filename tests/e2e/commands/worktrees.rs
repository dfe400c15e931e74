//! The worktrees of a repository count as its workspace.

use super::project::{Stage::Asking, *};
use crate::harness::*;

/// Makes a repository with these further worktrees, each a directory of the home.
pub fn make_repository(home: &Home, directory: &str, worktrees: &[&str]) {
    home.make_directory(directory);
    let git = |words: &[&str]| {
        let mut git = home.program("git");
        git.args(["-C", directory, "-c", "user.name=agent", "-c", "user.email=agent@example.com"]);
        Running::start(git.args(words)).finish().ok();
    };
    git(&["init", "-q", "-b", "main"]);
    git(&["add", "."]);
    git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
    worktrees.iter().for_each(|it| git(&["worktree", "add", "-q", &home.path(it)]));
}

const CHECKOUTS: [&str; 3] = ["project", "project/.claude/worktrees/fix", "project-review"];

fn with_worktrees() -> Project {
    let home = Home::new();
    home.write("project/src/a.py", "text");
    make_repository(&home, "project", &CHECKOUTS[1..]);
    make_repository(&home, "other", &["other-review"]);
    Project::at(home, "project")
}

fn write(path: &str) -> (&'static str, Value) {
    ("Write", json!({ "file_path": format!("/home/dev/{path}"), "content": "a" }))
}

#[test]
fn offers_that_are_taken_in_one_checkout_cover_the_others() {
    let mut project = with_worktrees();
    for workspace in CHECKOUTS {
        project.revoke_all();
        project.move_to(workspace);
        let (tool, input) = write(&format!("{workspace}/src/a.py"));
        assert_ne!(project.hook(Asking, tool, &input, Answer::Offer).offer, Value::Null);
        project.take_offer("npm test | tail");
        for checkout in CHECKOUTS {
            project.tools(Asking, RUNS, &[write(&format!("{checkout}/src/b.py"))]);
            project.commands(
                Asking,
                RUNS,
                &[&format!("cd ~/{checkout} && npm test"), &format!("cat ~/{checkout}/src/a.py")],
            );
        }
        project.tools(Asking, ASKS, &[write("other/a.py"), write("other-review/a.py")]);
        project.commands(Asking, ASKS, &["cd ~/other-review && npm test"]);
    }
}

#[test]
fn a_worktree_keeps_its_protected_files() {
    let project = with_worktrees();
    project.rule("allow", "host/edit", &["path under workspace"]);
    project.tools(Asking, RUNS, &[write("project/.claude/worktrees/fix/src/a.py")]);
    let protected = [
        "project/.claude/settings.json",
        "project/.claude/worktrees/fix/.claude/settings.json",
        "project/.claude/worktrees/fix/.git",
        "project-review/.env",
        "project-review/AGENTS.md",
    ];
    project.tools(Asking, ASKS, &protected.map(write));
}

#[test]
fn a_directory_is_no_worktree_on_its_own_word() {
    let project = with_worktrees();
    project.rule("allow", "host/edit", &["path under workspace"]);
    project.home.write("copy/.git", project.home.read("project-review/.git"));
    project.tools(Asking, RUNS, &[write("project-review/a.py")]);
    project.tools(Asking, ASKS, &[write("copy/a.py")]);
}
