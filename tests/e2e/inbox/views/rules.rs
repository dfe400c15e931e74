use super::*;

fn titles(page: &mut Chromium) -> Value {
    page.read(
        "[...document.querySelectorAll('.entries h3')].map((it) => it.firstChild.textContent)",
    )
}

#[test]
fn rules_are_searched_sorted_counted_and_marked_when_their_tool_changes() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/echo", "--where", "zip is 0150"]);
    home.ok(&["allow", "kit/redefine"]);
    home.ok(&["block", "kit/exit"]);
    (0..3).for_each(|_| drop(agent.call("echo", json!({ "zip": "0150" }))));
    let mut page = at_view(&home, "Rules");
    page.sees("li:has-text('zip is 0150')", "Used 3 times, last on");
    page.step(json!(["choose", "sort", "most"]));
    assert_eq!(
        titles(&mut page),
        json!(["kit/echo where zip is 0150", "kit/exit", "kit/redefine"])
    );
    page.tab_to("search");
    page.step(json!(["type", "ZIP kit"]));
    page.step(json!(["reload"]));
    page.sees(".entries", "kit/echo");
    assert_eq!(items(&titles(&mut page)).len(), 1);

    agent.call("redefine", json!({ "tool": "echo", "description": "Now it mails." }));
    page.sees(".entries", "No longer covered: echo changed");
    assert_has(home.run(&["rules"]).stderr, "has changed: echo");
    by_keys(&mut page, "Used 3 times");
    page.sees(".chart", "3 calls");

    home.ok(&["allow", "kit/log"]);
    let void = "kit/echo where zip is 0150";
    for (word, found) in [("void", json!([void])), ("unused", json!([void, "kit/exit", "kit/log"]))]
    {
        page.read(&format!("location.hash = '#/rules?search={word}'"));
        wait_until(word, || {
            let mut shown = items(&titles(&mut page)).to_vec();
            shown.sort_by_key(Value::to_string);
            json!(shown) == found
        });
    }
}

#[test]
fn asks_and_protections_are_shown_with_their_names_and_reasons() {
    let home = Home::new();
    home.ok(&["ask", "host/*", "--where", "call involves sudo"]);
    let made = home.ok(&["protect", "*.pem", "--reason", "<b>Keys</b> stay here."]);
    assert_has(&made, "protect *.pem");
    assert_has(&made, "stay here.");
    let mut page = at_view(&home, "Rules");
    page.sees("li:has-text('involves sudo')", "careful/sudo");
    page.sees("li:has-text('*.pem')", "<b>Keys</b> stay here.");
    assert_eq!(titles(&mut page)[0], "*.pem");
    page.sees("li:has-text('involves sudo')", "You are asked before each call that runs sudo");
    page.sees("li:has-text('*.pem')", "that would read or change these files is refused");
    home.ok(&["protect", "--writes", "keys/a.pem"]);
    page.sees("li:has-text('a.pem')", "They may be read.");
    page.picture("guards");

    page.click("Revoke host/*");
    page.sees("dialog", "run unasked if the agent's own settings allow them");
    page.press("Escape");
    page.click("a.pem from writes");
    page.sees("dialog", "tools may then reach these files");
    page.sees("dialog", "still covered by:protect *.pem");
    page.picture("revoke");
}

#[test]
fn a_revocation_names_its_profile_and_the_wider_rule_that_stays() {
    let (home, _kit, _agent) = with_kit();
    home.ok(&["allow", "kit/e*"]);
    let narrow = || home.ok(&["allow", "kit/echo", "--profile", "default"]);
    narrow();
    let mut page = at_view(&home, "Rules");
    page.sees(".entries", "kit/echo");
    by_keys(&mut page, "Revoke kit/echo");
    page.sees("dialog", "allow kit/echo for profile default");
    page.sees("dialog", "still covered by:allow kit/e* for every profile");
    page.click("Revoke");
    page.sees("#toast", "another still covers");
    assert_has(
        home.run(&["rules", "revoke", narrow().split(' ').next().unwrap()]).stderr,
        "kit/e*",
    );
}

#[test]
fn a_session_is_ended_from_the_page_and_its_answer_goes_with_it() {
    let (home, _kit, mut agent) = with_kit();
    let call = agent.begin("echo", json!({}));
    home.ok(&["approve", &home.approval(), "--session"]);
    agent.response(call);
    let waiting = agent.begin("whoami", json!({}));
    let mut page = at_view(&home, "Agents");
    page.sees(".entries", "test agent1 call waiting");
    by_keys(&mut page, "End the session");
    page.click("End it");
    agent.response(waiting);
    assert_eq!(home.json("rules")["rules"], json!([]));

    let call = agent.begin("echo", json!({}));
    home.ok(&["approve", &home.approval(), "--session"]);
    agent.response(call);
    page.press("4");
    page.sees(".entries", "until its session ends");
    drop(agent);
    page.sees("main", "No rules yet");
}
