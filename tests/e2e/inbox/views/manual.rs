//! The scene of the manual's pictures, which `tests/scripts/pictures` takes.

use std::{env, fmt::Write, fs};

use super::*;

/// An agent's own tools, as its hooks tell of them.
struct Hooks {
    api: Web,
    checks: String,
    project: String,
}

impl Hooks {
    fn of(home: &Home, profile: &str, client: &str, project: &str) -> Self {
        let api = home.profile_api(profile);
        let options = json!({ "conversation": profile, "client": client, "workspace": project });
        let id = string(&api.post("/v1/sessions", options).json()["id"]);
        Self { api, checks: format!("/v1/sessions/{id}/checks"), project: project.to_owned() }
    }

    fn tell(&self, tool: &str, arguments: &Value, stage: &str, report: Option<&str>) -> bool {
        let call = json!({
            "tool": tool, "arguments": arguments, "stage": stage, "report": report,
            "key": arguments.to_string(), "context": { "directory": self.project },
        });
        self.api.post(&self.checks, call).status < 300
    }

    fn did(&self, tool: &str, arguments: Value, report: &str) {
        assert!(self.tell(tool, &arguments, "before", None));
        assert!(self.tell(tool, &arguments, "after", Some(report)));
    }

    fn was_refused(&self, command: &str) {
        assert!(!self.tell("shell", &json!({ "command": command }), "asking", None));
    }
}

fn work_of_a_night(home: &Home, project: &str) {
    let night = Hooks::of(home, "nightly", "claude-code", project);
    let shell = |command: &str, report| night.did("shell", json!({ "command": command }), report);
    shell("git status", "succeeded");
    shell("npm test", "failed");
    for file in ["src/cart.js", "src/tax.js", "test/cart.test.js"] {
        night.did("edit", json!({ "path": format!("{project}/{file}") }), "succeeded");
    }
    shell("npm test", "succeeded");
    night.was_refused("make release");
    shell("git commit -am 'Round the tax once'", "succeeded");
    shell("git push origin fix-tax", "succeeded");
    night.was_refused("npm publish");
    shell("rm -r dist && curl -O https://tax.example/rates.json", "succeeded");
}

/// A terminal's screen as a document, with the usual sixteen colours.
fn as_html(screen: &vt100::Screen) -> String {
    const PALETTE: [&str; 8] =
        ["#17181b", "#f26d6d", "#5cc770", "#e5c454", "#6ea8f0", "#cf8fee", "#4cc9d0", "#9ba29e"];
    let colour = |colour, usual| match colour {
        vt100::Color::Idx(8) => PALETTE[7],
        vt100::Color::Idx(index) => PALETTE[usize::from(index % 8)],
        _ => usual,
    };
    let mut html = "<meta charset=utf-8><body style='margin:10px;background:#17181b'>\
        <pre style='margin:0;font:15px/18px DejaVu Sans Mono'>"
        .to_owned();
    let (rows, columns) = screen.size();
    for row in 0..rows {
        for cell in (0..columns).filter_map(|column| screen.cell(row, column)) {
            let mut colours =
                [colour(cell.fgcolor(), "#e6e8e6"), colour(cell.bgcolor(), PALETTE[0])];
            if cell.inverse() {
                colours.reverse();
            }
            let [ink, paper] = colours;
            let weight = if cell.bold() { 700 } else { 400 };
            let opacity = if cell.dim() { 0.65 } else { 1.0 };
            let text = cell.contents().replace('&', "&amp;").replace('<', "&lt;");
            let style =
                format!("color:{ink};background:{paper};font-weight:{weight};opacity:{opacity}");
            write!(html, "<span style='display:inline-block;width:9px;{style}'>{text:1}</span>")
                .unwrap();
        }
        html.push('\n');
    }
    html
}

#[test]
fn the_scene_of_the_manual_shows_in_each_view() {
    let home = Home::new();
    let project = env::var("GATEPOST_TEST_PROJECT").unwrap_or_else(|_| home.path("shop"));
    let cart = format!("{project}/src/cart.js");
    fs::create_dir_all(format!("{project}/src")).unwrap();
    fs::write(&cart, "export function total(items, discount) {\n  return sum(items);\n}\n")
        .unwrap();
    home.ok(&["add", "files", "--", "node", &official_server("server-filesystem"), &project]);
    home.ok(&["add", "memory", "--", "node", &official_server("server-memory")]);
    home.ok(&["profile", "add", "nightly", "--unattended"]);
    home.ok(&["allow", "files/read_*"]);
    home.ok(&[
        "block",
        "host/shell",
        "--where",
        "command runs npm publish",
        "--reason",
        "releases go through CI",
    ]);

    let mut command = home.command(&["mcp"]);
    command.current_dir(&project);
    let mut agent = Agent::silent(command, Era::Legacy, json!({}));
    agent.greet("2025-11-25", "codex");
    agent.call("read_text_file", json!({ "path": cart }));
    work_of_a_night(&home, &project);
    // It is written by hand, since `json!` would sort the arguments.
    let edit =
        r#"{"oldText":"  return sum(items);","newText":"  return sum(items) * (1 - discount);"}"#;
    let params = format!(
        r#"{{"name":"edit_file","arguments":{{"path":{},"edits":[{edit}]}}}}"#,
        json!(cart)
    );
    agent.write(format!(
        r#"{{"jsonrpc":"2.0","id":"edit","method":"tools/call","params":{params}}}"#
    ));
    home.approvals(1);
    agent.begin("create_directory", json!({ "path": format!("{project}/notes") }));
    home.approvals(2);

    let mut page = open(&home);
    page.step(json!(["resize", 1100, 720]));
    page.sees(READY, "");
    page.sees("main", "Offered rule");
    page.picture("page");
    page.step(json!(["resize", 1100, 1000]));
    page.go_to("Activity");
    page.sees(".entry", "rm -r dist");
    page.read("document.querySelector('.entry:has(.badge.good) summary').click()");
    page.sees(".entry .facts", "tax.example");
    page.picture("activity");
    page.step(json!(["resize", 1100, 820]));
    page.go_to("Report");
    page.sees("main", "git push origin fix-tax");
    page.picture("report");

    let watch = home.terminal(&["watch"]);
    ["1 of 2", "Allow edit_file", "git push"].iter().for_each(|text| drop(watch.displays(text)));
    let screen = home.write("watch.html", as_html(&watch.emulated()));
    page.step(json!(["tab", format!("file://{screen}")]));
    page.step(json!(["resize", 1010, 560]));
    page.picture("watch");
}
