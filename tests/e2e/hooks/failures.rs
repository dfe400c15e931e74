//! A hook that gets no decision refuses where a block exists, and otherwise lets its agent go on.

use std::{fs, io::Write, os::unix::net::UnixListener, thread};

use rustix::process::Signal;

use super::*;

fn with_block() -> Home {
    let home = Home::new();
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home
}

fn without_block() -> Home {
    let home = Home::new();
    home.ok(&["allow", "host/shell"]);
    home
}

fn list(home: &Home, agent: &str) -> Running {
    before(home, agent, shell_of(agent), command("ls"))
}

fn break_config(home: &Home) {
    home.ok(&["daemon", "stop"]);
    home.write("gatepost/config.toml", "[profiles.default]\nmdoe = 'ask'");
}

#[test]
fn a_daemon_that_cannot_start_is_named_as_the_cause() {
    let (blocked, free) = (with_block(), without_block());
    [&blocked, &free].into_iter().for_each(break_config);
    for agent in AGENTS {
        assert_eq!(
            [&blocked, &free].map(|home| decision(list(home, agent))),
            ["deny", ""],
            "{agent}"
        );
    }
    assert_has(list(&blocked, "codex").finish().ok(), "mdoe");
}

#[test]
fn an_ask_rule_and_a_protection_outlast_the_daemon_unless_they_are_for_servers_alone() {
    for rule in [["ask", "host/fetch"], ["protect", "~/keys"]] {
        let home = Home::new();
        home.ok(&rule);
        break_config(&home);
        assert_eq!(decision(list(&home, "codex")), "deny", "{rule:?}");
    }
    let home = without_block();
    let rule =
        json!({ "effect": "protect", "label": "host", "pattern": "~/keys", "servers_only": true });
    assert_eq!(home.control_api().post("/v1/rules", rule).status, 201);
    break_config(&home);
    assert_eq!(decision(list(&home, "codex")), "");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_block_that_is_revoked_over_or_another_profiles_refuses_nothing() {
    let home = with_block().with_clock();
    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    home.ok(&["profile", "add", "codex"]);
    home.ok(&["block", "host/edit", "--profile", "codex"]);
    home.ok(&["block", "host/read", "--for", "1h"]);
    break_config(&home);
    home.set_clock(2 * 60 * 60);
    assert_eq!(["codex", "gemini"].map(|agent| decision(list(&home, agent))), ["deny", ""]);
}

#[test]
fn a_store_from_before_the_list_of_blocks_counts_as_blocking_until_a_daemon_has_read_it() {
    let home = without_block();
    break_config(&home);
    fs::remove_file(home.path("gatepost/state/host-blocks")).unwrap();
    assert_eq!(decision(list(&home, "codex")), "deny");
    home.write("gatepost/config.toml", "");
    home.ok(&["daemon", "start"]);
    break_config(&home);
    assert_eq!(decision(list(&home, "codex")), "");
}

#[test]
fn a_daemon_that_hangs_up_or_answers_nonsense_gives_no_decision() {
    for answer in ["", "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n<>", "nonsense\r\n\r\n"] {
        for (home, expected) in [(with_block(), "deny"), (without_block(), "")] {
            let path = home.path("odd.sock");
            let listener = UnixListener::bind(&path).unwrap();
            let home = home.with("GATEPOST_SOCKET", &path);
            thread::spawn(move || {
                listener
                    .incoming()
                    .take(2)
                    .for_each(|it| _ = it.unwrap().write_all(answer.as_bytes()))
            });
            assert_eq!(decision(list(&home, "claude-code")), expected, "{answer}");
        }
    }
}

#[test]
fn a_daemon_that_hangs_refuses_before_the_agent_would_give_up() {
    let homes = [with_block(), without_block()];
    let pids = homes.each_ref().map(Home::daemon_pid);
    pids.iter().for_each(|pid| signal(*pid, Signal::STOP));
    let hooks = [
        list(&homes[0], "gemini"),
        list(&homes[1], "gemini"),
        ask(&homes[0], "Bash", command("ls")),
    ];
    let decisions = hooks.map(decision);
    pids.iter().for_each(|pid| signal(*pid, Signal::CONT));
    assert_eq!(decisions, ["deny", "", ""]);
}

#[test]
fn an_event_that_cannot_be_read_is_refused_only_where_a_block_exists() {
    assert_has(
        with_block().run_with(&["hook", "codex"], "{").fails(2),
        "cannot read the agent's event",
    );
    assert_eq!(Home::new().run_with(&["hook", "codex"], "{").ok(), "");
}

#[test]
fn half_an_emoji_is_read() {
    let home = Home::new();
    home.ok(&["block", "host/edit", "--where", "path under /etc"]);
    let edit = |path: &str| {
        let event = json!({ "hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/", "tool_name": "Write", "tool_input": { "file_path": path, "content": "HALF" } });
        home.run_with(&["hook", "claude-code"], &event.to_string().replace("HALF", r"\ud83d")).ok()
    };
    assert_eq!(edit("/srv/a"), "");
    assert_has(edit("/etc/a"), "blocked host/edit");
}

#[test]
fn the_event_of_another_agent_that_runs_claude_codes_hooks_is_passed_over() {
    let home = with_block();
    home.ok(&["allow", "host/*"]);
    for event in [
        json!({ "hook_event_name": "preToolUse", "conversation_id": "c", "cursor_version": "3", "workspace_roots": ["/"], "tool_name": "Shell", "tool_input": command("ls") }),
        json!({ "hook_event_name": "PermissionRequest", "session_id": "s", "tool_name": "exec", "tool_input": command("ls") }),
    ] {
        assert_eq!(home.run_with(&["hook", "claude-code"], &event.to_string()).ok(), "");
    }
    assert_eq!(home.audit(&["--kind", "call"]).len(), 0);
}

#[test]
fn a_hook_whose_program_is_gone_refuses_only_where_a_block_exists() {
    let home = Home::new();
    home.ok(&["connect", "codex", "--built-in-tools", "--yes"]);
    for careful in items(&home.json("rules")["rules"]) {
        home.ok(&["rules", "revoke", &string(&careful["id"])]);
    }
    let line =
        string(&home.value(".codex/hooks.json")["hooks"]["PreToolUse"][0]["hooks"][0]["command"]);
    let gone = line.replace("gatepost hook", "gatepost-gone hook");
    let code = || Running::start(home.program("sh").args(["-c", &gone])).finish().code;
    assert_eq!(code(), Some(0));
    home.ok(&["block", "host/fetch"]);
    assert_eq!(code(), Some(2));
}
