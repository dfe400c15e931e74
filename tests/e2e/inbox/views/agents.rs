use super::*;

#[test]
fn the_dialogs_warn_of_running_calls_and_the_agent_reads_who_ended_its_session() {
    let (home, kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/hang"]);
    let waiting = agent.begin("echo", json!({}));
    home.approvals(1);
    let mut page = at_view(&home, "Servers");
    page.click("Disable kit");
    page.sees("dialog", "Disable kit?");
    assert_lacks(page.text("dialog"), "running now");
    let running = agent.begin("hang", json!({}));
    page.sees("dialog", "1 call is running now: kit/hang");
    page.click("Cancel");
    wait_until("the call to be sent", || kit.calls() == 1);

    page.go_to("Agents");
    page.click("End the session");
    page.sees("dialog", "1 call is running now: kit/hang");
    page.picture("end-session");
    page.click("End it");
    for (call, fate) in [(waiting, "did not run"), (running, "may have taken effect")] {
        let told = text_of(&agent.response(call));
        assert_has(&told, "The user ended this session");
        assert_has(&told, fate);
    }
    wait_until("no running call", || home.json("sessions")["running"] == json!([]));
}

#[test]
fn a_session_that_has_gone_quiet_is_not_counted_as_open() {
    let home = Home::new().with_clock();
    let _connected = Agent::legacy(&home);
    let talk = || {
        home.agent_api().post("/v1/sessions", json!({ "conversation": "talk", "client": "codex" }))
    };
    let open = || home.json("status")["daemon"]["sessions"].take();
    talk();
    assert_eq!(open(), 2);
    home.set_clock(121);
    let listed = home.json("sessions");
    assert_eq!((open(), &listed["quiet"][0]["id"]), (json!(1), &json!("talk")));
    assert_eq!(listed["sessions"].as_array().unwrap().len(), 1);
    assert_has(home.ok(&["sessions"]), "Quiet, so their agents may have left\ntalk");
    let mut page = at_view(&home, "Agents");
    page.sees("h2:text('Quiet sessions') ~ .card", "codex");
    page.picture("quiet");
    talk();
    assert_eq!(open(), 2);
}
