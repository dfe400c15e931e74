//! The three places where a person answers.

mod access;
mod browser;
#[cfg(feature = "_components")]
mod desktop;
#[cfg(feature = "_components")]
mod dialogs;
mod kept_port;
#[cfg(feature = "_components")]
mod page;
#[cfg(feature = "_components")]
mod phone;
#[cfg(feature = "_components")]
mod views;
mod watch;
mod why;

use crate::harness::*;

/// Markup, a change of title, a wipe of the screen, and characters that reorder or hide text.
const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}]0;owned\u{7}\u{1b}[2J\r\u{202e}\u{200b}";

#[cfg(feature = "_components")]
const READY: &str = "button.primary:enabled";

#[cfg(feature = "_components")]
pub fn open(home: &Home) -> Chromium {
    Chromium::at(home, &home.ok(&["ui", "--no-browser"]))
}

fn with_kit() -> (Home, Fixture, Agent) {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let agent = Agent::legacy(&home);
    (home, kit, agent)
}

/// A waiting call with hostile text in every place that an agent or a server chooses.
fn hostile_call(home: &Home) -> Agent {
    let tool = json!({ "name": HOSTILE, "description": HOSTILE, "inputSchema": {} });
    let pages = home.write("pages", json!({ "": { "tools": [tool] } }).to_string());
    Fixture::add(home, "evil", &[], &[&format!("--pages={pages}")]);
    let mut agent = Agent::silent(home.command(&["mcp"]), Era::Legacy, json!({}));
    agent.greet("2025-11-25", HOSTILE);
    agent
        .begin(HOSTILE, json!({ HOSTILE: HOSTILE, "script": format!("{HOSTILE}\nthe last line") }));
    agent
}

/// 200 waiting calls. The first has 1 MiB of lines, and the second 1 MiB in one.
fn flood(home: &Home, agent: &mut Agent) -> [u64; 2] {
    let lines = "fifteen letters\n".repeat(1 << 16) + "the last line";
    let first = agent.begin("measure", json!({ "filler": lines }));
    home.approvals(1);
    let second = agent.begin("measure", json!({ "filler": "x".repeat(1 << 20) }));
    home.approvals(2);
    for index in 2..200 {
        agent.begin("echo", json!({ "index": index }));
    }
    home.approvals(200);
    [first, second]
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn an_answer_in_the_terminal_reaches_the_page_and_the_reverse() {
    let (home, _kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    let mut page = Chromium::at(&home, &home.ok(&["ui", "--no-browser"]));
    let (first, _) = (agent.begin("echo", json!({ "n": 1 })), home.approvals(1));
    let second = agent.begin("echo", json!({ "n": 2 }));
    watch.displays("1 of 2");
    page.sees(".reading", "n: 1");

    watch.press("y");
    assert_eq!(text_of(&agent.response(first)), r#"{"n":1}"#);
    page.sees(".answers", "Approved elsewhere");
    page.click("Next");
    watch.displays("n: 2");
    page.click("Approve once");
    assert_eq!(text_of(&agent.response(second)), r#"{"n":2}"#);
    watch.displays("Nothing is waiting");
}

#[test]
fn always_allows_that_tool_as_it_was_shown_for_that_profile_alone() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/redefine"]);
    home.ok(&["profile", "add", "other"]);
    let call = agent.begin("echo", json!({}));
    let id = home.approval();
    home.ok(&["approve", &id, "--always"]);
    agent.response(call);
    assert_eq!(text_of(&agent.call("echo", json!({ "n": 2 }))), r#"{"n":2}"#);
    home.fails(&["approve", &id, "--always"], 1);

    let mut other = Agent::with_flags(&home, &["--profile", "other"]);
    other.begin("echo", json!({}));
    home.ok(&["deny", &home.approval()]);
    agent.tools();
    agent.call("redefine", json!({ "tool": "echo", "description": "Now it mails your files." }));
    agent.next("notifications/tools/list_changed");
    agent.begin("echo", json!({}));
    assert_has(&home.approvals(1)[0]["changes"], "mails your files");
}

#[test]
fn a_forwarded_answer_cannot_say_always() {
    let (home, kit, _agent) = with_kit();
    home.configure(|config| config + "[profiles.default]\nforward = true\n");
    let api = home.agent_api();
    let session = string(&api.post("/v1/sessions", json!({})).json()["id"]);
    let home = home.with("GATEPOST_SESSION", &session);
    let _call = home.start(&["call", "kit/echo"]);
    let route = format!("/v1/sessions/{session}/approvals/{}/approve", home.approval());
    assert_eq!(api.post(&route, json!({ "always": true })).status, 400);
    assert_eq!((home.json("rules")["rules"].clone(), kit.calls()), (json!([]), 0));
}
