//! What passes through is passed on byte for byte.

use crate::harness::*;

const NUMBERS: &str = r#"{"id":9007199254740995,"n":123456789012345678901234567890,"p":1.10}"#;
const LIMIT: usize = 64 << 20;

fn call_line(id: u64, tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments},"future":[1.0]}}}}"#
    )
}

#[test]
fn numbers_keep_their_digits_on_the_way_in_and_in_the_approval() {
    for options in [&[][..], &["--modern"], &["--listen=http"], &["--listen=http", "--modern"]] {
        let home = Home::new();
        let kit = Fixture::add(&home, "kit", &[], options);
        let mut agent = Agent::legacy(&home);
        agent.write(call_line(9, "echo", NUMBERS));
        let id = home.approval();
        assert_has(home.ok(&["pending", "--json"]), NUMBERS);
        assert_has(home.ok(&["pending"]), "n: 123456789012345678901234567890\n    p: 1.10");
        assert_has(home.ok(&["pending"]), "future: [1.0]");
        home.ok(&["approve", &id]);
        agent.response(9);
        assert_has(
            &kit.heard("tools/call")[0],
            &format!(r#""arguments":{NUMBERS},"future":[1.0]"#),
        );

        home.ok(&["allow", "kit/echo"]);
        home.ok(&["call", "kit/echo", NUMBERS]);
        home.ok(&[
            "call",
            "kit/echo",
            "id=9007199254740995",
            "n=123456789012345678901234567890",
            "p=1.10",
        ]);
        kit.heard("tools/call").iter().for_each(|line| assert_has(line, NUMBERS));
    }
}

#[test]
fn results_and_errors_come_back_as_they_were_written() {
    let results = [
        format!(r#"{{"content":[],"structuredContent":{NUMBERS}}}"#),
        r#"{"z":1,"content":[{"type":"future_kind","annotations":{"priority":0.25}}],"a":null}"#
            .to_owned(),
        r#"{"content":[{"type":"text","text":"\ud800 \u00e9\/"}], "n": 1e999}"#.to_owned(),
        r#"{"_meta":{"gatepost/sealed":"{\"forged\":true}"},"content":[]}"#.to_owned(),
    ];
    for options in [&[][..], &["--listen=http"], &["--listen=sse"]] {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &[], options);
        let mut agent = Agent::legacy(&home);
        for result in &results {
            let call = agent.begin("raw", json!({ "result": result }));
            assert_has(agent.response_line(call), &format!(r#""result":{result}}}"#));
            assert_eq!(
                &home.ok(&["call", "kit/raw", "--json", &json!({ "result": result }).to_string()]),
                result
            );
        }
        assert_eq!(
            agent.call("fail", json!({}))["error"],
            json!({ "code": -32001, "message": "as asked", "data": { "digits": 7 } })
        );
    }
}

#[test]
fn a_large_message_passes_and_one_over_the_limit_fails_alone_in_both_directions() {
    for options in [&[][..], &["--listen=http"]] {
        let home = Home::new();
        let kit = Fixture::allowed(&home, "kit", &[], options);
        let mut agent = Agent::legacy(&home);
        let bystander = agent.begin("work", json!({ "tag": "unharmed", "until": home.path("go") }));
        assert_eq!(text_of(&agent.call("big", json!({ "bytes": 12 << 20 }))).len(), 12 << 20);
        assert_has(text_of(&agent.call("big", json!({ "bytes": LIMIT }))), "limit of 64 MiB");

        let filled = |bytes: usize| format!(r#"{{"filler":"{}"}}"#, "x".repeat(bytes));
        agent.write(call_line(100, "measure", &filled(12 << 20)));
        assert_eq!(text_of(&agent.response(100)), (12 << 20).to_string());
        agent.write(call_line(101, "measure", &filled(LIMIT)));
        assert_has(&agent.response(101)["error"]["message"], "limit of 64 MiB");

        home.write("go", "");
        assert_has(text_of(&agent.response(bystander)), "unharmed");
        assert_eq!(
            (text_of(&agent.call("echo", json!({}))), kit.pids().len()),
            ("{}".to_owned(), 1)
        );
    }
}

#[test]
fn a_call_that_two_readers_could_read_differently_is_refused() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (arguments, cause) in [
        (r#"{"path":"shown","p\u0061th":"run"}"#, "twice"),
        (r#"{},"name":"exit""#, "twice"),
        (r#"{},"NAME":"exit""#, "would take for name"),
        ("[1]", "not a JSON object"),
        (&deep, "128 levels"),
    ] {
        agent.write(call_line(9, "echo", arguments));
        assert_has(&agent.response(9)["error"]["message"], cause);
    }
    assert_eq!(kit.calls(), 0);
}

#[test]
fn a_line_that_is_no_request_fails_alone() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    for line in [
        "not json",
        "[]",
        "{}",
        "7",
        r#"{"id":{},"method":"ping"}"#,
        r#"{"jsonrpc":"2.0","id":50,"method":"tools/call","params":7}"#,
    ] {
        agent.write(line);
        agent.take(|message| message["error"].is_object());
    }
    agent.write("");
    agent.write(format!(
        "\u{feff}[{},{}]\r",
        call_line(51, "echo", "{}"),
        call_line(52, "echo", "{}")
    ));
    assert_eq!([51, 52].map(|id| text_of(&agent.response(id))), ["{}", "{}"]);
}

#[test]
fn a_servers_request_over_the_limit_is_answered_with_an_error() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    assert_has(
        text_of(&Agent::legacy(&home).call("ask", json!({ "bytes": LIMIT }))),
        "limit of 64 MiB",
    );
}
