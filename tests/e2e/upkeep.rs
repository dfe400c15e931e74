//! What `status` says of a server's health, and `disable`, `enable`, `restart` and `sessions`.

use crate::harness::*;

#[test]
fn a_disabled_server_stops_and_loses_its_tools_but_not_its_rules() {
    let home = Home::new();
    let (kit, mut agent) = (Fixture::allowed(&home, "kit", &[], &[]), Agent::legacy(&home));
    let (tools, config) = (agent.tools(), home.config());
    home.ok(&["disable", "kit"]);
    agent.next("notifications/tools/list_changed");
    assert_eq!(
        (agent.tools().len(), kit.living(), &home.server("kit")["state"]),
        (0, 0, &json!("disabled"))
    );
    assert_has(home.fails(&["call", "kit/echo"], 4), "disabled");
    assert_has(home.fails(&["restart", "kit"], 4), "gatepost enable kit");
    home.ok(&["daemon", "stop"]);
    assert_eq!((agent.tools().len(), kit.pids().len()), (0, 1));

    home.ok(&["enable", "kit"]);
    assert_eq!((agent.tools(), home.config()), (tools, config));
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    assert_has(json!(home.audit(&[])), "disabled kit");
}

#[test]
fn a_waiting_call_ends_when_its_server_is_disabled() {
    let home = Home::new();
    let (kit, mut agent) = (Fixture::add(&home, "kit", &[], &[]), Agent::legacy(&home));
    let call = agent.begin("echo", json!({}));
    home.approvals(1);
    home.ok(&["disable", "kit"]);
    assert_has(agent.response(call), "disabled");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn a_disabled_api_gives_no_token_and_takes_no_fetch_and_keeps_its_sign_in() {
    let (mock, home) = Mock::signed_in(Home::new());
    let token = home.ok(&["token", "crm"]);
    home.ok(&["disable", "crm"]);
    let requests = mock.all_seen().len();
    for command in [&["token", "crm"][..], &["fetch", &mock.url("/api/notes")], &["login", "crm"]] {
        assert_has(home.fails(command, 4), "disabled");
    }
    assert_eq!(
        (mock.all_seen().len(), &home.slot("crm")["state"]),
        (requests, &json!("signed_in"))
    );
    home.ok(&["enable", "crm"]);
    assert_eq!(home.ok(&["token", "crm"]), token);
}

#[test]
fn a_restart_replaces_the_process_and_says_why_if_it_cannot() {
    let home = Home::new();
    let script =
        format!("test -e broken && echo out of cheese >&2 && exit 1; exec '{FIXTURE_SERVER}'");
    home.ok(&["add", "kit", "--cwd", &home.path(""), "--", "sh", "-c", &script]);
    home.ok(&["allow", "kit/whoami"]);
    let mut agent = Agent::legacy(&home);
    let first = agent.whoami()["pid"].take();
    home.ok(&["restart", "kit"]);
    assert!(agent.whoami()["pid"] != first && !is_alive(first.as_u64().unwrap()));

    home.write("broken", "");
    assert_has(home.fails(&["restart", "kit"], 1), "out of cheese");
    assert_has(home.server("kit")["log"].to_string(), "out of cheese");
    assert_has(home.ok(&["status"]), "out of cheese");
    assert_lacks(home.agent_api().get("/v1/tools").body, "out of cheese");
}

#[test]
fn a_url_server_that_goes_down_is_failing_through_a_restart_of_the_daemon_until_it_answers() {
    let (mut mock, home) = (Mock::start(), Home::new());
    home.run(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.ok(&["allow", "notes/*"]);
    let call = || home.run(&["call", "notes/add_note", "text=a"]);
    call().ok();
    mock.stop();
    call().fails(5);
    for _ in 0..2 {
        let server = home.server("notes");
        assert_eq!(
            (&server["state"], &server["error"]["code"]),
            (&json!("skipped"), &json!("server_unavailable"))
        );
        assert_has(&server["tools"], "add_note");
        home.ok(&["daemon", "stop"]);
    }
    mock.resume();
    call().ok();
    assert_eq!(home.server("notes")["state"], "attached");

    mock.always("/mcp", Act::challenge(401, "Bearer error=\"invalid_token\""));
    call().fails(3);
    assert_eq!(home.server("notes")["error"]["code"], "sign_in_required");
}

#[test]
fn a_key_that_is_refused_shows_in_the_status() {
    let (mock, home) = Mock::added(Home::new(), &["--header", "Authorization: Bearer old"]);
    home.run(&["fetch", &mock.url("/api/notes")]);
    assert_has(&home.slot("crm")["warning"], "refused its configured credential");
}

#[test]
fn sessions_lists_the_connected_agents_and_ends_one() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    assert_eq!(home.json("sessions"), json!({ "sessions": [], "quiet": [], "running": [] }));
    let mut agent = Agent::with_flags(&home, &["--mode", "ask"]);
    let call = agent.begin("echo", json!({}));
    home.approvals(1);
    let session = home.json("sessions")["sessions"][0].take();
    assert_eq!(
        [&session["client"], &session["profile"], &session["waiting"]],
        [&json!("test agent"), &json!("default"), &json!(1)]
    );
    assert_has(home.ok(&["sessions"]), "test agent");
    home.ok(&["sessions", "end", &string(&session["id"])]);
    agent.response(call);
    home.approvals(0);
    home.fails(&["sessions", "end", &string(&session["id"])], 1);
}
