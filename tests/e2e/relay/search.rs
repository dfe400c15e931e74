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
