//! The audit log says what each call did, and keeps no contents or secret.

use super::project::{Answer, Conversation, Project, Stage};
use crate::harness::*;

fn last_call(home: &Home) -> Value {
    home.audit(&["--kind", "call"]).pop().unwrap()
}

#[test]
fn a_command_that_no_rule_looks_at_has_its_words_and_files_and_can_be_found() {
    let project = Project::new();
    let home = &project.home;
    for command in ["ls docs", "cd src && rm *.py; echo hunter > ../notes.txt"] {
        project.shell(Stage::Before, command, Answer::No);
    }
    let summary = last_call(home)["summary"].take();
    assert_eq!(summary["deleted"][0], home.path("project/src/a.py"));
    assert_eq!(summary["written"], json!([home.path("project/notes.txt")]));
    assert_lacks(home.ok(&["audit", "--json"]), "hunter");

    assert_has(home.ok(&["audit"]), "ls docs\n");
    let found = home.ok(&["audit", "A.PY", "rm"]);
    assert_has(&found, "rm *.py");
    assert_lacks(found, "ls docs");
    let activity = project.control.get("/v1/activity?search=notes.txt").json();
    assert_eq!((&activity["total"], activity["rows"].as_array().unwrap().len()), (&json!(1), 1));
}

#[test]
fn a_large_edit_has_its_path_and_a_servers_tool_its_targets() {
    let project = Project::new();
    let home = &project.home;
    let edit =
        json!({ "file_path": home.path("project/a.txt"), "content": "hunter ".repeat(20_000) });
    project.hook(Stage::Before, "Write", &edit, Answer::No);
    assert_eq!(last_call(home)["summary"], json!({ "written": [home.path("project/a.txt")] }));

    Fixture::add(home, "kit", &[], &[]);
    home.ok(&["allow", "kit/echo"]);
    let mut agent = Agent::legacy(home);
    // The second call finds its server running, and so takes the short way through the gate.
    for repo in ["acme/one", "acme/two"] {
        agent.call("echo", json!({ "repo": repo, "text": "hunter", "value": "hunter" }));
        assert_eq!(last_call(home)["summary"], json!({ "targets": [format!("repo: {repo}")] }));
    }
}

#[test]
fn a_stored_secret_is_hidden_by_a_daemon_that_has_never_used_it() {
    let mut project = Project::new();
    project.home.run_with(&["secret", "set", "crm"], "hunter-01").ok();
    project.home.ok(&["daemon", "stop"]);
    project.home.ok(&["status"]);
    project.move_to("project");
    project.shell(Stage::Before, "tool hunter-01 > hunter-01.txt", Answer::No);
    let log = project.home.ok(&["audit", "--json"]);
    assert_has(&log, "> *********.txt");
    assert_lacks(log, "hunter");
}

#[test]
fn a_missed_command_has_its_offer_and_one_that_a_rule_asks_about_has_none() {
    let project = Project::new();
    let home = &project.home;
    project.rule("ask", "host/shell", &["command runs git push"]);
    home.ok(&["profile", "set", "default", "--unattended"]);
    let night = Conversation::open(home.agent_api(), home.path("project"));
    for command in ["make test && npm run lint", "git push origin topic"] {
        night.check(Stage::Asking, command).unwrap_err();
    }
    let missed = home.ok(&["audit", "--missed"]);
    let [_, allow, push, why] = Vec::from_iter(missed.lines())[..] else { panic!("{missed}") };
    assert_has(allow, "'host/shell' --where 'command runs");
    assert_has(push, "git push origin topic");
    assert_has(why, &format!("Rule {} asked", string(&last_call(home)["rule"])));

    Running::start(home.program("sh").args(["-c", allow])).finish().ok();
    night.check(Stage::Asking, "make test && npm run lint").unwrap();
    for other in ["make install", "make test destroy"] {
        night.check(Stage::Asking, other).unwrap_err();
    }
    assert_has(home.ok(&["rules"]), "harmless");
}

#[test]
fn summaries_can_be_switched_off() {
    let project = Project::new();
    let home = &project.home;
    home.configure(|config| {
        config + "[audit]\nsummaries = false\n[profiles.default]\nunattended = true\n"
    });
    let night = Conversation::open(home.agent_api(), home.path("project"));
    night.check(Stage::Asking, "make release-notes").unwrap_err();
    assert_eq!(last_call(home)["tool"], "shell");
    assert_lacks(home.ok(&["audit", "--json"]), "release-notes");
}
