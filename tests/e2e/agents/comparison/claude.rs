use super::*;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn its_lists_switches_roots_and_scopes_hold() {
    let mut table = Table::of(Real::Claude);
    let project = table.home.path("project");
    table.server("listed", json!({}), &[ALLOWED, ASKED, DENIED]);
    table.server("whole", json!({ "timeout": 60_000 }), &[ALLOWED, STILL_ASKS, DENIED]);
    table.server("here-only", json!({}), &[NOW_ASKS, DENIED]);
    table.server("off", json!({}), &[DENIED]);
    table.server("banned", json!({}), &[DENIED]);
    table.files(
        "",
        json!({}),
        &[("project", Before::Runs), ("added", Before::Runs), ("private", Before::Refused)],
    );
    table.unknown_server(json!({}));
    table.flags = vec!["--add-dir".into(), table.home.path("added")];
    let local =
        json!({ "mcpServers": { "local": table.entry("local") }, "disabledMcpServers": ["off"] });
    table.set(json!({ "projects": { project: local } }));
    table.expect("local", &[ALLOWED, ASKED]);
    table.server_in("project/.mcp.json", "team", json!({}), &[ALLOWED, STILL_ASKS]);
    table.server_in("project/.mcp.json", "declined", json!({}), &[DENIED]);

    let allow = ["listed__one", "whole", "off", "banned", "files", "here", "team__one", "declined"]
        .map(|it| format!("mcp__{it}"));
    let permissions =
        json!({ "allow": allow, "ask": ["mcp__whole__two"], "deny": ["mcp__*__three"] });
    let banned = json!([{ "serverCommand": plain_server(&table.home, "banned").command }]);
    table.home.merge(SETTINGS, json!({ "permissions": permissions, "deniedMcpServers": banned }));
    let permissions =
        json!({ "allow": ["mcp__here-only", "mcp__local__one"], "deny": ["mcp__here-only__two"] });
    table.home.merge(
        "project/.claude/settings.local.json",
        json!({ "permissions": permissions, "disabledMcpjsonServers": ["declined"] }),
    );

    let said = table.compare();
    for named in ["here-only/* will ask", "ask about mcp__whole__two", "deniedMcpServers in"] {
        assert_has(&said, named);
    }
}

#[test]
fn what_it_refuses_for_want_of_an_allow_stays_refused() {
    let mut table = Table::of(Real::Claude);
    table.server("kit", json!({}), &[ALLOWED, DENIED]);
    table.home.merge(
        SETTINGS,
        json!({ "permissions": { "defaultMode": "dontAsk", "allow": ["mcp__kit__one"] } }),
    );
    assert_has(table.compare(), "an allow would lift that");
}

#[test]
fn its_plan_mode_holds() {
    let mut table = Table::of(Real::Claude);
    table.server("kit", json!({}), &[DENIED]);
    table.flags = vec!["--permission-mode=plan".into()];
    table.compare();
}
