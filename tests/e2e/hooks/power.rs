//! An allow gives an agent no more than its words say.

use super::*;

/// What would ask is refused there, so no test waits.
fn unattended() -> Home {
    let home = Home::new();
    home.ok(&["profile", "set", "default", "--unattended"]);
    home
}

#[test]
fn what_the_person_told_the_agent_to_ask_about_reaches_them() {
    let home = unattended();
    home.merge(".claude/settings.json", json!({ "permissions": { "ask": ["Bash(git push:*)"] } }));
    home.merge(
        "project/.claude/settings.json",
        json!({ "permissions": { "ask": ["Edit(./infra/**)"] } }),
    );
    let rules = json!({ "bash": { "*": "ask", "git push *": "ask" } });
    home.merge(".config/opencode/opencode.json", json!({ "permission": rules }));
    home.write(
        ".codex/rules/own.rules",
        r#"prefix_rule(pattern = ["git", "push"], decision = "prompt")"#,
    );
    home.ok(&["allow", "host/*"]);
    home.ok(&[
        "allow",
        "host/shell",
        "--where",
        "command runs git",
        "--where",
        "leaves_sandbox is true",
    ]);
    for agent in ["claude-code", "codex", "opencode"] {
        let says = |line: &str| {
            decision(begin(&home, agent, "PermissionRequest", shell_of(agent), command(line)))
        };
        assert_eq!(
            ["git status", "git status && git  push"].map(says),
            ["allow", "deny"],
            "{agent}"
        );
    }
    let write =
        |path: &str| decision(ask(&home, "Write", json!({ "file_path": path, "content": "" })));
    assert_eq!(["src/a", "infra/a"].map(write), ["allow", "deny"]);

    home.ok(&["profile", "set", "default", "--attended"]);
    for _ in 0..2 {
        let hook = ask(&home, "Bash", command("git push"));
        let waiting = home.approvals(1).remove(0);
        assert_has(&waiting["near_rule"], "told the agent to ask");
        assert_eq!(waiting["offer"], Value::Null);
        home.ok(&["approve", &string(&waiting["id"]), "--session"]);
        assert_eq!(decision(hook), "allow");
    }
}

#[test]
fn only_an_allow_that_names_it_lets_a_command_leave_its_sandbox() {
    let home = unattended();
    home.ok(&["allow", "host/shell"]);
    home.ok(&["allow", "host/shell", "--where", "command runs touch"]);
    let says = || {
        let unconfined = json!({ "command": "touch a", "dangerouslyDisableSandbox": true });
        [
            ask(&home, "Bash", command("touch a")),
            ask(&home, "Bash", unconfined),
            begin(&home, "codex", "PermissionRequest", "Bash", command("touch a")),
        ]
        .map(decision)
    };
    assert_eq!(says(), ["allow", "deny", "deny"]);
    home.ok(&[
        "allow",
        "host/shell",
        "--where",
        "command runs touch",
        "--where",
        "leaves_sandbox is true",
    ]);
    assert_eq!(says(), ["allow"; 3]);
}

#[test]
fn no_wide_allow_lets_an_agent_edit_what_steers_it() {
    let home = unattended();
    home.ok(&["allow", "host/edit"]);
    home.ok(&["allow", "host/edit", "--where", "path under workspace"]);
    let write =
        |path: &str| decision(ask(&home, "Write", json!({ "file_path": path, "content": "" })));
    let paths =
        ["src/a", ".git/hooks/pre-commit", ".claude/settings.json", "../.bashrc", ".github/ci.yml"];
    assert_eq!(paths.map(write), ["allow", "deny", "deny", "deny", "deny"]);
    home.ok(&["allow", "host/edit", "--where", "path under workspace/.github"]);
    assert_eq!(paths.map(write), ["allow", "deny", "deny", "deny", "allow"]);
}
