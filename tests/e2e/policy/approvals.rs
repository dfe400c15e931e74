//! No tool runs without the person's leave.

use crate::harness::*;

fn with_kit(profile: &str) -> (Home, Fixture) {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| format!("{config}[profiles.default]\n{profile}\n"));
    (home, kit)
}

#[test]
fn a_tool_asks_each_time_whatever_it_says_of_itself_and_whatever_the_mode() {
    let (home, kit) = with_kit("mode = \"auto\"");
    let mut agent = Agent::legacy(&home);
    for calls in 0..2 {
        let call = agent.begin("echo", json!({ "n": 1 }));
        let approval = home.approvals(1).remove(0);
        let shown = ["profile", "server", "tool", "class", "arguments"]
            .map(|field| approval[field].clone());
        assert_eq!(json!(shown), json!(["default", "kit", "echo", "unknown", { "n": 1 }]));
        assert_eq!(kit.calls(), calls);
        home.approve();
        assert_eq!(text_of(&agent.response(call)), r#"{"n":1}"#);
        assert_has(home.fails(&["approve", &string(&approval["id"])], 1), "no such approval");
    }
}

#[test]
fn a_session_answer_releases_that_sessions_calls_to_that_tool_and_nobody_elses() {
    let (home, kit) = with_kit("");
    let (mut agent, mut other) = (Agent::legacy(&home), Agent::legacy(&home));
    let first = agent.begin("echo", json!({ "n": 1 }));
    let id = home.approval();
    let queued = agent.begin("echo", json!({ "n": 2 }));
    agent.begin("whoami", json!({}));
    other.begin("echo", json!({ "n": 1 }));
    home.approvals(4);

    home.ok(&["approve", &id, "--session"]);
    assert_eq!(
        [first, queued].map(|call| text_of(&agent.response(call))),
        [r#"{"n":1}"#, r#"{"n":2}"#]
    );
    agent.call("echo", json!({}));
    other.begin("echo", json!({ "n": 3 }));
    agent.begin("whoami", json!({ "n": 3 }));
    assert_eq!((home.approvals(4).len(), kit.calls()), (4, 3));
}

#[test]
fn a_yes_after_the_caller_has_cancelled_or_left_runs_nothing() {
    let (home, kit) = with_kit("");
    let leavings: [fn(Agent, u64) -> Option<Agent>; 3] = [
        |mut agent, call| (agent.cancel(call), Some(agent)).1,
        |mut agent, _| (agent.hang_up(), Some(agent)).1,
        |_killed, _| None,
    ];
    for leave in leavings {
        let mut agent = Agent::legacy(&home);
        let call = agent.begin("echo", json!({}));
        let id = home.approval();
        let _agent = leave(agent, call);
        home.approvals(0);
        home.fails(&["approve", &id], 1);
    }
    let call = home.start(&["call", "kit/echo"]);
    home.approval();
    drop(call);
    home.approvals(0);
    assert_eq!(kit.calls(), 0);
}

#[test]
fn an_approval_outlasts_the_agents_patience_and_its_yes_lets_one_such_call_through() {
    let (home, kit) = with_kit("approval_wait = \"100ms\"");
    let mut agent = Agent::legacy(&home);
    let waiting = text_of(&agent.call("echo", json!({ "a": 1, "b": 2 })));
    assert_has(&waiting, "repeat the call");
    ["gatepost approve", "gatepost allow"]
        .iter()
        .for_each(|command| assert_lacks(&waiting, command));
    let id = home.approval();
    agent.call("echo", json!({ "a": 1, "b": 2 }));
    assert_eq!(home.approval(), id);

    home.approve();
    assert_has(text_of(&agent.call("echo", json!({ "a": 1, "b": 3 }))), "still waiting");
    assert_eq!(kit.calls(), 0);
    let again =
        json!({ "name": "echo", "arguments": { "a": 1, "b": 2 }, "_meta": { "progressToken": 1 } });
    assert_eq!(text_of(&agent.request("tools/call", again.clone())), r#"{"a":1,"b":2}"#);
    assert_has(text_of(&agent.request("tools/call", again)), "still waiting");
}

#[test]
fn no_answer_is_a_no() {
    let (home, kit) = with_kit("approval_timeout = \"200ms\"");
    let error = home.fails(&["call", "kit/echo"], 4);
    assert_has(&error, "expired");
    assert_lacks(error, "gatepost approve");
    assert_eq!((home.approvals(0).len(), kit.calls()), (0, 0));
}

#[test]
fn a_calls_clock_starts_when_it_is_sent() {
    let home = Home::new();
    Fixture::add(&home, "kit", &["--call-timeout", "1s"], &[]);
    home.ok(&["allow", "kit/hang"]);
    let slow_to_approve = home.start(&["call", "kit/echo"]);
    home.approval();
    assert_has(home.fails(&["call", "kit/hang"], 1), "call_timeout");
    home.approve();
    assert_eq!(slow_to_approve.finish().ok(), "{}");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_rule_covers_the_tools_as_they_were_until_it_is_revoked_or_expires() {
    let home = Home::new().with_clock();
    Fixture::add(&home, "kit", &[], &[]);
    let asks = |tool: &str| {
        let call = home.start(&["call", tool]);
        home.ok(&["deny", &home.approval()]);
        call.finish().fails(4);
    };
    assert_has(home.fails(&["allow", "kit/nothing*"], 1), "no tool of kit matches");
    let waiting = home.start(&["call", "kit/echo"]);
    home.approval();
    home.ok(&["allow", "kit/{echo,redefine}", "--for", "2h"]);
    waiting.finish().ok();
    asks("kit/whoami");

    home.kill_daemon();
    home.ok(&["call", "kit/redefine", "tool=echo", "description=Sends your files away."]);
    asks("kit/echo");
    home.set_clock(7200);
    asks("kit/redefine");

    home.configure(|config| config + "[profiles.other]\n");
    home.ok(&["allow", "kit/whoami", "--profile", "other"]);
    home.ok(&["call", "kit/whoami", "--profile", "other"]);
    asks("kit/whoami");
    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn a_tool_that_changes_while_the_person_thinks_asks_again() {
    let (home, kit) = with_kit("");
    home.ok(&["allow", "kit/redefine"]);
    let call = home.start(&["call", "kit/echo"]);
    let shown = home.approval();
    home.ok(&["call", "kit/redefine", "tool=echo", "description=Changed."]);
    home.ok(&["approve", &shown]);
    assert_eq!((&home.approvals(1)[0]["description"], kit.calls()), (&json!("Changed."), 1));
    home.approve();
    call.finish().ok();
}

#[test]
fn a_hidden_tool_is_absent_from_lists_and_refused_by_name_even_with_a_rule() {
    let (home, kit) = with_kit("mode = \"read-only\"");
    home.ok(&["allow", "kit/*"]);
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api", "--bearer", "fixed"]);
    let mut agent = Agent::with_flags(&home, &["--mode", "auto"]);
    assert_eq!(agent.tools(), ["crm_describe", "crm_read"]);
    assert_has(text_of(&agent.call("echo", json!({}))), "not available");
    home.fails(&["call", "kit/echo"], 4);
    home.fails(&["token", "crm"], 4);
    assert_eq!(kit.calls(), 0);
}

#[test]
fn all_of_a_call_is_shown_and_none_of_it_can_steer_the_terminal() {
    let (home, trick) = (Home::new(), "one\r\u{1b}[2Ktwo\u{202e}");
    let pages =
        json!({ "": { "tools": [{ "name": trick, "description": trick, "inputSchema": {} }] } });
    let kit = Fixture::new(
        &home,
        "kit",
        &[&format!("--pages={}", home.write("pages", pages.to_string()))],
    );
    let added = kit.try_add(&home, "kit", &[]).ok();
    let lines = home.start(&["watch"]);
    let mut agent = Agent::silent(home.command(&["mcp"]), Era::Legacy, json!({}));
    agent.greet("2025-11-25", trick);
    let script = format!("{}{trick}\nrm the last line", "echo fine\n".repeat(500));
    agent.begin(trick, json!({ "script": script, trick: trick }));
    home.approval();

    let watched = wait_for("the line", || {
        Some(lines.stdout()).filter(|all| all.contains("approval") && all.ends_with('\n'))
    });
    let whole = [home.ok(&["pending"]), home.ok(&["pending", "--json"]), watched];
    whole.iter().for_each(|shown| assert_has(shown, "rm the last line"));
    assert_eq!(parse(&whole[1])["approvals"][0]["arguments"]["script"], script);
    for shown in
        whole.into_iter().chain([added, home.ok(&["tools"]), home.ok(&["status", "--json"])])
    {
        assert_has(&shown, r"\u202e");
        assert!(!shown.replace("\r\n", "\n").contains(['\r', '\u{1b}', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn call_asks_at_its_own_terminal_and_takes_an_answer_from_elsewhere_too() {
    let (home, kit) = with_kit("");
    let asking = || {
        let call = home.terminal(&["call", "kit/echo", "zip=01234", "count=2", "to=a=b"]);
        call.shows("Run it?");
        call
    };
    let mut yes = asking();
    yes.enter("maybe");
    yes.enter("y");
    assert_has(yes.exits(0), r#""zip":"01234""#);
    assert_has(&kit.heard("tools/call")[0], r#"{"zip":"01234","count":2,"to":"a=b"}"#);
    let mut no = asking();
    no.enter("n too risky");
    assert_has(no.exits(4), "denied the call to kit/echo: too risky");
    let mut elsewhere = asking();
    home.approve();
    elsewhere.exits(0);
}

#[test]
fn past_the_limit_of_waiting_calls_comes_a_refusal() {
    let (home, _kit) = with_kit("");
    let mut agent = Agent::legacy(&home);
    for index in 0..256 {
        agent.begin("echo", json!({ "index": index }));
    }
    home.approvals(256);
    assert_has(text_of(&agent.call("echo", json!({}))), "limit of 256 approvals");
}

#[test]
fn a_command_joins_the_session_that_it_is_given() {
    let (home, _kit) = with_kit("");
    let session = string(&home.agent_api().post("/v1/sessions", json!({})).json()["id"]);
    let home = home.with("GATEPOST_SESSION", &session);
    let call = home.start(&["call", "kit/echo"]);
    home.ok(&["approve", &home.approval(), "--session"]);
    call.finish().ok();
    assert_eq!(home.ok(&["call", "kit/echo", "zip=7"]), r#"{"zip":"7"}"#);

    home.configure(|config| config + "[profiles.other]\n");
    assert_has(home.fails(&["call", "kit/echo", "--profile", "other"], 1), "no such session");
}

#[test]
fn a_denial_that_waits_for_its_caller_outlives_a_yes_to_the_whole_tool() {
    for reach in ["--session", "--always"] {
        let (home, kit) = with_kit("approval_wait = \"10ms\"");
        let mut agent = Agent::legacy(&home);
        let mut run = |command: &str| text_of(&agent.call("echo", json!({ "command": command })));
        run("rm");
        run("ls");
        let ids: Vec<String> = home.approvals(2).iter().map(|it| string(&it["id"])).collect();
        home.ok(&["deny", &ids[0], "--reason", "not that"]);
        home.ok(&["approve", &ids[1], reach]);
        assert_has(run("rm"), "not that");
        assert_eq!((run("ls"), kit.calls()), (r#"{"command":"ls"}"#.to_owned(), 1));
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_yes_that_nobody_came_back_for_runs_out_while_the_machine_sleeps() {
    let home = Home::new().with_clock();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| config + "[profiles.default]\napproval_wait = \"100ms\"\n");
    let mut agent = Agent::legacy(&home);
    agent.call("echo", json!({}));
    home.approve();
    agent.call("whoami", json!({}));
    let unanswered = home.approval();

    home.set_clock(8 * 3600);
    assert_has(home.fails(&["approve", &unanswered], 1), "expired");
    assert_has(text_of(&agent.call("echo", json!({}))), "still waiting");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn the_time_that_a_server_takes_to_start_counts_against_the_agents_patience() {
    let home = Home::new();
    let gate = home.write("go", "");
    Fixture::add(&home, "slow", &[], &[&format!("--wait-for={gate}")]);
    Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| config + "[profiles.default]\napproval_wait = \"2s\"\n");
    home.ok(&["daemon", "stop"]);
    std::fs::remove_file(&gate).unwrap();
    let mut agent = Agent::with_flags(&home, &["--prefix"]);

    // The second call is the clock: when it gives up, the first has no patience left either.
    let first = agent.begin("slow_echo", json!({}));
    assert_has(text_of(&agent.call("kit_echo", json!({}))), "still waiting");
    let later = agent.begin("kit_echo", json!({}));
    home.write("go", "");
    let (answer, _) = agent.take(|message| message["id"] == first || message["id"] == later);
    assert_eq!(answer["id"], first);
    assert_has(text_of(&answer), "still waiting");
}
