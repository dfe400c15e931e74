//! Two tools in place of hundreds.

use crate::harness::*;

fn with_files(home: &Home) -> String {
    let note = home.write("files/note.txt", "hello");
    home.ok(&[
        "add",
        "files",
        "--",
        "node",
        &official_server("server-filesystem"),
        &home.path("files"),
    ]);
    home.ok(&["add", "memory", "--", "node", &official_server("server-memory")]);
    note
}

fn find(agent: &mut Agent, query: &str) -> Vec<Value> {
    items(&parse(&text_of(&agent.call("find_tools", json!({ "query": query }))))["tools"]).to_vec()
}

fn names(tools: &[Value]) -> Vec<String> {
    tools.iter().map(|tool| string(&tool["name"])).collect()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_tool_is_found_with_its_schema_and_used_under_its_own_name() {
    let home = Home::new();
    let note = with_files(&home);
    for era in Era::BOTH {
        let mut agent = Agent::start(home.command(&["mcp", "--search"]), era, json!({}));
        let listed = agent.request("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!(names(items(&listed)), ["find_tools", "use_tool"]);
        assert_has(&listed[0]["description"], "files, memory");

        let found = find(&mut agent, "reading a text file");
        assert_eq!(
            (&found[0]["name"], &found[0]["inputSchema"]["required"]),
            (&json!("read_text_file"), &json!(["path"]))
        );
        let ranked = parse(&home.ok(&["tools", "--search", "reading a text file", "--json"]));
        assert_eq!(names(&found), names(&items(&ranked["tools"])[..5]));

        let arguments = json!({ "path": note });
        let call =
            agent.begin("use_tool", json!({ "name": "read_text_file", "arguments": arguments }));
        let asked = home.approvals(1).remove(0);
        assert_eq!((&asked["tool"], &asked["arguments"]), (&json!("read_text_file"), &arguments));
        home.approve();
        assert_eq!(text_of(&agent.response(call)), "hello");
    }
    wait_until("the audit", || {
        home.audit(&[]).iter().filter(|it| it["tool"] == "read_text_file").count() == 2
    });
    assert_lacks(json!(home.audit(&[])), "use_tool");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn what_the_profile_cannot_see_is_neither_found_nor_used_and_conditions_hold() {
    let home = Home::new();
    let note = with_files(&home);
    home.ok(&[
        "profile",
        "add",
        "narrow",
        "--servers",
        "files",
        "--search",
        "--keep",
        "files/list_directory",
    ]);
    home.ok(&["block", "files/write_file"]);
    home.ok(&["block", "files/read_text_file", "--where", &format!("path is {note}")]);
    let mut agent = Agent::with_flags(&home, &["--profile", "narrow"]);
    assert_eq!(agent.tools(), ["find_tools", "use_tool", "list_directory"]);
    assert_lacks(agent.request("tools/list", json!({})), "memory");
    for hidden in ["write_file", "read_graph"] {
        assert!(!names(&find(&mut agent, hidden)).iter().any(|name| name == hidden));
        assert_eq!(agent.call("use_tool", json!({ "name": hidden }))["result"]["isError"], true);
    }
    let refused =
        agent.call("use_tool", json!({ "name": "read_text_file", "arguments": { "path": note } }));
    assert_has(text_of(&refused), "path");
    assert_eq!(refused["result"]["isError"], true);
    assert_has(
        text_of(&agent.call("use_tool", json!({ "name": "read_text_file", "path": note }))),
        "no argument path",
    );
}

#[test]
fn the_list_is_tiny_beside_500_tools_and_stays_the_same_as_they_change() {
    let home = Home::new();
    let tool = |name: String| {
        let schema = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
        json!({ "name": name, "description": "Does one thing to one record.", "inputSchema": schema })
    };
    let mut tools = Vec::from_iter(
        (0..499).map(|at| tool(format!("tool_{at}"))).chain([tool("announce".into())]),
    );
    let pages = home.write("pages.json", json!({ "": { "tools": tools } }).to_string());
    Fixture::allowed(&home, "kit", &[], &["--pages", &pages]);
    let list = |agent: &mut Agent| agent.request("tools/list", json!({}))["result"].to_string();
    let mut agent = Agent::with_flags(&home, &["--search"]);
    let (short, full) = (list(&mut agent), list(&mut Agent::legacy(&home)));
    assert!(short.len() * 100 < full.len() * 3, "{} of {}", short.len(), full.len());

    tools.push(tool("launch_rocket".into()));
    home.write("pages.json", json!({ "": { "tools": tools } }).to_string());
    agent.call("use_tool", json!({ "name": "announce", "arguments": { "method": "notifications/tools/list_changed" } }));
    wait_until("the new tool", || names(&find(&mut agent, "rockets")) == ["launch_rocket"]);
    assert_eq!(list(&mut agent), short);
}

fn with_tools(home: &Home, tools: impl Iterator<Item = (String, String)>) -> Agent {
    let tool = |(name, text): (String, String)| {
        let schema = json!({ "type": "object", "description": text });
        json!({ "name": name, "description": "Works on a record.", "inputSchema": schema })
    };
    let pages = json!({ "": { "tools": Vec::from_iter(tools.map(tool)) } });
    Fixture::add(home, "kit", &[], &["--pages", &home.write("pages.json", pages.to_string())]);
    Agent::with_flags(home, &["--search"])
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_tools_that_a_search_names_come_first_however_many_they_are() {
    let home = Home::new();
    with_files(&home);
    let mut agent = Agent::with_flags(&home, &["--search"]);
    let named =
        ["read_file", "list_directory", "search_files", "move_file", "read_graph", "edit_file"];
    assert_eq!(names(&find(&mut agent, &named[..3].join(" ")))[..3], named[..3]);
    assert_eq!(names(&find(&mut agent, &named.join(", "))), named);
}

#[test]
fn a_search_says_how_many_more_match_and_does_not_count_what_is_blocked() {
    let home = Home::new();
    let mut agent = with_tools(&home, (0..30).map(|at| (format!("tool_{at}"), String::new())));
    home.ok(&["block", "kit/tool_7"]);
    let found =
        parse(&text_of(&agent.call("find_tools", json!({ "query": "record", "limit": 99 }))));
    assert_eq!((items(&found["tools"]).len(), &found["further_matches"]), (20, &json!(9)));
    assert_has(&found["note"], "9 more tools match");
    assert_has(home.run(&["tools", "--search", "record"]).stderr, "9 more tools");
}

#[test]
fn large_schemas_are_left_out_of_an_answer_until_their_tool_is_named() {
    let home = Home::new();
    let mut agent = with_tools(&home, (0..5).map(|at| (format!("tool_{at}"), "x ".repeat(13_000))));
    let answer = text_of(&agent.call("find_tools", json!({ "query": "record" })));
    assert!(answer.len() < 32_000, "{}", answer.len());
    assert_has(&answer, "4 of these lack their inputSchema");
    let last = string(&parse(&answer)["tools"][4]["name"]);
    let found = find(&mut agent, &last).remove(0);
    assert_eq!(
        (string(&found["name"]), string(&found["inputSchema"]["description"]).len()),
        (last, 26_000)
    );
}
