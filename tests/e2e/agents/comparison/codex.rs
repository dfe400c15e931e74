use super::*;

const PROJECT: &str = "project/.codex/config.toml";

#[test]
fn its_lists_switches_and_scopes_hold_and_its_servers_get_no_roots() {
    let mut table = Table::of(Real::Codex);
    let approve = || json!({ "default_tools_approval_mode": "approve" });
    let listed =
        json!({ "tools": { "one": { "approval_mode": "approve" } }, "disabled_tools": ["three"] });
    table.server("listed", listed, &[ALLOWED, ASKED, DENIED]);
    let whole = json!({ "tools": { "two": { "approval_mode": "prompt" } }, "enabled_tools": ["one", "two"], "tool_timeout_sec": 60 });
    table.server("whole", whole, &[ALLOWED, STILL_ASKS, DENIED]);
    table.server("off", json!({ "enabled": false }), &[DENIED]);
    table.server("elsewhere", json!({ "environment_id": "devbox" }), &[DENIED]);
    table.server("not_here", approve(), &[DENIED]);
    table.server("layered", approve(), &[ALLOWED]);
    for name in ["whole", "off", "elsewhere"] {
        table.set(Real::Codex.servers(name, approve()));
    }
    table.files("notes", approve(), &[("notes", Before::Runs), ("project", Before::Refused)]);
    table.unknown_server(approve());
    table.server_in(PROJECT, "team", approve(), &[ALLOWED]);
    let overrides =
        json!({ "not_here": { "enabled": false }, "layered": { "env": { "READ_ONLY": "1" } } });
    table.home.merge(PROJECT, json!({ "mcp_servers": overrides }));

    let said = table.compare();
    for named in [
        "another environment (environment_id)",
        "codex merges it with layered",
        "ask about whole/two",
    ] {
        assert_has(&said, named);
    }
    assert_eq!(plain_server(&table.home, "elsewhere").pids(), [0; 0]);
}

#[test]
fn what_it_refuses_since_it_may_never_ask_stays_refused() {
    let mut table = Table::of(Real::Codex);
    table.server(
        "kit",
        json!({ "tools": { "one": { "approval_mode": "approve" } } }),
        &[ALLOWED, DENIED],
    );
    table.set(json!({ "approval_policy": "never" }));
    assert_has(table.compare(), "an allow would lift that");
}
