//! Afterwards, a person can see what happened.

use sha2::{Digest, Sha256};

use crate::harness::*;

fn told(entries: &[Value], fields: &[&str]) -> Value {
    entries
        .iter()
        .map(|entry| fields.iter().map(|field| entry[field].clone()).collect::<Value>())
        .collect()
}

#[test]
fn each_call_is_recorded_with_its_decision_who_made_it_and_its_outcome() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let rule = |args: &[&str]| home.ok(args).split(' ').next().unwrap().to_owned();
    let (allow, block) = (rule(&["allow", "kit/{raw,exit}"]), rule(&["block", "kit/big"]));
    let mut agent = Agent::legacy(&home);
    let mut answered = |tool: &str, answer: &[&str]| {
        let call = agent.begin(tool, json!({}));
        let id = home.approval();
        home.ok(&[&[answer[0], &id], &answer[1..]].concat());
        (agent.response(call), id).1
    };
    answered("whoami", &["deny"]);
    answered("fail", &["approve"]);
    let session_answer = answered("echo", &["approve", "--session"]);
    agent.call("echo", json!({}));
    agent.call("big", json!({}));
    agent.call("raw", json!({ "result": r#"{"content":[],"isError":true}"# }));
    agent.request("resources/read", json!({ "uri": "test://note" }));
    agent.call("exit", json!({}));
    Agent::with_flags(&home, &["--mode", "read-only"]).call("echo", json!({}));
    home.ok(&["profile", "set", "default", "--approval-wait", "50ms", "--approval-timeout", "1s"]);
    agent.call("hang", json!({}));
    home.approvals(0);

    let calls = home.audit(&["--kind", "call"]);
    let expected = json!([
        ["whoami", "denied", "owner", null, null],
        ["fail", "approved", "owner", null, "server_error"],
        ["echo", "approved", "owner", null, "ok"],
        ["echo", "allowed", "session_answer", session_answer, "ok"],
        ["big", "blocked", "rule", block, null],
        ["raw", "allowed", "rule", allow, "tool_error"],
        ["resources/read", "allowed", "mode", null, "ok"],
        ["exit", "allowed", "rule", allow, "outcome_unknown"],
        ["echo", "hidden", "mode", null, null],
        ["hang", "expired", null, null, null],
    ]);
    assert_eq!(told(&calls, &["tool", "decision", "by", "rule", "outcome"]), expected);
    assert_eq!(
        told(&calls[2..3], &["profile", "client", "server"]),
        json!([["default", "test agent", "kit"]])
    );
    assert!(calls.iter().all(|call| call["duration_ms"].is_u64() == call["outcome"].is_string()));
    assert_has(
        home.ok(&["audit", "--tool", "ra*"]),
        &format!("  default  kit/raw\n    Rule {allow} allowed it; it failed"),
    );
}

#[test]
fn arguments_are_kept_as_a_digest_unless_the_owner_opts_in() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let arguments = r#"{"note":"marked\u001b","n":1.10}"#;
    home.ok(&["call", "kit/echo", arguments]);
    let entry = home.audit(&["--kind", "call"]).remove(0);
    assert_has(format!("{:x}", Sha256::digest(arguments)), &string(&entry["arguments_digest"]));
    assert_lacks(
        String::from_utf8_lossy(&std::fs::read(home.path("gatepost/state/store.db-wal")).unwrap()),
        "marked",
    );

    home.configure(|config| config + "[audit]\narguments = true\n");
    home.ok(&["call", "kit/echo", arguments]);
    [&["audit", "--json"][..], &["audit"]]
        .iter()
        .for_each(|command| assert_has(home.ok(command), arguments));
}

#[test]
fn sign_ins_token_exports_and_changes_of_policy_are_recorded() {
    let (_mock, home) = Mock::signed_in(Home::new());
    let token = home.ok(&["token", "crm"]);
    home.ok(&["profile", "add", "boxed", "--confined"]);
    home.fails(&["token", "crm", "--profile", "boxed"], 4);
    home.configure(|config| config.replace("forward = false", "forward = true"));
    home.ok(&["block", "crm/DELETE:*"]);
    home.ok(&["logout", "crm"]);
    home.ok(&["daemon", "stop"]);

    let entries = home.audit(&[]);
    let expected = [
        ("policy", "added crm"),
        ("sign_in", "signed in by the code grant"),
        ("token", "handed out a token that lasts until"),
        ("policy", "added the profile boxed"),
        ("token", "may not have the token"),
        ("policy", "forward true"),
        ("policy", "made the rule: block crm/DELETE:*"),
        ("sign_in", "signed out"),
    ];
    assert_eq!(entries.len(), expected.len(), "{entries:#?}");
    for (entry, (kind, detail)) in entries.iter().zip(expected) {
        assert_eq!(entry["kind"], kind);
        assert_has(&entry["detail"], detail);
    }
    assert_lacks(json!(entries), &token);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn the_log_is_filtered_and_followed() {
    let home = Home::new().with_clock();
    ["kit", "other"].iter().for_each(|label| drop(Fixture::allowed(&home, label, &[], &[])));
    home.ok(&["profile", "add", "worker"]);
    home.ok(&["call", "kit/echo"]);
    home.set_clock(7200);
    let follower =
        home.start(&["audit", "--follow", "--json", "--server", "kit", "--kind", "call"]);
    wait_until("the past", || follower.stdout().lines().count() == 1);
    home.ok(&["call", "other/echo", "--profile", "worker"]);
    home.ok(&["call", "kit/whoami"]);

    let tools = |flags: &[&str]| {
        told(&home.audit(&[&["--kind", "call"], flags].concat()), &["server", "tool"])
    };
    assert_eq!(tools(&["--profile", "worker"]), json!([["other", "echo"]]));
    assert_eq!(tools(&["--since", "1h", "--tool", "e*"]), json!([["other", "echo"]]));
    assert_eq!(tools(&["-n", "1"]), json!([["kit", "whoami"]]));
    wait_until("the new call", || follower.stdout().contains("whoami"));
    home.ok(&["daemon", "stop"]);
    let followed: Vec<Value> = follower.finish().stdout.lines().map(parse).collect();
    assert_eq!(told(&followed, &["tool", "outcome"]), json!([["echo", "ok"], ["whoami", "ok"]]));
}

#[test]
fn a_call_that_the_daemon_was_killed_under_is_on_record() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let (_call, daemon) = (home.start(&["call", "kit/hang"]), home.daemon_pid());
    home.approve();
    wait_until("the call", || kit.calls() == 1);
    signal(daemon, rustix::process::Signal::KILL);
    wait_until("the daemon to die", || !is_alive(daemon));
    assert_eq!(
        told(&home.audit(&["--kind", "call"]), &["decision", "outcome"]),
        json!([["approved", null]])
    );
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn the_log_stays_within_its_size_and_age() {
    let home = Home::new().with_clock();
    Fixture::allowed(&home, "kit", &[], &[]);
    home.configure(|config| config + "[audit]\narguments = true\nmax_mib = 1\nkeep = \"1d\"\n");
    let mut agent = Agent::legacy(&home);
    for index in 0..150 {
        agent.call("measure", json!({ "index": index, "filler": "x".repeat(10_000) }));
    }
    let kept = home.audit(&["-n", "20000"]);
    assert!((90..105).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept.last().unwrap()["arguments"]["index"], 149);

    home.set_clock(25 * 3600);
    agent.call("echo", json!({}));
    assert_eq!(home.audit(&[]).len(), 1);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    assert_eq!(store.query_row("SELECT count(*) FROM audit", [], |row| row.get(0)), Ok(1));
}

#[test]
fn entries_that_cannot_be_written_are_kept_and_then_calls_are_refused() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api", "--export", "--bearer", "fixed"]);
    home.ok(&["allow", "kit/echo"]);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    store
        .execute_batch(
            "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'disk full'); END",
        )
        .unwrap();
    let agent = gatepost_client::Agent::at(home.socket_of("default"));
    let request = serde_json::from_value(json!({ "label": "crm" })).unwrap();
    let served = (0..30_000).take_while(|_| agent.token(&request).is_ok()).count();
    assert!((19_990..=20_000).contains(&served), "{served}");
    assert_has(home.fails(&["call", "kit/echo"], 5), "audit log");
    assert_has(&home.json("status")["daemon"]["audit_error"], "disk full");

    store.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(home.audit(&["--kind", "token", "-n", "30000"]).len(), served);
    home.ok(&["call", "kit/echo"]);
}
