use super::*;

const CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn every_kind_of_session_has_the_three_under_the_same_names_and_nothing_is_sent() {
    let (mock, home) = with_api();
    let sent = mock.all_seen().len();
    for era in Era::BOTH {
        assert_eq!(Agent::of(&home, era).tools(), TOOLS);
    }
    for flags in [&["--prefix"][..], &["--server", "erp"]] {
        assert_eq!(Agent::with_flags(&home, flags).tools(), TOOLS);
    }
    let listed = home.agent_api().get("/v1/tools").json();
    let classes = Vec::from_iter(items(&listed["tools"]).iter().map(|tool| string(&tool["class"])));
    assert_eq!(classes, ["read", "read", "unknown"]);
    for status in [&listed["servers"][0], &home.server("erp")] {
        assert_eq!((&status["api"], &status["tools"]), (&json!(true), &json!(TOOLS)));
    }
    assert_eq!(mock.all_seen().len(), sent);
}

#[test]
fn an_agent_is_told_when_the_tools_come_and_go() {
    let (mock, home) = (Mock::start(), Home::new());
    let mut agent = Agent::legacy(&home);
    assert_eq!(agent.tools(), [""; 0]);
    let mut now_has = |tools: &[&str]| {
        agent.next(CHANGED);
        assert_eq!(agent.tools(), tools);
    };
    home.ok(&["add", "erp", &mock.url("/api"), "--api"]);
    now_has(&TOOLS);
    home.ok(&["disable", "erp"]);
    now_has(&[]);
    home.ok(&["enable", "erp"]);
    now_has(&TOOLS);
    home.configure(|config| config.replace("tools = true", "tools = false"));
    now_has(&[]);
    assert_has(home.fails(&["call", "erp/erp_read", "path=Books"], 2), "--api-tools");
    home.configure(|config| config.replace("tools = false", "tools = true"));
    now_has(&TOOLS);
    home.ok(&["remove", "erp"]);
    now_has(&[]);
}

#[test]
fn a_tool_is_hidden_once_all_that_it_could_do_is_refused() {
    let (mock, home) = with_api();
    let mut reader = Agent::with_flags(&home, &["--mode", "read-only"]);
    assert_eq!(reader.tools(), TOOLS[..2]);
    let refused = reader.call("erp_write", json!({ "method": "DELETE", "path": "Books(1)" }));
    assert_has(error_of(&refused), "read-only");
    assert!(mock.seen("/api/Books(1)").is_empty());

    let mut agent = Agent::legacy(&home);
    for (block, left) in [
        ("erp/DELETE:*", &TOOLS[..]),
        ("erp/GET:/Salaries*", &TOOLS),
        ("erp/{POST,PUT,PATCH}:/*", &TOOLS[..2]),
        ("erp/*", &[]),
    ] {
        home.ok(&["block", block]);
        assert_eq!(agent.tools(), left, "{block}");
    }
}

#[test]
fn a_search_finds_the_tools_and_they_are_called_in_each_way() {
    let (mock, home) = with_api();
    mock.always("/api/Books", Act::json(200, json!([7])));
    let mut agent = Agent::with_flags(&home, &["--search", "--keep", "erp/describe"]);
    assert_eq!(agent.tools(), ["find_tools", "use_tool", "erp_describe"]);
    assert_has(&agent.request("tools/list", json!({}))["result"]["tools"][0]["description"], "erp");
    let found =
        parse(&text_of(&agent.call("find_tools", json!({ "query": "list records in erp" }))));
    assert_eq!(found["tools"][0]["name"], "erp_read");
    assert_has(&found["tools"][0]["description"], &mock.url("/api"));
    for name in ["erp_read", "erp/read"] {
        let used =
            agent.call("use_tool", json!({ "name": name, "arguments": { "path": "Books" } }));
        assert_eq!(text_of(&used), "[7]");
    }
    for name in ["erp/erp_read", "erp/read"] {
        assert_eq!(home.ok(&["call", name, "path=Books"]), "[7]");
    }

    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": "erp_read", "arguments": { "path": "Books" }, "_meta": meta });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let headers = [
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "erp_read"),
    ];
    let answer = Web::default().send("POST", &home.ok(&["endpoint"]), &headers, &call.to_string());
    assert_has(answer.body, r#""text":"[7]""#);
}

#[test]
fn a_servers_tool_of_the_same_name_is_reported_and_takes_over_for_no_agent() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.always("/api/Books", Act::json(200, json!([7])));
    let _server = SessionServer::added(&home, &["erp_read"], &[]);
    let mut earlier = Agent::legacy(&home);
    assert_eq!(earlier.tools(), ["erp_read"]);
    home.ok(&["add", "erp", &mock.url("/api"), "--api"]);

    let shadowed = home.json("status")["shadowed"][0].take();
    assert_eq!((&shadowed["tool"], &shadowed["by"]), (&json!("erp_read"), &json!("erp")));
    assert_eq!(text_of(&Agent::legacy(&home).call("erp_read", json!({ "path": "Books" }))), "[7]");
    let listed = earlier.request("tools/list", json!({}));
    let kept = items(&listed["result"]["tools"]).iter().find(|tool| tool["name"] == "erp_read");
    assert_lacks(kept.unwrap(), "OData");
}
