//! The hook for agents' own tools, given events as each agent writes them. `agents::built_in` runs the agents themselves.

mod answers;
mod at_random;
mod cursor;
mod ends;
mod failures;
mod install;
mod names;
mod power;
mod reading;

use crate::harness::*;

const AGENTS: [&str; 4] = ["claude-code", "codex", "gemini", "opencode"];

fn begin(home: &Home, agent: &str, stage: &str, tool: &str, input: Value) -> Running {
    home.make_directory("project");
    let event = json!({ "hook_event_name": stage, "session_id": "talk-1", "cwd": home.path("project"), "tool_name": tool, "tool_input": input });
    let mut hook = home.start(&["hook", agent]);
    hook.feed(&event.to_string());
    hook
}

fn before(home: &Home, agent: &str, tool: &str, input: Value) -> Running {
    begin(home, agent, if agent == "gemini" { "BeforeTool" } else { "PreToolUse" }, tool, input)
}

fn ask(home: &Home, tool: &str, input: Value) -> Running {
    begin(home, "claude-code", "PermissionRequest", tool, input)
}

fn shell_of(agent: &str) -> &'static str {
    match agent {
        "gemini" => "run_shell_command",
        "opencode" => "bash",
        _ => "Bash",
    }
}

fn command(line: &str) -> Value {
    json!({ "command": line, "description": "A step." })
}

/// `allow`, `deny`, or nothing.
#[track_caller]
fn decision(hook: Running) -> String {
    let output =
        Some(hook.finish().ok()).filter(|it| !it.is_empty()).map_or(Value::Null, |it| parse(&it));
    let places = [
        "/hookSpecificOutput/decision/behavior",
        "/hookSpecificOutput/permissionDecision",
        "/decision",
    ];
    places.iter().find_map(|it| output.pointer(it)).map(string).unwrap_or_default()
}
