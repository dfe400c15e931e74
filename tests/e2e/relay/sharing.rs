//! Who shares a process, and whose a server's request is.

use std::fs;

use crate::harness::*;

fn in_project(home: &Home, project: &str, capabilities: Value) -> Agent {
    fs::create_dir_all(home.path(project)).unwrap();
    let mut command = home.command(&["mcp"]);
    command.current_dir(home.path(project));
    Agent::start(command, Era::Legacy, capabilities)
}

#[test]
fn a_shared_server_is_greeted_once_and_told_of_no_roots() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let seen = Era::BOTH.map(|era| Agent::of(&home, era).whoami());
    assert_eq!((&seen[0], kit.heard("initialize").len()), (&seen[1], 1));
    assert_eq!(
        seen[0]["capabilities"],
        json!({ "sampling": {}, "elicitation": { "form": {}, "url": {} } })
    );
}

#[test]
fn a_server_of_2026_gets_each_callers_own_capabilities() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &["--modern"]);
    for (era, own) in Era::BOTH.into_iter().zip([json!({ "sampling": {} }), json!({ "roots": {} })])
    {
        assert_eq!(
            Agent::start(home.command(&["mcp"]), era, own.clone()).whoami()["capabilities"],
            own
        );
    }
}

#[test]
fn each_workspace_has_its_own_process_directory_and_root() {
    for era in Era::BOTH {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &["--share", "workspace"], era.options());
        let mut agents = ["one", "two", "one"].map(|project| in_project(&home, project, json!({})));
        let seen = agents.each_mut().map(Agent::whoami);
        assert_eq!(
            [&seen[0]["cwd"], &seen[1]["cwd"]],
            [&json!(home.path("one")), &json!(home.path("two"))]
        );
        assert!(seen[0]["pid"] == seen[2]["pid"] && seen[0]["pid"] != seen[1]["pid"]);
        let roots = text_of(&agents[1].call("work", json!({ "ask": "roots" })));
        assert_has(roots, &format!("file://{}", home.path("two")));
    }
}

#[test]
fn a_session_has_its_own_process_which_ends_with_it_and_asks_it_for_roots() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &["--share", "session"], &[]);
    let [mut first, mut second] =
        [(); 2].map(|()| in_project(&home, "one", json!({ "roots": {} })));
    let (leaving, staying) =
        (first.whoami()["pid"].as_u64().unwrap(), second.whoami()["pid"].take());
    assert_ne!(staying, leaving);

    let call = second.begin("work", json!({ "ask": "roots" }));
    let question = second.next("roots/list");
    second.answer(&question, json!({ "roots": [{ "uri": "file:///own" }] }));
    assert_has(text_of(&second.response(call)), "file:///own");

    first.hang_up();
    assert_eq!(first.exit_code(), Some(0));
    wait_until("its process to end", || kit.living() == 1 && !is_alive(leaving));
}

#[test]
fn a_request_that_could_be_either_sessions_is_refused_with_a_hint() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let (mut waiting, mut asking) = (Agent::legacy(&home), Agent::legacy(&home));
    let hanging = waiting.begin("hang", json!({}));
    wait_until("the first call", || kit.calls() == 1);
    let ask = json!({ "tag": "whose?", "ask": "form" });
    assert_has(text_of(&asking.call("work", ask.clone())), "share = ");

    // A server may go on with a call that was cancelled.
    waiting.cancel(hanging);
    wait_until("the cancellation", || kit.heard("notifications/cancelled").len() == 1);
    assert_has(text_of(&asking.call("work", ask)), "share = ");
    waiting.tools();
    assert!(waiting.leftovers().is_empty() && asking.leftovers().is_empty());
}

#[test]
fn over_http_a_request_goes_to_the_call_on_whose_stream_it_came() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--listen=http"]);
    let (mut waiting, mut asking) = (Agent::legacy(&home), Agent::legacy(&home));
    waiting.begin("hang", json!({}));
    wait_until("the first call", || kit.calls() == 1);
    asking.begin("work", json!({ "tag": "mine", "ask": "form" }));
    assert_eq!(asking.next("elicitation/create")["params"]["message"], "mine");
}

#[test]
fn what_the_calling_session_cannot_answer_is_refused() {
    for era in Era::BOTH {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &[], era.options());
        let result = Agent::with_flags(&home, &[]).call("work", json!({ "ask": "sampling" }));
        assert_has(text_of(&result), "does not support sampling/createMessage");
    }
}

#[test]
fn a_stuck_agent_holds_up_nobody() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let mut stuck = Agent::legacy(&home);
    let calls = [(); 8].map(|()| {
        stuck.begin("work", json!({ "tag": "x".repeat(1 << 20), "until": home.path("go") }))
    });
    wait_until("its calls", || kit.heard("large").len() == calls.len());
    signal(stuck.pid(), rustix::process::Signal::STOP);
    home.write("go", "");

    let mut other = Agent::legacy(&home);
    assert!((0..50).all(|_| text_of(&other.call("echo", json!({}))) == "{}"));
    signal(stuck.pid(), rustix::process::Signal::CONT);
    assert!(calls.into_iter().all(|call| text_of(&stuck.response(call)).len() > 1 << 20));
}

#[test]
fn a_stuck_server_holds_up_nobody_and_its_queue_has_a_bound() {
    let home = Home::new();
    Fixture::allowed(&home, "stuck", &[], &[]);
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::with_flags(&home, &["--prefix"]);
    agent.call("stuck_stop_reading", json!({}));
    let filler = "x".repeat(60 << 20);
    for id in 101..=105 {
        agent.write(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"stuck_measure","arguments":{{"filler":"{filler}"}}}}}}"#));
    }
    assert_has(text_of(&agent.response(105)), "its queue is full");
    assert_eq!(text_of(&agent.call("kit_echo", json!({}))), "{}");
}

#[test]
fn a_call_that_outlasts_its_timeout_is_cancelled_at_the_server() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &["--call-timeout", "200ms"], &[]);
    assert_has(home.fails(&["call", "kit/hang"], 1), "outcome unknown");
    wait_until("the cancellation", || kit.heard("notifications/cancelled").len() == 1);
}

#[test]
fn a_question_outlasts_another_call_of_its_session() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let asking = agent.begin("work", json!({ "ask": "form", "until": home.path("ask") }));
    let newer = agent.begin("work", json!({ "until": home.path("end") }));
    wait_until("both calls", || kit.calls() == 2);
    home.write("ask", "");
    let question = agent.next("elicitation/create");
    home.write("end", "");
    agent.response(newer);
    agent.answer(&question, json!({ "action": "accept" }));
    assert_has(text_of(&agent.response(asking)), "accept");
}

#[test]
fn the_end_of_a_url_elicitation_is_told_to_the_session_that_was_asked() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let [mut asked, mut other] = [(); 2].map(|()| {
        Agent::start(home.command(&["mcp"]), Era::Legacy, json!({ "elicitation": { "url": {} } }))
    });
    let params = json!({ "mode": "url", "url": "https://pay.example.test", "message": "Pay", "elicitationId": "e1" });
    let call = asked
        .begin("ask", json!({ "request": { "method": "elicitation/create", "params": params } }));
    let question = asked.next("elicitation/create");
    asked.answer(&question, json!({ "action": "accept" }));
    asked.response(call);

    let method = "notifications/elicitation/complete";
    other.call("announce", json!({ "method": method, "params": { "elicitationId": "e1" } }));
    assert_eq!(asked.next(method)["params"], json!({ "elicitationId": "e1" }));
    assert!(other.leftovers().is_empty());
}

#[test]
fn a_burst_of_updates_reaches_an_agent_that_reads() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    agent.watch("test://note");
    agent.begin("touch", json!({ "uri": "test://note", "times": 3000 }));
    for _ in 0..3000 {
        assert_eq!(agent.next("notifications/resources/updated")["params"]["uri"], "test://note");
    }
}
