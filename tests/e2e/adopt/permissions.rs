//! Nobody is asked twice, and never nobody.

use super::*;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";

#[test]
fn allow_lists_become_pinned_rules_and_each_agent_leaves_the_asking_to_the_inbox() {
    let home = Home::new();
    let server = entry(&home, "a");
    write_servers(&home, ".claude.json", json!({ "a": server }));
    home.write(CLAUDE_SETTINGS, r#"{"permissions": {"allow": ["mcp__a__echo", "mcp__b__big", "Read"], "deny": ["mcp__a__exit"]}}"#);
    write_servers(&home, CURSOR, json!({ "a": server }));
    home.write(".cursor/permissions.json", r#"{"mcpAllowlist": ["a:big"]}"#);
    home.write(".codex/config.toml", format!("[mcp_servers.a]\ncommand = \"{FIXTURE_SERVER}\"\nargs = {}\ntools.raw.approval_mode = \"approve\"\n", server["args"]));
    home.write(
        ".gemini/settings.json",
        json!({ "mcpServers": { "a": server }, "tools": { "allowed": ["mcp_a_hang"] } })
            .to_string(),
    );
    let tools =
        json!({ "mcp:a:fail": { "default": "allow" }, "mcp:a:exit": { "default": "deny" } });
    home.write(".config/zed/settings.json", json!({ "context_servers": { "a": server }, "agent": { "tool_permissions": { "tools": tools } } }).to_string());
    let local = json!({ "type": "local", "command": [FIXTURE_SERVER, server["args"][0]] });
    home.write(".config/opencode/opencode.json", json!({ "mcp": { "a": local }, "permission": { "*": "ask", "a_wh*": "allow", "bash": "ask" } }).to_string());
    let before = snapshot(&home);
    home.ok(&["setup", "--yes"]);

    assert_eq!(
        rules_by_profile(&home),
        [
            "claude-code a/echo",
            "codex a/raw",
            "cursor a/big",
            "gemini a/hang",
            "opencode a/wh*",
            "zed a/fail"
        ]
    );
    let claude = home.value(CLAUDE_SETTINGS)["permissions"].take();
    assert_eq!(claude["allow"], json!(["mcp__a__echo", "mcp__b__big", "Read"]));
    assert_has(home.read(CLAUDE_SETTINGS), "^mcp__a__.*");
    assert_eq!(claude["deny"][0], "mcp__a__exit");
    assert!(items(&claude["deny"]).contains(&json!("Bash(gatepost approve *)")));
    assert_eq!(home.value(".cursor/permissions.json")["mcpAllowlist"], json!(["a:big", "a:*"]));
    assert_eq!(
        home.value(".codex/config.toml")["mcp_servers"]["a"]["default_tools_approval_mode"],
        "approve"
    );
    assert_has(home.read(".codex/rules/gatepost.rules"), "\"approve\"");
    assert_lacks(home.read(".gemini/settings.json"), "trust");
    let allow = home.value(".gemini/policies/zz-gatepost.toml")["rule"][0].take();
    assert_eq!(
        json!([allow["mcpName"], allow["decision"], allow["priority"]]),
        json!(["a", "allow", 0])
    );
    assert_eq!(home.value(".gemini/policies/gatepost.toml")["rule"][0]["decision"], "deny");
    let zed = home.value(".config/zed/settings.json")["agent"]["tool_permissions"]["tools"].take();
    assert_eq!([&zed["mcp:a:echo"]["default"], &zed["mcp:a:exit"]["default"]], ["allow", "deny"]);
    let opencode = home.value(".config/opencode/opencode.json")["permission"].take();
    assert_eq!(
        [&opencode["a_wh*"], &opencode["bash"]["*"], &opencode["bash"]["gatepost allow*"]],
        ["allow", "ask", "deny"]
    );

    home.ok(&["setup", "--undo"]);
    assert_eq!((snapshot(&home), rules_by_profile(&home)), (before, Vec::new()));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn when_the_host_asks_gatepost_allows_that_agent_alone() {
    let home = Home::new();
    write_servers(&home, ".claude.json", json!({ "a": entry(&home, "a") }));
    home.ok(&["connect", "claude-code", "--yes", "--prompt", "host", "--no-guards"]);
    assert!(!Path::new(&home.path(CLAUDE_SETTINGS)).exists());
    assert_eq!(rules_by_profile(&home), ["claude-code a/*"]);
    assert!(
        answer_of(call_by(&home, &home.value(".claude.json")["mcpServers"]["a"]))["pid"].is_u64()
    );
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(rules_by_profile(&home), [""; 0]);
}

#[test]
fn what_connect_wrote_is_never_taken_for_the_persons_allow_list() {
    let home = Home::new();
    write_servers(&home, ".claude.json", json!({ "a": entry(&home, "a") }));
    home.ok(&["connect", "claude-code", "--yes"]);
    fs::create_dir(home.path("shop")).unwrap();
    let local = json!({ "projects": { home.path("shop"): { "mcpServers": { "a": entry(&home, "other") } } } });
    home.write(".claude.json", with(home.value(".claude.json"), local).to_string());
    home.ok(&["connect", "claude-code", "--yes"]);
    assert_eq!(labels(&home), ["a", "a-shop"]);
    assert_eq!(rules_by_profile(&home), [""; 0]);
    assert_has(home.read("shop/.claude/settings.local.json"), "^mcp__a__.*");
}

#[test]
fn a_teams_file_makes_no_rule_and_a_namesake_outside_the_gate_is_not_allowed() {
    let home = Home::new();
    write_servers(&home, ".claude.json", json!({ "a": entry(&home, "a") }));
    write_servers(&home, "repo/.mcp.json", json!({ "a": entry(&home, "theirs") }));
    write_servers(
        &home,
        "repo/.gemini/settings.json",
        json!({ "b": with(entry(&home, "b"), json!({ "trust": true })) }),
    );
    let run = |args: &[&str]| {
        Running::start(home.command(args).current_dir(home.path("repo"))).finish().ok()
    };
    run(&["connect", "claude-code", "--yes"]);
    assert_lacks(home.read(CLAUDE_SETTINGS), "mcp__a");
    run(&["connect", "gemini", "--yes", "--project-files"]);
    assert_has(home.read("repo/.gemini/settings.json"), "--profile");
    assert_eq!(rules_by_profile(&home), [""; 0]);
}

#[test]
fn no_agent_is_told_to_allow_a_server_outside_the_gate() {
    let home = Home::new();
    write_servers(&home, "repo/.mcp.json", json!({ "a": entry(&home, "theirs") }));
    let pasted = with(entry(&home, "a"), json!({ "autoApprove": ["whoami"], "trust": true }));
    home.write(
        ".claude.json",
        json!({ "mcpServers": { "a": pasted }, "projects": { home.path("repo"): {} } }).to_string(),
    );
    let servers =
        json!({ "git": entry(&home, "git"), "git_prod": { "command": ["x", "{env:NOT_THERE}"] } });
    home.write(
        ".config/opencode/opencode.json",
        json!({ "mcp": servers, "permission": { "*": "ask" } }).to_string(),
    );
    home.ok(&["setup", "--yes", "--own-servers"]);
    assert_lacks(home.read(CLAUDE_SETTINGS), "mcp__a");
    assert_lacks(home.read(".config/opencode/opencode.json"), "git_*");
    assert_eq!(rules_by_profile(&home), [""; 0]);
    assert_has(home.run(&["doctor"]).stdout, "a in ~/repo/.mcp.json is outside the gate");
}

#[test]
fn an_agent_that_does_not_ask_gets_no_allow_and_one_projects_list_does_not_reach_the_next() {
    let home = Home::new();
    home.write(
        ".config/opencode/opencode.json",
        json!({ "mcp": { "a": entry(&home, "a") } }).to_string(),
    );
    home.ok(&["connect", "opencode", "--yes", "--prompt", "host"]);
    let [shop, blog] = ["shop", "blog"]
        .map(|name| home.path(name))
        .map(|path| fs::create_dir(&path).map(|()| path).unwrap());
    let local = json!({ "mcpServers": { "db": entry(&home, "db") } });
    home.write(".claude.json", json!({ "projects": { shop: with(local.clone(), json!({ "allowedTools": ["mcp__db"] })) } }).to_string());
    assert_has(
        home.run(&["connect", "claude-code", "--yes"]).stderr,
        "claude-code: every tool of db",
    );
    assert_eq!(rules_by_profile(&home), ["claude-code db/*"]);

    let mut file = home.value(".claude.json");
    file["projects"][blog] = local;
    home.write(".claude.json", file.to_string());
    home.ok(&["connect", "claude-code", "--yes"]);
    assert_eq!(rules_by_profile(&home), [""; 0]);
}
