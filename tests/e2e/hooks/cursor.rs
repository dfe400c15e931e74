//! Cursor, which cannot run in the tests. Its events are written as its manual describes them.

use std::fs;

use super::*;

const HOOKS: &str = ".cursor/hooks.json";

fn event(home: &Home, tool: &str, input: Value) -> Value {
    json!({
        "hook_event_name": "preToolUse", "conversation_id": "talk-1", "cursor_version": "3.0.0",
        "workspace_roots": [home.path("project")], "cwd": "", "tool_name": tool, "tool_input": input,
    })
}

/// Runs the command that `connect` wrote, as Cursor would.
fn run_hook(home: &Home, event: &str) -> Finished {
    let written = home.value(HOOKS)["hooks"]["preToolUse"].take();
    let command = string(&items(&written).last().unwrap()["command"]);
    let mut hook = Running::start(home.program("/bin/sh").args(["-c", &command]));
    hook.feed(event);
    hook.finish()
}

fn is_refused(home: &Home, tool: &str, input: Value) -> bool {
    let output = run_hook(home, &event(home, tool, input).to_string()).ok();
    if !output.is_empty() {
        assert_eq!(parse(&output)["permission"], "deny");
        assert_has(&parse(&output)["user_message"], "Gatepost: ");
    }
    !output.is_empty()
}

fn connected() -> Home {
    let home = Home::new();
    home.make_directory("project");
    home.ok(&["connect", "cursor", "--built-in-tools", "--yes"]);
    home
}

#[test]
fn a_block_holds_for_each_of_its_tools_and_no_allow_is_ever_passed_on() {
    let home = connected();
    assert_eq!(home.value(HOOKS)["version"], 1);
    home.ok(&["allow", "host/*"]);
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home.ok(&["block", "host/shell", "--where", "cwd under ~/project/secret"]);
    home.ok(&["block", "host/{edit,read}", "--where", "path under ~/project/secret"]);
    assert!(is_refused(&home, "Shell", json!({ "command": "git push", "cwd": "", "timeout": 1 })));
    assert!(is_refused(&home, "Shell", json!({ "command": "ls", "working_directory": "secret" })));
    assert!(!is_refused(&home, "Shell", json!({ "command": "git status", "cwd": "" })));
    for tool in ["Read", "Write", "Delete"] {
        assert!(is_refused(&home, tool, json!({ "file_path": "secret/key" })), "{tool}");
        assert!(!is_refused(&home, tool, json!({ "file_path": "open" })), "{tool}");
    }
    let entries = home.audit(&["--kind", "call"]);
    assert_eq!(entries.len(), 9);
    assert!(
        entries
            .iter()
            .all(|it| it["profile"] == "cursor" && it["workspace"] == home.path("project"))
    );

    let marked = format!("\u{feff}{}\r\n", event(&home, "Shell", command("git push")));
    assert_has(run_hook(&home, &marked).ok(), "blocked host/shell");
    run_hook(&home, "{ broken").fails(2);
}

#[test]
fn a_servers_tool_is_judged_as_its_own_only_while_a_server_is_outside_the_gate() {
    let home = connected();
    home.ok(&["block", "host/*"]);
    assert!(!is_refused(&home, "MCP:echo", json!("{}")));
    home.merge("project/.cursor/mcp.json", json!({ "mcpServers": { "own": { "command": "x" } } }));
    assert!(is_refused(&home, "MCP:echo", json!("{}")));
}

#[test]
fn the_persons_own_hooks_stay_and_the_file_comes_back_as_it_was() {
    let own =
        "{\n  \"version\": 1,\n  \"hooks\": { \"preToolUse\": [{ \"command\": \"mine\" }] }\n}\n";
    let home = Home::new();
    home.write(HOOKS, own);
    home.ok(&["connect", "cursor", "--yes"]);
    assert_eq!(home.read(HOOKS), own);
    home.ok(&["block", "host/fetch"]);
    assert_eq!(items(&home.value(HOOKS)["hooks"]["preToolUse"]).len(), 2);
    home.ok(&["doctor"]);
    home.ok(&["disconnect", "cursor"]);
    assert_eq!(home.read(HOOKS), own);

    let fresh = connected();
    fresh.ok(&["disconnect", "cursor"]);
    assert!(!fs::exists(fresh.path(".cursor")).unwrap());
}
