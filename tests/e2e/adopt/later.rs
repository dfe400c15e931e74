//! What happens to connected agents as servers and settings come and go.

use super::*;

const CLAUDE: &str = ".claude.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const GEMINI: &str = ".gemini/settings.json";
const CODEX: &str = ".codex/config.toml";
const OPENCODE: &str = ".config/opencode/opencode.json";

fn three_agents() -> Home {
    let home = Home::new();
    for file in [CLAUDE, GEMINI] {
        write_servers(&home, file, json!({ "a": entry(&home, "a") }));
    }
    home.merge(CODEX, json!({ "mcp_servers": { "a": entry(&home, "a") } }));
    home
}

fn all_names(home: &Home) -> [String; 3] {
    [(CLAUDE, "mcpServers"), (GEMINI, "mcpServers"), (CODEX, "mcp_servers")]
        .map(|(file, table)| names(home, file, table).join(" "))
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn a_server_that_is_added_later_reaches_every_agent_and_leaves_nothing_behind() {
    let home = three_agents();
    let before = snapshot(&home);
    home.ok(&["setup", "--yes"]);
    let files = Vec::from_iter(snapshot(&home).into_keys());
    let late = Fixture::new(&home, "journals/late", &[]);
    for _ in 0..2 {
        assert_has(
            late.try_add(&home, "late", &[]).stderr,
            "Gave late to claude-code, codex, gemini",
        );
        assert_eq!(all_names(&home), ["a late"; 3]);
        assert_has(home.read(CLAUDE_SETTINGS), "^mcp__late__.*");
        let call = call_by(&home, &home.value(CODEX)["mcp_servers"]["late"]);
        home.approve();
        assert_eq!(answer_of(call)["pid"], json!(late.pids().last()));
        assert_eq!(agent_findings(&home), "");

        home.ok(&["remove", "late"]);
        assert_eq!(all_names(&home), ["a"; 3]);
        for file in [CLAUDE_SETTINGS, ".gemini/policies/zz-gatepost.toml"] {
            assert_lacks(home.read(file), "late");
        }
        assert_eq!(agent_findings(&home), "");
    }
    assert_eq!(Vec::from_iter(snapshot(&home).into_keys()), files);
    late.try_add(&home, "late", &[]).ok();
    home.ok(&["remove", "a"]);
    assert_eq!(all_names(&home), ["late"; 3]);
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn an_agent_that_rewrites_its_own_file_gets_later_servers_with_no_further_backup() {
    let home = three_agents();
    home.ok(&["setup", "--yes"]);
    for (count, label) in ["one", "two"].into_iter().enumerate() {
        home.merge(CLAUDE, json!({ "numStartups": count }));
        Fixture::add(&home, label, &[], &[]);
    }
    assert_eq!(all_names(&home)[0], "a one two");
    assert_lacks(format!("{:?}", snapshot(&home).keys()), "backup-2");
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(
        home.value(CLAUDE),
        json!({ "numStartups": 1, "mcpServers": { "a": entry(&home, "a") } })
    );
}

#[test]
fn an_agent_that_keeps_its_own_servers_is_named_and_one_that_lacks_a_server_is_reported() {
    let home = three_agents();
    home.ok(&["setup", "--yes", "--own-servers"]);
    home.ok(&["connect", "gemini", "--yes", "--all-servers"]);
    let added = Fixture::new(&home, "journals/late", &[]).try_add(&home, "late", &[]);
    assert_has(added.stderr, "Not given to claude-code, codex");
    assert_eq!(all_names(&home), ["a", "a late", "a"]);

    home.ok(&[
        "import",
        &write_servers(&home, "more.json", json!({ "more": entry(&home, "more") })),
    ]);
    assert_eq!(
        agent_findings(&home),
        "warning agent gemini: it has not been given these servers: more\n"
    );
}

#[test]
fn an_entry_of_the_persons_own_that_names_a_removed_server_is_named_and_left() {
    let home = three_agents();
    home.ok(&["setup", "--yes"]);
    write_servers(
        &home,
        CURSOR,
        json!({ "mine": { "command": "gatepost", "args": ["mcp", "--server", "a"] } }),
    );
    assert_has(home.run(&["remove", "a"]).stderr, "mine in ~/.cursor/mcp.json still names it");
    assert_eq!(names(&home, CURSOR, "mcpServers"), ["mine"]);
}

#[test]
fn guards_that_lack_a_command_or_are_outranked_are_found_and_mended() {
    let home = three_agents();
    home.merge(OPENCODE, json!({ "mcp": { "a": entry(&home, "a") }, "permissions": [] }));
    home.ok(&["setup", "--yes"]);
    let rules = ".codex/rules/gatepost.rules";
    let own_rule = "prefix_rule(pattern = [\"rm\"], decision = \"forbidden\")\n";
    home.write(rules, home.read(rules).replace(",\"watch\"", "") + own_rule);
    home.write(CLAUDE_SETTINGS, home.read(CLAUDE_SETTINGS).replace("gatepost approve", "other"));
    fs::remove_file(home.path(".gemini/policies/gatepost.toml")).unwrap();
    let allow = json!({ "action": "shell", "resource": "*", "effect": "allow" });
    home.merge(OPENCODE, json!({ "permissions": ([items(&home.value(OPENCODE)["permissions"]), std::slice::from_ref(&allow)].concat()) }));
    assert_eq!(agent_findings(&home).matches("its guards do not keep").count(), 4);

    home.ok(&["setup", "--yes"]);
    assert_eq!(agent_findings(&home), "");
    for file in [rules, ".gemini/policies/gatepost.toml"] {
        assert_has(home.read(file), "watch");
    }
    assert_has(home.read(CLAUDE_SETTINGS), "gatepost approve");
    assert_has(home.read(rules), own_rule);
    assert_eq!(home.value(OPENCODE)["permissions"][0], allow);
}

#[test]
fn an_agent_without_guards_gets_none_later() {
    let home = three_agents();
    home.ok(&["setup", "--yes", "--no-guards"]);
    Fixture::add(&home, "late", &[], &[]);
    assert_eq!(agent_findings(&home), "");
    assert_lacks(home.read(CLAUDE_SETTINGS), "deny");
}

#[test]
fn an_allow_that_a_new_setting_makes_unsafe_is_taken_back_and_a_new_timeout_is_passed_on() {
    let home = three_agents();
    home.ok(&["setup", "--yes"]);
    home.merge(CLAUDE_SETTINGS, json!({ "permissions": { "defaultMode": "dontAsk" } }));
    let args =
        [items(&home.value(GEMINI)["mcpServers"]["a"]["args"]), &[json!("--mode=ask")]].concat();
    home.merge(GEMINI, json!({ "mcpServers": { "a": { "timeout": 90_000, "args": args } } }));
    let found = agent_findings(&home);
    assert_has(&found, "problem agent claude-code: the allow in ~/.claude/settings.json");
    assert_has(&found, "does not tell Gatepost of its timeout of 1m30s");

    home.ok(&["setup", "--yes"]);
    assert_eq!(agent_findings(&home), "");
    assert_lacks(home.read(CLAUDE_SETTINGS), "mcp__a");
    assert_has(
        &home.value(GEMINI)["mcpServers"]["a"]["args"],
        r#""--mode=ask","--timeout","1m30s"]"#,
    );
}

#[test]
fn add_gives_each_session_its_own_process_of_a_server_that_holds_state() {
    let home = Home::new();
    Fixture::allowed(&home, "web", &[], &["--secret=@playwright/mcp"]);
    let (mut one, mut other) = (Agent::legacy(&home), Agent::legacy(&home));
    assert_ne!(one.whoami()["pid"], other.whoami()["pid"]);
    Fixture::add(&home, "playwright", &["--share", "user"], &[]);
    Fixture::add(&home, "browser", &[], &["--listen=http"]);
    Fixture::add(&home, "plain", &[], &[]);
    let shares = ["playwright", "browser", "plain"].map(|it| settings(&home, it)["share"].take());
    assert_eq!(shares, [json!("user"), json!("session"), Value::Null]);
}
