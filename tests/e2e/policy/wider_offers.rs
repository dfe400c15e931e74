//! Taking an offer for all agents, or for all projects.

use crate::harness::*;

fn with_projects() -> Home {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    ["one", "two", ".ssh"].iter().for_each(|it| home.make_directory(it));
    home
}

fn agent_in(home: &Home, profile: &str, directory: &str) -> Agent {
    let mut bridge = home.command(&["mcp", "--profile", profile]);
    bridge.current_dir(home.path(directory));
    Agent::start(bridge, Era::Legacy, json!({}))
}

fn decision(home: &Home, profile: &str, directory: &str, arguments: &Value) -> String {
    let line = ["explain", "--json", "--profile", profile, "kit/echo", &arguments.to_string()];
    let explained = Running::start(home.command(&line).current_dir(home.path(directory)));
    string(&parse(&explained.finish().ok())["decision"])
}

#[test]
fn each_flag_widens_only_its_own_side_and_leaves_out_what_the_offer_does() {
    let home = with_projects();
    let write = |path: &str| json!({ "path": home.path(path), "content": "a" });
    let mut agent = agent_in(&home, "default", "one");
    for (flags, expected) in [
        (&["--all-agents"][..], ["runs", "asks", "asks"]),
        (&["--all-projects"], ["asks", "runs", "asks"]),
        (&["--all-agents", "--all-projects"], ["runs", "runs", "runs"]),
    ] {
        let call = agent.begin("echo", write("one/a.txt"));
        home.ok(&[&["approve", &home.approval(), "--similar"], flags].concat());
        agent.response(call);
        let decisions = [("other", "one"), ("default", "two"), ("other", "two")]
            .map(|(profile, at)| decision(&home, profile, at, &write(&format!("{at}/b.txt"))));
        assert_eq!(decisions, expected, "{flags:?}");

        let mut further = write("two/b.txt");
        further["force"] = true.into();
        for (directory, arguments) in [
            ("two", further),
            ("two", write("two/.git/hooks/pre-commit")),
            ("two", write("two/AGENTS.md")),
            ("two", write("elsewhere/b.txt")),
            (".ssh", write(".ssh/authorized_keys")),
            ("", write("notes.txt")),
        ] {
            assert_eq!(decision(&home, "default", directory, &arguments), "asks", "{arguments}");
        }
        home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    }
}

#[test]
fn an_offer_that_is_not_about_the_workspace_is_not_widened_to_all_projects() {
    let home = with_projects();
    let mut agent = agent_in(&home, "default", "one");
    agent.begin("echo", json!({ "path": home.path("two/a.txt") }));
    let id = home.approval();
    let refusal = home.fails(&["approve", &id, "--similar", "--all-projects"], 2);
    assert_has(refusal, "not about a project's workspace");
    home.fails(&["approve", &id, "--always", "--all-agents"], 2);
    assert_eq!((home.approval(), home.json("rules")["rules"].clone()), (id, json!([])));
}

#[test]
fn a_preview_names_the_very_calls_that_the_answer_then_lets_run() {
    let home = with_projects();
    let mut waiting = Vec::new();
    let places = [("default", "one"), ("other", "one"), ("other", "two"), ("other", ".ssh")];
    for (profile, directory) in places {
        let mut agent = agent_in(&home, profile, directory);
        let call = agent.begin("echo", json!({ "path": home.path(&format!("{directory}/a")) }));
        let id = string(&home.approvals(waiting.len() + 1).pop().unwrap()["id"]);
        waiting.push((agent, call, id));
    }
    let (api, route) = (home.control_api(), format!("/v1/approvals/{}", waiting[0].2));
    let preview = |answer: &Value| api.post(&format!("{route}/preview"), answer.clone()).json();
    assert_eq!(preview(&json!({ "similar": true }))["released"], json!([]));
    let for_all = preview(&json!({ "similar": true, "all_agents": true }));
    assert_eq!(for_all["released"], json!([waiting[1].2]));
    assert_eq!(for_all["words"], "Allow echo under ~/one, for all agents, from now on");

    let widest = json!({ "similar": true, "all_agents": true, "all_projects": true });
    assert_eq!(preview(&widest)["released"], json!([waiting[1].2, waiting[2].2]));
    assert_has(preview(&widest), "2 other waiting calls will run too, 2 from other agents (other)");
    assert_eq!(api.post(&format!("{route}/approve"), widest).status, 204);
    waiting[..3].iter_mut().for_each(|(agent, call, _)| drop(agent.response(*call)));
    assert_eq!(home.approval(), waiting[3].2);
}

#[test]
fn the_offer_for_a_shell_cannot_be_emptied_and_holds_for_all_projects_as_it_is() {
    let home = with_projects();
    let event = json!({
        "hook_event_name": "PermissionRequest", "session_id": "talk", "cwd": home.path("one"),
        "tool_name": "Bash", "tool_input": { "command": "make" },
    });
    let mut hook = home.start(&["hook", "claude-code"]);
    hook.feed(&event.to_string());
    let id = home.approval();
    let emptied = json!({ "similar": true, "conditions": [] });
    let refusal = home.control_api().post(&format!("/v1/approvals/{id}/approve"), emptied);
    assert_eq!(refusal.error_code(), "invalid_request");
    home.ok(&["approve", &id, "--similar", "--all-projects", "--all-agents"]);
    let rule = home.json("rules")["rules"][0].take();
    assert_eq!(
        (&rule["conditions"], &rule["profile"]),
        (&json!(["command runs make"]), &Value::Null)
    );
}
