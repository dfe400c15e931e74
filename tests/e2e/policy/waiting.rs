//! What an agent and its person can tell of a call that waits.

use crate::harness::*;

fn named(home: &Home, name: &str) -> Agent {
    let mut agent =
        Agent::silent(home.command(&["mcp"]), Era::Legacy, json!({ "elicitation": {} }));
    agent.greet("2025-11-25", name);
    agent
}

#[test]
fn progress_says_that_a_call_waits_and_rises_into_the_servers_own() {
    for era in Era::BOTH {
        let home = Home::new();
        Fixture::add(&home, "kit", &[], &[]);
        let mut agent = Agent::of(&home, era);
        let params = json!({ "name": "work", "arguments": { "tag": "own", "steps": 1 }, "_meta": { "progressToken": "p" } });
        let call = agent.send("tools/call", params);
        let first = agent.next("notifications/progress");
        assert_has(&first["params"]["message"], "Waiting for your approval");
        home.approve();
        agent.response(call);
        let all = Vec::from_iter(
            [first].into_iter().chain(agent.leftovers()).map(|mut it| it["params"].take()),
        );
        assert!(
            all.is_sorted_by(|one, next| one["progress"].as_f64() < next["progress"].as_f64()),
            "{all:?}"
        );
        assert_eq!(
            all.last().unwrap(),
            &json!({ "progressToken": "p", "progress": 1, "message": "own" })
        );

        let call = agent.begin("echo", json!({}));
        home.approve();
        agent.response(call);
        assert_eq!(agent.leftovers(), [Value::Null; 0]);
    }
}

#[test]
fn a_call_waits_for_less_than_its_hosts_own_timeout() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "set", "default", "--approval-wait", "9m"]);
    let mut by_variable = home.command(&["mcp"]);
    by_variable.env("MCP_TOOL_TIMEOUT", "400");
    for command in [home.command(&["mcp", "--timeout", "400ms"]), by_variable] {
        let mut agent = Agent::start(command, Era::Legacy, json!({}));
        assert_has(text_of(&agent.call("echo", json!({}))), "still waiting");
    }
}

#[test]
fn a_call_that_got_no_answer_or_could_not_use_its_yes_is_missed_and_no_other_is() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    for (tool, answer) in [("echo", "approve"), ("exit", "deny")] {
        let call = agent.begin(tool, json!({}));
        home.ok(&[answer, &home.approval()]);
        agent.response(call);
    }
    agent.begin("whoami", json!({}));
    home.approval();
    drop(agent);
    home.approvals(0);
    let mut agent = Agent::with_flags(&home, &["--timeout", "100ms"]);
    agent.call("log", json!({}));
    home.approve();
    drop(agent);

    let missed =
        wait_for("both entries", || Some(home.audit(&["--missed"])).filter(|all| all.len() >= 2));
    assert_eq!(
        Vec::from_iter(missed.iter().map(|it| string(&it["would_allow"]))),
        ["kit/whoami", "kit/log"]
    );
}

#[test]
fn a_host_is_asked_only_what_it_can_show_whole_with_the_arguments_first() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "set", "default", "--forward"]);
    let question = |agent: &mut Agent, arguments: Value| {
        let call = agent.begin("echo", arguments);
        home.ok(&["deny", &home.approval()]);
        agent.response(call);
        let asked =
            agent.leftovers().into_iter().find(|message| message["method"] == "elicitation/create");
        asked.map(|asked| {
            string(&asked["params"]["message"]).replace("Gatepost: let kit/echo run?\n", "")
        })
    };
    let (long, mut claude) = (json!({ "text": "x".repeat(200) }), named(&home, "claude-code"));
    assert_eq!(
        question(&mut claude, json!({ "a": 1 })).unwrap(),
        "  a: 1\nthe server says: The echo tool."
    );
    assert_eq!(question(&mut claude, json!({ "a": 1, "b": 2 })).unwrap(), "  a: 1\n  b: 2");
    assert_eq!(
        question(&mut claude, json!({ "a": 1, "b": 2, "c": 3 })).unwrap(),
        r#"{"a":1,"b":2,"c":3}"#
    );
    assert_eq!(question(&mut claude, long.clone()), None);
    assert!(question(&mut named(&home, "other"), long).unwrap().starts_with("  text: "));
}
