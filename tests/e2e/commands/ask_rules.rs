//! An ask rule always reaches a person, and a rule's reason reaches the model.

use super::project::{Stage::*, *};
use crate::harness::*;

fn ask_about_publishing(project: &Project) {
    project.rule("ask", "host/shell", &["command runs npm publish"]);
}

#[test]
fn an_ask_rule_asks_at_both_stages_over_any_allow_and_yields_to_a_block() {
    let project = Project::new();
    ask_about_publishing(&project);
    project.rule("allow", "host/shell", &[]);
    project.allow("npm publish");
    for mode in ["ask", "auto"] {
        project.home.ok(&["profile", "set", "default", "--mode", mode]);
        for stage in [Before, Asking] {
            project.commands(
                stage,
                ASKS,
                &["npm publish", "npm test && npm publish 2>&1", "npm $VERB"],
            );
            project.commands(stage, RUNS, &["npm test 2>&1", "echo npm publish"]);
        }
    }
    project.tools(Before, ASKS, &[("Bash", json!({ "command": "npm publish" }))]);
    project.block("npm publish");
    project.commands(Before, REFUSED, &["npm publish"]);
}

#[test]
fn no_mode_lets_the_agent_run_what_an_ask_rule_covers() {
    let project = Project::new();
    ask_about_publishing(&project);
    for mode in ["read-only", "off"] {
        project.home.ok(&["profile", "set", "default", "--mode", mode]);
        project.commands(Before, STOPPED, &["npm publish"]);
        project.commands(Before, RUNS, &["npm test"]);
    }
}

#[test]
fn a_yes_lets_one_call_through_and_no_offer_is_made() {
    let project = Project::new();
    ask_about_publishing(&project);
    for _ in 0..2 {
        let outcome = project.shell(Asking, "npm publish", Answer::Offer);
        assert_eq!(
            (outcome.verdict, outcome.offer, &*outcome.refusal),
            (Verdict::Asks, Value::Null, "")
        );
    }
}

#[test]
fn an_ask_rule_asks_over_an_earlier_answer_for_the_session() {
    let project = Project::new();
    project.shell(Asking, "npm publish", Answer::ForSession);
    project.commands(Asking, RUNS, &["npm publish"]);
    ask_about_publishing(&project);
    project.commands(Asking, ASKS, &["npm publish"]);
}

#[test]
fn an_ask_rule_on_a_servers_tool_asks_over_its_class_and_its_allow() {
    let project = Project::new();
    let kit = Fixture::add(&project.home, "kit", &[], &["--argument=branch"]);
    project.add_rule(
        json!({ "effect": "classify", "class": "read", "label": "kit", "pattern": "echo" }),
    );
    project.rule("ask", "kit/echo", &["branch is main"]);
    let on = |branch: &str| [("kit/echo", json!({ "branch": branch }))];
    for mode in ["read-only", "ask", "auto"] {
        project.home.ok(&["profile", "set", "default", "--mode", mode]);
        project.tools(Asking, RUNS, &on("topic"));
        project.tools(Asking, ASKS, &on("main"));
    }
    project.rule("allow", "kit/*", &[]);
    project.tools(Asking, ASKS, &on("main"));
    assert_eq!(kit.calls(), 3);
}

#[test]
fn an_unattended_profile_refuses_what_an_ask_rule_covers() {
    let project = Project::new();
    ask_about_publishing(&project);
    project.rule("allow", "host/shell", &[]);
    project.home.ok(&["profile", "set", "default", "--unattended"]);
    for stage in [Before, Asking] {
        let outcome = project.shell(stage, "npm publish", Answer::No);
        assert_eq!(parse(&outcome.refusal)["code"], "unattended");
        project.commands(stage, RUNS, &["npm test"]);
    }
}

#[test]
fn the_model_reads_the_reason_of_the_rule_that_stopped_it() {
    let project = Project::new();
    let rules = [
        ("block", "git push", "Open a pull request instead."),
        ("ask", "npm publish", "Releases go out on Mondays."),
    ];
    for (effect, words, reason) in rules {
        let conditions = [format!("command runs {words}")];
        project.add_rule(json!({ "effect": effect, "label": "host", "pattern": "shell", "conditions": conditions, "reason": reason }));
    }
    let told = |command: &str| {
        project.hook(Before, "Bash", &json!({ "command": command }), Answer::No).refusal
    };
    rules.iter().for_each(|(_, words, reason)| assert_has(told(words), reason));
    project.home.ok(&["profile", "set", "default", "--unattended"]);
    rules.iter().for_each(|(_, words, reason)| assert_has(told(words), reason));
}

#[test]
fn the_model_reads_the_reason_of_a_block_on_a_servers_tool() {
    let project = Project::new();
    Fixture::allowed(&project.home, "kit", &[], &["--argument=branch"]);
    let reason = "Work on a branch.";
    project.add_rule(json!({ "effect": "block", "label": "kit", "pattern": "echo", "conditions": ["branch is main"], "reason": reason }));
    let response = Agent::legacy(&project.home).call("echo", json!({ "branch": "main" }));
    assert_has(text_of(&response), reason);
}
