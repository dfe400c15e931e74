//! An agent's own denies of files, which come to hold for its servers.

use super::*;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";

fn denying(rules: &[&str]) -> Value {
    json!({ "permissions": { "deny": rules } })
}

/// Each with `~/` for the home, and with a mark if it lets the files be read.
fn protections(home: &Home, profile: &str) -> Vec<String> {
    let rules = home.json("rules")["rules"].take();
    let line = |rule: &Value| {
        assert_eq!([&rule["effect"], &rule["servers_only"]], [&json!("protect"), &json!(true)]);
        let mark = if rule["writes_only"] == true { " (writes)" } else { "" };
        string(&rule["glob"]).replace(&home.path(""), "~/") + mark
    };
    items(&rules).iter().filter(|rule| rule["profile"] == profile).map(line).collect()
}

#[test]
fn a_server_is_kept_from_the_files_that_its_agent_may_not_read() {
    let home = Home::new();
    let project = home.path("shop [old]");
    for file in ["shop [old]/.env", "shop [old]/api/secrets/key", "shop [old]/notes", "other/.env"]
    {
        home.write(file, "text");
    }
    write_servers(&home, ".claude.json", json!({ "kit": entry(&home, "kit") }));
    home.merge(".claude.json", json!({ "projects": { &project: {} } }));
    home.merge(CLAUDE_SETTINGS, denying(&["Read(secrets/**)"]));
    home.merge("shop [old]/.claude/settings.json", denying(&["Read(./.env)"]));
    home.ok(&["setup", "--yes"]);
    home.ok(&["allow", "kit/echo"]);

    let code = |profile: &str, file: &str| {
        let path = format!("path={}", home.path(file));
        home.run(&["call", "kit/echo", &path, "--profile", profile]).code.unwrap()
    };
    let files = ["shop [old]/.env", "shop [old]/api/secrets/key", "shop [old]/notes", "other/.env"];
    assert_eq!(files.map(|file| code("claude-code", file)), [4, 4, 0, 0]);
    assert_eq!(files.map(|file| code("default", file)), [0; 4]);
    assert_lacks(home.read(CLAUDE_SETTINGS), "hook claude-code ||");
}

#[test]
fn they_are_shown_given_once_and_taken_away_again() {
    let home = Home::new();
    let rules = ["Read(~/.aws/**)", "Edit(~/.aws/**)", "Edit(*.lock)", "Read(**)", "Bash(curl *)"];
    home.merge(CLAUDE_SETTINGS, denying(&rules));
    assert_has(home.ok(&["setup", "--dry-run"]), "protect **/*.lock from writes from servers");
    assert_eq!(protections(&home, "claude-code"), [""; 0]);
    home.ok(&["setup", "--yes"]);
    assert_has(home.run(&["setup", "--yes"]).stderr, "nothing to change");
    assert_eq!(protections(&home, "claude-code"), ["~/.aws", "*.lock (writes)"]);

    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][1]["id"])]);
    let mut settings = home.value(CLAUDE_SETTINGS);
    settings["permissions"]["deny"].as_array_mut().unwrap().push("Read(/private)".into());
    home.write(CLAUDE_SETTINGS, settings.to_string());
    assert_has(agent_findings(&home), "~/.claude/private");
    home.ok(&["setup", "--yes"]);
    assert_eq!(protections(&home, "claude-code"), ["~/.aws", "~/.claude/private"]);

    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn each_agents_way_of_writing_them_is_read() {
    let home = Home::new();
    let absolute = format!("Read({})", home.path("keys/**"));
    home.merge(".cursor/cli-config.json", denying(&[&absolute, "Write(*.lock)"]));
    home.merge(".qwen/settings.json", denying(&["ReadFile(/config/key)", "Edit(~/bin/**)"]));
    home.merge(".copilot/settings.json", denying(&["Read(./.env)"]));
    // The last rule that matches wins there, so the order of the keys counts.
    let in_order = r#"{ "permission": {
        "read": { "*.pem": "deny", "*.md": "deny", "*.m*": "allow", "$HOME/.ssh/*": "deny" },
        "edit": { "*": "deny", "docs/*.txt": "deny" }
    } }"#;
    home.write(".config/opencode/opencode.json", in_order);
    home.write(".config/kilo/kilo.json", in_order);
    home.ok(&["setup", "--yes"]);
    assert_eq!(protections(&home, "cursor"), ["~/keys", "*.lock (writes)"]);
    assert_eq!(protections(&home, "qwen"), ["**/config/key", "~/bin (writes)"]);
    assert_eq!(protections(&home, "copilot"), [".env"]);
    for agent in ["opencode", "kilo"] {
        assert_eq!(protections(&home, agent), ["*.pem", "~/.ssh", "**/docs/**/*.txt (writes)"]);
    }
}

#[test]
fn a_pattern_that_cannot_be_used_is_named_and_costs_no_other() {
    let home = Home::new();
    home.merge(CLAUDE_SETTINGS, denying(&["Read(*.[z-a])", "Read(*.pem)"]));
    let finished = home.run(&["setup", "--yes"]);
    assert_has(&finished.stderr, "lacks the rule to protect **/*.[z-a]");
    finished.ok();
    assert_eq!(protections(&home, "claude-code"), ["*.pem"]);
}
