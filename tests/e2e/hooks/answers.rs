//! What the hook answers, and what the gate keeps of it.

use super::*;

#[test]
fn one_block_holds_for_every_agent_in_every_mode_and_all_else_is_left_to_the_agent() {
    let home = Home::new();
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home.ok(&["allow", "host/shell", "--where", "command runs ls"]);
    for (agent, mode) in AGENTS.into_iter().zip(["ask", "auto", "read-only", "off"]) {
        home.ok(&["profile", "add", agent, "--mode", mode]);
        let says = |line: &str| decision(before(&home, agent, shell_of(agent), command(line)));
        assert_eq!(["ls && git push", "ls", "make"].map(says), ["deny", "", ""], "{agent}");
        let entries = home.audit(&["--profile", agent, "--kind", "call"]);
        let seen = entries
            .iter()
            .map(|it| ["tool", "decision", "by"].map(|key| string(&it[key])).join(" "));
        assert_eq!(
            Vec::from_iter(seen),
            ["shell blocked rule", "shell allowed host", "shell allowed host"]
        );
    }
    assert_eq!(home.audit(&["--profile", "claude-code", "--kind", "call"])[0]["session"], "talk-1");
}

#[test]
fn a_question_comes_with_its_diff_and_its_offer_and_has_one_entry() {
    let home = Home::new();
    home.ok(&["profile", "set", "default", "--mode", "auto"]);
    let edit = |path: &str| json!({ "file_path": path, "old_string": "a", "new_string": "b" });
    assert_eq!(decision(before(&home, "claude-code", "Edit", edit("src/a.rs"))), "");
    let hook = ask(&home, "Edit", edit("src/a.rs"));
    let waiting = home.approvals(1).remove(0);
    assert_eq!(
        (&waiting["session"], &waiting["arguments"]["path"]),
        (&json!("talk-1"), &json!(home.path("project/src/a.rs")))
    );
    assert_has(home.ok(&["pending"]), "- a\n    + b\n  offer: Allow edit under ~/project");
    home.ok(&["approve", &string(&waiting["id"]), "--similar"]);
    assert_eq!(decision(hook), "allow");
    let entries = home.audit(&["--kind", "call"]);
    assert_eq!((entries.len(), &entries[0]["decision"]), (1, &json!("approved")));

    let other = json!({ "filePath": "b.rs", "oldString": "c", "newString": "d" });
    assert_eq!(decision(begin(&home, "opencode", "PermissionRequest", "edit", other)), "allow");
    // No mode answers for the person, not even about a read.
    for (tool, input) in [("Edit", edit("../a.rs")), ("Read", json!({ "file_path": "/etc/hosts" }))]
    {
        let hook = ask(&home, tool, input);
        home.ok(&["deny", &home.approval(), "--reason", "stay inside"]);
        assert_has(hook.finish().ok(), "stay inside");
    }
}

#[test]
fn an_answer_for_the_session_covers_one_command_in_one_conversation() {
    let home = Home::new();
    let hook = ask(&home, "Bash", command("make"));
    home.ok(&["approve", &home.approval(), "--session"]);
    assert_eq!(
        [decision(hook), decision(ask(&home, "Bash", json!({ "command": "make" })))],
        ["allow"; 2]
    );
    assert_has(home.ok(&["rules"]), "shell, for one command");

    let _other_command = ask(&home, "Bash", command("make install"));
    let event = json!({ "hook_event_name": "PermissionRequest", "session_id": "talk-2", "cwd": "/", "tool_name": "Bash", "tool_input": command("make") });
    let mut other_conversation = home.start(&["hook", "claude-code"]);
    other_conversation.feed(&event.to_string());
    home.approvals(2);
}

#[test]
fn a_block_that_cannot_be_judged_asks_once_and_refuses_before_the_agent_would_give_up() {
    let home = Home::new();
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    let unclear = || command("$GIT push");
    let hook = before(&home, "claude-code", "Bash", unclear());
    home.approve();
    assert_eq!([decision(hook), decision(ask(&home, "Bash", unclear()))], ["", "allow"]);

    home.ok(&["profile", "set", "default", "--approval-wait", "200ms"]);
    assert_has(
        before(&home, "gemini", "run_shell_command", unclear()).finish().ok(),
        "repeat the call",
    );
    home.approve();
    let again = || decision(before(&home, "gemini", "run_shell_command", unclear()));
    assert_eq!([again(), again()], ["", "deny"]);
}

#[test]
fn the_agents_own_answer_ends_the_question_and_is_never_a_yes() {
    let home = Home::new();
    let (first, _second) = (ask(&home, "Bash", command("one")), ask(&home, "Bash", command("two")));
    home.approvals(2);
    assert_eq!(decision(begin(&home, "claude-code", "PostToolUse", "Bash", command("one"))), "");
    assert_eq!(
        (decision(first), &home.approvals(1)[0]["arguments"]["command"]),
        (String::new(), &json!("two"))
    );
    assert_has(home.ok(&["audit"]), "It got a yes in Claude Code's own dialog; it ran");
    assert_lacks(home.ok(&["audit", "--missed"]), "host/shell");
}

#[test]
fn without_an_answer_a_question_goes_back_to_the_agent() {
    let home = Home::new();
    let hook = ask(&home, "Bash", command("make"));
    home.approval();
    home.kill_daemon();
    assert_eq!(decision(hook), "");
    home.ok(&["profile", "set", "default", "--approval-timeout", "200ms"]);
    assert_eq!(decision(ask(&home, "Bash", command("make"))), "");
    assert_eq!(decision(ask(&home, "AskUserQuestion", json!({}))), "");

    home.ok(&["allow", "host/shell"]);
    let home = home.with("GATEPOST_SOCKET", "/nonexistent/agent.sock");
    assert_has(ask(&home, "Bash", command("make")).finish().stderr, "cannot reach the daemon");
    assert_eq!(
        [ask(&home, "Bash", command("make")), before(&home, "codex", "Bash", command("make"))]
            .map(decision),
        ["", ""]
    );
}

#[test]
fn a_patch_is_judged_by_all_its_files_and_where_it_really_applies() {
    let home = Home::new();
    home.ok(&["allow", "host/edit", "--where", "path under workspace"]);
    home.ok(&["block", "host/edit", "--where", "path under ~/secret"]);
    let patch =
        |more: &str| format!("*** Begin Patch\n*** Update File: a\n{more}+x\n*** End Patch");
    // The directory of a command is the model's choice, and so is no workspace.
    let event = json!({ "hook_event_name": "PreToolUse", "session_id": "talk-1", "cwd": "/etc", "tool_name": "Bash", "tool_input": command("ls") });
    home.run_with(&["hook", "codex"], &event.to_string()).ok();
    let codex = |stage: &str, text: &str| {
        decision(begin(&home, "codex", stage, "apply_patch", json!({ "command": text })))
    };
    assert_eq!(codex("PermissionRequest", &patch("*** Add File: b/c\n")), "allow");
    assert_eq!(codex("PreToolUse", &patch("*** Move to: ../secret/a\n")), "deny");

    // Codex then asks about the patch alone, as if it applied in the project.
    let hook = before(
        &home,
        "codex",
        "Bash",
        command(&format!("cd /etc && apply_patch <<'E'\n{}\nE", patch(""))),
    );
    home.approve();
    assert_eq!([decision(hook), codex("PermissionRequest", &patch(""))], ["", ""]);
}

#[test]
fn only_the_tools_of_servers_outside_the_gate_are_asked_about() {
    let home = Home::new();
    let gated = json!({ "command": "gatepost", "args": ["mcp", "--server", "files"] });
    home.write(
        ".claude.json",
        json!({ "mcpServers": { "my files": gated, "other": { "command": "other" } } }).to_string(),
    );
    home.ok(&["allow", "host/*"]);
    let says = |tool: &str| decision(ask(&home, tool, json!({})));
    assert_eq!(["mcp__my_files__write", "mcp__other__write"].map(says), ["", "allow"]);
    assert_eq!(
        Vec::from_iter(home.audit(&["--kind", "call"]).iter().map(|it| string(&it["tool"]))),
        ["mcp__other__write"]
    );
}

#[test]
fn a_block_that_is_made_after_the_yes_of_an_agent_that_asks_first_still_stops_the_call() {
    let home = Home::new();
    let at_stage = |stage| begin(&home, "qwen", stage, "run_shell_command", command("touch a"));
    let question = at_stage("PermissionRequest");
    home.approve();
    assert_eq!(decision(question), "allow");
    home.ok(&["block", "host/shell"]);
    assert_eq!(decision(at_stage("PreToolUse")), "deny");
    let entries = home.audit(&["--kind", "call"]);
    assert_eq!((entries.len(), &entries[0]["decision"]), (1, &json!("blocked")));
}
