use super::*;

fn rule(server: &str, tool: &str, decision: &str, priority: u32) -> Value {
    json!({ "mcpName": server, "toolName": tool, "decision": decision, "priority": priority })
}

#[test]
fn its_policies_switches_roots_and_scopes_hold() {
    let mut table = Table::of(Real::Gemini);
    let trust = || json!({ "trust": true });
    table.server("listed", json!({}), &[ALLOWED, ASKED, DENIED]);
    table.server(
        "whole",
        json!({ "trust": true, "excludeTools": ["two"], "timeout": 60_000 }),
        &[ALLOWED, DENIED],
    );
    table.server("narrow", json!({ "includeTools": ["one"] }), &[ASKED, DENIED]);
    table.server("asking", json!({}), &[ASKED, STILL_ASKS]);
    table.server("lowest", json!({}), &[STILL_ASKS, DENIED]);
    table.server("extended", json!({}), &[STILL_ASKS, DENIED]);
    table.server("prod", trust(), &[DENIED]);
    table.server("excluded", trust(), &[DENIED]);
    table.files(
        "",
        trust(),
        &[("project", Before::Runs), ("added", Before::Runs), ("private", Before::Refused)],
    );
    table.unknown_server(trust());
    table.server_in("project/.gemini/settings.json", "team", trust(), &[ALLOWED]);
    table.flags = vec!["--include-directories".into(), table.home.path("added")];

    let rules = [
        rule("listed", "one", "allow", 50),
        rule("listed", "three", "deny", 100),
        rule("asking", "two", "ask_user", 1),
        rule("lowest", "two", "deny", 0),
    ];
    table.home.merge(".gemini/policies/mine.toml", json!({ "rule": rules }));
    table.home.merge(
        ".gemini/extensions/care/gemini-extension.json",
        json!({ "name": "care", "version": "1.0.0" }),
    );
    table.home.merge(
        ".gemini/extensions/care/policies/care.toml",
        json!({ "rule": [rule("extended", "two", "deny", 500)] }),
    );
    table.home.merge(".gemini/mcp-server-enablement.json", json!({ "prod": { "enabled": false } }));
    table.set(json!({ "mcp": { "excluded": ["excluded"] } }));

    let said = table.compare();
    for named in
        ["the rule for mcp_lowest_two", "the rule for mcp_extended_two", "ask about mcp_asking_two"]
    {
        assert_has(&said, named);
    }
    assert_eq!(plain_server(&table.home, "prod").pids(), [0; 0]);
}

#[test]
fn its_plan_mode_holds() {
    let mut table = Table::of(Real::Gemini);
    table.server("kit", json!({}), &[DENIED]);
    table.flags = vec!["--approval-mode=plan".into()];
    table.compare();
}

#[test]
fn policies_in_a_place_of_the_persons_choice_hold_and_gateposts_are_read_too() {
    let mut table = Table::of(Real::Gemini);
    table.server("kit", json!({}), &[ALLOWED, ASKED, DENIED]);
    table.home.merge(
        "rules/mine.toml",
        json!({ "rule": [rule("kit", "one", "allow", 1), rule("kit", "three", "deny", 1)] }),
    );
    table.set(json!({ "policyPaths": [table.home.path("rules")] }));
    table.compare();
}
