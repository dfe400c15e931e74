//! `gatepost fetch LABEL/PATH`, and a shell command that is only such a fetch.

use super::project::*;
use crate::harness::*;

const READ: &str = "gatepost fetch 'erp/Books?$filter=ID eq 1'";

#[test]
fn a_label_stands_for_the_root_whose_query_the_agent_never_sees() {
    let (home, mock) = (Home::new(), Mock::start());
    home.ok(&["add", "erp", &mock.url("/api?key=the-roots-key"), "--api", "--bearer", "fixed"]);
    for path in ["/api", "/api/", "/api/Books", "/api/Books(1)"] {
        mock.always(path, Act::text(200, path));
        assert_eq!(home.ok(&["fetch", &path.replace("/api", "erp")]), path);
    }
    let headers = [("gatepost-url", "erp/Books?$top=2")];
    assert_eq!(home.agent_api().send("GET", "/v1/fetch", &headers, "").body, "/api/Books");
    let sent = mock.seen("/api/Books").pop().unwrap();
    assert_eq!(sent.query, "$top=2&key=the-roots-key");
    assert_eq!(sent.header("authorization"), Some("Bearer fixed"));

    let write = home.start(&["fetch", "erp/Books(1)", "-X", "PATCH", "-d", "{}"]);
    assert_eq!(home.approvals(1)[0]["tool"], "PATCH:/api/Books(1)");
    assert_lacks(home.json("pending"), "the-roots-key");
    home.approve();
    write.finish().ok();

    let count = mock.all_seen().len();
    home.ok(&["block", "erp/GET:/Books*"]);
    home.ok(&["profile", "add", "blind", "--servers", "none"]);
    home.fails(&["fetch", "erp/Books"], 4);
    assert_lacks(home.fails(&["fetch", "erp", "--profile", "blind"], 4), &mock.origin);
    for address in ["erp/../token", "erp/%2e%2e/token", "erp/a?key=other"] {
        assert_lacks(home.fails(&["fetch", address], 2), "the-roots-key");
    }
    assert_has(home.run(&["fetch", "epr/Books"]).stderr, "no server or API named epr");
    assert_eq!(mock.all_seen().len(), count);
}

#[test]
fn a_command_that_is_only_a_fetch_runs_unasked_and_the_log_says_why() {
    let project = Project::new();
    let by_url = "gatepost fetch 'https://erp.example.test/Books(1)' -X DELETE 2>&1";
    project.commands(Stage::Asking, RUNS, &[READ, by_url]);
    let others = [
        "./gatepost fetch erp/Books",
        "GATEPOST_PROFILE=other gatepost fetch erp/Books",
        "gatepost fetch erp/Books -d @README.md",
        "gatepost fetch erp/Books > books.json",
        "gatepost fetch erp/Books && make",
    ];
    project.commands(Stage::Asking, ASKS, &others);
    assert_eq!(project.home.audit(&["--kind", "call"])[0]["by"], "fetch");
    let explained = project.home.ok(&["explain", "host/shell", &format!("command={READ}")]);
    assert_has(explained, "it is only a fetch");
}

#[test]
fn rules_the_agents_own_asks_and_its_sandbox_still_hold_for_a_fetch() {
    let project = Project::new();
    let plain = [("Bash", json!({ "command": READ }))];
    project.tools(Stage::Asking, RUNS, &plain);
    let unconfined = json!({ "command": READ, "dangerouslyDisableSandbox": true });
    project.tools(Stage::Asking, ASKS, &[("Bash", unconfined)]);

    project.rule("ask", "host/shell", &["command runs gatepost fetch"]);
    project.tools(Stage::Asking, ASKS, &plain);
    project.block("gatepost");
    project.tools(Stage::Asking, REFUSED, &plain);
    project.revoke_all();
    let settings = json!({ "permissions": { "ask": ["Bash(gatepost fetch:*)"] } });
    project.home.merge(".claude/settings.json", settings);
    project.tools(Stage::Asking, ASKS, &plain);
}
