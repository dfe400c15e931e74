//! A question and `explain` say which part of a command asks.

use gatepost_client::proto::Concern;

use super::project::{Stage::Asking, *};
use crate::harness::*;

fn with_rules() -> Project {
    let project = Project::new();
    project.allow("cargo build");
    project.block("git push");
    project.protect("*.pem");
    project.rule("ask", "host/shell", &["command runs npm publish"]);
    project.ask_about(&Concern::ALL);
    project
}

fn explained(project: &Project, command: &str) -> Value {
    let arguments = json!({ "command": command }).to_string();
    let mut explain = project.home.command(&["explain", "host/shell", &arguments, "--json"]);
    parse(&Running::start(explain.current_dir(project.home.path("project"))).finish().ok())
}

#[test]
fn a_question_and_its_explanation_name_the_part_that_asks_and_not_the_others() {
    let project = with_rules();
    let parts = [
        ("make deploy", "make deploy"),
        ("npm publish", "npm publish"),
        ("git $VERB", "$VERB"),
        ("git reset --hard", "git reset --hard"),
        ("rm -rf ../other", "other"),
        ("cargo build > ../other/log.txt", "other/log.txt"),
    ];
    for (part, named) in parts {
        let command = format!("cargo build --offline && {part}");
        let why = project.shell(Asking, &command, Answer::No).question["why"].to_string();
        let explanation = explained(&project, &command);
        assert_eq!(explanation["decision"], "asks", "{command}");
        for text in [why, string(&explanation["reason"])] {
            if !text.contains(named) || text.contains("--offline") {
                project.note_wrong(format!("{command:?} is explained with {text}"));
            }
        }
    }
}

#[test]
fn an_explanation_names_the_rule_that_decides() {
    let project = with_rules();
    let rows = [
        ("cargo build 2>&1", "runs", "allow"),
        ("cargo build && git push", "refused", "block"),
        ("cargo build && cat site.pem", "refused", "protect"),
        ("cargo build && npm publish", "asks", "ask"),
    ];
    for (command, decision, effect) in rows {
        let explanation = explained(&project, command);
        assert_eq!([&explanation["decision"], &explanation["rule"]["effect"]], [decision, effect]);
    }
    assert_eq!(explained(&project, "sudo ls")["rule"]["name"], "careful/sudo");
}

#[test]
fn a_command_that_no_rule_restricts_is_said_to_be_left_to_its_agent() {
    let project = Project::new();
    project.block("git push");
    project.rule("ask", "host/shell", &["command runs npm publish"]);
    for (command, heading) in [
        ("make deploy", "It is left to its agent:"),
        ("npm publish", "It asks:"),
        ("git push", "It is refused:"),
    ] {
        let arguments = json!({ "command": command }).to_string();
        assert_has(project.home.ok(&["explain", "host/shell", &arguments]), heading);
    }
}
