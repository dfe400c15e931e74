//! `gatepost watch`, on a pseudo-terminal.

use std::fs;

use rustix::process::Signal;

use super::*;

/// Waits until the first of the keys that are offered, which starts with this letter, is lit.
pub fn wait_until_lit(watch: &Terminal, letter: &str) {
    let is_lit = |cell: &vt100::Cell| cell.contents() == letter && cell.bold();
    wait_until("the keys", || watch.emulated().cell(29, 1).is_some_and(is_lit));
}

fn say_yes(watch: &mut Terminal) {
    wait_until_lit(watch, "y");
    watch.press("y");
}

#[test]
fn a_call_is_shown_whole_and_each_key_gives_its_answer() {
    let (home, _kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    watch.displays("Nothing is waiting");

    let once = agent.begin("echo", json!({ "script": "cd /srv\nmake clean" }));
    let screen = watch.displays("y once");
    let parts = ["kit/echo", "default", "unclassified", "The echo tool.", "min left"];
    for part in parts.into_iter().chain(["│ make clean"]) {
        assert_has(&screen, part);
    }
    assert_has(&screen, home.path("").trim_end_matches('/'));
    watch.press("y");
    assert_has(text_of(&agent.response(once)), "make clean");
    watch.displays("✓ kit/echo");

    let denied = agent.begin("echo", json!({ "n": 2 }));
    watch.displays("n: 2");
    watch.press("nyes, say no\r");
    assert_has(text_of(&agent.response(denied)), "yes, say no");

    for (tool, key) in [("whoami", "s"), ("log", "a")] {
        let call = agent.begin(tool, json!({}));
        watch.displays(&format!("The {tool} tool."));
        watch.press(key);
        if key == "a" {
            watch.displays("Enter make the rule");
            wait_until_lit(&watch, "E");
            watch.press("\r");
        }
        agent.response(call);
    }
    watch.displays("from now on");
    let rules = home.json("rules");
    let made = items(&rules["rules"])
        .iter()
        .map(|rule| json!([rule["pattern"], rule["session"].is_null()]));
    assert_eq!(made.collect::<Value>(), json!([["log", true], ["whoami", false]]));
}

#[test]
fn a_key_never_answers_a_call_that_was_not_on_the_screen() {
    let (home, kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    let mut calls = Vec::new();
    for n in 1..=3 {
        calls.push(agent.begin("echo", json!({ "n": n })));
        watch.displays(&format!("1 of {n}"));
    }
    watch.press("yjy");
    agent.response(calls[0]);
    watch.displays("n: 2");

    agent.cancel(calls[1]);
    watch.displays("Withdrawn");
    watch.press("nask me later");
    watch.press("\r");
    watch.displays("n: 3");
    watch.press("\u{1b}[200~yes\u{1b}[201~n");
    watch.displays("Reason");
    assert_eq!((home.approvals(1).len(), kit.calls()), (1, 1));
}

#[test]
fn finished_calls_are_shown_in_words_and_a_search_finds_old_ones_and_answers_nothing() {
    let (home, kit, mut agent) = with_kit();
    home.ok(&["block", "kit/big", "--reason", "it costs too much"]);
    home.ok(&["allow", "kit/whoami"]);
    agent.call("big", json!({}));
    (0..70).for_each(|_| drop(agent.call("whoami", json!({}))));
    let mut watch = home.terminal(&["watch"]);
    assert_lacks(watch.displays("allowed it; it ran"), "kit/big");

    agent.begin("echo", json!({}));
    wait_until_lit(&watch, "y");
    watch.press("/");
    watch.displays("71 calls");
    watch.press("y");
    watch.displays("Search: y");
    watch.press("\u{7f}COSTS big");
    assert_has(watch.displays(" 1 call "), "blocked it: it costs too much");
    agent.call("big", json!({}));
    watch.displays("2 calls");
    watch.press("\u{1b}");
    watch.displays("y once");
    assert_eq!((home.approvals(1).len(), kit.calls()), (1, 70));
}

#[test]
fn it_can_be_left_while_the_daemon_hangs() {
    let (home, _kit, mut agent) = with_kit();
    let (mut watch, daemon) = (home.terminal(&["watch"]), home.daemon_pid());
    agent.begin("echo", json!({}));
    watch.displays("y once");
    signal(daemon, Signal::STOP);
    watch.press("yq");
    watch.exits(0);
    signal(daemon, Signal::CONT);
}

#[test]
fn hostile_text_is_inert() {
    let home = Home::new();
    let (_agent, mut watch) = (hostile_call(&home), home.terminal(&["watch"]));
    assert_has(watch.displays("│ the last line"), r"\u001b]0;owned\u0007\u001b[2J");
    watch.press("n\r");
    watch.displays("✗ evil/<img");
    watch.press("q");
    let written = watch.exits(0);
    ["\u{1b}]0;owned", "\u{202e}", "\u{200b}"].iter().for_each(|raw| assert_lacks(&written, raw));
}

#[test]
fn two_hundred_calls_and_a_mebibyte_stay_usable() {
    let (home, _kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    let [lines, line] = flood(&home, &mut agent);
    assert_has(watch.displays("1 of 200"), "lines more");
    watch.press("G");
    watch.displays("│ the last line");
    watch.press("j");
    watch.displays("2 of 200");
    watch.press("G");
    watch.displays("the end");
    say_yes(&mut watch);
    assert_eq!(text_of(&agent.response(line)), "1048576");
    watch.displays("1 of 199");
    watch.press("y");
    agent.response(lines);
    watch.displays("1 of 198");
    watch.press(&"j".repeat(300));
    watch.displays("198 of 198");
}

#[test]
fn it_comes_back_after_a_restart() {
    let (home, _kit, mut agent) = with_kit();
    let (mut watch, lines) = (home.terminal(&["watch"]), home.start(&["watch"]));
    agent.begin("echo", json!({}));
    watch.displays("y once");
    wait_until("the line", || lines.stdout().contains("kit/echo for default"));
    drop(agent);
    home.ok(&["daemon", "stop"]);
    watch.displays("Reconnecting");

    let call = home.start(&["call", "kit/whoami"]);
    wait_until("the line", || lines.stdout().contains("kit/whoami"));
    watch.displays("1 waiting");
    watch.press("j");
    watch.displays("The whoami tool.");
    say_yes(&mut watch);
    call.finish().ok();
    wait_until("the outcome", || lines.stdout().contains(": approved"));
}

#[test]
fn the_terminal_is_given_back_however_it_ends() {
    let home = Home::new();
    let endings: [fn(&mut Terminal); 4] = [
        |watch| watch.press("q"),
        |watch| watch.press("\u{3}"),
        |watch| signal(watch.pid(), Signal::TERM),
        |watch| signal(watch.pid(), Signal::HUP),
    ];
    for end in endings {
        let mut watch = home.terminal(&["watch"]);
        watch.displays("Nothing is waiting");
        let is_taken = |watch: &Terminal| {
            let screen = watch.emulated();
            [
                !watch.echoes(),
                screen.alternate_screen(),
                screen.bracketed_paste(),
                screen.hide_cursor(),
            ]
        };
        wait_until("the terminal to be taken", || is_taken(&watch) == [true; 4]);
        end(&mut watch);
        watch.exits(0);
        assert_eq!(is_taken(&watch), [false; 4]);
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn a_sign_in_is_opened_with_a_key() {
    let home = Home::new();
    let oidc = Oidc::start(&home, &[]);
    home.ok(&["add", "crm", &oidc.url("/odata"), "--api"]);
    let script = home.write("browser", format!("echo \"$1\" >{}\n", home.path("opened")));
    let home = home.with("BROWSER", &format!("sh {script} %s"));
    let mut watch = home.terminal(&["watch"]);
    home.agent_api().post("/v1/consents", json!({ "label": "crm" }));
    watch.displays("crm needs you to sign in");
    watch.press("o");
    let opened = || fs::read_to_string(home.path("opened")).ok().filter(|url| url.ends_with('\n'));
    Browser::default().sign_in(wait_for("the browser", opened).trim());
    watch.displays("Nothing is waiting");
    assert!(oidc.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_no_is_never_held_back_and_typed_words_make_no_rule() {
    let (home, kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    agent.begin("echo", json!({ "n": 1 }));
    watch.displays("1 of 1");
    let second = agent.begin("echo", json!({ "n": 2 }));
    watch.displays("1 of 2");
    watch.press("yn");
    assert_has(watch.displays("Reason"), "n: 2");
    watch.press("ask me first\r");
    assert_has(text_of(&agent.response(second)), "ask me first");

    agent.begin("echo", json!({ "n": 3 }));
    watch.displays("n: 3");
    wait_until_lit(&watch, "y");
    watch.press("ask me\r");
    home.ok(&["deny", &home.approval()]);
    watch.displays("Denied elsewhere");
    assert_eq!((home.json("rules")["rules"].clone(), kit.calls()), (json!([]), 1));
}

#[test]
fn an_offered_rule_is_taken_with_a_key_as_it_is_or_after_an_edit() {
    let (home, _kit, mut agent) = with_kit();
    let mut watch = home.terminal(&["watch"]);
    let call =
        agent.begin("echo", json!({ "repo": "acme/site", "old_text": "one", "new_text": "two" }));
    let screen = watch.displays("Allow echo with repo acme/site");
    ["- one", "+ two", "r offered rule  s session  a always"]
        .iter()
        .for_each(|it| assert_has(&screen, it));
    wait_until_lit(&watch, "y");
    watch.press("r");
    watch.displays("acme/site, from now on?");
    wait_until_lit(&watch, "E");
    watch.press("\r");
    agent.response(call);

    let call = agent.begin("echo", json!({ "repo": "acme/docs" }));
    watch.displays("repo is acme/site does not hold");
    wait_until_lit(&watch, "y");
    watch.press("r\t");
    watch.displays("Allow where: repo is acme/docs");
    watch.press("\x15repo lik acme/*\r");
    watch.displays("has no such test");
    watch.press(&format!("{}e\r", "\x1b[D".repeat(7)));
    agent.response(call);
    assert_has(text_of(&agent.call("echo", json!({ "repo": "acme/third" }))), "acme/third");
    assert_has(home.ok(&["rules"]), "echo where repo like acme/*");
}

#[test]
fn the_rule_dialog_follows_a_choice_an_edit_and_a_call_that_arrives() {
    let (home, kit, _agent) = with_kit();
    home.ok(&["profile", "add", "other"]);
    home.make_directory("project");
    let [mut agent, mut other] = ["default", "other"].map(|profile| {
        let mut bridge = home.command(&["mcp", "--profile", profile]);
        bridge.current_dir(home.path("project"));
        Agent::start(bridge, Era::Legacy, json!({}))
    });
    let call = agent.begin("echo", json!({ "path": home.path("project/a") }));
    let mut watch = home.terminal(&["watch"]);
    wait_until_lit(&watch, "y");
    watch.press("rAP");
    watch.displays("Allow echo under the workspace, for all agents in all projects, from now on?");
    watch.press("P");
    watch.displays("Allow echo under ~/project, for all agents, from now on?");
    let inside = other.begin("echo", json!({ "path": home.path("project/b") }));
    let outside = other.begin("echo", json!({ "path": home.path("elsewhere/b") }));
    home.approvals(3);
    watch.displays("1 other waiting call will run too, 1 from other agents (other).");

    // An Enter that comes with the edit must not let a call run that was never counted.
    watch.press("\t\x15\r");
    assert_has(watch.displays("2 other waiting calls will run too"), "with any values");
    assert_eq!(kit.calls(), 0);
    wait_until_lit(&watch, "E");
    watch.press("\r");
    agent.response(call);
    [inside, outside].into_iter().for_each(|call| drop(other.response(call)));
}

#[test]
fn a_dialog_goes_with_its_call() {
    let (home, _kit, mut agent) = with_kit();
    let call = agent.begin("echo", json!({}));
    let mut watch = home.terminal(&["watch"]);
    wait_until_lit(&watch, "y");
    watch.press("a");
    watch.displays("from now on, with any arguments?");
    agent.cancel(call);
    let screen = watch.displays("Your answer was not sent. Withdrawn: the agent gave up");
    assert_lacks(screen, "make the rule");
}
