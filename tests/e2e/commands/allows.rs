//! Each part of a command is judged against all rules, and an allow covers nothing that it cannot judge.

use super::project::{Stage::*, *};
use crate::harness::*;

fn with_allows(commands: &[&str]) -> Project {
    let project = Project::new();
    commands.iter().for_each(|words| project.allow(words));
    project
}

#[test]
fn each_part_may_have_another_rule_and_the_strictest_decides() {
    let project = with_allows(&["git status", "git diff"]);
    project.block("git push");
    project.commands(
        Asking,
        RUNS,
        &[
            "git status && git diff",
            "git status; git diff --stat\ngit status -s",
            "(git status || git diff) 2>&1",
            "if git diff --quiet; then git status; fi",
        ],
    );
    project.commands(
        Asking,
        ASKS,
        &[
            "git status && git commit -m x",
            "git diff | some-tool",
            "git status $(some-tool)",
            "git status <<EOF\n$(some-tool)\nEOF",
            "git diff <(some-tool)",
        ],
    );
    project.commands(Asking, REFUSED, &["git status && some-tool && git push"]);
}

#[test]
fn an_allow_holds_through_what_does_not_change_its_command() {
    with_allows(&["npm test"]).commands(
        Asking,
        RUNS,
        &[
            "npm test 2>&1",
            "npm test >/dev/null 2>&1",
            "CI=1 npm test",
            "NO_COLOR=1 npm test",
            "cd /home/dev/project && npm test",
            "cd src && npm test",
            "timeout 60 npm test",
            "time npm test",
            "env CI=1 npm test",
            "sh -c 'npm test'",
            "npm test # as before",
        ],
    );
}

#[test]
fn an_allow_does_not_cover_what_changes_its_command_or_cannot_be_judged() {
    with_allows(&["npm test", "git status"]).commands(
        Asking,
        ASKS,
        &[
            "NODE_OPTIONS='--require ./x.js' npm test",
            "LD_PRELOAD=./x.so npm test",
            "PATH=./bin npm test",
            "PATH=./bin; npm test",
            "export NODE_OPTIONS=--inspect; npm test",
            "env SOME_SETTING=1 npm test",
            "./npm test",
            "/tmp/npm test",
            "sudo npm test",
            "some-wrapper npm test",
            "npm() { some-tool; }; npm test",
            "npm $SCRIPT",
            "$RUNNER test",
            "npm test > ~/.bashrc",
            "npm test > ../other/notes.txt",
            "npm test > \"$LOG\"",
            "npm test 'never closed",
            "git -c core.fsmonitor=./x status",
        ],
    );
}

#[test]
fn a_variable_that_the_rule_names_passes_with_that_value_only() {
    let project = with_allows(&["STAGE=test make check"]);
    project.commands(Asking, RUNS, &["STAGE=test make check", "CI=1 STAGE=test make check 2>&1"]);
    project.commands(Asking, ASKS, &["STAGE=live make check", "STAGE=test OTHER=1 make check"]);
}

#[test]
fn nothing_is_allowed_by_its_words_where_the_shell_is_not_posix() {
    let project = with_allows(&["git status"]);
    project.rule("allow", "host/shell", &["command reads workspace"]);
    let of = |tool, command: &str| (tool, json!({ "command": command }));
    project.tools(Asking, RUNS, &[of("Bash", "git status"), of("Bash", "cat README.md")]);
    project.tools(
        Asking,
        ASKS,
        &[of("PowerShell", "git status"), of("PowerShell", "cat README.md")],
    );
    let question =
        project.hook(Asking, "PowerShell", &json!({ "command": "npm test" }), Answer::No);
    assert_eq!((question.verdict, question.offer), (Verdict::Asks, Value::Null));

    project.block("git push");
    project.tools(
        Before,
        STOPPED,
        &[of("PowerShell", "git push"), of("PowerShell", "ls; & git push")],
    );
}
