//! One yes runs one call, and a rule holds on every way in.

use std::thread;

use crate::harness::*;

#[test]
fn a_call_that_ran_is_not_sent_again_whatever_its_error_says() {
    let home = Home::new();
    let shop = SessionServer::added(&home, &["charge"], &[]);
    shop.state().forgotten = Forgotten::BadRequest;
    let mut agent = Agent::legacy(&home);
    let say = "charged, but no checkout session ID was found";
    for (runs, (status, forget)) in (1..).zip([(400, false), (200, false), (400, true)]) {
        let call = agent.begin("charge", json!({ "status": status, "say": say, "forget": forget }));
        home.approve();
        assert_has(agent.response(call), say);
        let state = shop.state();
        assert_eq!((state.runs.len(), state.sessions), (runs, 1));
    }
}

#[test]
fn leave_that_is_taken_back_while_a_call_reconnects_does_not_run_it() {
    for by_session_answer in [false, true] {
        let home = Home::new();
        let shop = SessionServer::added(&home, &["charge"], &[]);
        let mut agent = Agent::legacy(&home);
        let first = agent.begin("charge", json!({}));
        home.ok(&[
            "approve",
            &home.approval(),
            if by_session_answer { "--session" } else { "--always" },
        ]);
        agent.response(first);

        shop.forget(Forgotten::NotFound);
        let (greeting, call) = (shop.hold_greeting(), agent.begin("charge", json!({})));
        wait_until("the new greeting", || shop.state().sessions == 2);
        home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
        greeting.open();
        wait_until("the question", || {
            shop.state().runs.len() > 1 || home.json("pending")["approvals"] != json!([])
        });
        assert_eq!(shop.state().runs.len(), 1);
        home.approve();
        assert_eq!(text_of(&agent.response(call)), "done");
    }
}

#[test]
fn a_block_that_is_made_while_a_token_is_refreshed_stops_the_resend() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.ok(&["allow", "notes/*"]);
    for (command, pattern) in
        [(["fetch", &*mock.url("/api/x")], "crm/GET:*"), (["call", "notes/add_note"], "notes/*")]
    {
        let (refresh, earlier) = (Gate::default(), mock.refreshes());
        mock.sample.books().access.clear();
        mock.always("/token", Act::Hold(refresh.clone()));
        let sent = home.start(&command);
        wait_until("the refresh", || mock.refreshes() > earlier);
        home.ok(&["block", pattern]);
        refresh.open();
        assert_has(sent.finish().fails(4), "blocked");
    }
    let calls = mock.seen("/mcp").iter().filter(|sent| sent.body.contains("tools/call")).count();
    assert_eq!((mock.seen("/api/x").len(), calls), (1, 1));
}

#[test]
fn a_block_covers_the_sign_in_tool_and_an_agents_own_request_for_a_sign_in() {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "crm", &mock.url("/mcp")]);
    home.ok(&["block", "crm/*"]);
    assert_has(text_of(&Agent::legacy(&home).call("crm_sign_in", json!({}))), "blocked");
    assert_eq!(
        home.agent_api().post("/v1/consents", json!({ "label": "crm" })).error_code(),
        "forbidden"
    );
    assert!(mock.seen("/register").is_empty());
    assert_eq!(home.json("pending")["consents"], json!([]));
    let refused = home.audit(&["--decision", "blocked"]);
    assert_eq!(
        Vec::from_iter(refused.iter().map(|entry| &entry["tool"])),
        ["crm_sign_in", "sign_in"]
    );
    home.login(&["crm"]);
}

#[test]
fn stateless_callers_that_wait_for_one_server_each_ask_under_their_own_name() {
    let home = Home::new();
    let shop = SessionServer::added(&home, &["charge"], &[]);
    let url = home.ok(&["endpoint"]);
    home.ok(&["daemon", "stop"]);
    let greeting = shop.hold_greeting();
    home.ok(&["daemon", "start"]);
    let call = |name: &str| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": name, "version": "1" },
        });
        let params = json!({ "name": "charge", "arguments": { "from": name }, "_meta": meta });
        let headers = [
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", "charge"),
        ];
        let message =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        Web::default().send("POST", &url, &headers, &message.to_string());
    };
    thread::scope(|scope| {
        for name in ["first", "second", "third"] {
            scope.spawn(move || call(name));
        }
        wait_until("the greeting", || shop.state().sessions == 2);
        home.json("status");
        greeting.open();
        let approvals = home.approvals(3);
        approvals.iter().for_each(|it| drop(home.ok(&["deny", &string(&it["id"])])));
        approvals.iter().for_each(|it| assert_eq!(it["client"], it["arguments"]["from"]));
    });
}

#[test]
fn a_call_that_waits_when_the_daemon_stops_is_told_that_it_did_not_run() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut agents = Era::BOTH.map(|era| Agent::of(&home, era));
    let calls = agents.each_mut().map(|agent| agent.begin("echo", json!({})));
    let by_command = home.start(&["call", "kit/echo"]);
    home.approvals(3);
    home.ok(&["daemon", "stop"]);
    for (agent, call) in agents.iter_mut().zip(calls) {
        assert_has(agent.response(call), "did not run");
    }
    assert_has(by_command.finish().stderr, "did not run");
}

#[test]
fn a_server_that_repeats_its_credential_shows_it_to_nobody() {
    const KEY: &str = "precious/key+0123456789abcdef";
    let home = Home::new();
    let shop = SessionServer::added(&home, &["charge"], &["--bearer", KEY]);
    home.ok(&["allow", "shop/*"]);
    let mut agent = Agent::legacy(&home);
    for status in [Value::Null, json!(200), json!(400)] {
        let said = agent.call("charge", json!({ "say": "got AUTHORIZATION.", "status": status }));
        assert_has(&said, "got ****");
        assert_lacks(&said, "0123456789");
    }
    shop.mock.on("/mcp", |sent| {
        Act::text(200, &format!("refused {}", sent.header("authorization").unwrap()))
    });
    agent.call("charge", json!({}));
    assert_has(home.ok(&["logs", "shop"]), "refused ****");

    home.ok(&[
        "add",
        "api",
        &shop.mock.url("/api"),
        "--api",
        "--basic",
        "user:a-long-enough-password",
    ]);
    shop.mock.on("/api", |sent| {
        let header = sent.header("authorization").unwrap().to_owned();
        Act::Reply(
            200,
            vec![("x-echo", header.clone())],
            format!("{header} a-long-enough-password"),
        )
    });
    let fetched = home.ok(&["fetch", "-i", &shop.mock.url("/api")]);
    ["dXNlcj", "password"].iter().for_each(|part| assert_lacks(&fetched, part));
}
