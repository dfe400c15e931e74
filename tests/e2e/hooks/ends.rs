//! What an agent reports after a call, and what the call's entry then says.

use std::fs;

use rustix::process::Signal;

use super::*;

const OUTPUT: &str = "what-the-tool-printed";

/// Runs the hook on an event about a command. `more` adds members, or replaces them.
fn event(home: &Home, agent: &str, name: &str, line: &str, more: Value) -> Running {
    home.make_directory("project");
    let tool = match agent {
        "cursor" => "Shell",
        "qwen" => shell_of("gemini"),
        _ => shell_of(agent),
    };
    let mut event = json!({ "hook_event_name": name, "session_id": "talk-1", "cwd": home.path("project"), "tool_name": tool, "tool_input": command(line) });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut hook = home.start(&["hook", agent]);
    hook.feed(&event.to_string());
    hook
}

#[track_caller]
fn report(home: &Home, agent: &str, name: &str, line: &str, more: Value) {
    let finished = event(home, agent, name, line, more).finish();
    assert_eq!(finished.stderr.clone() + &finished.ok(), "");
}

fn claude(home: &Home, name: &str, id: &str) -> Running {
    event(home, "claude-code", name, "make", json!({ "tool_use_id": id }))
}

fn ends(home: &Home) -> Value {
    let told = |it: &Value| json!([it["decision"], it["by"], it["outcome"], it["duration_ms"]]);
    home.audit(&["--kind", "call"]).iter().map(told).collect()
}

#[test]
fn each_agents_report_goes_into_the_one_entry_and_its_output_into_none() {
    let gemini = |end: &str| json!({ "tool_response": { "llmContent": format!("<untrusted_context>\nOutput: {OUTPUT}\n{end}Process Group PGID: 7\n</untrusted_context>") } });
    let copilot = |status: u8| json!({ "tool_result": { "text_result_for_llm": format!("{OUTPUT}\n<shellId: 1 completed with exit code {status}>") } });
    let cursor = |status: u8| json!({ "tool_output": json!({ "exitCode": status, "stdout": OUTPUT }).to_string(), "duration": 12.5 });
    let background = json!({ "tool_response": { "backgroundTaskId": "b1" }, "duration_ms": 3 });
    let cases = [
        (
            "claude-code",
            "PostToolUse",
            json!({ "tool_response": { "stdout": OUTPUT }, "duration_ms": 4000 }),
            json!(["allowed", "host", "ok", 4000]),
        ),
        ("claude-code", "PostToolUse", background, json!(["allowed", "host", "ran", null])),
        (
            "claude-code",
            "PostToolUseFailure",
            json!({ "error": OUTPUT, "duration_ms": -1 }),
            json!(["allowed", "host", "tool_error", null]),
        ),
        (
            "claude-code",
            "PostToolUseFailure",
            json!({ "is_interrupt": true }),
            json!(["allowed", "host", "cancelled", null]),
        ),
        (
            "claude-code",
            "PermissionDenied",
            json!({ "reason": OUTPUT }),
            json!(["refused", "host", null, null]),
        ),
        ("claude-code", "Stop", json!({}), json!(["allowed", "host", "left_to_host", null])),
        (
            "codex",
            "PostToolUse",
            json!({ "tool_response": OUTPUT }),
            json!(["allowed", "host", "ran", null]),
        ),
        ("gemini", "AfterTool", gemini(""), json!(["allowed", "host", "ok", null])),
        (
            "gemini",
            "AfterTool",
            gemini("Exit Code: 2\nBackground PIDs: 9\n"),
            json!(["allowed", "host", "tool_error", null]),
        ),
        ("copilot", "PostToolUse", copilot(0), json!(["allowed", "host", "ok", null])),
        ("copilot", "PostToolUse", copilot(3), json!(["allowed", "host", "tool_error", null])),
        ("cursor", "postToolUse", cursor(0), json!(["allowed", "host", "ok", 12])),
        ("cursor", "postToolUse", cursor(1), json!(["allowed", "host", "tool_error", 12])),
        (
            "cursor",
            "postToolUseFailure",
            json!({ "failure_type": "permission_denied", "duration": 9 }),
            json!(["refused", "host", null, null]),
        ),
    ];
    let home = Home::new();
    home.write("gatepost/config.toml", "audit.arguments = true");
    let mut expected = Vec::new();
    for (agent, name, more, end) in cases {
        let first = match agent {
            "gemini" => "BeforeTool",
            "cursor" => "preToolUse",
            _ => "PreToolUse",
        };
        assert_eq!(decision(event(&home, agent, first, "make", json!({}))), "");
        report(&home, agent, name, "make", more);
        expected.push(end);
    }
    assert_eq!(ends(&home), json!(expected));
    assert_lacks(home.ok(&["audit", "--json"]), OUTPUT);
    let counts = home.control_api().get("/v1/activity").json()["calls"].take();
    assert_eq!(
        ["ran", "failed", "refused", "unreported"].map(|it| counts[it].clone()),
        [6, 5, 2, 1]
    );
}

#[test]
fn identical_calls_are_told_apart_by_their_ids_even_if_the_directory_has_changed() {
    let home = Home::new();
    for id in ["first", "second"] {
        decision(claude(&home, "PreToolUse", id));
    }
    let moved =
        json!({ "tool_use_id": "first", "cwd": "/", "tool_input": command("cd / && make") });
    report(&home, "claude-code", "PostToolUseFailure", "make", moved);
    assert_eq!(
        ends(&home),
        json!([["allowed", "host", "tool_error", null], ["allowed", "host", "left_to_host", null]])
    );
}

#[test]
fn no_report_changes_a_refusal_an_end_or_an_entry_of_another_session() {
    let home = Home::new();
    home.ok(&["profile", "add", "codex"]);
    decision(claude(&home, "PreToolUse", "open"));
    decision(claude(&home, "PreToolUse", "ended"));
    decision(claude(&home, "PostToolUseFailure", "ended"));
    decision(claude(&home, "PreToolUse", "denied"));
    let question = ask(&home, "Bash", command("make"));
    home.ok(&["deny", &home.approval()]);
    assert_eq!(decision(question), "deny");
    home.ok(&["block", "host/shell"]);
    assert_eq!(decision(claude(&home, "PreToolUse", "blocked")), "deny");
    let earlier = home.audit(&["--kind", "call"]);
    assert_eq!(earlier.len(), 4);

    for id in ["ended", "denied", "blocked"] {
        decision(claude(&home, "PostToolUse", id));
    }
    let elsewhere = json!({ "tool_use_id": "open", "session_id": "talk-2" });
    report(&home, "claude-code", "PostToolUse", "make", elsewhere);
    report(&home, "codex", "PostToolUse", "make", json!({ "tool_use_id": "open" }));
    assert_eq!(home.audit(&["--kind", "call"]), earlier);
    decision(claude(&home, "PostToolUse", "open"));
    assert_eq!(ends(&home)[0][2], "ok");
}

#[test]
fn a_question_that_expires_and_gets_a_yes_in_the_agents_dialog_is_one_call_that_ran() {
    let home = Home::new();
    home.ok(&["profile", "set", "default", "--approval-timeout", "100ms"]);
    let stages = [
        ("codex", ["PreToolUse", "PermissionRequest", "PostToolUse"]),
        ("qwen", ["PermissionRequest", "PreToolUse", "PostToolUse"]),
    ];
    for (agent, names) in stages {
        for name in names {
            let id = (name != "PermissionRequest").then_some(agent);
            assert_eq!(
                decision(event(&home, agent, name, "make", json!({ "tool_use_id": id }))),
                ""
            );
        }
    }
    assert_eq!(
        ends(&home),
        json!([["approved", "host", "ran", null], ["approved", "host", "ok", null]])
    );
    assert!(home.audit(&["--missed"]).is_empty());
}

#[test]
fn a_yes_to_an_ask_rule_and_the_agents_own_question_share_one_entry() {
    let home = Home::new();
    home.ok(&["ask", "host/shell"]);
    let hook = claude(&home, "PreToolUse", "one");
    home.approve();
    assert_eq!([decision(hook), decision(ask(&home, "Bash", command("make")))], ["", "allow"]);
    decision(claude(&home, "PostToolUse", "one"));
    assert_eq!(ends(&home), json!([["approved", "owner", "ok", null]]));
}

#[test]
fn a_no_in_the_transcript_ends_its_own_question_and_a_stopped_hook_is_no_answer() {
    let home = Home::new();
    let transcript = home.write("talk.jsonl", "");
    let mut lines = String::new();
    for (id, rejected, is_stopped) in [("a", "a", false), ("b", "b", true), ("c", "other", true)] {
        decision(claude(&home, "PreToolUse", id));
        let more = json!({ "transcript_path": transcript });
        let question = event(&home, "claude-code", "PermissionRequest", "make", more);
        home.approval();
        if is_stopped {
            signal(question.pid(), Signal::TERM);
        }
        let message = json!({ "content": [{ "tool_use_id": rejected }] });
        lines += &format!("{}\n", json!({ "toolDenialKind": "user-rejected", "message": message }));
        fs::write(&transcript, &lines).unwrap();
        home.approvals(0);
    }
    let no = json!(["denied", "host", null, null]);
    let expected = json!([no, no, ["withdrawn", null, null, null]]);
    wait_until("all ends", || ends(&home) == expected);
}

fn is_in_a_command_line(text: &str) -> bool {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|process| fs::read_to_string(process.path().join("cmdline")).ok())
        .any(|line| line.contains(text))
}

#[test]
fn a_no_that_is_noted_after_the_agent_has_killed_the_hook_is_still_on_record() {
    let home = Home::new();
    let transcript = home.write("talk.jsonl", "");
    decision(claude(&home, "PreToolUse", "a"));
    let more = json!({ "transcript_path": transcript });
    let question = event(&home, "claude-code", "PermissionRequest", "make", more);
    home.approval();
    wait_until("the second process", || is_in_a_command_line(&transcript));
    signal(question.pid(), Signal::KILL);
    wait_until("the withdrawal", || ends(&home) == json!([["withdrawn", null, null, null]]));

    let message = json!({ "content": [{ "tool_use_id": "a" }] });
    let no = json!({ "toolDenialKind": "user-rejected", "message": message });
    fs::write(&transcript, format!("{no}\n")).unwrap();
    wait_until("the no", || ends(&home) == json!([["denied", "host", null, null]]));
}

#[test]
fn a_report_starts_no_daemon_and_outlasts_none_that_hangs() {
    let home = Home::new();
    home.ok(&["connect", "claude-code", "--yes"]);
    home.ok(&["block", "host/fetch"]);
    let daemon = home.daemon_pid();
    signal(daemon, Signal::STOP);
    report(&home, "claude-code", "PostToolUse", "make", json!({}));
    signal(daemon, Signal::CONT);
    home.ok(&["daemon", "stop"]);
    report(&home, "claude-code", "PostToolUse", "make", json!({}));
    assert!(!fs::exists(home.path("gatepost/run/control.sock")).unwrap());

    // With a block in force, an event that cannot be read ends the hook itself with 2.
    let written = home.value(".claude/settings.json")["hooks"]["PostToolUse"][0]["hooks"][0].take();
    let mut hook =
        Running::start(home.program("/bin/sh").args(["-c", &string(&written["command"])]));
    hook.feed("{ broken");
    assert_eq!(hook.finish().ok(), "");
}

#[test]
fn setup_gives_the_reporting_hook_to_an_agent_that_lacks_it_and_no_hook_that_answers() {
    const FILE: &str = ".claude/settings.json";
    let home = Home::new();
    home.ok(&["connect", "claude-code", "--yes"]);
    home.ok(&["block", "host/fetch"]);
    let whole = home.value(FILE);
    let mut earlier = whole.clone();
    earlier["hooks"].as_object_mut().unwrap().retain(|event, _| event == "PreToolUse");
    home.write(FILE, earlier.to_string());
    assert_has(home.run(&["doctor"]).stdout, "out of date");
    home.ok(&["setup", "--yes"]);
    assert_eq!(home.value(FILE), whole);
    assert!(
        whole["hooks"]["PostToolUse"].is_array() && whole["hooks"]["PermissionRequest"].is_null()
    );
    home.ok(&["disconnect", "claude-code"]);
    assert_lacks(fs::read_to_string(home.path(FILE)).unwrap_or_default(), "hook claude-code");
}
