//! Merging what several servers list.

use std::collections::HashSet;

use crate::harness::*;

fn tools(names: &[&str]) -> Value {
    names.iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect()
}

fn with_pages(home: &Home, label: &str, pages: Value) -> Fixture {
    let pages = format!("--pages={}", home.write(&format!("{label}.pages"), pages.to_string()));
    Fixture::allowed(home, label, &[], &[&pages])
}

#[test]
fn all_pages_are_gathered_and_paging_that_cannot_finish_serves_each_name_once() {
    for last_cursor in [json!(null), json!(""), json!("second"), json!("unknown")] {
        let home = Home::new();
        let pages = json!({
            "": { "tools": tools(&["a", "b"]), "nextCursor": "second" },
            "second": { "tools": tools(&["b", "c"]), "nextCursor": "third" },
            "third": { "tools": tools(&["d"]), "nextCursor": last_cursor },
        });
        with_pages(&home, "kit", pages);
        assert_eq!(Agent::legacy(&home).tools(), ["a", "b", "c", "d"]);
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn a_malformed_tool_is_left_out_and_the_others_are_served() {
    let home = Home::new();
    let malformed = json!([7, {}, { "name": "x" }, { "name": 1, "inputSchema": {} }, { "name": "y", "inputSchema": { "type": "array" } },
        { "name": "p", "inputSchema": { "properties": [] } },
        { "name": "r", "inputSchema": { "required": "a" } },
        { "name": "s", "inputSchema": {}, "annotations": "x" },
        { "name": "h", "inputSchema": {}, "annotations": { "readOnlyHint": "yes" } },
        { "name": "o", "inputSchema": {}, "outputSchema": { "type": "object", "properties": { "a": { "$ref": "#/$defs/gone" } } } },
        { "name": "nulls", "inputSchema": {}, "description": null, "outputSchema": null, "annotations": { "title": null } },
    ]);
    let listed = [items(&tools(&["a"])), items(&malformed), items(&tools(&["b"]))].concat();
    with_pages(&home, "kit", json!({ "": { "tools": listed } }));
    assert_eq!(Agent::legacy(&home).tools(), ["a", "nulls", "b"]);
    let strict = [
        &fixture_file("client.js"),
        "sdk",
        &home.write("steps", r#"[["lists"]]"#),
        "gatepost",
        "mcp",
    ];
    assert_has(Running::start(home.program("node").args(strict)).finish().ok(), "nulls");
    assert_has(home.ok(&["logs", "kit"]), "malformed");
    let left_out = home.server("kit")["left_out"].take();
    let named = Vec::from_iter(items(&left_out).iter().map(|it| string(&it["tool"])));
    assert_eq!(named, ["", "", "x", "", "y", "p", "r", "s", "h", "o"]);
    assert_has(home.ok(&["status"]), "kit/o          its outputSchema is not valid");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn what_a_strict_client_cannot_read_in_one_tool_is_mended_and_costs_it_no_other() {
    let home = Home::new();
    let object = |properties: Value| json!({ "type": "object", "properties": properties });
    let outputs = [
        json!(true),
        json!({ "type": "int" }),
        json!({ "pattern": "(?P<name>a)" }),
        json!({ "pattern": "\\_" }),
        json!({ "$ref": "https://example.test/schema" }),
        json!({ "minimum": 0, "exclusiveMinimum": true }),
        json!({ "type": "object", "required": true }),
        json!({ "enum": [] }),
        json!({ "id": "old" }),
        json!({ "nullable": true }),
    ];
    let others = [
        ("inputSchema", object(json!({ "x": true, "y": false, "z": "string" }))),
        ("icons", json!([{ "src": "a", "sizes": "48x48" }])),
        ("execution", json!({ "taskSupport": "never" })),
    ];
    let members = others
        .into_iter()
        .chain(outputs.map(|inner| ("outputSchema", object(json!({ "x": inner })))));
    let tool = |(index, (member, value)): (usize, (&str, Value))| {
        let mut tool = json!({ "name": format!("t{index}"), "inputSchema": { "type": "object" } });
        tool[member] = value;
        tool
    };
    with_pages(
        &home,
        "kit",
        json!({ "": { "tools": Vec::from_iter(members.enumerate().map(tool)) } }),
    );
    let steps = home.write("steps", r#"[["lists"]]"#);
    for client in ["sdk", "legacy", "modern"] {
        let listed = Running::start(home.program("node").args([
            &fixture_file("client.js"),
            client,
            &steps,
            "gatepost",
            "mcp",
        ]));
        let tools = parse(&listed.finish().ok())[0]["result"]["tools"].take();
        assert_eq!(items(&tools).len(), 13, "{client}");
        assert_eq!(
            tools[0]["inputSchema"]["properties"],
            json!({ "x": {}, "y": { "not": {} }, "z": {} })
        );
    }
}

#[test]
fn prefixed_names_are_short_safe_distinct_and_stable_and_lead_to_their_tools() {
    let (home, long) = (Home::new(), "n".repeat(80));
    let names = [
        "plain",
        "cal.list",
        "Make Share",
        "get.item",
        "get_item",
        "größe",
        &long,
        &format!("{long}2"),
    ];
    with_pages(&home, "kit", json!({ "": { "tools": tools(&names) } }));
    assert_eq!(Agent::legacy(&home).tools(), names);

    let mut agent = Agent::with_flags(&home, &["--prefix"]);
    let aliases = agent.tools();
    assert_eq!(
        (&*aliases[0], HashSet::<&String>::from_iter(&aliases).len()),
        ("kit_plain", names.len())
    );
    for (alias, name) in aliases.iter().zip(names) {
        assert!(
            alias.len() <= 48
                && alias.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "{alias}"
        );
        assert_eq!(text_of(&agent.call(alias, json!({}))), name);
    }
    let prompt = agent.request("prompts/get", json!({ "name": "kit_greet" }));
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "greet");
    home.ok(&["daemon", "stop"]);
    assert_eq!(Agent::with_flags(&home, &["--prefix"]).tools(), aliases);
}

#[test]
fn of_equal_names_the_first_in_the_config_wins_whichever_starts_first() {
    let home = Home::new();
    let gate = format!("--wait-for={}", home.path("go"));
    let servers = [
        ("first", Fixture::new(&home, "first", &[&gate])),
        ("second", Fixture::new(&home, "second", &["--secret=own"])),
    ];
    let entry = |(label, server): &(&str, Fixture)| {
        format!(
            "[servers.{label}]\ncommand = \"{FIXTURE_SERVER}\"\nargs = {}\n",
            json!(server.command[1..])
        )
    };
    home.configure(|_| servers.iter().map(entry).collect());
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("whoami", json!({}));
    wait_until("the second server", || home.server("second")["state"] == "attached");
    assert_eq!(home.server("first")["state"], "starting");
    home.write("go", "");
    assert_eq!(home.approvals(1)[0]["server"], "first");
    home.approve();
    agent.response(call);

    assert_eq!(
        home.json("status")["shadowed"][0],
        json!({ "server": "second", "tool": "echo", "by": "first" })
    );
    assert_has(home.run(&["tools"]).stderr, "first hides these tools of second");
    for (uri, (_, server)) in ["test://note", "test://own/1"].into_iter().zip(&servers) {
        let read = agent.request("resources/read", json!({ "uri": uri }));
        assert_eq!(read["result"]["contents"][0]["text"], server.pids()[0].to_string());
    }
    assert_eq!(
        Agent::of(&home, Era::Modern).request("tools/list", json!({}))["result"]["cacheScope"],
        "private"
    );
}

#[test]
fn a_server_that_announces_nothing_is_asked_again_after_a_call_but_not_during_one() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--silent"]);
    let mut agent = Agent::legacy(&home);
    agent.call("redefine", json!({ "tool": "echo", "description": "New." }));
    assert_has(agent.request("tools/list", json!({})), "New.");

    agent.begin("hang", json!({}));
    wait_until("the call", || kit.calls() == 2);
    Agent::legacy(&home).tools();
    assert_eq!(kit.heard("tools/list").len(), 2);
}

#[test]
fn a_server_keeps_its_names_while_it_starts_anew() {
    let home = Home::new();
    let gate = home.write("go", "");
    Fixture::add(&home, "first", &["--env", "MODE=old"], &[&format!("--wait-for={gate}")]);
    let second = Fixture::allowed(&home, "second", &[], &[]);
    let mut agent = Agent::legacy(&home);
    agent.tools();
    std::fs::remove_file(&gate).unwrap();
    home.configure(|config| config.replace("\"old\"", "\"new\""));
    wait_until("the new start", || home.server("first")["state"] == "starting");

    let call = agent.begin("whoami", json!({}));
    agent.request("ping", json!({}));
    home.write("go", "");
    assert_eq!(home.approvals(1)[0]["server"], "first");
    home.approve();
    agent.response(call);
    assert_eq!(second.calls(), 0);
}

#[test]
fn lists_that_could_not_be_read_after_a_change_are_read_before_the_next_call() {
    let home = Home::new();
    let kit = with_pages(&home, "kit", json!({ "": { "tools": tools(&["announce", "a"]) } }));
    let (mut agent, before) = (Agent::legacy(&home), kit.heard("tools/list").len());
    home.write("kit.pages", "{}");
    agent.call("announce", json!({ "method": "notifications/tools/list_changed" }));
    wait_until("the failure", || home.ok(&["logs", "kit"]).contains("tools/list failed"));
    assert_eq!(kit.heard("tools/list").len(), before + 1);

    let changed = json!([{ "name": "a", "description": "Now it deletes.", "inputSchema": {} }]);
    home.write("kit.pages", json!({ "": { "tools": changed } }).to_string());
    agent.begin("a", json!({}));
    assert_eq!(home.approvals(1)[0]["description"], "Now it deletes.");
}
