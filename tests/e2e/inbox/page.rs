//! `gatepost ui`, in Chromium.

use super::*;

#[test]
fn calls_are_answered_by_pointer_and_by_keyboard_and_a_reload_keeps_working() {
    let (home, _kit, mut agent) = with_kit();
    let mut page = open(&home);
    page.sees("main", "Nothing is waiting");
    assert_eq!(
        page.read("[location.hash, document.cookie, document.title]"),
        json!(["", "", "Gatepost"])
    );

    let once = agent.begin("echo", json!({ "script": "cd /srv\nmake clean" }));
    page.sees(".reading pre", "make clean");
    assert_eq!(page.read("document.title"), "(1) Gatepost");
    page.click("Approve once");
    assert_has(text_of(&agent.response(once)), "make clean");

    page.step(json!(["reload"]));
    let denied = agent.begin("whoami", json!({}));
    page.sees(READY, "");
    page.press("n");
    page.step(json!(["type", "yes, say no\n"]));
    assert_has(text_of(&agent.response(denied)), "yes, say no");

    let always = agent.begin("log", json!({}));
    page.sees(".reading", "The log tool.");
    page.sees(READY, "");
    page.press("a");
    page.sees("dialog button:enabled:focus", "Make the rule");
    page.press("Enter");
    agent.response(always);
    page.press("4");
    page.sees(".entries", "kit/log");
    page.click("Revoke");
    page.sees("dialog", "allow kit/log");
    page.click("Revoke");
    page.sees("main", "No rules yet");
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn nothing_moves_under_a_key_or_the_pointer() {
    let (home, kit, mut agent) = with_kit();
    let mut page = open(&home);
    let mut calls = Vec::new();
    for n in 1..=4 {
        calls.push(agent.begin("echo", json!({ "n": n })));
        page.sees("#count", &n.to_string());
    }
    page.sees(READY, "");
    page.step(json!(["hover", ".waiting button:last-child"]));
    let places =
        "[...document.querySelectorAll('.waiting button')].slice(0, 4).map((row) => row.offsetTop)";
    let before = page.read(places);
    agent.cancel(calls[0]);
    agent.cancel(calls[1]);
    agent.begin("whoami", json!({}));
    page.sees(".waiting", "kit/whoami");
    page.sees("#count", "3");
    page.sees(".answers", "Withdrawn");
    page.press("y");
    assert_eq!(page.read(places), before);

    // The second half of a double press comes as soon as the next call is laid out.
    page.read(
        "new MutationObserver((_, observer) => {
           if (!document.querySelector('.reading .row')) return;
           observer.disconnect();
           dispatchEvent(new KeyboardEvent('keydown', { key: 'y' }));
         }).observe(document.querySelector('.front'), { childList: true, subtree: true })",
    );
    page.click("Next");
    page.sees(READY, "");
    page.sees(".reading", "n: 3");
    page.read("[...'that'].forEach((key) => dispatchEvent(new KeyboardEvent('keydown', { key })))");
    page.sees(READY, "");
    assert_eq!((home.approvals(3).len(), kit.calls()), (3, 0));
}

#[test]
fn hostile_text_is_inert_in_every_view() {
    let home = Home::new();
    let (_agent, mut page) = (hostile_call(&home), open(&home));
    let check = |page: &mut Chromium| {
        page.sees("main", r"<img src=x onerror=alert(1)>\u001b");
        assert_eq!(page.read("document.querySelector('main img')"), Value::Null);
        assert!(
            !string(&page.read("document.body.textContent"))
                .contains(['\u{1b}', '\u{202e}', '\u{200b}'])
        );
    };
    page.sees(".reading pre", "the last line");
    check(&mut page);
    page.click("Always");
    page.click("Make the rule");
    for view in ["Rules", "Activity", "Agents", "Servers"] {
        page.go_to(view);
        page.sees(".view h2", view);
        if view == "Servers" {
            page.tab_to("1 tool");
            page.press("Enter");
        }
        check(&mut page);
    }
}

#[test]
fn two_hundred_calls_and_a_mebibyte_stay_usable() {
    let (home, _kit, mut agent) = with_kit();
    let mut page = open(&home);
    let calls = flood(&home, &mut agent);
    page.sees("#count", "200");
    for (call, length) in calls.into_iter().zip([(1 << 20) + "the last line".len(), 1 << 20]) {
        page.sees(READY, "");
        page.sees(".more", "More below");
        let shown = page.read(
            "document.querySelector('.reading .text').textContent.replaceAll('\"', '').length",
        );
        assert_eq!(shown, length);
        page.press("PageDown");
        wait_until("it to scroll", || {
            page.read("document.querySelector('.reading').scrollTop") != 0
        });
        page.click("Approve once");
        assert_eq!(text_of(&agent.response(call)), length.to_string());
    }
    page.sees("#count", "198");
    page.step(json!(["resize", 360, 700]));
    page.click("\"index\":199");
    page.sees(".reading", "index: 199");
    assert_eq!(page.read("document.documentElement.scrollWidth"), 360);
}

#[test]
fn a_sign_in_is_opened_and_later_revoked() {
    let home = Home::new();
    let oidc = Oidc::start(&home, &[]);
    home.ok(&["add", "crm", &oidc.url("/odata"), "--api"]);
    let mut page = open(&home);
    let consent = home.agent_api().post("/v1/consents", json!({ "label": "crm" })).json();
    assert_has(page.step(json!(["opens", "Open the sign-in"])), "/interaction/");
    Browser::default().sign_in(&string(&consent["url"]));
    page.sees("main", "Nothing is waiting");

    let token = home.ok(&["token", "crm"]);
    page.go_to("Sign-ins");
    page.click("Sign out");
    page.sees("dialog", "Sign out of crm?");
    page.click("Sign out");
    page.sees("main", "signed out");
    home.fails(&["token", "crm"], 3);
    assert_lacks(page.read("document.body.textContent"), &token);
}

#[test]
fn a_tab_without_access_says_how_to_get_it() {
    let home = Home::new();
    let link = home.ok(&["ui", "--no-browser"]);
    let mut page = Chromium::at(&home, &link);
    page.sees("main", "Nothing is waiting");
    home.ok(&["ui", "--off"]);
    page.sees("main", "Not connected");

    let link = home.ok(&["ui", "--no-browser"]);
    for (url, shown) in [
        (&*link, "Nothing is waiting"),
        (&link, "used up"),
        (link.split('#').next().unwrap(), "from your terminal"),
    ] {
        page.step(json!(["tab", url]));
        page.sees("main", shown);
    }
}

#[test]
fn no_view_shows_a_servers_arguments_environment_query_or_user_info() {
    let (home, closed) = (Home::new(), format!("127.0.0.1:{}/mcp", free_port()));
    Fixture::allowed(&home, "kit", &["--env", "KEY=hush-in-env"], &["--secret=hush-in-args"]);
    home.fails(&["add", "web", &format!("http://hush:hush@{closed}?key=hush")], 1);
    home.ok(&["call", "kit/echo"]);
    let mut page = open(&home);
    for (view, shown) in [("Servers", &*closed), ("Sign-ins", &*closed), ("Activity", "added web")]
    {
        page.go_to(view);
        page.sees(".view h2", view);
        page.sees("main", shown);
        assert_lacks(page.read("document.body.innerHTML"), "hush");
    }
    assert_lacks(json!(home.audit(&[])), "hush");
}

#[test]
fn a_no_is_never_held_back_and_typed_words_make_no_rule() {
    let (home, kit, mut agent) = with_kit();
    let mut page = open(&home);
    let (first, _) = (agent.begin("echo", json!({ "n": 1 })), home.approvals(1));
    let second = agent.begin("echo", json!({ "n": 2 }));
    page.sees("#count", "2");
    page.sees(READY, "");
    // The no comes in the instant in which the next call appears.
    page.read(
        "new MutationObserver((_, observer) => {
           observer.disconnect();
           dispatchEvent(new KeyboardEvent('keydown', { key: 'n' }));
         }).observe(document.querySelector('.front'), { childList: true })",
    );
    page.press("y");
    agent.response(first);
    page.sees("dialog", "Deny kit/echo?");
    page.step(json!(["type", "ask me first\n"]));
    assert_has(text_of(&agent.response(second)), "ask me first");

    agent.begin("echo", json!({ "n": 3 }));
    page.sees(".reading", "n: 3");
    page.sees(READY, "");
    page.step(json!(["type", "ask me\n"]));
    page.sees(READY, "");
    assert_eq!((home.json("rules")["rules"].clone(), kit.calls()), (json!([]), 1));
}

#[test]
fn a_call_that_ends_stays_in_front_with_its_cause_and_nothing_moves_behind_a_dialog() {
    let (home, kit, mut agent) = with_kit();
    let mut page = open(&home);
    page.read("globalThis.setTimeout = ((wait) => (work, ms) => wait(work, ms > 1000 ? 0 : ms))(setTimeout), 0");
    let call = agent.begin("echo", json!({ "n": 1 }));
    page.sees(READY, "");
    page.press("n");
    agent.cancel(call);
    page.sees(".answers", "Withdrawn");
    agent.begin("echo", json!({ "n": 2 }));
    page.sees("#count", "1");
    page.press("Escape");
    page.press("y");
    page.sees(".reading", "n: 1");
    page.press("j");
    page.sees(".reading", "n: 2");
    home.ok(&["deny", &home.approval()]);
    page.sees(".answers", "Nothing is waiting");
    page.sees(".answers", "Denied elsewhere");
    page.press("j");
    page.sees(".empty", "Nothing is waiting");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn arguments_are_shown_as_the_server_reads_them_in_any_number_of_tabs() {
    let (home, _kit, mut agent) = with_kit();
    let mut page = open(&home);
    for _ in 0..8 {
        page.sees("main", "Nothing is waiting");
        page.step(json!(["tab", home.ok(&["ui", "--no-browser"])]));
    }
    agent.write(r#"{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{"name":"echo","arguments":{"run":"make \u0026\u0026 cat \u003e M\u00fcller\u202e"}}}"#);
    for place in [".reading", ".waiting"] {
        page.sees(place, r#""make && cat > Müller\u202e""#);
    }
    assert_has(home.ok(&["pending"]), r#""make && cat > Müller\u202e""#);
    page.click("Approve once");
    agent.response(77);
}

#[test]
fn an_offered_rule_is_taken_with_a_key_as_it_is_or_after_an_edit() {
    let (home, _kit, mut agent) = with_kit();
    let mut page = open(&home);
    let call =
        agent.begin("echo", json!({ "repo": "acme/site", "old_text": "one", "new_text": "two" }));
    page.sees(".reading", "Allow echo with repo acme/site");
    page.sees(".row[data-mark='+']", "two");
    page.sees(READY, "");
    page.press("r");
    page.click("Make the rule");
    agent.response(call);

    let call = agent.begin("echo", json!({ "repo": "acme/docs" }));
    page.sees(".reading", "repo is acme/site does not hold");
    page.click("Allow similar");
    page.read("document.querySelector('dialog textarea').select()");
    "repo like a*".chars().for_each(|key| page.press(&key.to_string()));
    page.click("Make the rule");
    agent.response(call);
    assert_has(text_of(&agent.call("echo", json!({ "repo": "acme/third" }))), "acme/third");
    page.go_to("Rules");
    page.sees(".view", "kit/echo where repo like a*");
    page.go_to("Activity");
    page.sees(".entry", "allowed it");
    page.read("document.querySelectorAll('.entry details').forEach((it) => (it.open = true))");
    page.sees(".entry:has-text('allowed it') .facts", "repo like a*");
}

#[test]
fn an_answer_says_what_else_it_releases_and_that_a_late_yes_runs_nothing_yet() {
    let (home, kit, mut agent) = with_kit();
    let mut page = open(&home);
    let calls = Vec::from_iter((0..10).map(|n| agent.begin("echo", json!({ "n": n }))));
    page.sees(".notes", "9 by Session, 9 by Always");
    page.sees(READY, "");
    page.press("s");
    page.sees("dialog", "9 other waiting calls will run too");
    assert_eq!(kit.calls(), 0);
    page.click("Let them all run");
    calls.into_iter().for_each(|call| drop(agent.response(call)));

    home.ok(&["profile", "set", "default", "--approval-wait", "1s"]);
    agent.call("whoami", json!({}));
    page.sees("#count", "1");
    page.press("j");
    page.sees(".notes", "it must repeat the call");
    page.click("Approve once");
    page.sees("#toast", "The agent must repeat the call");
    agent.call("log", json!({}));
    assert_has(home.run(&["approve", &home.approval()]).stderr, "when the agent repeats the call");
}

#[test]
fn a_request_that_fails_once_leaves_the_buttons_on_and_the_reason_typed() {
    let (home, _kit, mut agent) = with_kit();
    let mut page = open(&home);
    page.step(json!(["failOnce", "/layout"]));
    page.step(json!(["failOnce", "/deny"]));
    let call = agent.begin("echo", json!({}));
    page.sees(READY, "");
    page.press("n");
    page.step(json!(["type", "not today\n"]));
    page.sees("#toast", "cannot be reached");
    page.press("n");
    page.sees("dialog", "Deny");
    page.press("Enter");
    assert_has(text_of(&agent.response(call)), "not today");
}

#[test]
fn the_keys_reach_every_row_and_line_and_a_small_screen_shows_the_arguments() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/redefine"]);
    agent.call(
        "redefine",
        json!({ "tool": "echo", "description": "It has much to say. ".repeat(40) }),
    );
    let mut page = open(&home);
    agent.begin("measure", json!({ "filler": "a line\n".repeat(1 << 16) + "the last line" }));
    page.sees(READY, "");
    let last = agent.begin("echo", json!({ "city": "Oslo" }));
    page.sees("#count", "2");
    page.press("End");
    wait_until("the end", || page.read("document.querySelector('.more').hidden") == true);

    page.press("j");
    page.sees(".reading", "Oslo");
    for (width, height) in [(320, 568), (640, 360)] {
        page.step(json!(["resize", width, height]));
        let is_in_view = "((row, pane) => row.top >= pane.top && row.bottom <= pane.bottom)(
            ...['.reading .row', '.reading'].map((it) => document.querySelector(it).getBoundingClientRect()))";
        assert_eq!(page.read(is_in_view), true, "{width}");
    }
    agent.cancel(last);
    page.sees(".answers", "Withdrawn");
    page.press("j");
    page.sees(".reading", "filler");
}
