//! HTTP servers that do not do as the protocol says, and the networks before them.

use crate::harness::*;

#[test]
fn a_forgotten_session_is_renewed_however_it_is_refused_and_a_call_resent_only_if_it_cannot_have_run()
 {
    let home = Home::new();
    let shop = SessionServer::added(&home, &["charge"], &[]);
    home.ok(&["allow", "shop/*"]);
    let mut agent = Agent::legacy(&home);
    for how in [Forgotten::NotFound, Forgotten::BadRequest] {
        shop.forget(how);
        let calls = [(); 8].map(|()| agent.begin("charge", json!({})));
        calls
            .into_iter()
            .for_each(|call| assert_eq!(text_of(&agent.response(call)), "done", "{how:?}"));
    }
    assert!(
        home.audit(&["--kind", "call"])
            .iter()
            .any(|entry| entry["detail"].to_string().contains("forgotten"))
    );
    shop.forget(Forgotten::OkWithError);
    assert_has(agent.call("charge", json!({})), "Server not initialized");
    assert_eq!(shop.state().runs.len(), 16);
    assert_eq!(text_of(&agent.call("charge", json!({}))), "done");
    assert_eq!(shop.state().sessions, 4);
}

#[test]
fn the_stream_of_a_2025_server_is_opened_again_after_a_failure_and_the_lists_are_read() {
    let (home, shop) = (Home::new(), SessionServer::start(&["old"]));
    let (cut, ended) = (
        Gate::default(),
        Act::Reply(200, vec![("content-type", "text/event-stream".into())], String::new()),
    );
    let again = Gate::default();
    shop.state().streams = vec![
        Act::After(cut.clone(), ended.clone().into()),
        Act::text(502, ""),
        ended.clone(),
        Act::After(again.clone(), ended.into()),
    ];
    home.ok(&["add", "shop", &shop.mock.url("/mcp")]);
    home.ok(&["allow", "shop/*"]);
    let mut agent = Agent::legacy(&home);
    agent.tools();
    agent.call("old", json!({}));
    shop.state().tools[0]["name"] = "new".into();
    cut.open();
    agent.next("notifications/tools/list_changed");
    assert_eq!(agent.tools(), ["new"]);

    wait_until("the next stream", || shop.state().streams.is_empty());
    shop.state().tools[0]["name"] = "redeployed".into();
    shop.forget(Forgotten::NotFound);
    again.open();
    agent.next("notifications/tools/list_changed");
    assert_eq!(agent.tools(), ["redeployed"]);
}

#[test]
fn an_empty_cursor_is_a_cursor() {
    let (home, shop) = (Home::new(), Mock::start());
    shop.on("/mcp", |sent| {
        let asked = serde_json::from_str::<Value>(&sent.body).unwrap_or_default();
        let name = if asked["params"]["cursor"] == "" { "second" } else { "first" };
        let page = json!({ "tools": [{ "name": name, "inputSchema": {} }], "nextCursor": "" });
        match asked["method"] == "tools/list" {
            true => Act::json(200, json!({ "jsonrpc": "2.0", "id": asked["id"], "result": page })),
            false => Act::Pass,
        }
    });
    home.ok(&["add", "shop", &shop.url("/mcp")]);
    home.login(&["shop"]);
    assert_eq!(Agent::legacy(&home).tools(), ["first", "second"]);
}

#[test]
fn a_server_that_compresses_works_and_the_limit_counts_decoded_bytes() {
    let (home, shop) = (Home::new(), SessionServer::start(&["charge"]));
    shop.state().compresses = true;
    assert_eq!(home.ok(&["add", "shop", &shop.mock.url("/mcp")]), "charge");
    assert_eq!(shop.mock.seen("/mcp")[0].header("accept-encoding"), Some("identity"));
    home.ok(&["allow", "shop/*"]);
    let mut agent = Agent::legacy(&home);
    assert_has(
        text_of(&agent.call("charge", json!({ "say": "0".repeat(1024), "times": 65 << 10 }))),
        "64 MiB",
    );
    assert_eq!(text_of(&agent.call("charge", json!({}))), "done");
}

#[test]
fn an_allow_outlasts_another_order_of_a_set() {
    let (home, shop) = (Home::new(), SessionServer::start(&["charge"]));
    shop.state().tools[0]["inputSchema"]["required"] = json!(["a", "b"]);
    home.ok(&["add", "shop", &shop.mock.url("/mcp")]);
    home.ok(&["allow", "shop/*"]);
    home.configure(|config| config + "[profiles.default]\nunattended = true\n");
    for (required, code) in [(json!(["b", "a"]), 0), (json!(["b"]), 4)] {
        home.ok(&["daemon", "stop"]);
        shop.state().tools[0]["inputSchema"]["required"] = required;
        assert_eq!(home.run(&["call", "shop/charge"]).code, Some(code));
    }
}

#[test]
fn a_server_of_both_eras_is_reached_as_each_agent_would_reach_it_unless_its_revision_is_fixed() {
    let cases = [
        (&[][..], &["--listen=http"][..], ["2025-11-25", "2026-07-28"]),
        (&[], &[], ["2025-11-25", "2026-07-28"]),
        (&["--share", "session"], &[], ["2025-11-25", "2026-07-28"]),
        (&["--revision", "2025-06-18"], &["--listen=http"], ["2025-06-18"; 2]),
        (&["--revision", "2026-07-28"], &[], ["2026-07-28"; 2]),
    ];
    for (flags, options, expected) in cases {
        let home = Home::new();
        let kit = Fixture::allowed(&home, "kit", flags, &[options, &["--both"]].concat());
        let mut legacy = Agent::legacy(&home);
        assert_eq!(legacy.whoami()["revision"], expected[0], "{flags:?} {options:?}");
        wait_until("one process", || kit.living() == 1);
        assert_eq!(
            Agent::of(&home, Era::Modern).whoami()["revision"],
            expected[1],
            "{flags:?} {options:?}"
        );
        assert_eq!(legacy.whoami()["revision"], expected[0]);
    }
    assert_has(
        Home::new().fails(&["add", "kit", "--revision", "2025", "--", "true"], 2),
        "2025-11-25",
    );
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs OpenSSL and Node.js")]
fn a_default_self_signed_certificate_is_trusted_once_it_is_named_and_only_for_its_host() {
    let home = Home::new();
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem \
                && openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout other.key -out other.pem";
    Running::start(home.program("sh").args(["-c", make])).finish().ok();
    let mut service = Running::start(home.program("node").arg(fixture_file("tls.js")));
    let url = string(&parse(&service.first_line())[0]);
    let fetch = |label: &str, url: &str, flags: &[&str]| {
        home.ok(&[&["add", label, url, "--api", "--bearer", "fixed"], flags].concat());
        home.run(&["fetch", url, "--label", label])
    };
    assert_has(fetch("unnamed", &url, &[]).fails(5), "ca_file");
    assert_has(fetch("another", &url, &["--ca-file", "other.pem"]).fails(5), "certificate");
    assert_has(
        fetch("by-number", &url.replace("localhost", "127.0.0.1"), &["--ca-file", "cert.pem"])
            .fails(5),
        "certificate",
    );
    assert_eq!(fetch("named", &url, &["--ca-file", "cert.pem"]).ok(), "anonymous, 0 tunnels");
}
