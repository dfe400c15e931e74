//! The loopback endpoint, for hosts that take only a URL.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::harness::*;

fn message(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn headers_of(method: &str) -> Vec<(&str, &str)> {
    vec![
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", method),
    ]
}

fn post(url: &str, headers: &[(&str, &str)], method: &str, params: Value) -> Reply {
    let body = message(method, params.clone()).to_string();
    let mut all = headers_of(method);
    all.extend(params["name"].as_str().map(|name| ("mcp-name", name)));
    Web::default().send("POST", url, &[&all, headers].concat(), &body)
}

fn list(url: &str, headers: &[(&str, &str)]) -> Reply {
    post(url, headers, "tools/list", json!({}))
}

#[test]
fn it_takes_only_the_secret_from_this_host_and_never_logs_it() {
    let home = Home::new().with("GATEPOST_LOG", "trace");
    Fixture::add(&home, "kit", &[], &[]);
    let endpoint = home.json("endpoint");
    let (url, secret) = (string(&endpoint["url"]), string(&endpoint["secret"]));
    let whole = format!("{url}/{secret}");
    assert_has(list(&whole, &[]).body, "whoami");
    assert_has(list(&url, &[("authorization", &format!("Bearer {secret}"))]).body, "whoami");

    assert_eq!([&url, &format!("{url}/guess")].map(|url| list(url, &[]).status), [401, 401]);
    for foreign in [
        ("host", "rebound.example.test"),
        ("origin", "https://page.example.test"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
    ] {
        assert_eq!(list(&whole, &[foreign]).status, 403, "{foreign:?}");
    }
    assert_eq!(Web::default().get(&url.replace("/mcp", "/v1/pending")).status, 404);
    assert_lacks(home.log() + &home.config(), &secret);
}

#[test]
fn a_large_call_and_a_large_result_pass_whole() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let rows = json!({ "rows": vec![json!({ "text": "a \"row\"\n", "price": 1.5 }); 100_000] });
    let call = json!({ "name": "echo", "arguments": rows });
    let events = post(&home.ok(&["endpoint"]), &[], "tools/call", call).body;
    let response =
        parse(events.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap());
    assert_eq!(response["result"]["resultType"], "complete");
    assert!(parse(&text_of(&response)) == rows);
}

#[test]
fn a_subscription_is_acknowledged_once_and_from_then_on_misses_no_update() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let endpoint = home.ok(&["endpoint"]);
    let url = url::Url::parse(&endpoint).unwrap();
    let filter = json!({ "resourceSubscriptions": ["test://note"] });
    let body = message("subscriptions/listen", json!({ "notifications": filter })).to_string();
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    write!(stream, "POST {} HTTP/1.0\r\nhost: {}\r\n", url.path(), url.authority()).unwrap();
    for (name, value) in headers_of("subscriptions/listen") {
        write!(stream, "{name}: {value}\r\n").unwrap();
    }
    write!(stream, "content-length: {}\r\n\r\n{body}", body.len()).unwrap();
    let lines = BufReader::new(stream).lines();
    let mut events = lines.filter_map(|line| line.unwrap().strip_prefix("data: ").map(parse));

    let acknowledged = events.next().unwrap();
    assert_eq!(acknowledged["method"], "notifications/subscriptions/acknowledged");
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": 1 });
    assert_eq!(acknowledged["params"], json!({ "notifications": filter, "_meta": meta }));
    let touch = json!({ "name": "touch", "arguments": { "uri": "test://note" } });
    post(&endpoint, &[], "tools/call", touch);
    assert_eq!(events.next().unwrap()["method"], "notifications/resources/updated");
}

#[test]
fn it_is_closed_until_asked_for_survives_a_restart_and_can_be_rotated() {
    let home = Home::new();
    assert_lacks(home.config(), "endpoint");
    let first = home.ok(&["endpoint"]);
    home.ok(&["daemon", "stop"]);
    home.ok(&["daemon", "start"]);
    assert_eq!((list(&first, &[]).status, &home.ok(&["endpoint"])), (200, &first));

    let second = home.ok(&["endpoint", "--rotate"]);
    assert_eq!([&first, &second].map(|url| list(url, &[]).status), [401, 200]);
    home.ok(&["endpoint", "--off"]);
    wait_until("the port to close", || Web::default().try_send("GET", &second, &[], "").is_err());
}

#[test]
fn each_profile_has_its_own_secret() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| config + "[profiles.idle]\nmode = \"off\"\n");
    assert_lacks(list(&home.ok(&["endpoint", "--profile", "idle"]), &[]).body, "whoami");
    assert_has(list(&home.ok(&["endpoint"]), &[]).body, "whoami");
}

#[test]
fn a_stateless_caller_is_gated_and_offered_no_session_answer() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let (url, result) = (home.ok(&["endpoint"]), r#"{"content":[],"n":1.10}"#);
    let call = std::thread::spawn(move || {
        post(&url, &[], "tools/call", json!({ "name": "raw", "arguments": { "result": result } }))
    });
    assert_has(home.fails(&["approve", &home.approval(), "--session"], 2), "no session of its own");
    home.approve();
    assert_has(call.join().unwrap().body, r#"{"content":[],"n":1.10,"#);
}

#[test]
fn stateless_callers_are_never_asked_each_others_questions() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let url = home.ok(&["endpoint"]);
    let work = |arguments: Value| {
        post(&url, &[], "tools/call", json!({ "name": "work", "arguments": arguments }))
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(json!({ "until": home.path("end") })));
        wait_until("the other call", || kit.calls() == 1);
        let refusal = work(json!({ "ask": "form" }));
        home.write("end", "");
        assert_has(refusal.body, "share = ");
        assert_lacks(other.join().unwrap().body, "input_required");
    });
}
