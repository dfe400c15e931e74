//! A person's first day, with each agent.

use std::path::Path;

use super::*;

for_agents!(from_setup_through_every_answer_and_back);

fn from_setup_through_every_answer_and_back(agent: Real) {
    let home = home_of(&[agent]);
    let provider = Oidc::start(&home, &[]);
    home.write("project/note.txt", "the gate is green");
    agent.add(&home, "files", &files_server(&home.path("project")));
    agent.add(&home, "tracker", &[provider.url("/mcp")]);
    let servers = || agent.servers_in(&home.value(agent.file()));
    let before = servers();

    assert_has(setup(&home), "gatepost login tracker");
    home.login(&["tracker"]);
    setup(&home);
    home.ok(&["logout", "tracker"]);
    home.ok(&["allow", "files/read_text_file"]);

    let mut turn = Turn::start(agent, &home);
    turn.await_tool("files", "read_text_file");
    let note = json!({ "path": home.path("project/note.txt") });
    assert_has(turn.call("files", "read_text_file", note.clone()), "the gate is green");
    a_yes_runs_the_call_and_a_no_reaches_the_model(&home, &mut turn);
    a_late_yes_is_used_by_the_repeated_call(&home, &mut turn);
    a_restart_of_the_daemon_costs_only_the_waiting_call(&home, &mut turn);
    assert_has(turn.call("files", "read_text_file", note.clone()), "the gate is green");
    the_person_signs_in_and_the_model_gets_the_tools(&home, turn);

    home.ok(&["setup", "--undo"]);
    assert_eq!(servers(), before);
    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    turn.await_tool("files", "read_text_file");
    assert_has(turn.call("files", "read_text_file", note), "the gate is green");
    assert_eq!(home.json("status")["daemon"]["sessions"], 0);
}

fn begin_directory(home: &Home, turn: &mut Turn, name: &str) -> impl Fn() -> bool + use<> {
    let path = home.path(&format!("project/{name}"));
    turn.begin("files", "create_directory", json!({ "path": path }));
    move || Path::new(&path).exists()
}

fn a_yes_runs_the_call_and_a_no_reaches_the_model(home: &Home, turn: &mut Turn) {
    let is_made = begin_directory(home, turn, "approved");
    assert_eq!(home.approvals(1)[0]["profile"], turn.agent.profile());
    assert!(!is_made());
    home.approve();
    assert_has(turn.result(), "Successfully created directory");
    assert!(is_made());

    let is_made = begin_directory(home, turn, "denied");
    home.ok(&["deny", &home.approval(), "--reason", "keep to one directory"]);
    assert_has(turn.result(), "keep to one directory");
    assert!(!is_made());
}

fn a_late_yes_is_used_by_the_repeated_call(home: &Home, turn: &mut Turn) {
    let profile = turn.agent.profile();
    home.ok(&["profile", "set", profile, "--approval-wait", "200ms"]);
    let is_made = begin_directory(home, turn, "late");
    assert_has(turn.result(), "repeat the call with exactly the same arguments");
    home.approve();
    assert!(!is_made());
    let is_made = begin_directory(home, turn, "late");
    assert_has(turn.result(), "Successfully created directory");
    assert!(is_made());
    home.ok(&["profile", "set", profile, "--approval-wait", "50s"]);
}

fn a_restart_of_the_daemon_costs_only_the_waiting_call(home: &Home, turn: &mut Turn) {
    let is_made = begin_directory(home, turn, "cut-off");
    home.approval();
    home.kill_daemon();
    assert_has(turn.result(), "Gatepost stopped before this request was answered");
    assert!(!is_made());
}

fn the_person_signs_in_and_the_model_gets_the_tools(home: &Home, mut turn: Turn) {
    let agent = turn.agent;
    home.ok(&["profile", "set", agent.profile(), "--approval-wait", "200ms"]);
    turn.await_tool("tracker", "tracker_sign_in");
    let told = turn.call("tracker", "tracker_sign_in", json!({}));
    assert_has(&told, "gatepost login tracker");
    assert_eq!(told.contains("restart"), agent == Real::Codex, "{told}");
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    home.ok(&["allow", "tracker/whoami"]);
    if agent == Real::Codex {
        assert_has(turn.call("tracker", "tracker_sign_in", json!({})), "restart this agent");
        turn.end();
        turn = Turn::start(agent, home);
    }
    turn.await_tool("tracker", "whoami");
    assert_has(turn.call("tracker", "whoami", json!({})), "You are alice.");
    turn.end();
}
