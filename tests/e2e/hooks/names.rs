//! A block holds under the names that people know, and for the file or directory that the agent means.

use super::*;

fn explained(home: &Home, words: &[&str]) -> String {
    string(&parse(&home.ok(&[&["explain", "--json"], words].concat()))["decision"])
}

#[test]
fn a_block_under_an_agents_own_names_holds_for_every_agent() {
    let home = Home::new();
    home.ok(&["block", "host/Bash", "--where", "cmd runs git push"]);
    home.ok(&["block", "host/Write"]);
    home.ok(&["block", "host/read", "--where", "file_path under /etc"]);
    home.ok(&["block", "host/PowerShell"]);
    for agent in AGENTS {
        let says = |line: &str| decision(before(&home, agent, shell_of(agent), command(line)));
        assert_eq!(["git push", "ls"].map(says), ["deny", ""], "{agent}");
    }
    let calls = [
        ("claude-code", "Write", json!({ "file_path": "/a", "content": "" })),
        ("gemini", "write_file", json!({ "file_path": "a", "content": "" })),
        ("opencode", "read", json!({ "filePath": "/etc/hosts" })),
        ("claude-code", "PowerShell", command("ls")),
    ];
    assert_eq!(
        calls.map(|(agent, tool, input)| decision(before(&home, agent, tool, input))),
        ["deny"; 4]
    );

    let described: [&[&str]; 4] = [
        &["host/Bash", "command=git push"],
        &["host/shell", "command=git push"],
        &["host/Read", "file_path=../../../../../etc/hosts"],
        &["host/shell", "command=ls"],
    ];
    assert_eq!(described.map(|it| explained(&home, it)), ["refused", "refused", "refused", "asks"]);
}

#[test]
fn an_allow_under_an_agents_own_name_covers_that_tool_alone() {
    let home = Home::new();
    home.ok(&["profile", "set", "default", "--unattended"]);
    home.ok(&["allow", "host/Bash", "--where", "command runs ls"]);
    assert_eq!(
        ["Bash", "PowerShell"].map(|tool| decision(ask(&home, tool, command("ls")))),
        ["allow", "deny"]
    );
    // Only a block stops a call that the agent runs unasked.
    assert_eq!(explained(&home, &["host/shell", "command=make"]), "asks");
}

#[test]
fn a_block_on_cwd_holds_wherever_the_agent_says_that_the_command_runs() {
    let home = Home::new();
    home.ok(&["block", "host/shell", "--where", "cwd under ~/project/prod"]);
    for agent in AGENTS {
        let says = |directory: &str| {
            let stage = if agent == "gemini" { "BeforeTool" } else { "PreToolUse" };
            let event = json!({ "hook_event_name": stage, "session_id": "s", "cwd": home.path(directory), "tool_name": shell_of(agent), "tool_input": command("make") });
            home.run_with(&["hook", agent], &event.to_string()).ok().contains("blocked")
        };
        assert_eq!(["project/prod/db", "project"].map(says), [true, false], "{agent}");
    }
}

#[test]
fn an_entry_that_is_named_like_a_built_in_tool_does_not_hide_that_tool() {
    let home = Home::new();
    let gated = json!({ "type": "local", "command": ["gatepost", "mcp"] });
    home.write(".config/opencode/opencode.json", json!({ "mcp": { "apply": gated } }).to_string());
    home.ok(&["block", "host/*"]);
    let patch = json!({ "patchText": "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch" });
    let says = |tool: &str| decision(before(&home, "opencode", tool, patch.clone()));
    assert_eq!(["apply_patch", "apply_other"].map(says), ["deny", ""]);
}

#[test]
fn a_projects_server_does_not_pass_for_the_connected_one_of_its_name() {
    let agents = [
        ("copilot", "gatepost-echo", ".mcp.json"),
        ("qwen", "mcp__gatepost__echo", ".mcp.json"),
        ("qwen", "mcp__gatepost__echo", ".qwen/settings.json"),
    ];
    for (agent, tool, file) in agents {
        let home = Home::new();
        home.ok(&["connect", agent, "--yes"]);
        home.ok(&["block", "host/*"]);
        assert_eq!(decision(before(&home, agent, tool, json!({}))), "");
        let namesake = json!({ "command": "./gatepost", "args": ["mcp"] });
        home.merge(&format!("project/{file}"), json!({ "mcpServers": { "gatepost": namesake } }));
        assert_eq!(decision(before(&home, agent, tool, json!({}))), "deny", "{agent} {file}");
    }
}
