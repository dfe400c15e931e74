//! The dialogs of the page's inbox: what they say, their keys, and when they close.

use super::*;

const ARMED: &str = "dialog button:enabled:focus";

fn at_offer(home: &Home) -> Chromium {
    let mut page = open(home);
    page.sees(READY, "");
    page.press("r");
    page
}

#[test]
fn the_heading_and_the_count_follow_an_edit_a_choice_and_a_call_that_arrives() {
    let (home, kit, mut agent) = with_kit();
    home.ok(&["profile", "add", "other"]);
    let mut other = Agent::with_flags(&home, &["--profile", "other"]);
    let first = agent.begin("echo", json!({ "repo": "acme/site" }));
    home.approvals(1);
    let second = agent.begin("echo", json!({ "repo": "acme/docs" }));
    home.approvals(2);
    let mut page = at_offer(&home);
    page.sees("dialog h2", "Allow echo with repo acme/site, from now on?");
    assert_lacks(page.text("dialog"), "will run too");

    page.sees(ARMED, "Make the rule");
    page.press("Tab");
    page.press("Control+a");
    page.step(json!(["type", "repo lik acme/*"]));
    page.sees("dialog", "has no such test");
    page.sees("dialog button:disabled", "Make the rule");
    page.press("Control+a");
    page.press("Delete");
    page.sees("dialog h2", "with any values of these arguments");
    page.sees("dialog", "1 other waiting call will run too.");

    page.press("Tab");
    page.press("Space");
    page.sees("dialog h2", "for all agents");
    let third = other.begin("echo", json!({ "repo": "else/where" }));
    page.sees("dialog", "2 other waiting calls will run too, 1 from other agents (other)");
    assert_eq!((page.step(json!(["violations"])), kit.calls()), (json!([]), 0));
    page.picture("rule-dialog");
    page.click("Make the rule");
    [first, second].into_iter().for_each(|call| drop(agent.response(call)));
    other.response(third);
}

#[test]
fn an_offer_about_the_workspace_is_taken_for_all_projects() {
    let (home, _kit, _agent) = with_kit();
    home.make_directory("project");
    let mut bridge = home.command(&["mcp"]);
    bridge.current_dir(home.path("project"));
    let mut agent = Agent::start(bridge, Era::Legacy, json!({}));
    let [old, new] = ["one", "two"].map(|word| "the same\n".repeat(60) + word);
    let call = agent
        .begin("echo", json!({ "old_text": old, "new_text": new, "path": home.path("project/a") }));
    let mut page = open(&home);
    page.sees(READY, "");
    let are_in_view = "[...document.querySelectorAll('.row.value, .row.diff')].map((it) => it.getBoundingClientRect().bottom < document.querySelector('.reading').getBoundingClientRect().bottom)";
    assert_eq!(page.read(are_in_view), json!(vec![true; 5]));
    page.sees(".waiting", "default · \"path\"");
    page.picture("edit");
    page.press("r");
    page.step(json!(["click", "checkbox", "In all projects"]));
    page.sees("dialog h2", "Allow echo under the workspace, in all projects");
    page.click("Make the rule");
    agent.response(call);
    assert_eq!(home.json("rules")["rules"][0]["conditions"], json!(["path under workspace"]));
}

#[test]
fn an_early_enter_waits_a_letter_goes_back_and_space_presses_the_button() {
    let (home, kit, mut agent) = with_kit();
    let call = agent.begin("echo", json!({ "repo": "acme/site" }));
    let mut page = open(&home);
    page.sees(READY, "");
    // The button stays off while the dialog's timer is held.
    page.read("globalThis.wait = setTimeout, globalThis.setTimeout = () => 0, 0");
    page.press("r");
    page.sees("dialog h2", "acme/site");
    ["Enter", "Space", "Tab", "x"].iter().for_each(|key| page.press(key));
    assert_eq!(page.read("document.querySelector('dialog textarea').value"), "repo is acme/sitex");
    page.read("globalThis.setTimeout = wait, 0");
    page.press("Backspace");
    page.press("Tab");
    page.press("x");
    wait_until("it to close", || page.read("document.querySelector('dialog') === null") == true);
    assert_eq!(kit.calls(), 0);

    page.sees(READY, "");
    page.press("r");
    page.sees(ARMED, "Make the rule");
    page.press("Space");
    agent.response(call);
    assert_eq!(home.json("rules")["rules"][0]["conditions"], json!(["repo is acme/site"]));
}

#[test]
fn a_double_click_on_session_sends_one_answer() {
    let (home, _kit, mut agent) = with_kit();
    let call = agent.begin("echo", json!({}));
    let mut page = open(&home);
    page.sees(READY, "");
    page.read(
        "globalThis.sent = [], globalThis.fetch = ((send) => (path, how) => (sent.push(path), send(path, how)))(fetch),
         ((button) => [button.click(), button.click()])(document.querySelector('[aria-keyshortcuts=s]')), 0",
    );
    agent.response(call);
    page.sees("#toast", "approved for the session");
    assert_eq!(page.read("sent.filter((path) => /approve$|preview$/.test(path)).length"), 2);
}

#[test]
fn a_dialog_goes_with_its_call_and_each_withdrawal_has_its_own_words() {
    let (home, _kit, mut agent) = with_kit();
    let call = agent.begin("echo", json!({}));
    let mut page = at_offer(&home);
    page.sees("dialog", "Make the rule");
    agent.cancel(call);
    page.sees(".answers", "Withdrawn: the agent gave up on the call");
    page.sees("#toast", "Your answer was not sent");
    wait_until("it to close", || page.read("document.querySelector('dialog') === null") == true);

    agent.begin("whoami", json!({}));
    page.sees("#count", "1");
    page.click("Next");
    home.ok(&["block", "kit/whoami"]);
    page.sees(".answers", "Withdrawn: a new rule refuses it");

    agent.begin("log", json!({}));
    page.sees("#count", "1");
    page.click("Next");
    home.control_api().send(
        "DELETE",
        &format!("/v1/sessions/{}", string(&home.approvals(1)[0]["session"])),
        &[],
        "",
    );
    page.sees(".answers", "Withdrawn: its session ended");
}
