//! Settings that would be lifted or lost if an entry were taken over in the usual way.

use super::*;

const GEMINI: &str = ".gemini/settings.json";
const CODEX: &str = ".codex/config.toml";

#[test]
fn an_unknown_setting_is_named_and_keeps_its_entry_in_place_unless_it_is_only_a_note() {
    let home = Home::new();
    let servers = json!({
        "fenced": with(entry(&home, "fenced"), json!({ "allowedHosts": [] })),
        "noted": with(entry(&home, "noted"), json!({ "_comment": "mine" })),
        "inner": { "url": "https://example.test/mcp", "oauth": { "xaa": true } },
    });
    write_servers(&home, CURSOR, servers);
    let said = home.run(&["setup", "--yes"]).stderr;
    for named in [
        "does not understand allowedHosts",
        "does not understand oauth.xaa",
        "no use for: _comment",
    ] {
        assert_has(&said, named);
    }
    assert_eq!(labels(&home), ["noted"]);
}

#[test]
fn a_server_that_an_agent_has_off_comes_back_to_it_under_no_name() {
    let home = Home::new();
    write_servers(
        &home,
        CURSOR,
        json!({ "live": entry(&home, "prod"), "other": entry(&home, "other") }),
    );
    write_servers(
        &home,
        GEMINI,
        json!({ "Prod": entry(&home, "prod"), "only-here": entry(&home, "only") }),
    );
    home.merge(
        ".gemini/mcp-server-enablement.json",
        json!({ "prod": { "enabled": false }, "only-here": { "enabled": false } }),
    );
    home.ok(&["setup", "--yes"]);
    assert_eq!(labels(&home), ["live", "other"]);
    assert_eq!(names(&home, GEMINI, "mcpServers"), ["Prod", "only-here", "other"]);
}

#[test]
fn an_agent_with_no_servers_but_with_refusals_gets_each_server_under_its_own_name() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "db": entry(&home, "db"), "mail": entry(&home, "mail") }));
    home.merge(".claude/settings.json", json!({ "permissions": { "deny": ["mcp__db__exit"] } }));
    home.merge(GEMINI, json!({ "mcp": { "excluded": ["mail"] } }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(names(&home, ".claude.json", "mcpServers"), ["db", "mail"]);
    assert_eq!(names(&home, GEMINI, "mcpServers"), ["db"]);
}

#[test]
fn a_refusal_that_other_agents_will_not_share_is_named_and_no_rule_covers_a_refused_tool() {
    let home = Home::new();
    write_servers(
        &home,
        GEMINI,
        json!({ "db": with(entry(&home, "db"), json!({ "excludeTools": ["exit"] })) }),
    );
    write_servers(&home, CURSOR, json!({ "a": entry(&home, "a") }));
    assert_has(
        home.run(&["setup", "--yes", "--prompt", "host"]).stderr,
        "gemini goes on refusing some tools of db",
    );
    let rules = home.json("rules")["rules"].take();
    let own =
        items(&rules).iter().filter(|rule| rule["profile"] == "gemini" && rule["label"] == "db");
    let tools = json!(Vec::from_iter(own.flat_map(|rule| items(&rule["tools"]))));
    assert_has(&tools, "whoami");
    assert_lacks(&tools, "exit");
}

#[test]
fn zeds_refusal_of_every_tool_is_not_lifted() {
    let home = Home::new();
    let file = ".config/zed/settings.json";
    let permissions =
        json!({ "default": "deny", "tools": { "mcp:a:echo": { "default": "confirm" } } });
    home.merge(file, json!({ "context_servers": { "a": entry(&home, "a") }, "agent": { "tool_permissions": permissions } }));
    home.ok(&["setup", "--yes", "--no-guards"]);
    assert_eq!(
        home.value(file)["agent"]["tool_permissions"]["tools"],
        json!({ "mcp:a:echo": { "default": "allow" } })
    );
    assert_eq!(agent_findings(&home), "");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_label_of_the_persons_that_would_give_a_server_more_is_not_used_for_it() {
    let home = Home::new();
    let (script, everything) = (official_server("server-filesystem"), home.path(""));
    home.ok(&["add", "mine", "--", "node", &script, &everything]);
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let servers = json!({ "files": { "command": "node", "args": [script, everything] }, "kit": { "command": FIXTURE_SERVER, "args": kit.command[1..] } });
    write_servers(&home, ".claude.json", servers);
    let said = home.run(&["setup", "--yes", "--own-servers"]).stderr;
    assert_has(
        said,
        "kit exists already, so it runs in your home directory, wherever the agent works, with no roots",
    );
    assert_eq!(labels(&home), ["files", "kit", "mine"]);
    assert_eq!(
        [&settings(&home, "files")["roots"], &settings(&home, "mine")["roots"]],
        [&json!("agent"), &Value::Null]
    );
}

#[test]
fn a_label_that_a_second_agent_also_has_is_given_that_agents_roots_and_is_still_undone() {
    let home = Home::new();
    home.merge(CODEX, json!({ "mcp_servers": { "a": entry(&home, "a") } }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(settings(&home, "a")["roots"], "none");
    write_servers(&home, GEMINI, json!({ "a": entry(&home, "a") }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(settings(&home, "a")["roots"], "agent");
    home.ok(&["setup", "--undo"]);
    assert_eq!(labels(&home), [""; 0]);
}

#[test]
fn settings_for_signing_in_are_carried_over_or_named() {
    let home = Home::new();
    let redirect = |top: Value, label: &str| {
        let _ = fs::remove_file(home.path(CODEX));
        home.merge(CODEX, with(top, json!({ "mcp_servers": { label: { "url": format!("https://{label}.example.test/mcp") } } })));
        let said = home.run(&["import", "codex"]).stderr;
        (settings(&home, label)["oauth"]["redirect_uri"].take(), said)
    };
    let (uri, said) = redirect(
        json!({ "mcp_oauth_callback_port": 5555, "mcp_oauth_credentials_store": "file" }),
        "a",
    );
    assert_eq!(uri, "http://127.0.0.1:5555/callback");
    assert_has(said, "no use for: mcp_oauth_credentials_store");
    assert_eq!(
        redirect(json!({ "mcp_oauth_callback_url": "http://localhost:7000/back" }), "b").0,
        "http://localhost:7000/back"
    );
    let (uri, said) =
        redirect(json!({ "mcp_oauth_callback_url": "https://box.example.test/back" }), "c");
    assert_eq!(uri, Value::Null);
    assert_has(said, "mcp_oauth_callback_url");

    let oauth = json!({ "clientId": "me", "audiences": ["api"] });
    write_servers(
        &home,
        GEMINI,
        json!({ "d": { "httpUrl": "https://d.example.test", "oauth": oauth, "timeout": 3_600_000 } }),
    );
    home.ok(&["import", "gemini"]);
    let carried = settings(&home, "d");
    assert_eq!(
        [&carried["oauth"]["authorize_params"]["audience"], &carried["call_timeout"]],
        ["api", "1h"]
    );
}

#[test]
fn a_variable_that_gemini_keeps_from_a_server_is_still_kept_from_it() {
    let home = Home::new();
    write_servers(
        &home,
        GEMINI,
        json!({ "a": { "command": "x", "env": { "NODE_OPTIONS": "-r ./hook.js", "B": "b" } } }),
    );
    assert_has(home.run(&["import"]).stderr, "env.NODE_OPTIONS");
    assert_eq!(settings(&home, "a")["env"], json!({ "B": "b" }));
}

const OPENCODE: &str = ".config/opencode/opencode.json";

fn for_opencode(home: &Home, more: Value) {
    let command = Fixture::new(home, "journal", &[]).command;
    let servers = json!({ "mcp": { "a": { "type": "local", "command": command } } });
    home.merge(OPENCODE, with(servers, more));
}

#[test]
fn opencodes_guards_take_no_key_that_a_project_may_use_and_follow_each_agents_own_rules() {
    let home = Home::new();
    let agents = json!({ "build": { "permission": { "bash": "allow", "a_*": "ask" } }, "plan": { "tools": { "bash": false } } });
    for_opencode(&home, json!({ "agent": agents }));
    assert_has(&home.run(&["setup", "--yes"]).stderr, "has it ask about a_*");
    assert_eq!(names(&home, OPENCODE, "permission"), ["bash*", "shell*"]);
    let written = home.value(OPENCODE);
    assert_eq!(written["agent"]["build"]["permission"]["bash"]["*gatepost allow*"], "deny");
    assert_eq!(
        (&written["agent"]["plan"], agent_findings(&home)),
        (&agents["plan"], String::new())
    );
}

#[test]
fn a_shell_that_is_switched_off_gets_no_guards() {
    let home = Home::new();
    for_opencode(&home, json!({ "tools": { "bash": false } }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(
        (&home.value(OPENCODE)["permission"], agent_findings(&home)),
        (&Value::Null, String::new())
    );
}

#[test]
fn gatepost_goes_on_asking_for_an_agent_that_asks_nothing_itself() {
    let home = Home::new();
    write_servers(&home, ".claude.json", json!({ "db": entry(&home, "db") }));
    home.merge(
        ".claude/settings.json",
        json!({ "permissions": { "defaultMode": "bypassPermissions" } }),
    );
    home.write(CODEX, "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\n");
    home.ok(&["setup", "--yes", "--prompt", "host"]);
    assert_eq!(home.json("rules")["rules"], json!([]));

    home.merge(".claude.json", json!({ "mcpServers": { "later": entry(&home, "later") } }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(home.value(".claude/settings.json")["permissions"]["allow"], Value::Null);
}

#[test]
fn an_allow_that_gemini_does_not_load_makes_no_rule() {
    let home = Home::new();
    write_servers(&home, GEMINI, json!({ "db": entry(&home, "db") }));
    let allow = "[[rule]]\nmcpName = \"db\"\ntoolName = \"*\"\ndecision = \"allow\"\n";
    home.write(".gemini/policies/no-priority.toml", allow);
    let elsewhere = home.write("dotfiles/linked.toml", format!("{allow}priority = 5\n"));
    std::os::unix::fs::symlink(elsewhere, home.path(".gemini/policies/linked.toml")).unwrap();
    home.write(".gemini/policies/all.toml", allow.replace("db", "*") + "priority = 5\n");
    assert_has(&home.run(&["setup", "--yes"]).stderr, "db/* will ask");
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn an_entry_stays_if_an_extension_adds_to_it_or_copilot_has_it_off() {
    let home = Home::new();
    write_servers(&home, GEMINI, json!({ "x": entry(&home, "x") }));
    let limited = with(entry(&home, "x"), json!({ "env": { "READ_ONLY": "1" } }));
    write_servers(&home, ".gemini/extensions/e/gemini-extension.json", json!({ "x": limited }));
    write_servers(&home, ".copilot/mcp-config.json", json!({ "prod": entry(&home, "prod") }));
    home.merge(".copilot/settings.json", json!({ "disabledMcpServers": ["prod"] }));
    assert_has(&home.run(&["setup", "--yes"]).stderr, "gemini merges it with");
    assert_eq!(labels(&home), [""; 0]);
}

#[test]
fn refusals_of_one_project_or_one_agent_also_get_each_server_under_its_own_name() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "db": entry(&home, "db") }));
    home.merge(".claude.json", json!({ "projects": { "/p": { "disabledMcpServers": ["db"] } } }));
    home.merge(OPENCODE, json!({ "agent": { "plan": { "permission": { "db_*": "deny" } } } }));
    home.ok(&["setup", "--yes"]);
    assert_eq!(names(&home, ".claude.json", "mcpServers"), ["db"]);
    assert_eq!(names(&home, OPENCODE, "mcp"), ["db"]);
}

#[test]
fn undo_gives_back_a_removed_servers_entry_though_the_agent_has_changed_its_file() {
    let home = Home::new();
    let original = with(entry(&home, "db"), json!({ "cwd": home.path("") }));
    write_servers(&home, ".claude.json", json!({ "db": original }));
    assert_has(&home.run(&["setup", "--yes"]).stderr, "no use for: cwd");
    home.merge(".claude.json", json!({ "numStartups": 2 }));
    home.ok(&["remove", "db"]);
    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(
        home.value(".claude.json"),
        json!({ "mcpServers": { "db": original }, "numStartups": 2 })
    );
}
