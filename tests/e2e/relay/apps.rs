//! MCP Apps, for agents that show them and agents that do not.

use crate::harness::*;

const EXTENSION: &str = "io.modelcontextprotocol/ui";

fn showing_apps(home: &Home, era: Era, flags: &[&str]) -> Agent {
    let capabilities =
        json!({ "extensions": { EXTENSION: { "mimeTypes": ["text/html;profile=mcp-app"] } } });
    Agent::start(home.command(&[&["mcp"], flags].concat()), era, capabilities)
}

fn has(agent: &mut Agent, tool: &str) -> bool {
    agent.tools().iter().any(|name| name == tool)
}

#[test]
fn each_kind_of_agent_gets_its_own_catalog_and_one_rule_holds_for_both() {
    for (server, era) in
        Era::BOTH.into_iter().flat_map(|server| Era::BOTH.map(|agent| (server, agent)))
    {
        let home = Home::new();
        Fixture::add(&home, "kit", &[], &[server.options(), &["--apps"]].concat());
        home.ok(&["allow", "kit/echo"]);
        home.ok(&["allow", "kit/whoami"]);
        let (mut showing, mut plain) = (showing_apps(&home, era, &[]), Agent::of(&home, era));
        assert!(has(&mut showing, "refresh") && !has(&mut plain, "refresh"));
        assert_has(showing.request("tools/list", json!({})), "ui://echo/page");
        assert_lacks(plain.request("tools/list", json!({})), "ui://");
        for (agent, is_told) in [(&mut showing, true), (&mut plain, false)] {
            assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
            assert_eq!(
                agent.whoami()["capabilities"]["extensions"][EXTENSION].is_object(),
                is_told
            );
        }
    }
}

#[test]
fn a_page_that_no_list_has_is_read_from_the_server_whose_tool_names_it() {
    let home = Home::new();
    Fixture::allowed(&home, "first", &[], &[]);
    let kit = Fixture::allowed(&home, "kit", &[], &["--apps"]);
    let mut agent = showing_apps(&home, Era::Legacy, &["--prefix"]);
    let page = agent.request("resources/read", json!({ "uri": "ui://echo/page" }));
    assert_eq!(
        (&page["result"]["contents"][0]["uri"], kit.heard("resources/read").len()),
        (&json!("ui://echo/page"), 1)
    );
}

#[test]
fn a_server_without_apps_is_still_shared_by_all() {
    for era in Era::BOTH {
        let home = Home::new();
        let fixture = Fixture::allowed(&home, "kit", &[], era.options());
        let (mut showing, mut plain) =
            (showing_apps(&home, Era::Legacy, &[]), Agent::legacy(&home));
        assert_eq!(showing.tools(), plain.tools());
        assert_eq!(showing.whoami()["pid"], plain.whoami()["pid"]);
        wait_until("one process to be left", || fixture.living() == 1);
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_system_monitor_example_shows_its_page_and_polls_through_the_gate_under_a_prefix() {
    let (home, script) = (Home::new(), official_server("server-system-monitor"));
    home.ok(&["add", "monitor", "--", "node", &script, "--stdio"]);
    let mut agent = showing_apps(&home, Era::Legacy, &["--prefix"]);
    let tools = agent.request("tools/list", json!({}))["result"]["tools"].take();
    let uri =
        items(&tools).iter().find_map(|tool| tool["_meta"]["ui"]["resourceUri"].as_str()).unwrap();
    let page =
        agent.request("resources/read", json!({ "uri": uri }))["result"]["contents"][0].take();
    assert_eq!(page["mimeType"], "text/html;profile=mcp-app");
    assert_has(&page["text"], "poll-system-stats");

    let poll = agent.begin("poll-system-stats", json!({}));
    assert_eq!(home.approvals(1)[0]["tool"], "poll-system-stats");
    home.approve();
    assert!(agent.response(poll)["result"]["structuredContent"].is_object());
    home.ok(&["block", "monitor/poll-*"]);
    assert_has(agent.call("poll-system-stats", json!({})), "block");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_tool_for_an_app_alone_is_hidden_from_other_agents() {
    let (home, script) = (Home::new(), official_server("server-system-monitor"));
    home.ok(&["add", "monitor", "--", "node", &script, "--stdio"]);
    home.ok(&["allow", "monitor/*"]);
    let mut plain = Agent::legacy(&home);
    assert_eq!(plain.tools(), ["get-system-info"]);
    assert!(plain.call("poll-system-stats", json!({}))["error"].is_object());
    assert!(has(&mut showing_apps(&home, Era::Legacy, &[]), "poll-system-stats"));
}
