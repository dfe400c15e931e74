//! `gatepost mcp` outlives the daemon.

use crate::harness::*;

#[test]
fn a_call_in_flight_has_an_unknown_outcome_and_the_next_one_works() {
    let endings: [fn(&Home); 2] = [Home::kill_daemon, |home| drop(home.ok(&["daemon", "stop"]))];
    for (era, end) in Era::BOTH.into_iter().flat_map(|era| endings.map(|end| (era, end))) {
        let home = Home::new();
        let kit = Fixture::allowed(&home, "kit", &[], &[]);
        let mut agent = Agent::of(&home, era);
        let call = agent.begin("hang", json!({}));
        wait_until("the call", || kit.calls() == 1);
        end(&home);
        assert_has(agent.response(call).to_string().to_lowercase(), "outcome unknown");

        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
        assert_eq!(kit.calls(), 2);
        assert!(agent.leftovers().iter().all(|message| message["id"].is_null()));
    }
}

#[test]
fn a_stopped_daemon_stays_stopped_until_the_agent_needs_it() {
    let home = Home::new();
    let mut agent = Agent::legacy(&home);
    home.ok(&["daemon", "stop"]);
    wait_until("the bridge to notice", || agent.request("ping", json!({}))["result"] == json!({}));
    agent.notify("notifications/roots/list_changed", json!({}));
    assert_has(home.run(&["daemon", "stop"]).stderr, "not running");
    assert!(agent.tools().is_empty());
}

#[test]
fn subscriptions_come_back_with_the_daemon() {
    for era in Era::BOTH {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &[], &[]);
        let mut agent = Agent::of(&home, era);
        agent.watch("test://note");
        home.ok(&["daemon", "stop"]);
        home.ok(&["daemon", "start"]);
        agent.next("notifications/tools/list_changed");
        wait_until("an update", || {
            agent.call("touch", json!({ "uri": "test://note" }));
            let heard = json!(agent.leftovers()).to_string();
            assert!(!heard.contains("acknowledged") && !heard.contains("\"result\""), "{heard}");
            heard.contains("resources/updated")
        });
    }
}

#[test]
fn a_new_daemon_is_told_the_restrictions_and_knows_no_session_answers() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    Fixture::allowed(&home, "other", &[], &[]);
    let mut strict = Agent::with_flags(&home, &["--mode", "read-only"]);
    let mut narrow = Agent::with_flags(&home, &["--server", "kit", "--prefix"]);
    let call = narrow.begin("kit_echo", json!({}));
    home.ok(&["approve", &home.approval(), "--session"]);
    narrow.response(call);
    home.kill_daemon();

    assert!(strict.tools().is_empty());
    assert!(narrow.call("other_echo", json!({}))["error"].is_object());
    narrow.begin("kit_echo", json!({}));
    assert_eq!((&home.approvals(1)[0]["client"], kit.calls()), (&json!("test agent"), 1));
}

#[test]
fn a_late_answer_to_the_old_daemon_is_not_taken_for_one_to_the_new() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    agent.begin("work", json!({ "ask": "form" }));
    let old = agent.next("elicitation/create");
    home.kill_daemon();
    assert_eq!(agent.next("notifications/cancelled")["params"]["requestId"], old["id"]);

    let call = agent.begin("work", json!({ "ask": "form" }));
    let new = agent.next("elicitation/create");
    agent.answer(&old, json!({ "action": "accept" }));
    agent.answer(&new, json!({ "action": "decline" }));
    assert_has(text_of(&agent.response(call)), "decline");
}

#[test]
fn a_daemon_that_cannot_start_again_is_an_error_for_that_request_only() {
    let home = Home::new();
    let mut agent = Agent::legacy(&home);
    home.ok(&["daemon", "stop"]);
    home.write("gatepost/config.toml", "\nmistake");
    assert_has(&agent.request("tools/list", json!({}))["error"]["message"], "line 2");
    home.write("gatepost/config.toml", "");
    assert!(agent.tools().is_empty());
}

#[test]
fn requests_that_were_piped_in_are_answered_before_the_bridge_exits() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("echo", json!({}));
    agent.hang_up();
    assert_eq!((text_of(&agent.response(call)), agent.exit_code()), ("{}".to_owned(), Some(0)));
    wait_until("its session to end", || home.json("status")["daemon"]["sessions"] == 0);
}

#[test]
fn a_server_that_was_removed_meanwhile_does_not_cost_the_agent_the_others() {
    let home = Home::new();
    ["gone", "kit"].into_iter().for_each(|label| drop(Fixture::allowed(&home, label, &[], &[])));
    let mut agent = Agent::with_flags(&home, &["--server", "gone", "--server", "kit"]);
    home.ok(&["remove", "gone"]);
    home.ok(&["daemon", "stop"]);
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
}
