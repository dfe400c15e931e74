//! Starting servers, and leaving nothing of them behind.

use std::{fs, path::Path};

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn thirty_sessions_that_list_and_leave_start_nothing_and_the_one_process_stops_when_idle() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &["--idle-timeout", "500ms"], &[]);
    let mut agents: Vec<Agent> = (0..30).map(|_| Agent::legacy(&home)).collect();
    assert!(agents.iter_mut().all(|agent| agent.tools().contains(&"echo".to_owned())));
    wait_until("the idle stop", || kit.living() == 0);

    home.ok(&["daemon", "stop"]);
    let mut agent = Agent::legacy(&home);
    assert_has(agent.tools().join(" "), "echo");
    assert_eq!(agent.greeting["instructions"], "Use with care.");
    assert_eq!((kit.pids().len(), &home.server("kit")["state"]), (1, &json!("attached")));
}

#[test]
fn a_server_is_not_stopped_under_a_live_session_that_has_called_it() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &["--idle-timeout", "100ms"], &[]);
    let mut agent = Agent::legacy(&home);
    let pid = agent.whoami()["pid"].take();
    let clock = Fixture::add(&home, "clock", &["--idle-timeout", "500ms"], &[]);
    wait_until("a longer idle timeout to pass", || clock.living() == 0);
    assert_eq!(agent.whoami()["pid"], pid);

    drop(agent);
    wait_until("the idle stop", || kit.living() == 0);
}

/// A shell, a server under it that ignores EOF and SIGTERM, and a process that left their group.
fn stubborn_tree(home: &Home) -> Vec<u64> {
    let kit = Fixture::new(home, "kit", &["--stubborn"]);
    home.ok(&["add", "kit", "--", "sh", "-c", &format!("{}; true", kit.command.join(" "))]);
    home.ok(&["allow", "kit/detach"]);
    let tree = [kit.pids(), vec![home.ok(&["call", "kit/detach"]).parse().unwrap()]].concat();
    assert!(tree.iter().all(|&pid| is_alive(pid)));
    tree
}

#[test]
fn nothing_of_a_stubborn_server_survives_its_removal_or_the_daemon() {
    let endings: [fn(&Home); 4] = [
        |home| drop(home.ok(&["remove", "kit"])),
        |home| drop(home.ok(&["daemon", "stop"])),
        |home| signal(home.daemon_pid(), Signal::TERM),
        |home| {
            home.kill_daemon();
            home.ok(&["daemon", "start"]);
        },
    ];
    for end in endings {
        let home = Home::new();
        let tree = stubborn_tree(&home);
        end(&home);
        wait_until("the tree to end", || !tree.iter().any(|&pid| is_alive(pid)));
    }
}

#[test]
fn a_server_outlives_every_helper_thread_of_an_idle_daemon() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let threads = format!("/proc/{}/task", home.daemon_pid());
    wait_until("the helper threads to end", || fs::read_dir(&threads).unwrap().count() == 1);
    assert_eq!((kit.pids().len(), kit.living()), (1, 1));
}

#[test]
fn a_server_gets_a_minimal_environment_and_what_was_configured() {
    let home = Home::new().with("SOMEONES_KEY", "precious");
    Fixture::allowed(&home, "kit", &["--env", "MODE=a=b", "--cwd", "/usr"], &[]);
    let seen = Agent::legacy(&home).whoami();
    let mut names: Vec<&String> = seen["env"].as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["HOME", "MCP_PROCESS_TREE", "MODE", "PATH"]);
    assert_eq!((&seen["env"]["MODE"], &seen["cwd"]), (&json!("a=b"), &json!("/usr")));
}

#[test]
fn the_path_and_the_directory_of_the_moment_of_add_are_used() {
    let home = Home::new().with("PATH", "/usr/bin:/bin");
    home.ok(&["daemon", "start"]);
    for (name, script) in
        [("outer", "exec sibling \"$@\"".to_owned()), ("sibling", "exec \"$@\"".to_owned())]
    {
        home.write_program(&format!("tools/{name}"), format!("#!/bin/sh\n{script}\n"));
    }
    let mut add = home.command(&["add", "kit", "--", "outer", "./fixture_server"]);
    add.env("PATH", format!("{}:/usr/bin:/bin", home.path("tools")));
    add.current_dir(Path::new(FIXTURE_SERVER).parent().unwrap());
    assert_has(Running::start(&mut add).finish().ok(), "echo");

    home.ok(&["allow", "kit/echo"]);
    home.ok(&["daemon", "stop"]);
    assert_eq!(home.ok(&["call", "kit/echo"]), "{}");
}

#[test]
fn noise_on_stdout_is_skipped_and_logged_and_arguments_are_never_reported() {
    let home = Home::new().with("GATEPOST_LOG", "trace");
    Fixture::allowed(
        &home,
        "kit",
        &["--env", "KEY=hush-in-env"],
        &["--noisy", "--secret=hush-in-args"],
    );
    home.ok(&["daemon", "stop"]);
    assert_eq!(home.ok(&["call", "kit/echo", "n=1"]), r#"{"n":1}"#);
    let logs = home.ok(&["logs", "kit"]);
    for line in ["warming cache", r#"{"level":"info"}"#, "UTF-8", r"started with [hidden]\u001b[2K"]
    {
        assert_has(&logs, line);
    }
    let keyed = format!("http://user:hush@127.0.0.1:{}/mcp?key=hush", free_port());
    let refusal = home.fails(&["add", "web", &keyed], 1);
    assert_lacks(
        format!(
            "{logs} {refusal} {} {} {}",
            home.json("status"),
            home.json("tools"),
            home.ok(&["logs"])
        ),
        "hush",
    );
    assert_eq!(home.server("kit")["target"], FIXTURE_SERVER);
}

#[test]
fn a_servers_stderr_is_kept_in_a_bounded_ring() {
    let home = Home::new();
    home.fails(
        &["add", "loud", "--", "sh", "-c", "awk 'BEGIN { while (n < 100000) print ++n }' >&2"],
        1,
    );
    let logs = parse(&home.ok(&["logs", "loud", "-n", "1000000", "--json"]));
    assert_eq!((items(&logs["lines"]).len(), &logs["lines"][499]), (500, &json!("100000")));
}

#[test]
fn a_slow_start_holds_up_nobody_joins_late_and_is_not_taken_for_an_old_server() {
    let home = Home::new();
    let slow = Fixture::new(
        &home,
        "slow",
        &["--modern", &format!("--wait-for={}", home.path("downloaded"))],
    );
    assert_has(
        slow.try_add(&home, "slow", &["--connect-timeout", "900ms"]).fails(1),
        "it may still join",
    );
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::with_flags(&home, &["--prefix"]);
    assert_lacks(agent.tools().join(" "), "slow_echo");
    assert_eq!(text_of(&agent.call("kit_echo", json!({}))), "{}");

    home.write("downloaded", "");
    agent.next("notifications/tools/list_changed");
    assert_has(agent.tools().join(" "), "slow_echo");
    assert_eq!((slow.pids().len(), slow.heard("initialize").len()), (1, 0));
}

#[test]
fn an_old_server_that_exits_on_or_ignores_the_probe_is_greeted_and_remembered() {
    for reaction in ["--discover=exit", "--discover=ignore", "--discover=break"] {
        let home = Home::new();
        let old = Fixture::allowed(&home, "old", &["--connect-timeout", "6s"], &[reaction]);
        home.ok(&["daemon", "stop"]);
        assert_eq!(home.ok(&["call", "old/echo"]), "{}");
        assert_eq!(old.heard("server/discover").len(), 1);
    }
}

#[test]
fn a_call_whose_server_dies_has_an_unknown_outcome_and_is_never_repeated() {
    for era in Era::BOTH {
        let home = Home::new();
        let kit = Fixture::allowed(&home, "kit", &[], era.options());
        let mut agent = Agent::legacy(&home);
        let result = agent.call("exit", json!({}));
        assert_eq!(result["result"]["isError"], true);
        assert_has(text_of(&result), "outcome unknown");
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
        assert_eq!((kit.calls(), kit.pids().len()), (2, 2));
    }
}

#[test]
fn a_server_that_keeps_failing_is_tried_ever_more_rarely_and_recovers() {
    let home = Home::new();
    let script = format!("echo >>starts; test -e mended && exec '{FIXTURE_SERVER}'");
    home.fails(&["add", "kit", "--", "sh", "-c", &script], 1);
    let (mut agent, starts) =
        (Agent::legacy(&home), || fs::read(home.path("starts")).unwrap().len());
    assert!((0..200).all(|_| agent.tools().is_empty()));
    assert!(starts() < 30, "{} starts", starts());

    home.write("mended", "");
    wait_until("another try", || !agent.tools().is_empty());
}

#[test]
fn a_server_that_always_answers_401_is_not_dialled_unless_it_is_used() {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    mock.always("/mcp", Act::challenge(401, "Bearer error=\"invalid_token\""));
    let mut agent = Agent::legacy(&home);
    agent.tools();
    let requests = mock.all_seen().len();

    let clock = Fixture::add(&home, "clock", &["--idle-timeout", "3s"], &[]);
    wait_until("the daemon to have been idle", || clock.living() == 0);
    assert_eq!(mock.all_seen().len(), requests);
}

#[test]
fn a_new_secret_or_timeout_lets_a_running_call_finish_and_a_disabled_server_does_not() {
    let home = Home::new();
    let set_secret = |value| _ = home.run_with(&["secret", "set", "word"], value).ok();
    set_secret("old");
    let kit = Fixture::allowed(&home, "kit", &["--env", "WORD=${secret:word}"], &[]);
    let mut agent = Agent::legacy(&home);
    let mut during = |until: &str, change: &dyn Fn()| {
        let calls = kit.calls();
        let call = agent.begin("work", json!({ "tag": "finished", "until": home.path(until) }));
        wait_until("the call to run", || kit.calls() > calls);
        change();
        home.write(until, "");
        text_of(&agent.response(call))
    };
    assert_has(during("one", &|| set_secret("new")), "finished");
    let timeout = "[servers.kit]\nidle_timeout = \"1h\"";
    assert_has(
        during("two", &|| home.configure(|it| it.replace("[servers.kit]", timeout))),
        "finished",
    );
    assert_eq!(Agent::legacy(&home).whoami()["env"]["WORD"], "new");
    assert_has(during("three", &|| _ = home.ok(&["disable", "kit"])), "outcome unknown");
}

#[test]
fn an_edit_applies_on_reload_without_touching_other_servers() {
    let home = Home::new();
    let edited = Fixture::allowed(&home, "edited", &["--env", "MODE=old"], &[]);
    let other = Fixture::allowed(&home, "other", &[], &[]);
    let mut agent = Agent::legacy(&home);
    assert_eq!(agent.whoami()["env"]["MODE"], "old");

    home.configure(|config| config.replace("\"old\"", "\"new\""));
    // It is another program now, so its rule no longer covers it.
    let call = agent.begin("whoami", json!({}));
    home.approve();
    assert_eq!(parse(&text_of(&agent.response(call)))["env"]["MODE"], "new");
    assert_eq!(
        (edited.pids().len(), edited.living(), other.pids().len(), other.living()),
        (2, 1, 1, 1)
    );
}

#[test]
fn a_server_that_cleared_its_environment_is_still_found_after_a_kill() {
    let home = Home::new();
    let kit = Fixture::new(&home, "kit", &["--stubborn"]);
    let bare = format!("exec env -i {}", kit.command.join(" "));
    home.ok(&["add", "kit", "--", "sh", "-c", &bare]);
    home.kill_daemon();
    assert_eq!(kit.living(), 1);
    home.ok(&["daemon", "start"]);
    wait_until("the leftover to end", || kit.living() == 0);
}

#[test]
fn a_server_that_has_closed_its_input_is_replaced() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--stubborn"]);
    home.ok(&["call", "kit/close_input"]);
    assert_has(home.fails(&["call", "kit/echo"], 1), "outcome unknown");
    assert_eq!((&*home.ok(&["call", "kit/echo"]), kit.living()), ("{}", 1));
}

#[test]
fn calls_reach_a_server_that_must_first_start_in_the_order_in_which_they_were_made() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["daemon", "stop"]);
    let mut agent = Agent::legacy(&home);
    agent.tools();
    let calls: Vec<u64> =
        (0..30).map(|index| agent.begin("echo", json!({ "index": index }))).collect();
    calls.into_iter().for_each(|call| drop(agent.response(call)));
    let order = kit
        .heard("tools/call")
        .into_iter()
        .map(|line| parse(&line)["params"]["arguments"]["index"].take());
    assert_eq!(order.collect::<Value>(), (0..30).collect::<Value>());
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_server_has_thirty_seconds_to_start_and_five_minutes_to_join_late() {
    let home = Home::new().with_clock().without("FAKETIME_DONT_FAKE_MONOTONIC");
    let slow = Fixture::new(&home, "slow", &[&format!("--wait-for={}", home.path("never"))]);
    let args = json!(slow.command[1..]);
    home.configure(|_| format!("[servers.slow]\ncommand = \"{FIXTURE_SERVER}\"\nargs = {args}\n"));
    let _listing = home.start(&["tools"]);
    wait_until("its start", || slow.living() == 1);
    let says = |part: &str| home.server("slow")["reason"].to_string().contains(part);

    home.set_clock(30);
    wait_until("it to be skipped", || says("within 30s; it may still join"));
    home.set_clock(240);
    assert!(says("it may still join") && slow.living() == 1);
    home.set_clock(300);
    wait_until("it to be given up", || says("within 300 s"));
    assert_eq!(slow.living(), 0);
}

#[test]
fn a_server_is_not_started_before_a_session_needs_it() {
    let home = Home::new();
    let kit = Fixture::new(&home, "kit", &[]);
    let args = json!(kit.command[1..]);
    home.configure(|_| format!("[servers.kit]\ncommand = \"{FIXTURE_SERVER}\"\nargs = {args}\n"));
    assert_eq!(home.server("kit")["state"], "idle");
    home.ok(&["daemon", "stop"]);
    assert_eq!((&home.server("kit")["state"], kit.pids().len()), (&json!("idle"), 0));

    assert_has(Agent::legacy(&home).tools().join(" "), "echo");
    assert_eq!(kit.pids().len(), 1);
}

#[test]
fn a_server_that_greets_but_does_not_list_in_time_is_skipped_and_joins_late() {
    let home = Home::new();
    // Reading this holds the server up until the test writes to it.
    Running::start(home.program("mkfifo").arg("pages")).finish().ok();
    let slow = Fixture::new(&home, "slow", &[&format!("--pages={}", home.path("pages"))]);
    assert_has(
        slow.try_add(&home, "slow", &["--connect-timeout", "900ms"]).fails(1),
        "did not answer within 900ms",
    );
    wait_until("the request for its tools", || slow.heard("tools/list").len() == 1);
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    assert_has(agent.tools().join(" "), "echo");
    assert_eq!(home.server("slow")["state"], "skipped");

    let pages = json!({ "": { "tools": [{ "name": "belated", "inputSchema": {} }] } });
    home.write("pages", pages.to_string());
    agent.next("notifications/tools/list_changed");
    assert_has(agent.tools().join(" "), "belated");
}

#[test]
fn a_session_reads_what_was_attached_and_why_the_rest_was_skipped() {
    let home = Home::new();
    home.fails(&["add", "gone", "--", "no-such-program"], 1);
    Fixture::add(&home, "kit", &[], &[]);
    let api = home.agent_api();
    let session = string(&api.post("/v1/sessions", json!({})).json()["id"]);
    let servers = api.get(&format!("/v1/tools?session={session}")).json()["servers"].take();
    let [gone, kit] = items(&servers) else { panic!("not two servers: {servers}") };

    assert_eq!([&kit["label"], &kit["state"], &kit["tools"][0]], ["kit", "attached", "echo"]);
    assert_eq!(
        [&gone["label"], &gone["state"], &gone["error"]["code"]],
        ["gone", "skipped", "server_unavailable"]
    );
    assert_has(&gone["reason"], "no-such-program was not found");
    assert_has(&gone["error"]["hint"], "install it");
}
