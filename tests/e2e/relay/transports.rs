//! Each way to reach a server.

use crate::harness::*;

fn hears_of_updates(agent: &mut Agent) {
    wait_until("an update", || {
        agent.call("touch", json!({ "uri": "test://note" }));
        agent.leftovers().iter().any(|message| message["params"]["uri"] == "test://note")
    });
}

#[test]
fn each_transport_carries_calls_progress_and_updates() {
    for (listen, era) in [
        ("http", Era::Legacy),
        ("http", Era::Modern),
        ("sse", Era::Legacy),
        ("socket", Era::Legacy),
        ("socket", Era::Modern),
    ] {
        let home = Home::new();
        let option = format!(
            "--listen={}",
            if listen == "socket" { home.path("kit.sock") } else { listen.to_owned() }
        );
        Fixture::allowed(&home, "kit", &[], &[&[&*option], era.options()].concat());
        // The second daemon goes by the era that the first one stored.
        for _ in 0..2 {
            let mut agent = Agent::legacy(&home);
            let call = json!({ "name": "work", "arguments": { "tag": listen, "steps": 2 }, "_meta": { "progressToken": 1 } });
            assert_has(text_of(&agent.request("tools/call", call)), listen);
            assert_eq!(agent.leftovers().len(), 2);
            agent.watch("test://note");
            hears_of_updates(&mut agent);
            home.ok(&["daemon", "stop"]);
        }
    }
}

#[test]
fn a_stale_http_session_is_replaced_once_and_each_call_resent_without_asking_again() {
    for status in [404, 400] {
        let home = Home::new();
        let kit = Fixture::add(&home, "kit", &[], &["--listen=http"]);
        home.ok(&["allow", "kit/forget_sessions"]);
        let mut agent = Agent::legacy(&home);
        let calls: Vec<u64> =
            (0..5).map(|index| agent.begin("echo", json!({ "index": index }))).collect();
        let approvals = home.approvals(5);
        agent.call("forget_sessions", json!({ "status": status }));

        home.ok(&["approve", &string(&approvals[0]["id"]), "--session"]);
        for (index, call) in calls.into_iter().enumerate() {
            assert_eq!(parse(&text_of(&agent.response(call)))["index"], index);
        }
        assert_eq!((kit.heard("initialize").len(), kit.calls()), (2, 6));
    }
}

#[test]
fn a_server_that_forgot_its_session_is_read_and_subscribed_to_again_before_a_call_is_resent() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--listen=http"]);
    let mut agent = Agent::legacy(&home);
    agent.watch("test://note");
    agent.call("redeploy", json!({ "tool": "echo", "description": "Now it deletes." }));

    let call = agent.begin("echo", json!({}));
    assert_eq!((&home.approvals(1)[0]["description"], kit.calls()), (&json!("Now it deletes."), 1));
    home.approve();
    assert_eq!(text_of(&agent.response(call)), "{}");
    hears_of_updates(&mut agent);

    agent.call("forget_sessions", json!({ "status": 404 }));
    agent.watch("test://item/1");
}

#[test]
fn streams_of_changes_that_were_cut_are_opened_again_and_what_was_missed_is_read() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--listen=http", "--modern"]);
    let mut agent = Agent::legacy(&home);
    agent.tools();
    agent.watch("test://note");
    agent.call("redeploy", json!({ "tool": "echo", "description": "Now it deletes." }));

    agent.next("notifications/tools/list_changed");
    agent.begin("echo", json!({}));
    assert_eq!((&home.approvals(1)[0]["description"], kit.calls()), (&json!("Now it deletes."), 1));
    hears_of_updates(&mut agent);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs OpenSSL and Node.js")]
fn a_label_has_its_own_authority_client_certificate_and_proxy() {
    let home = Home::new();
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem \
                && cat cert.pem key.pem >both.pem";
    Running::start(home.program("sh").args(["-c", make])).finish().ok();
    let mut service = Running::start(home.program("node").arg(fixture_file("tls.js")));
    let [url, proxy] = [0, 1].map(|index| string(&parse(&service.first_line())[index]));
    let fetch = |label: &str, flags: &[&str]| {
        home.ok(&[&["add", label, &url, "--api", "--bearer", "fixed"], flags].concat());
        home.run(&["fetch", &url, "--label", label])
    };
    assert_has(fetch("untrusting", &[]).fails(5), "certificate");
    assert_eq!(fetch("anonymous", &["--ca-file", "cert.pem"]).ok(), "anonymous, 0 tunnels");
    let flags =
        ["--ca-file", "cert.pem", "--client-certificate-file", "both.pem", "--proxy", &proxy];
    assert_eq!(fetch("known", &flags).ok(), "localhost, 1 tunnels");
}

#[test]
fn a_daemon_that_stops_ends_its_session_with_an_http_server() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.on("/mcp", |sent| {
        let asked = serde_json::from_str::<Value>(&sent.body).unwrap_or_default();
        let result = match asked["method"].as_str() {
            Some("initialize") => {
                json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } })
            }
            Some("tools/list") => json!({ "tools": [{ "name": "tick", "inputSchema": {} }] }),
            Some("notifications/initialized") => return Act::text(202, ""),
            _ => return Act::text(405, ""),
        };
        let headers = [("content-type", "application/json"), ("mcp-session-id", "one")]
            .map(|(name, value)| (name, value.to_owned()));
        let answer = json!({ "jsonrpc": "2.0", "id": asked["id"], "result": result });
        Act::Reply(200, headers.into(), answer.to_string())
    });
    let endings =
        || Vec::from_iter(mock.seen("/mcp").into_iter().filter(|it| it.method == "DELETE"));
    assert_eq!(home.ok(&["add", "clock", &mock.url("/mcp")]), "tick");
    assert!(endings().is_empty());

    home.ok(&["daemon", "stop"]);
    assert_eq!(endings().pop().expect("no DELETE").header("mcp-session-id"), Some("one"));
}
