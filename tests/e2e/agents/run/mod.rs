//! The agents under `gatepost run`, with no flags.

mod history;
mod placeholders;
mod replaced_keys;
mod settings;
mod sign_in;
mod work;

use std::{fs, process::Command};

use super::*;

/// What the rig sets to keep an agent off the network, which `gatepost run` must see to by itself.
const QUIETING: [&str; 5] = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "npm_config_offline",
];

/// Puts an agent's command under `gatepost run`.
fn sandboxed(home: &Home) -> impl FnOnce(Command) -> Command {
    sandboxed_with(home, &[])
}

fn sandboxed_with(home: &Home, flags: &[&str]) -> impl FnOnce(Command) -> Command {
    move |agent| {
        let mut command = home.command(&[&["run"], flags, &["--"]].concat());
        command.arg(agent.get_program()).args(agent.get_args()).current_dir(home.path("project"));
        let variables = agent.get_envs().filter(|(name, _)| !QUIETING.iter().any(|it| name == it));
        command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        command
    }
}

/// The flags with which a person leaves the agent alone. Codex needs none in the sandbox.
fn unattended(agent: Real) -> &'static [&'static str] {
    match agent {
        Real::Claude => &["--dangerously-skip-permissions"],
        Real::Gemini => &["--yolo"],
        _ => &[],
    }
}

fn git(home: &Home, arguments: &[&str]) -> String {
    Running::start(home.program("git").current_dir(home.path("project")).args(arguments))
        .finish()
        .ok()
}

fn make_repository(home: &Home) {
    home.write(".gitconfig", "[user]\nname = Pat\nemail = pat@example.test\n");
    home.make_directory("project");
    git(home, &["init", "--quiet"]);
}

/// A shell that has the agent's name, and so gets what the agent would. `arguments` are only named.
fn stand_in(agent: Real, home: &Home, script: &str, arguments: &[&str]) -> Command {
    let name = agent.profile().trim_end_matches("-code");
    let program = home.write_program(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    let mut command = home.command(&["run", "--", &program]);
    command.args(arguments).current_dir(home.path("project"));
    command
}

fn finished(mut command: Command) -> Finished {
    Running::start(&mut command).finish()
}

/// Why a command that would print something was not started.
#[track_caller]
fn refusal(command: Command) -> String {
    let ended = finished(command);
    assert_eq!(ended.stdout, "");
    assert_has(&ended.stderr, "was not started");
    ended.stderr
}
