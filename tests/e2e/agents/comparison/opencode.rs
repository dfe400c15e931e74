use super::*;

/// The order of its keys decides, so they are written as text.
fn set_permission(table: &Table, text: &str) {
    let file = table.agent.file();
    table
        .home
        .write(file, table.home.read(file).replacen('{', &format!("{{\"permission\": {text},"), 1));
}

#[test]
fn its_table_switches_roots_and_scopes_hold() {
    let mut table = Table::of(Real::Opencode);
    table.server("plain", json!({ "timeout": 60_000 }), &[NOW_ASKS]);
    table.server("listed", json!({}), &[ALLOWED, DENIED, ASKED]);
    table.server("older", json!({}), &[NOW_ASKS, DENIED]);
    table.server("off", json!({ "enabled": false }), &[DENIED]);
    table.server("narrowed", json!({}), &[NOW_ASKS, DENIED]);
    table.files("", json!({}), &[("project", Before::Runs), ("private", Before::Refused)]);
    table.unknown_server(json!({}));
    table.server_in("project/.opencode/opencode.json", "team", json!({}), &[ALLOWED]);
    table.home.merge("project/opencode.json", json!({ "permission": { "narrowed_two": "deny" } }));
    table.set(json!({ "tools": { "older_two": false } }));
    set_permission(
        &table,
        r#"{"files_*": "allow", "here_*": "allow", "listed_*": "allow", "listed_two": "deny", "listed_three": "ask"}"#,
    );
    assert_has(table.compare(), "team in ~/project/.opencode/opencode.json stays there");
}

#[test]
fn where_it_asks_about_everything_it_goes_on_asking_and_its_refusals_hold() {
    let mut table = Table::of(Real::Opencode);
    table.server("kit", json!({}), &[ALLOWED, DENIED, STILL_ASKS]);
    set_permission(
        &table,
        r#"{"kit_three": "allow", "*": "ask", "webfetch": "deny", "kit_one": "allow", "*_two": "deny"}"#,
    );
    table.compare();
}

#[test]
fn a_projects_refusal_of_everything_is_not_outranked() {
    let mut table = Table::of(Real::Opencode);
    table.server("kit", json!({}), &[DENIED]);
    table.set(json!({ "permission": { "*": "ask" } }));
    table.home.write("project/opencode.json", r#"{"permission": {"*": "deny", "read": "allow"}}"#);
    assert_has(table.compare(), "could outrank the refusal of *");
}

#[test]
fn the_list_switches_and_roots_of_its_second_version_hold() {
    let mut table = Table::of(Real::Opencode2);
    table.server("off", json!({ "disabled": true }), &[DENIED]);
    table.files("", json!({}), &[("project", Before::Runs), ("private", Before::Refused)]);
    table.unknown_server(json!({ "timeout": { "execution": 60_000 } }));
    table.server_in("project/.opencode/opencode.json", "team", json!({}), &[ALLOWED]);
    table.server("listed", json!({}), &[ALLOWED, DENIED, ASKED]);
    let lines = [
        ("shell", "allow"),
        ("*", "ask"),
        ("listed_two", "deny"),
        ("listed_one", "allow"),
        ("files_*", "allow"),
        ("here_*", "allow"),
        ("team_*", "allow"),
    ];
    table.set(json!({ "permissions": lines.map(|(action, effect)| json!({ "action": action, "resource": "*", "effect": effect })) }));
    table.compare();
}

#[test]
fn nor_is_that_of_a_project_which_setup_never_saw() {
    let asks = json!([{ "action": "*", "resource": "*", "effect": "ask" }]);
    for (agent, own) in [
        (Real::Opencode, json!({ "permission": { "*": "ask" } })),
        (Real::Opencode2, json!({ "permissions": asks })),
    ] {
        let home = home_of(&[agent]);
        let kit = plain_server(&home, "kit");
        home.merge(agent.file(), agent.servers("kit", agent.entry(&kit.command)));
        home.merge(agent.file(), own);
        home.ok(&["setup", "--yes"]);
        home.ok(&["allow", "kit/*"]);
        home.write("project/opencode.json", r#"{"permission": {"*": "deny", "read": "allow"}}"#);
        let mut turn = Turn::start(agent, &home);
        turn.tools();
        wait_until("the agent to connect", || home.json("sessions")["sessions"] != json!([]));
        for step in 0..3 {
            turn.begin("kit", "one", json!({ "step": step }));
            turn.result();
        }
        assert_eq!(kit.calls(), 0, "{agent:?}");
    }
}
