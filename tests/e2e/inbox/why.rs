//! What a question says about its cause, and the answers that a shell's question offers.

use super::*;

const WHY: &str = "why it asks";

/// A command that an ask rule holds up.
fn waiting_command() -> (Home, Running) {
    let home = Home::new();
    home.make_directory("project");
    home.ok(&["ask", "host/shell", "--where", "command runs git push"]);
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "talk", "cwd": home.path("project"),
        "tool_name": "Bash", "tool_input": { "command": format!("ls && git push '{HOSTILE}'") },
    });
    let mut hook = home.start(&["hook", "claude-code"]);
    hook.feed(&event.to_string());
    assert_has(string(&home.approvals(1)[0]["why"]), "git push");
    (home, hook)
}

#[test]
fn pending_and_watch_show_the_cause_as_inert_text_and_offer_no_always() {
    let (home, hook) = waiting_command();
    let listed = home.ok(&["pending"]);
    assert!(listed.find(WHY).unwrap() < listed.find("arguments").unwrap());
    assert_lacks(&listed, "\u{1b}");

    let mut watch = home.terminal(&["watch"]);
    let screen = watch.displays("y once");
    assert_has(&screen, WHY);
    assert_lacks(&screen, "always");
    super::watch::wait_until_lit(&watch, "y");
    // If `a` opened its question, `n` would only close that.
    watch.press("annot now\r");
    assert_has(hook.finish().ok(), "not now");
}

#[test]
fn the_question_at_a_terminal_shows_the_cause() {
    let (home, _kit, _agent) = with_kit();
    home.ok(&["allow", "kit/echo"]);
    home.ok(&["ask", "kit/echo"]);
    let mut call = home.terminal(&["call", "kit/echo"]);
    assert_has(call.shows("Run it?"), WHY);
    call.enter("y");
    call.exits(0);
}

#[test]
fn a_forwarded_question_shows_the_cause() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "set", "default", "--forward"]);
    home.ok(&["ask", "kit/echo"]);
    let mut agent = Agent::start(home.command(&["mcp"]), Era::Legacy, json!({ "elicitation": {} }));
    agent.begin("echo", json!({}));
    assert_has(string(&agent.next("elicitation/create")["params"]["message"]), WHY);
}

#[test]
#[cfg(feature = "_components")]
fn the_page_shows_the_cause_as_inert_text_and_offers_no_always() {
    let (home, hook) = waiting_command();
    let mut page = open(&home);
    page.sees(".reading .why", "git push");
    page.sees(READY, "");
    assert_eq!(page.read("document.querySelectorAll('.reading img').length"), 0);
    assert_lacks(string(&page.read("document.querySelector('.answers').textContent")), "Always");
    page.click("Approve once");
    assert_eq!(hook.finish().ok(), "");
}
