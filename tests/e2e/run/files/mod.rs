//! The files that a run sees, and those that it may not leave behind.

mod planting;
mod protected;
mod toolchains;
mod workspace;

use std::fs;

use super::*;

/// Runs a script as the person, in the project.
#[track_caller]
fn outside(home: &Home, script: &str) -> String {
    try_outside(home, script).ok()
}

fn try_outside(home: &Home, script: &str) -> Finished {
    let mut shell = home.program("sh");
    Running::start(shell.args(["-ec", script]).current_dir(home.path("project"))).finish()
}

/// A person with a name, and a repository in `project` with one commit of `src/a`.
fn with_repository() -> Home {
    let home = with_project(Home::new());
    let settings = "[user]\nname = Ann\nemail = ann@example.com\n[init]\ndefaultBranch = main\n";
    home.write(".gitconfig", settings);
    make_repository(&home);
    home
}

fn make_repository(home: &Home) {
    home.write("project/src/a", "text\n");
    outside(home, "git init -q; git add -A; git commit -qm first");
}

/// Runs a script in the sandbox, from a directory under the home.
fn inside_of(home: &Home, directory: &str, flags: &[&str], script: &str) -> Finished {
    let mut command = command_inside(home, flags, &format!("set -e; {script}"));
    Running::start(command.current_dir(home.path(directory))).finish()
}

/// The output of a script that must succeed inside, and of which `run` has nothing to say.
#[track_caller]
fn quietly_inside(home: &Home, script: &str) -> String {
    let finished = inside_of(home, "project", &[], script);
    assert_eq!(finished.stderr, "");
    finished.ok()
}
