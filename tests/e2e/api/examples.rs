//! The programs in `examples/`.

use std::path::Path;

use crate::harness::*;

fn built(example: &str) -> String {
    let path = Path::new(env!("CARGO_BIN_EXE_gatepost")).with_file_name("examples").join(example);
    path.to_str().unwrap().to_owned()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs curl and jq")]
fn curl_calls_a_tool_and_fetches_with_a_credential() {
    let (mock, home) = Mock::signed_in(Home::new());
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let mut curl = home.program(&source_file("examples/curl.sh"));
    let curl = Running::start(curl.args(["kit", "echo", &mock.url("/api")]));
    home.approve();
    let answers = Vec::from_iter(curl.finish().ok().lines().map(parse));
    assert_eq!(answers[0]["profile"], "default");
    assert_eq!((&answers[1]["content"][0]["text"], kit.calls()), (&json!("{}"), 1));
    assert_eq!(answers[2], json!({ "notes": [] }));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Python")]
fn a_python_host_signs_in_gets_a_token_calls_a_tool_and_forwards_the_answer() {
    let (_mock, home) = Mock::added(Home::new(), &[]);
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "host", "--forward"]);
    let start = |answer: &str| {
        let mut python = home.program("/usr/bin/python3");
        python.args(["-I", "-S", &source_file("examples/agent.py"), &home.socket_of("host")]);
        let mut host = Running::start(python.args(["crm", "kit", "echo", r#"{"a":1}"#]));
        host.feed(answer);
        host
    };
    let mut host = start("y\n");
    Browser::default().sign_in(host.first_line().strip_prefix("Sign in at ").unwrap());
    let said = host.finish().ok();
    assert_has(&said, &format!("token of {} characters", home.ok(&["token", "crm"]).len()));
    assert_eq!(parse(said.lines().last().unwrap())["content"][0]["text"], r#"{"a":1}"#);

    assert_has(start("n\n").finish().fails(1), "denied");
    let calls = home.audit(&["--kind", "call"]);
    assert_eq!(
        (&calls[0]["by"], &calls[1]["by"], kit.calls()),
        (&json!("forwarded"), &json!("forwarded"), 1)
    );
}

#[test]
fn a_rust_approver_shows_each_call_and_answers_it() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let mut approver = Running::start(&mut home.program(&built("approver")));
    approver.feed("y\nnot today\n");
    assert_eq!(home.ok(&["call", "kit/echo", "a=1"]), r#"{"a":1}"#);
    assert_has(home.fails(&["call", "kit/echo", "b=2"], 4), "not today");
    home.ok(&["daemon", "stop"]);
    assert_has(approver.finish().ok(), "default calls kit/echo");
    assert_eq!(kit.calls(), 1);
}

#[test]
fn a_program_that_embeds_the_daemon_brings_its_own_server() {
    let home = Home::new();
    let mut program = Running::start(&mut home.program(&built("embedded")));
    program.first_line();
    let call = home.start(&["call", "clock/now"]);
    home.approve();
    assert_has(call.finish().ok(), " s since 1970");
    assert_eq!(home.daemon_pid(), program.pid());
    home.ok(&["daemon", "stop"]);
    program.finish().ok();
}
