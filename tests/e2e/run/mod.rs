//! `gatepost run`: any command in the sandbox.

mod apis;
mod clients;
mod command;
mod files;
mod hosts;
mod lifetime;
mod no_sandbox;
mod placeholders;
mod profile;
mod remotes;
mod terminal;
mod trust;

use std::process::Command;

use crate::harness::*;

/// A user with the empty directory `project`.
fn with_project(home: Home) -> Home {
    home.make_directory("project");
    home
}

/// `gatepost run FLAGS -- sh -c SCRIPT`, in the project.
fn command_inside(home: &Home, flags: &[&str], script: &str) -> Command {
    let mut command = home.command(&[&["run"], flags, &["--", "sh", "-c", script]].concat());
    command.current_dir(home.path("project"));
    command
}

fn start_inside(home: &Home, flags: &[&str], script: &str) -> Running {
    Running::start(&mut command_inside(home, flags, script))
}

#[track_caller]
fn inside(home: &Home, flags: &[&str], script: &str) -> Finished {
    start_inside(home, flags, script).finish()
}

/// The flags of a run in a sandbox, and of one without.
const BOTH_KINDS: [&[&str]; 2] = [&[], &["--no-sandbox"]];

/// Adds an API whose requests are all blocked, so that nothing is ever sent to its host.
fn add_blocked_api(home: &Home, label: &str, root: &str, flags: &[&str]) {
    home.ok(&[&["add", label, root, "--api", "--bearer", "the-real-token"], flags].concat());
    home.ok(&["block", &format!("{label}/*")]);
}

/// A server that answers `reached` at `/`, with its `HOST:PORT`.
fn site() -> (Mock, String) {
    let mock = Mock::start();
    mock.always("/", Act::text(200, "reached"));
    let host = mock.url("").replace("http://", "");
    (mock, host)
}
