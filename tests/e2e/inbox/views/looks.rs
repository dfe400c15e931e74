//! With `GATEPOST_TEST_PICTURES` set to a directory, this also leaves a picture of each view there.

use super::*;

fn check_every_view(page: &mut Chromium, kind: &str, signs: [&str; 6]) {
    for (view, sign) in
        ["Inbox", "Servers", "Sign-ins", "Rules", "Activity", "Agents"].into_iter().zip(signs)
    {
        page.go_to(view);
        page.sees("main", sign);
        if (kind, view) == ("many", "Servers") {
            page.read("document.querySelectorAll('.entries > li:nth-child(3) details').forEach((it) => (it.open = true))");
            page.sees(".tools", "");
        }
        for width in [390, 1280] {
            page.step(json!(["resize", width, 800]));
            assert_eq!(page.step(json!(["violations"])), json!([]), "{view} at {width}");
            let overflow = "['html', 'main', 'nav'].map((it) => document.querySelector(it)).some((it) => it.scrollWidth > it.clientWidth)";
            assert_eq!(page.read(overflow), false, "{view} at {width}");
            for theme in ["dark", "light"] {
                page.step(json!(["theme", theme]));
                page.picture(&format!("{kind}-{view}-{width}-{theme}"));
            }
        }
    }
}

#[test]
fn every_view_is_accessible_with_nothing_in_it() {
    let home = Home::new();
    let signs = [
        "Nothing is waiting",
        "No servers",
        "No sign-ins",
        "No rules",
        "Nothing matches",
        "No agent",
    ];
    check_every_view(&mut open(&home), "none", signs);
}

#[test]
fn every_view_is_accessible_with_much_in_it() {
    let (mock, home) = Mock::signed_in(Home::new());
    let note = home.write("notes/todo.md", "milk");
    home.ok(&[
        "add",
        "files",
        "--",
        "node",
        &official_server("server-filesystem"),
        &home.path("notes"),
    ]);
    Fixture::allowed(&home, "kit", &[], &[]);
    home.run(&["add", "tracker", &mock.url("/mcp")]);
    home.fails(
        &["add", "db", "--", "sh", "-c", "echo cannot open orders.db: no such file >&2; exit 1"],
        1,
    );
    home.ok(&["allow", "files/read_*"]);
    home.ok(&["allow", "files/write_file", "--where", "path under ~/notes/drafts"]);
    home.ok(&["block", "files/move_file"]);
    let mut agents = ["claude-code", "codex"].map(|name| {
        let mut agent = Agent::silent(home.command(&["mcp"]), Era::Legacy, json!({}));
        agent.greet("2025-11-25", name);
        agent
    });
    for (turn, tool) in ["read_text_file", "echo", "read_text_file", "fail", "move_file"]
        .repeat(30)
        .into_iter()
        .enumerate()
    {
        agents[turn % 2].call(tool, json!({ "path": note }));
    }
    for (agent, content) in agents.iter_mut().zip(["milk\neggs", "bread"]) {
        agent.begin("write_file", json!({ "path": note, "content": content }));
    }
    home.approvals(2);
    let mut page = open(&home);
    page.sees(READY, "");
    check_every_view(
        &mut page,
        "many",
        ["Offered rule", "failing", "signed in", "Used", "150 calls", "codex"],
    );
}
